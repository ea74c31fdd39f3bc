/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Completion queues, which hand out futures as they settle. */
#ifndef FILCH_PUBLIC_COMPLETIONS_H
#define FILCH_PUBLIC_COMPLETIONS_H

#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "status.h"

FILCH_BEGIN_DECLS

/**
 * @brief Make a completion queue
 *
 * Java's CompletionService, for tasks of any pool. The future of each task that names the queue
 * comes out once, however the task ended. The caller ends the queue with
 * filch_completions_destroy().
 *
 * @retval FILCH_OK *completions is set
 * @retval FILCH_EINVAL completions is NULL
 * @retval FILCH_ENOMEM out of memory or descriptors
 *
 * @note Futures come in the order of settling. So even in a serial group, a task that is cancelled
 * or times out overtakes those before it.
 */
filch_status filch_completions_create(filch_completions **completions);

/**
 * @brief Get a descriptor that is readable while a future waits to be taken
 *
 * For poll() or epoll, level- or edge-triggered. When it is readable, call
 * filch_completions_take() with a timeout of 0 until that returns FILCH_ETIMEDOUT.
 *
 * @return The descriptor. It belongs to the queue: do not read, write or close it.
 */
int filch_completions_fd(filch_completions *completions);

/**
 * @brief Take the next settled future
 *
 * Any number of threads may take; each future goes to one. It is done already, and the taker gives
 * it up with filch_future_join() or filch_future_release(). filch_future_arg() tells whose it is.
 *
 * @retval FILCH_OK *future is set, however its task ended
 * @retval FILCH_EINVAL completions or future is NULL
 * @retval FILCH_ETIMEDOUT none came within timeout
 * @retval FILCH_EINTR the caller is a task, and was interrupted
 * @retval FILCH_EFORKED the queue was inherited through fork()
 */
filch_status filch_completions_take(filch_completions *completions, int64_t timeout,
                                    filch_future **future);

/**
 * @brief Count the futures that a completion queue has yet to hand out
 *
 * An event loop that has stopped submitting is done when this reaches 0.
 *
 * @return The accepted tasks that name the queue and have not been taken, settled or not. A
 * submission that is under way may be among them. 0 for NULL, and after fork() in the child.
 */
size_t filch_completions_pending(filch_completions *completions);

/**
 * @brief End a completion queue
 *
 * Never waits, and cancels nothing. It releases the futures that were not taken, so their cleanups
 * may run here; those that settle later are released then. No other call may be using the queue.
 * Take its descriptor out of the event loop first.
 */
void filch_completions_destroy(filch_completions *completions);

FILCH_END_DECLS

#endif
