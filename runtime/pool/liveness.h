/*
 * What keeps a pool going. An open item (see sched/counters.h) keeps it from being idle, or from
 * terminating. A hold keeps only its memory, and covers a thread's last steps after it has
 * published a task or closed an item.
 *
 *     submitter                 shutdown, or the last worker retiring
 *     open an item              change the state, or lower `live`
 *     fence_often()             fence_seldom()
 *     read the state and live   look for open items
 *
 * Either the submitter sees the change and closes its item again, or the other side sees the item
 * and stays until it is closed. Neither waits for the other.
 */
#ifndef FILCH_POOL_LIVENESS_H
#define FILCH_POOL_LIVENESS_H

#include "pool/counts.h"
#include "pool/worker.h"

/* ---- Holds ---- */

/* The caller knows that the pool is there. Never kept across a task or a callback. */
static inline struct context *pool_hold(filch_pool *pool)
{
    struct context *context = pool_any_context(pool);
    if (UNLIKELY(context->is_shared))
        hold_take_shared(&context->hold);
    else
        hold_take(&context->hold);
    return context;
}

static inline void pool_release(struct context *context)
{
    annotate_release(&context->hold);
    if (UNLIKELY(context->is_shared))
        hold_release_shared(&context->hold);
    else
        hold_release(&context->hold);
}

void filch_pool_wait_out_holds(filch_pool *pool);

/* ---- Items ---- */

/* Nothing is queued or running, and no callback is due. */
bool filch_pool_has_no_runnable(filch_pool *pool);
/* Nor is anything held for later. */
bool filch_pool_has_no_tasks(filch_pool *pool);
void filch_pool_report_progress(filch_pool *pool);

/* After closing items. The caller has a hold, or is one of the pool's threads. */
static inline void pool_progress(filch_pool *pool, struct context *context)
{
    sched_fence(&pool->sched, context);
    if (UNLIKELY(LOAD(pool->watchers, relaxed))) /* the fence pair orders it */
        filch_pool_report_progress(pool);
}

/* From before the caller's next look at the counts, a balance wakes the key &pool->watchers. */
void filch_pool_watch_progress(filch_pool *pool);
void filch_pool_unwatch_progress(filch_pool *pool);
filch_status filch_pool_await(filch_pool *pool, bool (*condition)(filch_pool *pool),
                              int64_t deadline, bool interruptible);

/* A further item. The caller knows that the pool has one open, or is one of its threads. */
static inline void pool_open(filch_pool *pool)
{
    context_count(pool_any_context(pool), OPENED);
}

/* Whether the caller is a worker that reports progress when it next has nothing to do. */
static inline bool pool_will_report(filch_pool *pool)
{
    return filch_here.pool == pool && !filch_here.worker->is_aside;
}

void filch_pool_close_and_report(filch_pool *pool);

/* The caller's last access to the pool, unless it has a hold. */
static inline void pool_close(filch_pool *pool)
{
    annotate_release(pool_results(pool));
    if (LIKELY(pool_will_report(pool)))
        count_closed_by_worker(worker_context(filch_here.worker));
    else
        filch_pool_close_and_report(pool);
}

/* ---- Admission ---- */

/*
 * Opens an item, and takes a hold unless the caller is the pool's worker. True if the pool is
 * running and, should the task need a worker, one will stay for it. If not, filch_pool_readmit()
 * must follow.
 */
static ALWAYS_INLINE bool pool_try_admit(filch_pool *pool, struct context *context, bool is_worker,
                                         bool needs_worker)
{
    if (!is_worker)
        hold_take(&context->hold);
    count_admitted(context, 1);
    /* A worker needs no fence: the pool cannot end before it has retired. */
    if (!is_worker)
        fence_often(&pool->sched.admission_fence);
    return LIKELY(pool_state(pool) == RUNNING) &&
           (is_worker || !needs_worker || LIKELY(LOAD(pool->live, relaxed) > 0));
}

/* Ends the hold of an admission. */
static ALWAYS_INLINE void pool_leave(struct context *context, bool is_worker)
{
    if (!is_worker)
        hold_release(&context->hold);
}

/* Undoes an admission. FILCH_OK if another try is worth it, for which it may start a worker. */
filch_status filch_pool_readmit(filch_pool *pool, struct context *context);
/* Undoes one whose task is not to be accepted after all. */
void filch_pool_unadmit(filch_pool *pool, struct context *context);

static ALWAYS_INLINE filch_status pool_admit(filch_pool *pool, struct context *context,
                                             bool needs_worker)
{
    annotate_release(pool_submissions(pool));
    /* First, or a stream of refused submitters could keep the pool from ever looking finished. */
    if (UNLIKELY(pool_state(pool) != RUNNING))
        return FILCH_ESHUTDOWN;
    while (UNLIKELY(!pool_try_admit(pool, context, context->worker, needs_worker))) {
        filch_status status = filch_pool_readmit(pool, context);
        if (status)
            return status;
    }
    return FILCH_OK;
}

#endif
