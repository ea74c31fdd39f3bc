/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Futures: waiting for a task, cancelling it and reading its outcome. */
#ifndef FILCH_PUBLIC_FUTURE_H
#define FILCH_PUBLIC_FUTURE_H

#include <stdbool.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "status.h"

FILCH_BEGIN_DECLS

/** @brief How a task ended. The first of success, failure and cancel wins for good. */
typedef struct filch_outcome {
    filch_status status; /**< FILCH_OK, FILCH_EFAILED or FILCH_ECANCELED. */
    int error;           /**< What the function returned; -1 if it ended its thread. */
    void *value;         /**< What it stored, even if cancelled meanwhile. */
    bool timed_out;      /**< It was its own timeout or start_within that cancelled it. */
    bool started; /**< Its function was called, so a retry would repeat it. True for a promise. */
    uint64_t reserved[1]; /**< Zero. */
} filch_outcome;

/**
 * @brief Wait for a task, and release its future
 *
 * The wait has no limit and is uninterruptible. The caller's reference is gone afterwards, whatever
 * is returned, so the task's cleanup may have run. outcome may be NULL.
 *
 * A worker that waits for an unstarted task of its own pool runs that task, out of queue order,
 * after its unstarted prerequisites in that pool and the tasks that its serial group puts before
 * it. So this is safe inside a task at any pool size.
 *
 * @retval FILCH_OK the task returned 0
 * @retval FILCH_EFAILED it returned non-zero, or ended its thread
 * @retval FILCH_ECANCELED it was cancelled or dropped
 * @retval FILCH_EINVAL future is NULL
 * @retval FILCH_ENOMEM neither stack nor spare was left to run it, so it was cancelled
 * @retval FILCH_EDEADLK the wait could never end, as for one's own future; outcome is left alone
 * @retval FILCH_EFORKED it was inherited unfinished through fork(); outcome is left alone
 */
filch_status filch_future_join(filch_future *future, filch_outcome *outcome);

/**
 * @brief Wait for a task, and keep its future
 *
 * Timed, interruptible and repeatable, from any number of threads. Running out of time does not
 * cancel the task, and a future that is done never reads timed out or interrupted. With
 * FILCH_FOREVER a worker may run the task, as in filch_future_join(); but a caller that has a
 * timeout of its own leaves it to a spare if one can be had. outcome may be NULL.
 *
 * @return FILCH_ETIMEDOUT if timeout passed first; FILCH_EINTR if the caller is a task and was
 * interrupted; otherwise as filch_future_join().
 */
filch_status filch_future_get(filch_future *future, int64_t timeout, filch_outcome *outcome);

/**
 * @brief Ask whether a task is over
 *
 * Never waits. A task that was cancelled while running is over only once its function has returned.
 *
 * @return true if the outcome is final and the task's writes are visible.
 */
bool filch_future_done(filch_future *future);

/** @brief What filch_future_cancel() achieved */
typedef enum filch_cancel {
    FILCH_CANCEL_TOO_LATE, /**< The task is already over, or already cancelled. */
    FILCH_CANCEL_REMOVED,  /**< It is not running, and never will. */
    FILCH_CANCEL_RUNNING,  /**< It will read FILCH_ECANCELED, but is still using its arg. */
} filch_cancel;

/**
 * @brief Cancel a task
 *
 * Never waits, and does not release. It frees the task's place in the queue or among the timers at
 * once, so it is also Java's remove and purge. A periodic task does not run again, and tasks that
 * need its success are cancelled in turn. With interrupt, a running task reads true from
 * filch_interrupted().
 *
 * @retval FILCH_CANCEL_TOO_LATE already over, or already cancelled; nothing changes
 * @retval FILCH_CANCEL_REMOVED it is not running, and never will
 * @retval FILCH_CANCEL_RUNNING it will read FILCH_ECANCELED, but is still using its arg
 *
 * @note Cancel runs notices and cleanups on the calling thread: hold no lock that they take.
 */
filch_cancel filch_future_cancel(filch_future *future, bool interrupt);

/**
 * @brief Move a timer's next run to delay from now
 *
 * Pushing it back, as an idle time-out does on every message, is cheap.
 *
 * @return true if it was moved; false if a one-shot is already due, or the task is over. A
 * periodic run that is queued is moved too.
 */
bool filch_future_reschedule(filch_future *future, int64_t delay);

/**
 * @brief Get a task's argument
 *
 * @return The arg that was submitted. Its cleanup does not run while the future is held.
 */
void *filch_future_arg(filch_future *future);

/**
 * @brief Get the time until a task is next due
 *
 * @return Nanoseconds; <= 0 once it is due or over; FILCH_FOREVER if its deadline has saturated.
 */
int64_t filch_future_delay(filch_future *future);

/**
 * @brief Take another reference to a future
 *
 * The caller holds a reference already, or is the task itself. Each reference is given up once,
 * by filch_future_release() or filch_future_join().
 *
 * @return future.
 */
filch_future *filch_future_retain(filch_future *future);

/**
 * @brief Give up a reference to a future
 *
 * Neither cancels nor waits. If the task is over and this was the last reference, its cleanup runs
 * inside this call.
 */
void filch_future_release(filch_future *future);

FILCH_END_DECLS

#endif
