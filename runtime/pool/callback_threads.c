#include "pool/callback_threads.h"

#include "pool/liveness.h"
#include "pool/unwind.h"
#include "pool/wait.h"

#define STALL_TIME (10 * MILLISECOND)
#define LINGER_TIME SECOND

void filch_callbacks_hand_over(filch_pool *pool, struct ending *ending)
{
    struct callback_threads *threads = &pool->callback_threads;
    struct deferred *callback = ending_take_callback(ending);
    if (LIKELY(!callback))
        return;
    annotate_release(threads);
    lock_acquire(&threads->lock);
    for (; callback; callback = ending_take_callback(ending)) {
        pool_open(pool); /* it may be another pool's, but our thread runs it */
        deferred_append(&threads->waiting, callback);
    }
    lock_release(&threads->lock);
    filch_wake_first(&threads->waiting);
    timer_thread_nudge(&pool->timer_thread);
}

static struct deferred *take(struct callback_threads *threads, bool leaves_if_none)
{
    lock_acquire(&threads->lock);
    struct deferred *callback = deferred_take(&threads->waiting);
    threads->unserved_since = 0;
    threads->threads -= !callback && leaves_if_none;
    lock_release(&threads->lock);
    annotate_acquire(threads);
    return callback;
}

static void run(filch_pool *pool, struct deferred *callback)
{
    struct ending ending = {0};
    ending_add_callback(&ending, callback, callback->ops, false);
    ending_finish(&ending);
    pool_close(pool);
}

static bool has_news(void *arg, bool sleepy)
{
    (void)sleepy;
    filch_pool *pool = arg;
    lock_acquire(&pool->callback_threads.lock);
    bool has_callback = pool->callback_threads.waiting.first;
    lock_release(&pool->callback_threads.lock);
    return has_callback || life_cycle_is_over(&pool->life_cycle);
}

static void serve(filch_pool *pool)
{
    struct callback_threads *threads = &pool->callback_threads;
    for (;;) {
        filch_wait(&(struct wait){.is_ready = has_news,
                                  .arg = pool,
                                  .keys = {&threads->waiting},
                                  .deadline = deadline_after(LINGER_TIME)});
        struct deferred *callback = take(threads, true);
        if (!callback)
            return;
        run(pool, callback);
        if (pool_state(pool) == FORKED)
            pthread_exit(NULL);
    }
}

static void serve_callbacks(void *pool)
{
    filch_serve_pool(pool, "calls", serve);
}

static void leave(filch_pool *pool)
{
    lock_acquire(&pool->callback_threads.lock);
    pool->callback_threads.threads--;
    lock_release(&pool->callback_threads.lock);
}

static void exit_abruptly(void *pool)
{
    leave(pool);
    timer_thread_nudge(&((filch_pool *)pool)->timer_thread);
    pool_close(pool);
    filch_pool_end_thread(pool);
}

static void *callback_main(void *pool)
{
    filch_guard(serve_callbacks, exit_abruptly, pool);
    filch_pool_end_thread(pool);
    return NULL;
}

int64_t filch_callbacks_tend(filch_pool *pool)
{
    struct callback_threads *threads = &pool->callback_threads;
    int64_t now = filch_clock_now();
    lock_acquire(&threads->lock);
    if (!threads->waiting.first) {
        lock_release(&threads->lock);
        return NEVER;
    }
    bool is_first = threads->threads == 0;
    bool has_stalled = threads->unserved_since && now - threads->unserved_since >= STALL_TIME;
    bool adds = is_first || has_stalled;
    if (has_stalled || !threads->unserved_since)
        threads->unserved_since = now;
    int64_t next = threads->unserved_since + STALL_TIME;
    threads->threads += adds;
    lock_release(&threads->lock);

    if (!adds || filch_pool_start_thread(pool, callback_main, pool))
        return next;
    leave(pool);
    /* With no thread to be had, late deadlines are better than callbacks that never come. */
    struct deferred *callback = is_first ? take(threads, false) : NULL;
    if (callback)
        run(pool, callback);
    return callback ? now : next;
}
