#include "pool/timer_thread.h"

#include "base/minmax.h"
#include "base/slab.h"
#include "pool/worker.h"

#define WORKERS_HEAD_START (50 * MICROSECOND)

static void keep_time(filch_pool *pool)
{
    struct timer_thread *thread = &pool->timer_thread;
    struct held *held = &pool->held;
    while (!life_cycle_is_over(&pool->life_cycle) && pool_state(pool) != FORKED) {
        int64_t chores_at = min_of(filch_pool_retry_workers(pool), filch_callbacks_tend(pool));
        int64_t earliest = held_next_deadline(held);
        int64_t due = max_of(earliest, LOAD(held->not_before, relaxed));
        if (LOAD(held->claimed, relaxed) <= due)
            due = time_add(due, WORKERS_HEAD_START);
        if (due <= filch_clock_now()) {
            filch_timers_fire(pool, NULL);
            continue;
        }
        filch_slab_flush();
        STORE(thread->planned, earliest, seq_cst); /* [planned] with lower_earliest() */
        if (LOAD(held->earliest, seq_cst) >= earliest)
            parker_park(&thread->parker, min_of(due, chores_at));
    }
}

static void *timer_main(void *pool)
{
    /* Two callers may start one at once, since neither may hold a lock across the factory. */
    if (!EXCHANGE(((filch_pool *)pool)->timer_thread.is_running, true, relaxed)) {
        filch_timer_slack_remove(); /* for good: it runs no task, and threads that it starts adopt
                                       theirs */
        filch_serve_pool(pool, "timer", keep_time);
    }
    filch_pool_end_thread(pool);
    return NULL;
}

bool filch_timer_thread_start(filch_pool *pool)
{
    struct timer_thread *thread = &pool->timer_thread;
    if (!timer_thread_exists(thread) && filch_pool_start_thread(pool, timer_main, pool))
        STORE(thread->exists, true, relaxed);
    return timer_thread_exists(thread);
}
