/* filch_pool_release: a thread of its own destroys the pool. */
#include "pool/ending.h"
#include "pool/liveness.h"
#include "pool/process.h"

void filch_pool_reap(filch_pool *pool)
{
    struct task done = pool->threads.when_released;
    filch_pool_destroy(pool);
    if (done.run)
        filch_call_back(NULL, NULL, done.run, done.arg);
}

static void *reaper_main(void *pool)
{
    filch_thread_name(((filch_pool *)pool)->config.name, "end");
    filch_pool_reap(pool);
    return NULL;
}

/* Without the factory if that refuses: it may well allow only so many threads as the pool has. */
static bool start_reaper(filch_pool *pool)
{
    struct context *context = pool_hold(pool); /* the start reads the factory to its end */
    struct thread_factory plain = {.traits = &pool->threads.traits};
    pthread_t thread;
    bool has_started = filch_thread_start(&pool->threads.factory, &thread, reaper_main, pool) ||
                       filch_thread_start(&plain, &thread, reaper_main, pool);
    pool_release(context);
    if (has_started)
        filch_thread_detach(thread);
    return has_started;
}

void filch_pool_release(filch_pool *pool, filch_run_fn *done, void *arg)
{
    filch_notice_fork();
    if (pool_check_owned(pool))
        return;
    pool->threads.when_released = (struct task){done, arg};
    for (unsigned round = 0; !start_reaper(pool); filch_backoff(&round)) {
        if (filch_here.pool == pool) {
            filch_threads_want_reaper(&pool->threads);
            filch_pool_shutdown(pool); /* so that its workers do end */
            return;
        }
        if (!filch_is_inside(pool)) {
            filch_pool_reap(pool);
            return;
        }
    }
}
