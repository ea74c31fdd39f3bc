/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Calls from inside a task. */
#ifndef FILCH_PUBLIC_CURRENT_H
#define FILCH_PUBLIC_CURRENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "status.h"

FILCH_BEGIN_DECLS

/**
 * @brief Get the pool that this thread works for
 *
 * @return The pool, or NULL on a thread that is no worker, even while it runs a task under
 * FILCH_REJECT_CALLER_RUNS or a part of a join or loop.
 */
filch_pool *filch_current_pool(void);

/**
 * @brief Get the running task's own future
 *
 * It lets a periodic task cancel or reschedule itself. The task's join sides and loop ranges get
 * the same on any thread.
 *
 * @return The future, or NULL in a plain task and outside any task. It is borrowed until the task
 * returns: do not release or join it without filch_future_retain().
 */
filch_future *filch_current_future(void);

/**
 * @brief Get this worker's number within its pool
 *
 * A new worker takes the lowest that is free, and keeps it until hooks.worker_stop returns. It
 * stays below the largest max_workers ever set plus max_spares; size per-worker arrays by that sum.
 *
 * @return The index, or -1 on a thread that is no worker.
 */
int filch_worker_index(void);

/**
 * @brief Ask whether the running task should stop
 *
 * The flag is set by filch_pool_shutdown_now(), an interrupting cancel, a cancelled group, or the
 * task's timeout. It stays set, and is shared by the task's join sides, loops and reductions on any
 * thread. It cancels the tasks of its invoke calls and the groups that it has bound, but reaches no
 * other task. No signal is sent, so system calls go on: see filch_sleep() and filch_interrupt_fd().
 *
 * @return true once interrupted. Always false outside a task.
 */
bool filch_interrupted(void);

/**
 * @brief Get a descriptor that is readable once the running task is interrupted
 *
 * To poll() beside a socket. It belongs to the library and is valid until the task returns: do not
 * read, write or close it.
 *
 * @return The descriptor; or -1, which poll() ignores, outside a task or if none can be made.
 */
int filch_interrupt_fd(void);

/**
 * @brief Sleep, unless the running task is interrupted
 *
 * The task holds its worker meanwhile, and no spare stands in; filch_schedule() holds none. Outside
 * a task this is a plain sleep. Signals do not cut it short.
 *
 * @retval FILCH_OK time has passed
 * @retval FILCH_EINTR the task was interrupted, before or during the sleep
 */
filch_status filch_sleep(int64_t time);

/**
 * @brief Declare that the running task is about to block
 *
 * Java's ManagedBlocker. Until filch_block_end(), a spare worker stands in whenever work is queued,
 * up to max_spares; beyond that the task just blocks. A one-worker FIFO pool has no spares. On a
 * thread that is no worker this does nothing.
 */
void filch_block_begin(void);

/**
 * @brief Declare that the running task has stopped blocking
 *
 * Call it once for each filch_block_begin(), in the same task. It does not wait: a spare that stood
 * in finishes the task that it has.
 */
void filch_block_end(void);

/**
 * @brief One of the running task's prerequisites
 *
 * It is how a continuation reads their outcomes: give it to filch_future_get() with a timeout of 0.
 * Under FILCH_AFTER_ANY some may not be done.
 *
 * @return Its after[index], borrowed until the task returns; or NULL if there is none.
 */
filch_future *filch_current_after(size_t index);

/**
 * @brief Make the running periodic task's present run its last
 *
 * Its future then has that run's outcome, so it can end in success. In any other task, and outside
 * one, this does nothing.
 */
void filch_stop_repeating(void);

FILCH_END_DECLS

#endif
