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

/**
 * @brief How urgent a task is
 *
 * A free worker takes the highest level that has work. So an urgent task waits for one running
 * task, plus a lower level's turn when one is due: each lower level with a backlog gets about a
 * sixteenth of the time. Within a level the queue's kind sets the order, and a serial group keeps
 * submission order across levels. The level is fixed at submission, even for a task that its waiter
 * runs.
 *
 * The levels share the capacity. FILCH_REJECT_DISCARD_OLDEST evicts from the lowest, and drops the
 * new task if nothing waits at or below its own.
 */
typedef enum filch_priority {
    /**
     * Its group's, if that has one; else that of the task, of any pool, which submits it; else
     * NORMAL. Plain tasks, joins and loops inherit too.
     */
    FILCH_PRIORITY_INHERIT,
    FILCH_PRIORITY_LOW,    /**< For batch work. */
    FILCH_PRIORITY_NORMAL, /**< For what is submitted from outside any task, by default. */
    FILCH_PRIORITY_HIGH,   /**< For what must not wait behind a backlog. */
} filch_priority;

/** @brief What a task's prerequisites must come to. Its delay counts from then. */
typedef enum filch_after {
    FILCH_AFTER_SUCCESS, /**< All have succeeded. It is cancelled if one does not. */
    FILCH_AFTER_ALL,     /**< All are over, however they ended: a fallback, or a finally. */
    FILCH_AFTER_ANY,     /**< One is over, however it ended. The others are left alone. */
} filch_after;

/** @brief The largest arg_size */
#define FILCH_MAX_COPY 65536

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
    /** Start no sooner than this, counted from when its prerequisites are met. <= 0: none. */
    int64_t delay;
    /** Between runs. Above 0 if the task repeats. */
    int64_t period;
    /** A periodic task repeats until it is cancelled, returns non-zero or calls
     * filch_stop_repeating(). See filch.h(3). */
    filch_repeat repeat;
    /**
     * It holds no worker until these, from any pool, have succeeded, or whatever after_when asks
     * for. The array is copied, and each future kept until this task is over.
     */
    filch_future *const *after;
    /** The length of after. */
    size_t after_count;
    /** A group of the same pool. The task is a member from submission, even if it is delayed. */
    filch_group *group;
    /** Gets a reference of its own to the future, when that settles. */
    filch_completions *completions;
    /**
     * Gives the task a private copy of so many bytes at arg, as by memcpy(), aligned for any
     * standard type. call, cleanup, hooks and filch_future_arg() get the copy and may write to it,
     * and it lasts until cleanup has returned. Up to FILCH_MAX_COPY. 0: they get arg itself.
     */
    size_t arg_size;
    /**
     * Sheds stale work: cancel it if it has not started this long after submission, even if no
     * worker is free. It spans after and delay. Once its first run has started it is left alone. 0:
     * no limit.
     */
    int64_t start_within;
    /** How urgent it is; see filch.h(3) for this and the next. */
    filch_priority priority;
    /** What after must come to. */
    filch_after after_when;
    /** Zero. */
    uint64_t reserved[1];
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
