/* A task's timeout and its start_within: each a timer that cancels it. */
#include "pool/liveness.h"
#include "tasks/parts.h"

struct timeout {
    struct timer timer;
    struct future_task *task;
    filch_pool *pool; /* where it was submitted; a rejection hook may move the task, but not this */
    unsigned shard;
    unsigned flags; /* of its cancel */
};

static bool fire(struct job *job, int64_t now, struct context *context, struct ending *ending)
{
    (void)now, (void)context;
    struct timeout *timeout = CONTAINER_OF(job, struct timeout, timer.job);
    filch_task_cancel(timeout->task, timeout->flags | STATE_TIMED_OUT, ending);
    return true;
}

static void survive_shutdown(struct job *job, struct ending *ending)
{
    (void)job, (void)ending;
}

/* A promise does not keep its pool from terminating, so neither does its timeout. */
static filch_status set(struct timeout *timeout, struct future_task *task,
                        const struct submission *submission, int64_t time, unsigned flags)
{
    static const struct job_ops ops = {.fire = fire, .sweep = survive_shutdown};
    struct context *context = submission->context;
    timeout->timer.job = (struct job){.ops = &ops};
    timer_set(&timeout->timer.state, deadline_after(time), TIMER_ARMED);
    timeout->task = task;
    timeout->pool = submission->pool;
    timeout->shard = filch_held_shard_in_turn();
    timeout->flags = flags;

    filch_status status = filch_timers_prepare(timeout->pool, timeout->shard);
    if (status || task_is_promise(task) || (status = pool_admit(timeout->pool, context, false)))
        return status;
    count_timeout_set(context);
    filch_pool_unadmit(timeout->pool, context);
    return FILCH_OK;
}

static filch_status prepare_timeout(void *part, struct future_task *task,
                                    const struct submission *submission)
{
    task->has_deadline = true;
    return set(part, task, submission, submission->task->timeout, STATE_INTERRUPTED);
}

static filch_status prepare_start_within(void *part, struct future_task *task,
                                         const struct submission *submission)
{
    return set(part, task, submission, submission->task->start_within, UNLESS_STARTED);
}

static void publish(void *part, struct future_task *task)
{
    (void)task;
    struct timeout *timeout = part;
    struct context *context = pool_hold(timeout->pool);
    struct shard *shard = held_lock(&timeout->pool->held, timeout->shard);
    /* The task's other limit may have ended it already. */
    uint64_t timer = timer_load(&timeout->timer.state);
    bool is_armed = timer_status(timer) == TIMER_ARMED;
    if (is_armed)
        shard_add_timer(shard, &timeout->timer);
    shard_unlock(shard);
    if (is_armed)
        filch_timers_expect(timeout->pool, timer_deadline(timer));
    pool_release(context);
}

static void stop(void *part, struct future_task *task)
{
    struct timeout *timeout = part;
    struct shard *shard = held_lock(&timeout->pool->held, timeout->shard);
    shard_remove(shard, &timeout->timer.job);
    timer_set(&timeout->timer.state, 0, TIMER_OVER);
    shard_unlock(shard);
    if (task_is_promise(task))
        return;
    pool_open(timeout->pool);
    count_timeout_ended(pool_any_context(timeout->pool));
    pool_close(timeout->pool);
}

static void end(void *part, struct future_task *task, uint64_t word, struct ending *ending)
{
    (void)word, (void)ending;
    stop(part, task);
}

const struct part_ops filch_timeout_part = {.size = sizeof(struct timeout),
                                            .prepare = prepare_timeout,
                                            .refuse = stop,
                                            .publish = publish,
                                            .end = end};

const struct part_ops filch_start_within_part = {.size = sizeof(struct timeout),
                                                 .prepare = prepare_start_within,
                                                 .refuse = stop,
                                                 .publish = publish,
                                                 .end = end};
