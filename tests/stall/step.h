#ifndef FILCH_TESTS_STEP_H
#define FILCH_TESTS_STEP_H

#include <stdbool.h>

/* Both strings are static. */
typedef void step_fn(const char *place, const char *function, bool is_after);

/* The stepped library calls this at each atomic operation. It passes the call to the handler. */
step_fn step_reached;
/* Before any thread uses the library. */
void step_set_handler(step_fn *handler);

#endif
