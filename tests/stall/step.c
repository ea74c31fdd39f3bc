#include "stall/step.h"

#include <errno.h>

static step_fn *step_handler;

void step_set_handler(step_fn *handler)
{
    step_handler = handler;
}

void step_reached(const char *place, const char *function, bool is_after)
{
    int error = errno;
    if (step_handler) /* the library takes a few as it is loaded */
        step_handler(place, function, is_after);
    errno = error;
}
