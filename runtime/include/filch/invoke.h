/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Running several tasks, and waiting for all or for one. */
#ifndef FILCH_PUBLIC_INVOKE_H
#define FILCH_PUBLIC_INVOKE_H

#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "future.h"
#include "status.h"
#include "task.h"

FILCH_BEGIN_DECLS

/**
 * @brief Run tasks, and wait for them all
 *
 * tasks and outcomes have count elements each, in the same order. One task's failure does not stop
 * the others. On a timeout, an interruption or a refused submission, the unfinished tasks are
 * cancelled and interrupted.
 *
 * It returns only when none of the tasks is running, which may be after the timeout. Whatever it
 * returns, short of FILCH_EINVAL, every outcome is filled in and every cleanup has run; a task that
 * was never submitted reads FILCH_ECANCELED.
 *
 * @return FILCH_OK when all are over, even if some failed, and for a count of 0; FILCH_EINVAL for a
 * NULL argument or an invalid task; FILCH_ETIMEDOUT; FILCH_EINTR if the caller is a task and was
 * interrupted; or the error of a submission, as from filch_submit_task().
 */
filch_status filch_invoke_all(filch_pool *pool, const filch_task *tasks, size_t count,
                              int64_t timeout, filch_outcome *outcomes);

/**
 * @brief Run tasks until one succeeds
 *
 * The first to return 0 wins, and *winner is set to its index. The others are cancelled and
 * interrupted, even one that the waiter itself is running. tasks and outcomes have count elements.
 *
 * It returns only when none of the tasks is running, so a loser that ignores filch_interrupted()
 * delays it. Whatever it returns, short of FILCH_EINVAL, every outcome is filled in and every
 * cleanup has run; a task that was never submitted reads FILCH_ECANCELED. A loser may have stored a
 * value too.
 *
 * @return FILCH_OK if one succeeded; FILCH_EFAILED if none did; FILCH_EINVAL for a count of 0;
 * otherwise as filch_invoke_all().
 */
filch_status filch_invoke_any(filch_pool *pool, const filch_task *tasks, size_t count,
                              int64_t timeout, filch_outcome *outcomes, size_t *winner);

FILCH_END_DECLS

#endif
