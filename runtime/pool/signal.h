/* From "there is work" to a worker that will look for it. atomics/idle.h has the handshake. */
#ifndef FILCH_POOL_SIGNAL_H
#define FILCH_POOL_SIGNAL_H

#include "pool/worker.h"

/* After publishing work and sched_fence(). */
static ALWAYS_INLINE bool pool_needs_signal(filch_pool *pool)
{
    uint64_t idle = idle_peek(&pool->sched.idle);
    return idle_searchers(idle) == 0 && (idle_top(idle) != 0 || !ctl_is_steady(&pool->ctl));
}

/* Sees to it that a worker will look for work, if one is free or can be added. With no lock. */
void filch_pool_signal(filch_pool *pool);

/* After publishing work. The caller has a hold, or is one of the pool's threads. */
static inline void pool_announce(filch_pool *pool, struct context *context)
{
    sched_fence(&pool->sched, context);
    if (pool_needs_signal(pool))
        filch_pool_signal(pool);
}

/* Call after leaving the search or raising a limit; wakes or adds a worker if tasks remain. */
void filch_pool_recheck(filch_pool *pool, struct context *context);
/* For a thread that has left slots stale, and has no lock. */
void filch_pool_note_stale(filch_pool *pool, struct context *context, size_t count);

void filch_worker_stop_search(struct worker *worker, bool leaves_work);

/* Before a worker runs anything that may take long. */
static inline void worker_leave_search(struct worker *worker)
{
    if (UNLIKELY(worker->is_searching))
        filch_worker_stop_search(worker, false);
}

static inline void worker_start_search(struct worker *worker)
{
    if (!worker->is_searching)
        idle_start_search(&worker->pool->sched.idle);
    worker->is_searching = true;
}

/* There are too many workers: has one that sleeps, if any does, find that out. */
void filch_pool_shed_sleeper(filch_pool *pool);
/* Has every sleeping worker read the pool's state and settings again. */
void filch_pool_nudge_all(filch_pool *pool);

#endif
