#include "pools.h"

#include "check.h"
#include "tasks.h"

#include <errno.h>

atomic_int threads_left;

filch_pool *create_pool(const filch_config *config)
{
    filch_pool *pool;
    OK(filch_pool_create(config, &pool));
    return pool;
}

filch_pool *roomy_pool(filch_queue queue, unsigned workers)
{
    return POOL(.queue = queue, .core_workers = workers,
                .max_workers = queue == FILCH_QUEUE_HANDOFF ? FILCH_MAX_WORKERS : workers);
}

filch_pool *prestarted(filch_pool *pool)
{
    filch_pool_prestart(pool, FILCH_MAX_WORKERS);
    return pool;
}

filch_group *create_group(filch_pool *pool, unsigned max_running)
{
    filch_group *group;
    OK(filch_group_create(pool, max_running, &group));
    return group;
}

filch_completions *create_completions(void)
{
    filch_completions *completions;
    OK(filch_completions_create(&completions));
    return completions;
}

filch_stats stats_of(filch_pool *pool)
{
    filch_stats stats;
    filch_pool_stats(pool, &stats);
    return stats;
}

filch_config config_of(filch_pool *pool)
{
    filch_config config;
    filch_pool_config(pool, &config);
    return config;
}

unsigned waiting_workers(filch_pool *pool)
{
    filch_worker_info workers[64];
    size_t count;
    unsigned waiting = 0;
    OK(filch_pool_snapshot(pool, workers, KIT_LENGTH(workers), &count));
    for (size_t i = 0; i < count && i < KIT_LENGTH(workers); i++)
        waiting += workers[i].waiting != FILCH_WAITING_UNKNOWN;
    return waiting;
}

void occupy(filch_pool *pool, kit_gate *gate, unsigned count)
{
    unsigned before = kit_arrivals(&gate->entered);
    for (unsigned i = 0; i < count; i++)
        OK(filch_execute(pool, kit_pass, gate));
    kit_await(&gate->entered, before + count);
}

struct pool_call {
    void (*body)(filch_pool *pool);
    kit_latch is_submitted;
};

/* The pool's counts are exact only once the call that submitted this has returned. */
static int call_with_pool(void *arg, void **value)
{
    (void)value;
    struct pool_call *call = arg;
    kit_await(&call->is_submitted, 1);
    call->body(filch_current_pool());
    return 0;
}

void on_worker(filch_pool *pool, void (*body)(filch_pool *pool))
{
    struct pool_call call = {.body = body};
    filch_future *future = SUBMIT(pool, .call = call_with_pool, .arg = &call);
    kit_arrive(&call.is_submitted);
    /* The body may cancel itself, to be interrupted. */
    filch_status status = filch_future_get(future, KIT_PATIENCE, NULL);
    CHECK(status == FILCH_OK || status == FILCH_ECANCELED);
    filch_future_release(future);
}

void on_only_worker(filch_queue queue, void (*body)(filch_pool *pool))
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1);
    on_worker(pool, body);
    OK(filch_pool_destroy(pool));
}

int rationed_thread(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                    void *(*start)(void *), void *start_arg)
{
    (void)ctx;
    int left = atomic_load(&threads_left);
    do {
        if (left == 0)
            return EAGAIN;
    } while (!atomic_compare_exchange_weak(&threads_left, &left, left - 1));
    return pthread_create(thread, attr, start, start_arg);
}

atomic_int refusals_left;

int refuse_some(void *ctx, pthread_t *thread, const pthread_attr_t *attr, void *(*start)(void *),
                void *start_arg)
{
    (void)ctx;
    if (atomic_fetch_sub(&refusals_left, 1) > 0)
        return EAGAIN;
    return pthread_create(thread, attr, start, start_arg);
}
