#include "pool/drop.h"

#include "pool/liveness.h"
#include "sched/push.h"

/* A plain task has no record, so a run of them with one pool and group share this. */
struct notices {
    struct deferred callback;
    filch_pool *pool;
    filch_group *group;
    members_dropped_fn *dropped;
    struct task_array tasks;
    size_t count;
};

static void give_notice(void *task_pointer)
{
    const struct task *task = task_pointer;
    const filch_hooks *hooks = &filch_here.frame->pool->config.hooks;
    hooks->dropped(hooks->ctx, task->run, task->arg);
}

static void close_all(const struct notices *notices, struct ending *ending)
{
    if (notices->group)
        notices->dropped(notices->group, notices->count, ending);
    if (notices->count > 1)
        context_add(pool_any_context(notices->pool), CLOSED, notices->count - 1);
    pool_close(notices->pool);
}

static void give_notices(struct deferred *callback, struct ending *ending)
{
    struct notices *notices = CONTAINER_OF(callback, struct notices, callback);
    for (struct task task; task_array_pop(&notices->tasks, &task);)
        filch_call_back(notices->pool, notices->group, give_notice, &task);
    close_all(notices, ending);
    memory_free(notices);
}

static bool holds_up(struct deferred *callback, const void *pool_or_group)
{
    struct notices *notices = CONTAINER_OF(callback, struct notices, callback);
    return pool_or_group == notices->pool || pool_or_group == notices->group;
}

/* False without memory. */
static bool defer_notice(const struct notices *model, struct task task, struct ending *ending)
{
    static const struct deferred_ops ops = {give_notices, holds_up};
    struct notices *notices = ending->notices;
    bool is_new = !notices || notices->pool != model->pool || notices->group != model->group;
    if (is_new) {
        if (!(notices = memory_uninitialised(sizeof *notices)))
            return false;
        *notices = *model;
    }
    if (!task_array_reserve(&notices->tasks)) {
        if (is_new)
            memory_free(notices);
        return false;
    }
    task_array_push(&notices->tasks, task);
    if (is_new)
        ending_add_callback(ending, &notices->callback, &ops, notices->group);
    else
        notices->count++;
    ending->notices = notices;
    return true;
}

void filch_drop_plain(filch_pool *pool, struct task task, enum level level, struct ending *ending,
                      filch_group *group, members_dropped_fn *dropped)
{
    ASSERT(!task_job(task));
    const struct notices one = {.pool = pool, .group = group, .dropped = dropped, .count = 1};
    count_dropped(pool_any_context(pool), level, false);
    if (pool->config.hooks.dropped) {
        if (defer_notice(&one, task, ending))
            return;
        filch_call_back(pool, group, give_notice, &task); /* early is better than never */
    }
    close_all(&one, ending);
}

void filch_drop_queued(filch_pool *pool, struct task task, enum level level, struct ending *ending)
{
    struct job *job = task_job(task);
    if (job) {
        job->ops->drop(job, ending, task_tag(task));
        return;
    }
    queues_return_permit(&pool->sched.queues);
    filch_drop_plain(pool, task, level, ending, NULL, NULL);
}
