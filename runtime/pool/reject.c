#include "pool/reject.h"

#include "base/minmax.h"
#include "pool/drop.h"
#include "pool/executor.h"
#include "pool/run.h"
#include "pool/wait.h"
#include "sched/remove.h"

/* Each look takes the count's line from the workers, so a blocked producer looks seldom. */
enum {
    ROOM_SPIN_GAP = 64
};

/* ---- Waiting for room ---- */

struct room_wait {
    filch_pool *pool;
    filch_status (*attempt)(void *arg);
    void *arg;
    filch_status status;
    bool is_asleep;
    int64_t retry_at;
    int64_t deadline;
};

static bool attempt_again(void *arg, bool sleepy)
{
    struct room_wait *wait = arg;
    filch_pool *pool = wait->pool;
    if (sleepy) {
        if (!wait->is_asleep)
            FETCH_ADD(pool->producers_asleep, 1, seq_cst); /* [relay] */
        wait->is_asleep = true;
        capacity_want(&pool->sched.queues.capacity);
    }
    wait->status = wait->attempt(wait->arg);

    struct ctl_view view = ctl_load(&pool->ctl);
    bool lacks_thread = sleepy && wait->status == FILCH_EFULL &&
                        threads_are_short(&pool->threads) &&
                        view.workers < with_spares(pool, view, view.max);
    wait->retry_at = lacks_thread ? LOAD(pool->threads.retry_at, relaxed) : NEVER;
    /* A hand-off that finds no thread gives its permit back, and that wakes us straight away. */
    if (lacks_thread)
        nap_until(min_of(deadline_after(MILLISECOND), wait->deadline));
    return wait->status != FILCH_EFULL;
}

/* A free permit wakes one producer only, so each passes the wake-up on as it leaves. */
static void relay(filch_pool *pool)
{
    struct capacity *capacity = &pool->sched.queues.capacity;
    /* [relay] With the addition: a producer that we miss has yet to look for itself. */
    if (FETCH_SUB(pool->producers_asleep, 1, seq_cst) == 1)
        return;
    capacity_want(capacity);
    if (capacity_has_permit(capacity) && capacity_claim_wanted(capacity))
        filch_wake_first(capacity);
}

filch_status filch_pool_await_room(filch_pool *pool, filch_status (*attempt)(void *arg), void *arg,
                                   const void *key, int64_t deadline)
{
    struct room_wait wait = {pool, attempt, arg, FILCH_EFULL, false, NEVER, deadline};
    struct context *context = pool_hold(pool);
    filch_wait(&(struct wait){.is_ready = attempt_again,
                              .arg = &wait,
                              .shown.kind = FILCH_WAITING_ROOM,
                              .keys = {&pool->sched.queues.capacity, &pool->ctl, key},
                              .pool = pool,
                              .deadline = deadline,
                              .next_look = &wait.retry_at,
                              .spin_limit = pool->spin_limit,
                              .spin_gap = ROOM_SPIN_GAP});
    if (wait.is_asleep)
        relay(pool);
    pool_release(context);
    return wait.status;
}

struct offer {
    filch_pool *pool;
    struct context *context;
    struct task task;
};

static filch_status try_offer(void *arg)
{
    struct offer *offer = arg;
    return filch_pool_try_execute(offer->pool, offer->context, offer->task);
}

filch_status filch_offer(filch_pool *pool, filch_run_fn *run, void *arg, int64_t timeout)
{
    filch_status status = run ? pool_check(pool) : FILCH_EINVAL;
    if (status)
        return status;
    struct offer offer = {pool, pool_context(pool), {run, arg}};
    if (!offer.context)
        return FILCH_ENOMEM;
    status = try_offer(&offer);
    if (status != FILCH_EFULL || timeout <= 0)
        return count_refusal(offer.context, status);
    /* A worker that nobody can stand in for would wait for a permit that only it can free. */
    if (timeout == FILCH_FOREVER && offer.context->worker && ctl_load(&pool->ctl).max == 1)
        return FILCH_EDEADLK;

    pool_hold(pool); /* a shutdown that ends the wait may be followed by destroy */
    status = filch_pool_await_room(pool, try_offer, &offer, NULL, deadline_after(timeout));
    count_refusal(offer.context, status);
    pool_release(offer.context);
    return status;
}

/* ---- Discarding ---- */

static filch_status discard(filch_pool *pool, struct context *context, struct task task,
                            struct ending *ending)
{
    filch_status status = pool_admit(pool, context, false);
    if (status)
        return status;
    struct job *job = task_job(task);
    bool is_ours = !job || job->ops->bind(job, pool, false);
    enum level level = task_level(task);
    count_accepted(context, level, is_ours);
    if (!is_ours) {
        pool_close(pool);
    } else if (job) {
        job->ops->drop(job, ending, level);
    } else if (pool->config.hooks.dropped) {
        filch_drop_plain(pool, task, level, ending, NULL, NULL);
    } else {
        count_dropped_and_closed(context, level, 1);
        pool_progress(pool, context);
    }
    pool_leave(context, context->worker);
    return FILCH_OK;
}

/* False if nothing of that level has a permit. */
static bool evict_oldest(filch_pool *pool, struct context *context, enum level level,
                         struct ending *ending)
{
    enum eviction result = NOTHING_TO_EVICT;
    for (struct task task; result != EVICTED &&
                           filch_sched_remove_oldest(&pool->sched, context, NULL, level, &task);) {
        struct job *job = task_job(task);
        if (!job)
            filch_drop_queued(pool, task, level, ending);
        result = job ? job->ops->evict(job, ending, task_tag(task)) : EVICTED;
        if (result == NOT_EVICTABLE)
            pool_announce(pool, context);
    }
    ending_settle(ending);
    return result == EVICTED;
}

/* From the lowest level, as far up as the new task's. */
static bool evict_lowest(filch_pool *pool, struct context *context, enum level highest,
                         struct ending *ending)
{
    static const enum level rising[] = {LEVEL_LOW, LEVEL_NORMAL, LEVEL_HIGH};
    unsigned levels = queues_levels(&pool->sched.queues) & ~levels_above(highest);
    for (int i = 0; i < LEVELS; i++)
        if (levels & LEVEL_BIT(rising[i]) && evict_oldest(pool, context, rising[i], ending))
            return true;
    return false;
}

static filch_status discard_oldest(filch_pool *pool, struct context *context, struct task task,
                                   struct ending *ending)
{
    for (;;) {
        bool has_evicted =
            pool_state(pool) == RUNNING && evict_lowest(pool, context, task_level(task), ending);
        filch_status status = filch_pool_try_execute(pool, context, task);
        if (status != FILCH_EFULL)
            return status;
        if (!has_evicted)
            return discard(pool, context, task, ending);
    }
}

/* ---- The policies ---- */

static NOINLINE filch_status block(filch_pool *pool, struct context *context, struct task task,
                                   int64_t deadline)
{
    struct offer offer = {pool, context, task};
    return filch_pool_await_room(pool, try_offer, &offer, NULL, deadline);
}

static NOINLINE filch_status discard_one(filch_pool *pool, struct context *context,
                                         struct task task, filch_reject policy)
{
    struct ending ending = {0};
    hold_take(&context->hold);
    filch_status status = policy == FILCH_REJECT_DISCARD
                              ? discard(pool, context, task, &ending)
                              : discard_oldest(pool, context, task, &ending);
    pool_release(context);
    ending_finish(&ending);
    return status;
}

/* It leaves this pool's hands. False if it has been cancelled already, which ends the matter. */
static bool disown(struct task task)
{
    struct job *job = task_job(task);
    return !job || job->ops->unbind(job);
}

filch_status filch_pool_reject(filch_pool *pool, struct context *context, struct task task,
                               filch_reject policy, int64_t deadline)
{
    if (policy == FILCH_REJECT_BLOCK && !context->worker)
        return block(pool, context, task, deadline);
    if (policy == FILCH_REJECT_DISCARD || policy == FILCH_REJECT_DISCARD_OLDEST)
        return discard_one(pool, context, task, policy);
    if (!disown(task))
        return FILCH_OK;
    if (policy == FILCH_REJECT_CUSTOM)
        return pool->config.hooks.reject(pool->config.hooks.ctx, task.run, task.arg);
    filch_run_in_caller(task);
    return FILCH_OK;
}
