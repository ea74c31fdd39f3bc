/*
 * Marks one thread as in the middle of a submission, with no shared write.
 *
 *     submitter                        shutdown, or the last worker retiring
 *     gate_enter()                     change the pool's state
 *     fence_often()                    fence_seldom()
 *     read the pool's state            gate_wait_out() on every gate
 *     publish the task, gate_leave()   look for tasks
 *
 * Either the submitter sees the change and backs off, or the other side sees the mark, waits, and
 * then sees the task. Leaving is the submitter's last access to the pool, so destroy waits out the
 * gates too. A gate is never held across user code or a sleep.
 */
#ifndef FILCH_ATOMICS_GATE_H
#define FILCH_ATOMICS_GATE_H

#include "os/futex.h"

struct gate {
    /* Odd while inside. A count, so that a waiter is not held up by later passages. */
    ATOMIC(unsigned) passages;
};

static ALWAYS_INLINE void gate_enter(struct gate *gate)
{
    /* [gate] Release, with gate_wait_out(), which may see this in place of the leave before it. */
    STORE(gate->passages, LOAD(gate->passages, relaxed) + 1, release);
}

static ALWAYS_INLINE void gate_leave(struct gate *gate)
{
    /* [gate] Release, with gate_wait_out(). Without it the waiter could miss the task. */
    STORE(gate->passages, LOAD(gate->passages, relaxed) + 1, release);
}

static inline void gate_wait_out(struct gate *gate)
{
    unsigned seen = LOAD(gate->passages, acquire); /* [gate] */
    for (unsigned round = 0; seen % 2 == 1 && LOAD(gate->passages, acquire) == seen;)
        filch_backoff(&round);
}

#endif
