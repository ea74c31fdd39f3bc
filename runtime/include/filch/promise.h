/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Futures that are settled from outside, as by an I/O completion. */
#ifndef FILCH_PUBLIC_PROMISE_H
#define FILCH_PUBLIC_PROMISE_H

#include <stdbool.h>

#include "base.h"
#include "status.h"
#include "task.h"

FILCH_BEGIN_DECLS

/** @brief The right, and the duty, to settle one future */
typedef struct filch_promise filch_promise;

/**
 * @brief Make a future that filch_promise_complete() settles
 *
 * The future serves wherever one does: in waits, in after, in groups and in completion queues. task
 * may be NULL. Of its fields arg, arg_size, cleanup, name, timeout, group and completions apply.
 * pool may be NULL unless timeout or group is set. future may be NULL; otherwise give it up with
 * filch_future_join() or filch_future_release().
 *
 * A promise takes no worker, no capacity and no place under a group's cap, and is not counted as a
 * task. It keeps its group waiting, but not its pool: filch_pool_shutdown_now() cancels it, and so
 * does termination. A task that depends on it keeps its own pool from terminating, as any accepted
 * task does. A promise that is cancelled is done, and leaves its group, at once.
 *
 * @retval FILCH_OK *promise is set
 * @retval FILCH_EINVAL promise is NULL, or a field is out of range or does not apply
 * @retval FILCH_ENOMEM out of memory
 * @retval FILCH_ETHREAD it has a timeout, and no timer thread could be started
 * @retval FILCH_ESHUTDOWN the pool takes no more work
 * @retval FILCH_ECANCELED the group is cancelled
 * @retval FILCH_EFORKED the pool or the completion queue was inherited through fork()
 */
filch_status filch_promise_create(filch_pool *pool, const filch_task *task, filch_promise **promise,
                                  filch_future **future);

/**
 * @brief Settle a promise's future, and free the promise
 *
 * Call it once for each promise, from any thread, even after its pool is gone. error and value are
 * as from a filch_call_fn. The future is done when it returns, with no need of a worker.
 *
 * The promise counts as a reference to the future. So cleanup waits for this call, even if a
 * group's wait does not, and arg can hold a buffer that the kernel is still filling.
 *
 * @return false if a cancel or the timeout came first, or the promise is NULL or was inherited
 * through fork(). value is then still the caller's.
 */
bool filch_promise_complete(filch_promise *promise, int error, void *value);

FILCH_END_DECLS

#endif
