/*
 * One thread's claim on a pool's memory, with no shared write.
 *
 * A thread takes a hold while it has some other reason to know that the pool is there: it has not
 * yet published its task, say. What ends that reason also publishes the hold. Releasing is its last
 * access, and destroy waits until every thread's count is zero. Holds nest.
 */
#ifndef FILCH_ATOMICS_HOLD_H
#define FILCH_ATOMICS_HOLD_H

#include "atomics/assert.h"
#include "os/futex.h"

struct hold {
    ATOMIC(unsigned) count;
};

/* Owner only, as is the next. Relaxed: see above. */
static ALWAYS_INLINE void hold_take(struct hold *hold)
{
    STORE(hold->count, LOAD(hold->count, relaxed) + 1, relaxed);
}

static ALWAYS_INLINE void hold_release(struct hold *hold)
{
    unsigned count = LOAD(hold->count, relaxed);
    ASSERT(count > 0);
    /* [hold] Release, with hold_wait_out(). Without it the pool could be freed under our reads. */
    STORE(hold->count, count - 1, release);
}

/* The same two for a hold that several threads share. */
static inline void hold_take_shared(struct hold *hold)
{
    FETCH_ADD(hold->count, 1, relaxed);
}

static inline void hold_release_shared(struct hold *hold)
{
    FETCH_SUB(hold->count, 1, release); /* [hold] */
}

static inline void hold_wait_out(struct hold *hold)
{
    for (unsigned round = 0; LOAD(hold->count, acquire) > 0;) /* [hold] */
        filch_backoff(&round);
}

#endif
