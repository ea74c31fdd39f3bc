/*
 * Where one thread sleeps until any other lets it go. An unpark that comes first is kept, and
 * makes the next park return at once, so checking a condition and then parking loses nothing.
 */
#ifndef FILCH_ATOMICS_PARKER_H
#define FILCH_ATOMICS_PARKER_H

#include "os/futex.h"

enum {
    PARKER_EMPTY,
    PARKER_PARKED,
    PARKER_NOTIFIED
};

struct parker {
    ATOMIC(uint32_t) state;
};

/* Owner only. Returns once unparked or at the deadline; false only if the deadline has passed. */
static inline bool parker_park(struct parker *parker, int64_t deadline)
{
    bool in_time = true;
    uint32_t state = PARKER_EMPTY;
    /* Relaxed: the exchange below is what acquires. */
    if (CAS(parker->state, &state, (uint32_t)PARKER_PARKED, relaxed, relaxed)) {
        do
            in_time = filch_futex_wait(&parker->state, PARKER_PARKED, deadline);
        while (in_time && LOAD(parker->state, relaxed) == PARKER_PARKED);
    }
    /* [parker] Acquire, with parker_notify(). Without it we could eat a notice and miss its cause.
     */
    EXCHANGE(parker->state, (uint32_t)PARKER_EMPTY, acquire);
    return in_time;
}

/* The first half of an unpark. If true, parker_wake() must follow; the parker may be gone by then.
 */
static inline bool parker_notify(struct parker *parker)
{
    return EXCHANGE(parker->state, (uint32_t)PARKER_NOTIFIED, release) == /* [parker] */
           PARKER_PARKED;
}

static inline void parker_wake(struct parker *parker)
{
    filch_futex_wake(&parker->state);
}

static inline void parker_unpark(struct parker *parker)
{
    if (parker_notify(parker))
        parker_wake(parker);
}

#endif
