/*
 * The thread that keeps a pool's time while its workers cannot. It fires timers, retries workers
 * that failed to start, and watches the callback threads. It runs no task and no callback.
 */
#ifndef FILCH_POOL_TIMER_THREAD_H
#define FILCH_POOL_TIMER_THREAD_H

#include "atomics/parker.h"
#include "filch.h"

struct timer_thread {
    OWN_LINE ATOMIC(int64_t) planned; /* it wakes by then, or soon after a worker has */
    /* Relaxed: each of these comes with a nudge, or with the start of the thread. */
    ATOMIC(bool) exists, is_running;
    OWN_LINE struct parker parker;
};

static inline bool timer_thread_exists(struct timer_thread *thread)
{
    return LOAD(thread->exists, relaxed);
}

static inline void timer_thread_nudge(struct timer_thread *thread)
{
    parker_unpark(&thread->parker);
}

/* Unless it exists. It stays until destroy. The caller has a hold, or is one of the pool's threads.
 */
bool filch_timer_thread_start(filch_pool *pool);

#endif
