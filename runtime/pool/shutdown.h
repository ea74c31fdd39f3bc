/* The run states after RUNNING: shutdown, try_terminate, and destroy. */
#ifndef FILCH_POOL_SHUTDOWN_H
#define FILCH_POOL_SHUTDOWN_H

#include "atomics/atomic.h"
#include "filch.h"

struct life_cycle {
    ATOMIC(bool) is_sealed; /* shut down, and no submitter can have missed that unseen */
    /* Relaxed: a shard's lock, or a wake-up, orders each of these. */
    ATOMIC(bool) is_swept;   /* workers need not wait for shutdown_now; also the key for that */
    ATOMIC(bool) is_closing; /* destroy has begun */
    ATOMIC(bool) is_over;    /* and waits for the last threads */
    ATOMIC(bool) has_cancelled_promises; /* relaxed: it only picks one thread */
    bool is_shared;                      /* filch_pool_shared() made it */
};

static inline bool life_cycle_is_over(struct life_cycle *life_cycle)
{
    return LOAD(life_cycle->is_over, relaxed);
}

/* The seldom side of an admission; see liveness.h. */
void filch_pool_fence_submitters(filch_pool *pool);
void filch_try_terminate(filch_pool *pool);
/* For a worker of a stopped pool, so that shutdown_now drops and counts all that is not in transit.
 */
void filch_pool_await_sweep(filch_pool *pool);

/* The shutdown rules for held tasks. deadline is NEVER for one that has none yet. */
bool filch_pool_may_repeat(filch_pool *pool);
bool filch_pool_rules_out(filch_pool *pool, bool is_periodic, bool is_timer, int64_t deadline);

#endif
