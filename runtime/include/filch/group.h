/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Groups: tasks that are capped, waited for and cancelled together. */
#ifndef FILCH_PUBLIC_GROUP_H
#define FILCH_PUBLIC_GROUP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "future.h"
#include "status.h"
#include "task.h"

FILCH_BEGIN_DECLS

/**
 * @brief Make a group of tasks
 *
 * At most max_running members run at once. 0 is no cap; 1 is a serial queue, in submission order.
 * A member that the cap holds back holds no worker. A member's failure does not stop the others,
 * but see filch_group_set_fail_fast(). On a stealing pool, a group with no cap runs its members'
 * own members newest first, so a recursion goes depth first.
 *
 * Members come from filch_group_execute(), or from filch_submit_task() with group set. The caller
 * ends the group with filch_group_destroy() or filch_group_release(), before destroying the pool.
 *
 * @retval FILCH_OK *group is set
 * @retval FILCH_EINVAL pool or group is NULL
 * @retval FILCH_ENOMEM out of memory
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_group_create(filch_pool *pool, unsigned max_running, filch_group **group);

/**
 * @brief Run run(arg) as a member of a group
 *
 * As filch_execute(); members may add members. A new member never goes to the rejection policy: a
 * saturated pool returns FILCH_EFULL, or waits under FILCH_REJECT_BLOCK unless the caller is its
 * own worker. If the member is dropped, its notice is the pool's hooks.dropped.
 *
 * @return FILCH_OK; FILCH_ECANCELED if the group is cancelled; FILCH_EFULL if the group or the pool
 * is full; or another error, as from filch_execute().
 */
filch_status filch_group_execute(filch_group *group, filch_run_fn *run, void *arg);

/**
 * @brief Limit a group's backlog
 *
 * At max_waiting unstarted members this group alone is full, and refuses new ones with FILCH_EFULL.
 * 0, as at creation, is no limit. Lowering it drops nothing.
 */
void filch_group_set_capacity(filch_group *group, size_t max_waiting);

/**
 * @brief Let the first failure cancel a group
 *
 * While this is on, a member that fails has the effect of filch_group_cancel(), and
 * filch_group_wait() reports that member. It is off at creation.
 */
void filch_group_set_fail_fast(filch_group *group, bool on);

/**
 * @brief Give a group's members a priority
 *
 * It applies to members that are submitted from now on, and have none of their own.
 * FILCH_PRIORITY_INHERIT, as at creation, leaves them their submitter's. Any other value that is no
 * priority is ignored.
 */
void filch_group_set_priority(filch_group *group, filch_priority priority);

/**
 * @brief Tie a group to the running task
 *
 * When that task is interrupted, or if it is already, the group is cancelled. So a request's
 * timeout reaches all that it has fanned out, to any depth. The tie ends with the task or the
 * group, and a later one replaces it. Outside a task this does nothing. Without memory for the tie,
 * it cancels the group at once.
 *
 * A handler that returns at once cancels its group from a FILCH_AFTER_ALL task on the request's
 * promise instead.
 */
void filch_group_bind(filch_group *group);

/**
 * @brief Wait until a group has no member left
 *
 * Uninterruptible. With FILCH_FOREVER, a worker of the group's pool runs members meanwhile. When
 * the wait completes, the members' futures are done, the notices given, and the cleanups of futures
 * that nobody holds have returned.
 *
 * first may be NULL; otherwise it gets the outcome of the first member that failed or was
 * cancelled. A completed wait forgets that member, unless the group is cancelled, and the group can
 * be used again.
 *
 * @retval FILCH_OK every member succeeded
 * @retval FILCH_EFAILED that first member failed
 * @retval FILCH_ECANCELED it was cancelled; or there is none, but the group is cancelled
 * @retval FILCH_EINVAL group is NULL
 * @retval FILCH_ETIMEDOUT timeout passed first
 * @retval FILCH_EDEADLK an untimed wait from one of the members
 * @retval FILCH_EFORKED the group was inherited through fork()
 */
filch_status filch_group_wait(filch_group *group, int64_t timeout, filch_outcome *first);

/**
 * @brief Cancel a group's members, and refuse new ones
 *
 * Never waits. It drops waiting members, interrupts running ones, and refuses new ones with
 * FILCH_ECANCELED until filch_group_reset(). Running members read FILCH_ECANCELED, but for the
 * caller itself: a member that cancels its own group and then fails is the group's first failure.
 *
 * @note Cancel runs notices and cleanups on the calling thread: hold no lock that they take.
 */
void filch_group_cancel(filch_group *group);

/**
 * @brief Let a cancelled group take members again
 *
 * Members that were cancelled stay so. To learn the first failure, call filch_group_wait() before
 * this.
 */
void filch_group_reset(filch_group *group);

/**
 * @brief Wait for a group's members, and free it
 *
 * Waits as filch_group_wait() does without limit. Call it once, before the pool is destroyed; from
 * then on only members may use the group.
 *
 * @retval FILCH_OK the group is gone, whatever its members did
 * @retval FILCH_EDEADLK called from one of the members; nothing is freed
 * @retval FILCH_EFORKED the group was inherited through fork(); nothing is freed
 */
filch_status filch_group_destroy(filch_group *group);

/**
 * @brief Free a group once its members are over, without waiting
 *
 * filch_group_destroy() for event loops. Members are not cancelled, and from now on only they may
 * use the group. done(arg), unless done is NULL, is called once after the last member's cleanup: on
 * the thread that runs that cleanup, or inside this call if none is left.
 */
void filch_group_release(filch_group *group, filch_run_fn *done, void *arg);

FILCH_END_DECLS

#endif
