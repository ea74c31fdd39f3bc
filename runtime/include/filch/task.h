/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Submitting tasks that have a future. */
#ifndef FILCH_PUBLIC_TASK_H
#define FILCH_PUBLIC_TASK_H

#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "status.h"

FILCH_BEGIN_DECLS

/** @brief How a task repeats. Runs never overlap, and each sees the writes of the one before. */
typedef enum filch_repeat {
    FILCH_ONCE,            /**< It does not; period is ignored. */
    FILCH_FIXED_RATE,      /**< At start + n * period; missed runs follow back to back. */
    FILCH_FIXED_RATE_SKIP, /**< The same grid; after an overrun, at the first point still ahead. */
    FILCH_FIXED_DELAY,     /**< A period after the end of the previous run. */
} filch_repeat;

/** @brief A task in its general form. Only call is required. */
typedef struct filch_task {
    /** The work. */
    filch_call_fn *call;
    /** For call and cleanup. */
    void *arg;
    /**
     * Given an accepted task's arg exactly once, whatever its fate: when the task is over and the
     * last reference to its future is gone, on the thread that brings this about, or after a
     * timeout on one of the pool's. So arg is valid while a future is held. It may call filch.
     */
    filch_run_fn *cleanup;
    /** For hooks, snapshots and traces. Not copied: keep it valid until the task is over. */
    const char *name;
    /**
     * This long after submission, cancel and interrupt it, even if no worker is free. It spans the
     * delay and all repeats, survives a shutdown, and ends with the task. 0: none.
     */
    int64_t timeout;
    /** Start no sooner than this, counted from when its prerequisites succeed. <= 0: none. */
    int64_t delay;
    /** Between runs. Above 0 if the task repeats. */
    int64_t period;
    /** A periodic task repeats until it is cancelled or returns non-zero. See filch.h(3). */
    filch_repeat repeat;
    /**
     * It holds no worker until all of these, from any pool, have succeeded, and is cancelled if one
     * does not. The array is copied, and each future kept until this task is over.
     */
    filch_future *const *after;
    /** The length of after. */
    size_t after_count;
    /** A group of the same pool. The task is a member from submission, even if it is delayed. */
    filch_group *group;
    /** Gets a reference of its own to the future, when that settles. */
    filch_completions *completions;
    /** Zero. */
    uint64_t reserved[4];
} filch_task;

/**
 * @brief Submit a task with a cleanup, timeout, delay, period, prerequisites or group
 *
 * task is copied. future may be NULL; otherwise it is given one reference before the task can
 * start, which the caller gives up with filch_future_join() or filch_future_release(). An accepted
 * task's future always settles. On an error nothing is called, not even cleanup.
 *
 * A task waits for what it names in this order: after, delay, group, queue. Admission is
 * decided once, in this call. A dependent, delayed or periodic task takes no queue capacity, even
 * once due, and is never rejected or evicted for want of room; if it then finds no thread, it stays
 * queued and the pool retries. A task held by its group does take capacity; a saturated pool never
 * runs it in the caller or evicts for it, but returns FILCH_EFULL, or waits under
 * FILCH_REJECT_BLOCK unless the caller is its own worker.
 *
 * @retval FILCH_OK accepted, or dealt with by the rejection policy
 * @retval FILCH_EINVAL pool, task or call is NULL, or a field is out of range
 * @retval FILCH_ENOMEM out of memory
 * @retval FILCH_ETHREAD there is no worker, or no timer thread, and none could be started
 * @retval FILCH_EFULL the pool or the group is saturated
 * @retval FILCH_ESHUTDOWN the pool takes no more work
 * @retval FILCH_ECANCELED the group is cancelled
 * @retval FILCH_EFORKED the pool or the completion queue was inherited through fork()
 */
filch_status filch_submit_task(filch_pool *pool, const filch_task *task, filch_future **future);

/**
 * @brief Run call(arg) on a worker, and get a future
 *
 * filch_submit_task() with only call and arg set. future may be NULL; otherwise give it up with
 * filch_future_join() or filch_future_release(). Keep arg valid until the task is over.
 *
 * @return FILCH_OK; FILCH_EINVAL if pool or call is NULL; or another error, as from
 * filch_execute().
 */
filch_status filch_submit(filch_pool *pool, filch_call_fn *call, void *arg, filch_future **future);

/**
 * @brief Run call(arg) on a worker after a delay
 *
 * filch_submit_task() with only call, arg and delay set. The task never starts early, and equal
 * deadlines keep submission order on a one-worker pool. future may be NULL; otherwise give it up
 * with filch_future_join() or filch_future_release().
 *
 * @return FILCH_OK, or an error, as from filch_submit_task().
 *
 * @note filch_pool_destroy() waits for the task, however distant, unless it is cancelled first or
 * by the pool's timers_on_shutdown.
 */
filch_status filch_schedule(filch_pool *pool, filch_call_fn *call, void *arg, int64_t delay,
                            filch_future **future);

FILCH_END_DECLS

#endif
