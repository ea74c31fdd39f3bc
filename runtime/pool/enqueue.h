/* The ways that execute hands a task to the pool: into a queue, or to a worker of its own. */
#ifndef FILCH_POOL_ENQUEUE_H
#define FILCH_POOL_ENQUEUE_H

#include "pool/liveness.h"
#include "pool/signal.h"
#include "sched/push.h"

/* Where the task goes, if the caller knows that much. It must be a constant. */
enum route {
    ANY_ROUTE,
    OWN_DEQUE, /* these two: a plain task of the normal level, on a pool that is steady, and
                  route_is_open() */
    OWN_LANE
};

static ALWAYS_INLINE bool route_is_open(struct context *context, enum route route)
{
    return own_queue_has_room(context, route == OWN_DEQUE, LEVEL_NORMAL) &&
           !context_wants_look(context);
}

/* enqueue()'s rare turns. Each returns what that does, so that it needs no frame of its own. */
filch_status filch_enqueue_again(filch_pool *pool, struct context *context, struct task task,
                                 bool counts_refusal);
filch_status filch_enqueue_failed(filch_pool *pool, struct context *context, struct task task,
                                  struct task queued);
filch_status filch_enqueue_announce(filch_pool *pool, struct context *context);

/* Before it is counted: the task, or what is to be queued in its place if it is a sample. */
struct task filch_observe_submission(filch_pool *pool, struct context *context, struct task task);

/* The caller has taken the task's permit. On failure this gives it back. */
static ALWAYS_INLINE filch_status enqueue(filch_pool *pool, struct context *context,
                                          struct task task, enum route route)
{
    bool is_worker = route == ANY_ROUTE ? context->worker != NULL : route == OWN_DEQUE;
    if (UNLIKELY(!pool_try_admit(pool, context, is_worker, true)))
        return filch_enqueue_again(pool, context, task, route != ANY_ROUTE);

    struct task queued = task;
    enum level level = route == ANY_ROUTE ? task_level(task) : LEVEL_NORMAL;
    if (route == ANY_ROUTE && UNLIKELY(context_wants_look(context)))
        queued = filch_observe_submission(pool, context, task);
    struct job *job = route == ANY_ROUTE ? task_job(task) : NULL;
    if (route != ANY_ROUTE)
        own_queue_push(&pool->sched, context, is_worker, level, task);
    else if (UNLIKELY(job && !job->ops->bind(job, pool, queues_are_bounded(&pool->sched.queues))))
        return filch_enqueue_failed(pool, context, (struct task){0}, queued);
    else if (UNLIKELY(!sched_push(&pool->sched, context, level, queued, ANYWHERE)))
        return filch_enqueue_failed(pool, context, task, queued);
    count_accepted(context, level, 1);

    if (UNLIKELY(!fence_is_light(&pool->sched.fence) || pool_needs_signal(pool)))
        return filch_enqueue_announce(pool, context);
    pool_leave(context, is_worker);
    return FILCH_OK;
}

/* The task becomes a new worker's first, unless there are limit workers already. */
enum added filch_start_worker_with(filch_pool *pool, struct context *context, struct task task,
                                   unsigned limit);
filch_status filch_hand_off(filch_pool *pool, struct context *context, struct task task);
/* A permit for a task that cannot be a new worker's first. */
bool filch_pool_take_permit(filch_pool *pool, struct context *context);

#endif
