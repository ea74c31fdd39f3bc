/*
 * One thread's counts in one pool. They only rise, and only that thread writes them, so counting
 * is a plain store.
 *
 * Some counts open an item of unfinished business and others close one. Each closing happens after
 * its opening, so a reader that sums the closings of all threads first, and then the openings,
 * finds them equal only if nothing was open at a moment in between.
 */
#ifndef FILCH_SCHED_TALLY_H
#define FILCH_SCHED_TALLY_H

#include "atomics/atomic.h"

enum count {
    ACCEPTED,
    STARTED,
    COMPLETED,
    OPENED, /* a thread is doing paperwork: settling, notices, moving a task between gates */
    CLOSED,
    HELD, /* a task began to wait for a timer or for prerequisites */
    RELEASED,
    DROPPED,
    REVOKED,  /* counted as accepted, and then refused after all */
    REPEATED, /* a periodic task is to run again */
    LAPSED,   /* and then did not */
    TIMEOUT_SET,
    TIMEOUT_ENDED,
    FAILED,
    REJECTED,
    STEALS,
    PARKS,
    COUNTS,
};

struct tally {
    ATOMIC(uint64_t) count[COUNTS];
};

static inline uint64_t tally_read(struct tally *tally, enum count count)
{
    return LOAD(tally->count[count], acquire); /* [tally] */
}

static ALWAYS_INLINE void tally_add(struct tally *tally, enum count count, uint64_t amount)
{
    /* [tally] Release, with tally_read(): who sees a closing sees its opening and the work. */
    STORE(tally->count[count], LOAD(tally->count[count], relaxed) + amount, release);
}

#endif
