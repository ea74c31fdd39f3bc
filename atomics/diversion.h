/*
 * Keeps a queue's order while one thread moves its oldest tasks to a place ahead of it.
 *
 *     mover                        taker
 *     diversion_begin()            read the queue's head
 *     move the head, by a CAS      diversion_lets_pass(); if so, move the head, by a CAS
 *
 * A taker that misses the flag has read a head from before the mover's CAS. So it either comes
 * first, or loses its own CAS.
 */
#ifndef FILCH_ATOMICS_DIVERSION_H
#define FILCH_ATOMICS_DIVERSION_H

#include "atomics/slot.h"

struct diversion {
    ATOMIC(bool) is_on; /* relaxed, apart from [diversion]: it publishes no task */
};

/* A hint. */
static inline bool diversion_is_on(struct diversion *diversion)
{
    return LOAD(diversion->is_on, relaxed);
}

/* The task_filter for the queue. */
static inline bool diversion_lets_pass(struct task task, void *diversion)
{
    (void)task;
    FENCE(acquire); /* [diversion] with diversion_begin() */
    return !diversion_is_on((struct diversion *)diversion);
}

/* One thread at a time calls these two. */
static inline void diversion_begin(struct diversion *diversion)
{
    STORE(diversion->is_on, true, relaxed);
    FENCE(release); /* [diversion] */
}

static inline void diversion_end(struct diversion *diversion)
{
    STORE(diversion->is_on, false, relaxed);
}

#endif
