/*
 * Timers in order of deadline, exact to the nanosecond, for one thread at a time. It reads no
 * clock.
 *
 * A timer lies at the level of the highest six-bit digit in which its deadline differs from the
 * wheel's time, in the slot for that digit. Adding and removing are constant time. When the
 * earliest slot comes due, its timers spread over lower levels, so each moves ten times at most.
 * Equal deadlines come out in the order that they went in.
 */
#ifndef FILCH_SCHED_WHEEL_H
#define FILCH_SCHED_WHEEL_H

#include "atomics/timer_state.h"
#include "sched/job.h"

struct timer {
    struct job job;
    struct timer_state state; /* its deadline may be pushed back while it is in a wheel */
};

enum {
    WHEEL_DIGIT_BITS = 6,
    WHEEL_SLOTS = 1 << WHEEL_DIGIT_BITS,
    WHEEL_LEVELS = 10
};

/* Starts as zero. */
struct wheel {
    int64_t time;
    uint64_t occupied[WHEEL_LEVELS]; /* a set bit's slot may have been emptied since */
    struct wheel_slot {
        struct link timers;
        int64_t earliest; /* none of them is due before this */
    } slots[WHEEL_LEVELS][WHEEL_SLOTS];
};

/* list_remove() on its job's link takes it out again. */
void filch_wheel_add(struct wheel *wheel, struct timer *timer);

/* No timer is due before it; one is due at it, unless that was removed or moved. Or INT64_MAX. */
int64_t filch_wheel_next_deadline(struct wheel *wheel);
/* Removes the earliest timer if it is due by now, or returns NULL. */
struct timer *filch_wheel_take_due(struct wheel *wheel, int64_t now);
/* visit may remove the timer that it is given. */
void filch_wheel_each(struct wheel *wheel, void (*visit)(struct timer *timer, void *arg),
                      void *arg);

#endif
