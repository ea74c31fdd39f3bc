/* A task's timeout: a timer that cancels and interrupts it. */
#include "pool/liveness.h"
#include "tasks/parts.h"

struct timeout {
    struct timer timer;
    struct future_task *task;
    filch_pool *pool; /* where it was submitted; a rejection hook may move the task, but not this */
    unsigned shard;
};

static bool fire(struct job *job, int64_t now, struct context *context, struct ending *ending)
{
    (void)now, (void)context;
    filch_task_cancel(CONTAINER_OF(job, struct timeout, timer.job)->task,
                      STATE_INTERRUPTED | STATE_TIMED_OUT, ending);
    return true;
}

static void survive_shutdown(struct job *job, struct ending *ending)
{
    (void)job, (void)ending;
}

static filch_status prepare(void *part, struct future_task *task,
                            const struct submission *submission)
{
    static const struct job_ops ops = {.fire = fire, .sweep = survive_shutdown};
    struct timeout *timeout = part;
    struct context *context = submission->context;
    timeout->timer.job = (struct job){.ops = &ops};
    timer_set(&timeout->timer.state, deadline_after(submission->task->timeout), TIMER_ARMED);
    timeout->task = task;
    timeout->pool = submission->pool;
    timeout->shard = filch_held_shard_in_turn();
    task->has_deadline = true;

    filch_status status = filch_timers_prepare(timeout->pool, timeout->shard);
    if (status || (status = pool_admit(timeout->pool, context, false)))
        return status;
    count_timeout_set(context);
    filch_pool_unadmit(timeout->pool, context);
    return FILCH_OK;
}

static void publish(void *part, struct future_task *task)
{
    (void)task;
    struct timeout *timeout = part;
    struct context *context = pool_hold(timeout->pool);
    struct shard *shard = held_lock(&timeout->pool->held, timeout->shard);
    shard_add_timer(shard, &timeout->timer);
    shard_unlock(shard);
    filch_timers_expect(timeout->pool, timer_deadline(timer_load(&timeout->timer.state)));
    pool_release(context);
}

static void stop(void *part, struct future_task *task)
{
    (void)task;
    struct timeout *timeout = part;
    held_remove(&timeout->pool->held, timeout->shard, &timeout->timer.job);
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
                                            .prepare = prepare,
                                            .refuse = stop,
                                            .publish = publish,
                                            .end = end};
