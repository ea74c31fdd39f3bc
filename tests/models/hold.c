/* A thread goes on reading a pool after it has published the task that lets the pool go. */
#include "atomics/hold.h"
#include "model.h"

SHARED struct hold hold;
SHARED ATOMIC(bool) is_published;
SHARED uint64_t is_freed;

static void publish_with_hold(unsigned self)
{
    (void)self;
    bool is_shared = model_choose(2);
    (is_shared ? hold_take_shared : hold_take)(&hold);
    STORE(is_published, true, release);
    CHECK(!is_freed);
    (is_shared ? hold_release_shared : hold_release)(&hold);
}

static void destroy(unsigned self)
{
    (void)self;
    while (!LOAD(is_published, acquire))
        SPIN_HINT();
    hold_wait_out(&hold);
    is_freed = 1;
}

MODEL(hold_against_destroy, .threads = {publish_with_hold, destroy}, .preemptions = 3)
