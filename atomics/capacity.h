/*
 * An exact capacity, dealt out as permits. It is kept apart from the queue's storage, so that a
 * cancel can return its permit at once. It is two rising counts on two cache lines; producers read
 * the takers' line only when their own copy of it says that no permit is left.
 *
 * A producer that means to sleep sets `wanted` and then looks again; a taker counts and then reads
 * `wanted`. Both are sequentially consistent, so one sees the other. The taker clears the flag, so
 * a sleeping producer costs one wake-up, not one a task.
 */
#ifndef FILCH_ATOMICS_CAPACITY_H
#define FILCH_ATOMICS_CAPACITY_H

#include "atomics/atomic.h"

struct capacity {
    OWN_LINE ATOMIC(uint64_t) acquired;
    ATOMIC(uint64_t) seen_released;
    ATOMIC(uint64_t) limit;
    OWN_LINE ATOMIC(uint64_t) released;
    ATOMIC(bool) wanted;
};

/* Permits in use. May overstate while others are at work. */
static inline uint64_t capacity_used(struct capacity *capacity)
{
    uint64_t released = LOAD(capacity->released, seq_cst); /* [capacity-wanted] */
    return LOAD(capacity->acquired, relaxed) - released;
}

static inline bool capacity_has_permit(struct capacity *capacity)
{
    return capacity_used(capacity) < LOAD(capacity->limit, relaxed);
}

/* A stale copy of released only sends us to the real one. */
static ALWAYS_INLINE bool capacity_acquire(struct capacity *capacity)
{
    uint64_t limit = LOAD(capacity->limit, relaxed);
    /*
     * [capacity-full] Keep acquire: if released were read first, a permit given back and taken
     * again in between would count twice, and refuse us. Relacy never reorders two such reads.
     */
    uint64_t acquired = LOAD(capacity->acquired, acquire);
    do {
        uint64_t seen = LOAD(capacity->seen_released, relaxed);
        if (acquired >= seen && acquired - seen >= limit) {
            uint64_t released = LOAD(capacity->released, seq_cst); /* [capacity-wanted] */
            if (acquired >= released && acquired - released >= limit)
                return false;
            STORE(capacity->seen_released, released, relaxed);
        }
        /* [capacity-full] Keep acquire, release, failure: as above. */
    } while (!CAS(capacity->acquired, &acquired, acquired + 1, acq_rel, acquire));
    return true;
}

/* Takes a permit whether or not one is left. */
static inline void capacity_overdraw(struct capacity *capacity)
{
    FETCH_ADD(capacity->acquired, 1, relaxed);
}

/* Before the last capacity_acquire() ahead of a sleep. */
static inline void capacity_want(struct capacity *capacity)
{
    STORE(capacity->wanted, true, seq_cst); /* [capacity-wanted] */
}

/* True if the caller must wake one producer. */
static inline bool capacity_claim_wanted(struct capacity *capacity)
{
    if (!LOAD(capacity->wanted, seq_cst)) /* [capacity-wanted] */
        return false;
    /* Keep seq_cst: C11, unlike Relacy, lets that load see a weaker write for a later one. */
    return EXCHANGE(capacity->wanted, false, seq_cst);
}

/* True if the caller must wake one producer. */
static ALWAYS_INLINE bool capacity_release(struct capacity *capacity)
{
    FETCH_ADD(capacity->released, 1, seq_cst); /* [capacity-wanted] */
    return UNLIKELY(capacity_claim_wanted(capacity));
}

#endif
