/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Submitting plain tasks, which have no result. */
#ifndef FILCH_PUBLIC_EXECUTE_H
#define FILCH_PUBLIC_EXECUTE_H

#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "status.h"

FILCH_BEGIN_DECLS

/**
 * @brief Run run(arg) on a worker
 *
 * The hot path: no handle, and no allocation per task. Callable from any thread, even during a
 * shutdown. It waits for room only under FILCH_REJECT_BLOCK.
 *
 * On success the task runs exactly once, or is dropped with notice. What the caller wrote before
 * is visible to it, and the caller keeps arg valid until then. On an error nothing is called.
 *
 * A task may end its thread with pthread_exit(), outside its own joins and loops. It then counts as
 * failed, and the worker is replaced.
 *
 * @retval FILCH_OK accepted, or dealt with by the rejection policy
 * @retval FILCH_EINVAL pool or run is NULL
 * @retval FILCH_ENOMEM the queue could not grow
 * @retval FILCH_ETHREAD no worker exists and none could be started
 * @retval FILCH_EFULL workers and queue are saturated; hooks.reject may give another error
 * @retval FILCH_ESHUTDOWN the pool takes no more work
 * @retval FILCH_EFORKED the pool was inherited through fork()
 *
 * @note A plain task's only notice of being dropped is hooks.dropped. A task that owns its arg
 * wants the cleanup of filch_submit_task().
 */
filch_status filch_execute(filch_pool *pool, filch_run_fn *run, void *arg);

/**
 * @brief Run one function on many arguments
 *
 * As filch_execute() for each of args[0] to args[count - 1] in turn, with one wake-up. It stops at
 * the first error. *accepted, unless accepted is NULL, is set to how many went in; the caller still
 * owns the rest. The array itself is not kept.
 *
 * @return FILCH_OK if all were accepted; FILCH_EINVAL if args is NULL and count is not 0; or else
 * the first error, as from filch_execute().
 */
filch_status filch_execute_many(filch_pool *pool, filch_run_fn *run, void *const *args,
                                size_t count, size_t *accepted);

/**
 * @brief Submit a plain task, waiting a limited time for room
 *
 * As filch_execute(), but the rejection policy is ignored: on a saturated pool it waits up to
 * timeout, uninterruptibly. A shutdown ends the wait.
 *
 * @return FILCH_OK; FILCH_EFULL if there was no room in time; FILCH_EDEADLK if the pool is
 * saturated, its max_workers is 1, and its own worker gives FILCH_FOREVER; or another error, as
 * from filch_execute().
 */
filch_status filch_offer(filch_pool *pool, filch_run_fn *run, void *arg, int64_t timeout);

FILCH_END_DECLS

#endif
