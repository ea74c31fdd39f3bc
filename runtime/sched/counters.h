/*
 * One thread's counts in one pool. They only rise, and only that thread writes them, so counting
 * is a plain store. pool/counts.h has the transitions that change them.
 *
 * Liveness goes by the first four alone. Each closing happens after its opening, so a reader that
 * sums the closings of all threads first, and then the openings, finds them equal only if nothing
 * was open at a moment in between.
 */
#ifndef FILCH_SCHED_COUNTERS_H
#define FILCH_SCHED_COUNTERS_H

#include "atomics/atomic.h"

enum count {
    OPENED, /* a task that is queued or running, or callbacks that are due */
    CLOSED,
    OPENED_FOR_LATER, /* a task that is held, or a timeout: the pool is idle, but cannot end */
    CLOSED_FOR_LATER,

    /* Statistics. */
    ACCEPTED,
    STARTED,
    COMPLETED,
    HELD,
    RELEASED,
    DROPPED,
    REPEATED, /* a periodic task is to run again */
    LAPSED,   /* and then did not */
    FAILED,
    REJECTED,
    STEALS,
    PARKS,
    /* These two also fall. Those at the normal level are the rest. */
    QUEUED_LOW,
    QUEUED_HIGH,
    COUNTS,
};

#define COUNT_BIT(count) (1U << (count))

struct counters {
    ATOMIC(uint64_t) count[COUNTS];
};

static inline uint64_t counter_read(struct counters *counters, enum count count)
{
    return LOAD(counters->count[count], acquire); /* [counters] */
}

static ALWAYS_INLINE void counter_add(struct counters *counters, enum count count, uint64_t amount)
{
    /* [counters] Release, with counter_read(): who sees a closing sees its opening and the work. */
    STORE(counters->count[count], LOAD(counters->count[count], relaxed) + amount, release);
}

#endif
