#include "pool/config.h"

#include "base/minmax.h"
#include "pool/executor.h"
#include "pool/liveness.h"
#include "pool/signal.h"
#include "sched/push.h"

#include <limits.h>

enum {
    DEFAULT_SPARES = 256
};
#define DEFAULT_KEEP_ALIVE (60 * SECOND)

_Static_assert(FILCH_MAX_WORKERS == CTL_COUNT_MAX, "ctl holds any legal count");

static bool is_zero(const uint64_t *words, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        if (words[i])
            return false;
    return true;
}

static const char *check_reject(const filch_config *config, filch_reject reject)
{
    if ((unsigned)reject > FILCH_REJECT_CUSTOM)
        return "reject is not a filch_reject value.";
    if (reject == FILCH_REJECT_CUSTOM && !config->hooks.reject)
        return "reject is FILCH_REJECT_CUSTOM, but hooks.reject is NULL.";
    if (reject == FILCH_REJECT_DISCARD_OLDEST && config->queue == FILCH_QUEUE_HANDOFF)
        return "reject is FILCH_REJECT_DISCARD_OLDEST, but a hand-off queue has no oldest task.";
    return NULL;
}

const char *filch_config_check(const filch_config *config)
{
    if (!config)
        return NULL;
    if (config->core_workers > FILCH_MAX_WORKERS)
        return "core_workers is above FILCH_MAX_WORKERS.";
    if (config->max_workers > FILCH_MAX_WORKERS)
        return "max_workers is above FILCH_MAX_WORKERS.";
    if (config->max_workers != 0 && config->max_workers < config->core_workers)
        return "max_workers is below core_workers.";
    if (config->max_spares > FILCH_MAX_WORKERS)
        return "max_spares is above FILCH_MAX_WORKERS.";
    if (config->keep_alive < 0)
        return "keep_alive is negative.";
    if ((unsigned)config->queue > FILCH_QUEUE_HANDOFF)
        return "queue is not a filch_queue value.";
    if (config->queue_capacity > 0 && config->queue == FILCH_QUEUE_STEALING)
        return "queue_capacity is set, but FILCH_QUEUE_STEALING is unbounded.";
    if (config->queue_capacity > 0 && config->queue == FILCH_QUEUE_HANDOFF)
        return "queue_capacity is set, but FILCH_QUEUE_HANDOFF keeps no backlog.";
    if ((unsigned)config->growth > FILCH_GROW_WHEN_BUSY)
        return "growth is not a filch_growth value.";
    if ((unsigned)config->timers_on_shutdown > FILCH_TIMERS_KEEP_ALL)
        return "timers_on_shutdown is not a filch_timers_on_shutdown value.";
    if (config->spin < FILCH_NO_SPIN)
        return "spin is negative, and not FILCH_NO_SPIN.";
    if (config->stack_size != 0 && config->stack_size < (size_t)PTHREAD_STACK_MIN)
        return "stack_size is below PTHREAD_STACK_MIN.";
    if (!is_zero(config->reserved, sizeof config->reserved) ||
        !is_zero(config->hooks.reserved, sizeof config->hooks.reserved))
        return "reserved is not zero: the struct is uninitialised, or from a later filch.";
    return check_reject(config, config->reject);
}

void filch_config_resolve(filch_config *config, unsigned cpus)
{
    if (config->max_workers == 0)
        config->max_workers = config->core_workers;
    if (config->queue == FILCH_QUEUE_AUTO)
        config->queue = config->queue_capacity > 0 || config->max_workers == 1
                            ? FILCH_QUEUE_FIFO
                            : FILCH_QUEUE_STEALING;
    /* After the queue, so that a default pool is the same kind on a machine with one CPU. */
    if (config->max_workers == 0)
        config->core_workers = config->max_workers =
            cpus < FILCH_MAX_WORKERS ? cpus : FILCH_MAX_WORKERS;
    if (config->growth == FILCH_GROW_AUTO)
        config->growth = config->queue_capacity > 0 || config->queue == FILCH_QUEUE_HANDOFF
                             ? FILCH_GROW_WHEN_FULL
                             : FILCH_GROW_WHEN_BUSY;
    if (config->keep_alive == 0)
        config->keep_alive = DEFAULT_KEEP_ALIVE;
    if (config->max_spares == 0)
        config->max_spares = DEFAULT_SPARES;
}

/* The settings are relaxed: the lock keeps pairs together, and a nudge or a wake publishes them. */
void filch_pool_config(filch_pool *pool, filch_config *config)
{
    if (!config)
        return;
    *config = pool ? pool->config : (filch_config){0};
    if (pool_check(pool))
        return;
    filch_mutex_lock(&pool->workers.lock);
    struct ctl_view view = ctl_load(&pool->ctl);
    config->core_workers = view.core;
    config->max_workers = view.max;
    config->keep_alive = LOAD(pool->workers.keep_alive, relaxed);
    config->core_timeout = LOAD(pool->workers.core_timeout, relaxed);
    config->queue_capacity =
        pool->config.queue_capacity ? LOAD(pool->sched.queues.capacity.limit, relaxed) : 0;
    config->reject = LOAD(pool->reject, relaxed);
    mutex_unlock(&pool->workers.lock);
}

static unsigned add_workers(filch_pool *pool, uint64_t most, unsigned limit)
{
    unsigned added = 0;
    while (added < most && filch_add_worker(pool, limit, (struct start_arguments){0}) == ADDED)
        added++;
    return added;
}

static void serve_backlog(filch_pool *pool, struct ctl_view before, struct ctl_view after)
{
    filch_stats stats;
    filch_pool_stats(pool, &stats);
    uint64_t backlog = stats.queued;
    if (after.core > before.core)
        backlog -= add_workers(pool, backlog, after.core);
    if (after.max > before.max)
        add_workers(pool, min_of(backlog, after.max - before.max), after.max);

    /* For tasks that were on their way in, and counted on the old limit. */
    filch_pool_recheck(pool, pool_any_context(pool));
}

filch_status filch_pool_resize(filch_pool *pool, unsigned core_workers, unsigned max_workers)
{
    filch_status status = pool_check_owned(pool);
    if (status)
        return status;
    if (max_workers == 0 || max_workers > FILCH_MAX_WORKERS || core_workers > max_workers)
        return FILCH_EINVAL;

    filch_mutex_lock(&pool->workers.lock);
    unsigned indexes = min_of(max_workers + pool->spares.most, CTL_COUNT_MAX);
    if (indexes > pool->workers.index_limit)
        pool->workers.index_limit = indexes;
    struct ctl_view before;
    struct ctl_view view = ctl_load(&pool->ctl);
    do {
        before = view;
        view.core = core_workers;
        view.max = max_workers;
    } while (!ctl_replace(&pool->ctl, &view));
    if (queues_hand_off(&pool->sched.queues))
        STORE(pool->sched.queues.capacity.limit, max_workers, relaxed);
    mutex_unlock(&pool->workers.lock);

    struct context *context = pool_hold(pool);
    filch_pool_nudge_all(pool);
    serve_backlog(pool, before, view);
    filch_wake_all(&pool->sched.queues.capacity);
    filch_pool_report_starvation(pool);
    pool_release(context);
    return FILCH_OK;
}

filch_status filch_pool_set_keep_alive(filch_pool *pool, int64_t keep_alive, bool core_timeout)
{
    filch_status status = pool_check_owned(pool);
    if (status)
        return status;
    if (keep_alive < 0 || (keep_alive == 0 && core_timeout))
        return FILCH_EINVAL;

    filch_mutex_lock(&pool->workers.lock);
    STORE(pool->workers.keep_alive, keep_alive, relaxed);
    STORE(pool->workers.core_timeout, core_timeout, relaxed);
    mutex_unlock(&pool->workers.lock);
    filch_pool_nudge_all(pool);
    return FILCH_OK;
}

filch_status filch_pool_set_capacity(filch_pool *pool, size_t capacity)
{
    filch_status status = pool_check_owned(pool);
    if (status)
        return status;
    if (capacity == 0 || pool->config.queue_capacity == 0)
        return FILCH_EINVAL;
    STORE(pool->sched.queues.capacity.limit, capacity, relaxed);
    filch_wake_all(&pool->sched.queues.capacity);
    return FILCH_OK;
}

filch_status filch_pool_set_reject(filch_pool *pool, filch_reject reject)
{
    filch_status status = pool_check_owned(pool);
    if (status)
        return status;
    if (check_reject(&pool->config, reject))
        return FILCH_EINVAL;
    STORE(pool->reject, reject, relaxed);
    return FILCH_OK;
}

unsigned filch_pool_prestart(filch_pool *pool, unsigned at_most)
{
    if (pool_check(pool) || pool_state(pool) != RUNNING)
        return 0;
    struct context *context = pool_hold(pool);
    unsigned started = add_workers(pool, at_most, ctl_load(&pool->ctl).core);
    pool_release(context);
    return started;
}
