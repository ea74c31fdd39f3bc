#include "pool/enqueue.h"

#include "base/minmax.h"
#include "pool/executor.h"
#include "sched/take.h"

/* execute_many publishes this many at a time, so that workers need not wait for the last. */
enum {
    MANY_AT_ONCE = 1024
};

static NOINLINE filch_status enqueue_anywhere(filch_pool *pool, struct context *context,
                                              struct task task)
{
    return enqueue(pool, context, task, ANY_ROUTE);
}

filch_status filch_enqueue_again(filch_pool *pool, struct context *context, struct task task,
                                 bool counts_refusal)
{
    pool_hold(pool);
    filch_status status = filch_pool_readmit(pool, context);
    if (status) {
        queues_return_permit(&pool->sched.queues);
        if (counts_refusal)
            count_refusal(context, status);
    }
    pool_release(context);
    return status ? status : enqueue_anywhere(pool, context, task);
}

/* Undoes an admission. False if it has been cancelled or run meanwhile. */
static bool take_back(filch_pool *pool, struct context *context, struct task task)
{
    struct job *job = task_job(task);
    if (job && !job->ops->unbind(job)) {
        count_accepted(context, task_level(task), 1);
        return false;
    }
    pool_close(pool);
    return true;
}

/* task is zero for a job that was cancelled before it came, and so is as good as dropped. */
filch_status filch_enqueue_failed(filch_pool *pool, struct context *context, struct task task,
                                  struct task queued)
{
    if (task.run && queued.run != task.run)
        LOAD(pool->probe, acquire)->unwrap(queued); /* [probe] */
    bool is_revoked = take_back(pool, context, task);
    if (is_revoked)
        queues_return_permit(&pool->sched.queues);
    filch_enqueue_announce(pool, context);
    return is_revoked && task.run ? FILCH_ENOMEM : FILCH_OK;
}

filch_status filch_enqueue_announce(filch_pool *pool, struct context *context)
{
    pool_announce(pool, context);
    pool_leave(context, context->worker);
    return FILCH_OK;
}

struct task filch_observe_submission(filch_pool *pool, struct context *context, struct task task)
{
    annotate_release(pool_submissions(pool));
    struct probe *probe = filch_pool_sampling(pool, context);
    /* A job carries its own mark. */
    struct mark mark = probe && !task_job(task) ? probe_mark(probe, context) : (struct mark){0};
    return mark.weight ? probe->wrap(probe, task, mark) : task;
}

/* ---- With a worker of its own ---- */

enum added filch_start_worker_with(filch_pool *pool, struct context *context, struct task task,
                                   unsigned limit)
{
    if (LOAD(pool->live, relaxed) > 0 && filch_workers_must_back_off(pool))
        return NO_THREAD;
    annotate_release(pool_submissions(pool));
    if (pool_admit(pool, context, false))
        return AT_LIMIT;

    struct job *job = task_job(task);
    struct queue_set *queues = &pool->sched.queues;
    enum added added = ADDED;
    if (job && !job->ops->bind(job, pool, queues_hand_off(queues))) {
        take_back(pool, context, (struct task){0});
        if (queues_hand_off(queues))
            queues_return_permit(queues);
    } else if (!(added = filch_add_worker(
                     pool, limit,
                     (struct start_arguments){.first = task, .level = task_level(task)}))) {
        count_accepted(context, task_level(task), 1);
    } else if (!take_back(pool, context, task)) {
        added = ADDED;
        pool_announce(pool, context);
    }
    pool_leave(context, context->worker);
    return added;
}

filch_status filch_hand_off(filch_pool *pool, struct context *context, struct task task)
{
    struct queue_set *queues = &pool->sched.queues;
    if (pool_state(pool) != RUNNING)
        return FILCH_ESHUTDOWN;
    if (!queues_take_permit(queues))
        return FILCH_EFULL;

    struct ctl_view view = ctl_load(&pool->ctl);
    bool all_taken = view.workers < capacity_used(&queues->capacity);
    enum added added = AT_LIMIT;
    if (all_taken || view.workers < view.core)
        added = filch_start_worker_with(
            pool, context, task, all_taken ? filch_pool_growth_limit(pool, view) : view.core);
    if (added == ADDED)
        return FILCH_OK;
    if (added != NO_THREAD || !all_taken)
        return enqueue_anywhere(pool, context, task);
    queues_return_permit(queues);
    return LOAD(pool->live, relaxed) > 0 ? FILCH_EFULL : FILCH_ETHREAD;
}

bool filch_pool_take_permit(filch_pool *pool, struct context *context)
{
    struct queue_set *queues = &pool->sched.queues;
    if (queues_take_permit(queues))
        return true;
    /* A further worker will take the oldest task, and so free the permit that we take now. */
    struct ctl_view view = ctl_load(&pool->ctl);
    if (queues_hand_off(queues) || view.workers >= view.max ||
        !filch_sched_has_work(&pool->sched, context) || filch_workers_must_back_off(pool) ||
        filch_add_worker(pool, view.max, (struct start_arguments){0}) != ADDED)
        return false;
    capacity_overdraw(&queues->capacity);
    return true;
}

/* ---- Many at once ---- */

/* Under one admission. Queues as many as need neither a new worker nor a look nor the policy. */
static size_t push_many(filch_pool *pool, struct context *context, filch_run_fn *run,
                        void *const *args, size_t count)
{
    struct queue_set *queues = &pool->sched.queues;
    enum level level = filch_here.level;
    uint64_t unsampled = sampler_distance(&context->submissions, context_submissions(context));
    count = unsampled < count ? unsampled : count;
    if (queues->steals && !context->worker) {
        if (!own_queue_has_room(context, false, level))
            return 0;
        struct lane *lane = &context_inbox(context, level)->lane;
        count = min_of(count, lane_room(lane));
        count_admitted(context, count);
        count_accepted(context, level, count);
        for (size_t i = 0; i < count; i++)
            lane_write(lane, (struct task){run, args[i]});
        lane_publish(lane, count);
        queues_note_work(queues, level);
        return count;
    }
    size_t pushed = 0;
    for (; pushed < count && queues_take_permit(queues); pushed++) {
        count_admitted(context, 1);
        if (UNLIKELY(!sched_push(&pool->sched, context, level, (struct task){run, args[pushed]},
                                 ANYWHERE))) {
            take_back(pool, context, (struct task){0}); /* the single one that follows reports it */
            queues_return_permit(queues);
            break;
        }
        count_accepted(context, level, 1);
    }
    return pushed;
}

filch_status filch_execute_many(filch_pool *pool, filch_run_fn *run, void *const *args,
                                size_t count, size_t *accepted)
{
    size_t done = 0;
    filch_status status = run && (args || count == 0) ? pool_check(pool) : FILCH_EINVAL;
    struct context *context = status ? NULL : pool_context(pool);
    while (!status && done < count) {
        size_t pushed = 0;
        if (context && !queues_hand_off(&pool->sched.queues) && run != filch_run_job &&
            ctl_is_steady(&pool->ctl) && !pool_admit(pool, context, true)) {
            size_t most = count - done < MANY_AT_ONCE ? count - done : MANY_AT_ONCE;
            pushed = push_many(pool, context, run, args + done, most);
            pool_announce(pool, context);
            filch_pool_unadmit(pool, context);
        }
        if (pushed == 0 && !(status = filch_execute(pool, run, args[done])))
            pushed = 1;
        done += pushed;
    }
    if (accepted)
        *accepted = done;
    return status;
}
