#include "pool/threads.h"

#include "base/minmax.h"
#include "pool/process.h"
#include "pool/signal.h"

#define FIRST_PAUSE (50 * MICROSECOND)

enum {
    FREE_FAILURES = 8,  /* so that a passing shortage refuses no task for longer than it lasts */
    MOST_DOUBLINGS = 11 /* to a tenth of a second */
};

static void add_running(struct threads *threads, int change)
{
    filch_mutex_lock(&threads->lock);
    threads->running += (unsigned)change;
    mutex_unlock(&threads->lock);
}

bool filch_pool_start_thread(filch_pool *pool, void *(*start)(void *), void *arg)
{
    pthread_t thread; /* the thread itself leaves its id for whoever joins it */
    add_running(&pool->threads, 1);
    bool has_started = filch_thread_start(&pool->threads.factory, &thread, start, arg);
    if (!has_started)
        add_running(&pool->threads, -1);
    return has_started;
}

void filch_serve_pool(filch_pool *pool, const char *role, void (*serve)(filch_pool *pool))
{
    filch_thread_name(pool->config.name, role);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    struct frame frame = {.pool = pool};
    filch_here.frame = &frame;
    serve(pool);
    filch_here.frame = NULL;
}

void filch_threads_want_reaper(struct threads *threads)
{
    filch_mutex_lock(&threads->lock);
    threads->wants_reaper = true;
    mutex_unlock(&threads->lock);
}

/*
 * Each thread joins those that ended before it, and destroy joins the last. It leaves its own id
 * only after that: a chain of threads that wait for each other could grow faster than it unwinds.
 */
void filch_pool_end_thread(filch_pool *pool)
{
    struct threads *threads = &pool->threads;
    filch_mutex_lock(&threads->lock);
    if (UNLIKELY(threads->wants_reaper)) {
        threads->wants_reaper = false;
        threads->running--;
        mutex_unlock(&threads->lock);
        filch_thread_detach(pthread_self());
        filch_pool_reap(pool);
        return;
    }
    while (threads->has_exited) {
        pthread_t predecessor = threads->last_exited;
        threads->has_exited = false;
        mutex_unlock(&threads->lock);
        filch_thread_join(predecessor);
        filch_mutex_lock(&threads->lock);
    }
    threads->has_exited = true;
    threads->last_exited = pthread_self();
    threads->running--;
    mutex_unlock(&threads->lock);
}

void filch_pool_join_threads(filch_pool *pool)
{
    struct threads *threads = &pool->threads;
    filch_mutex_lock(&threads->lock);
    for (unsigned round = 0; threads->running > 0;) {
        mutex_unlock(&threads->lock);
        filch_backoff(&round);
        filch_mutex_lock(&threads->lock);
    }
    mutex_unlock(&threads->lock);
    if (threads->has_exited)
        filch_thread_join(threads->last_exited);
}

/* ---- When none can be had ---- */

void filch_threads_note_start(struct threads *threads, bool has_started)
{
    unsigned failures = has_started ? 0 : LOAD(threads->failures, relaxed) + 1;
    if (!has_started)
        STORE(threads->retry_at,
              filch_clock_now() + (FIRST_PAUSE << min_of(failures, MOST_DOUBLINGS)), relaxed);
    STORE(threads->failures, failures, relaxed);
}

bool filch_threads_back_off(struct threads *threads)
{
    return LOAD(threads->failures, relaxed) >= FREE_FAILURES &&
           filch_clock_now() < LOAD(threads->retry_at, relaxed);
}

void filch_pool_retry_later(filch_pool *pool)
{
    struct threads *threads = &pool->threads;
    if (EXCHANGE(threads->wants_retry, true, relaxed) &&
        (timer_thread_exists(&pool->timer_thread) || filch_threads_back_off(threads)))
        return;
    if (filch_timer_thread_start(pool)) {
        timer_thread_nudge(&pool->timer_thread);
        return;
    }
    filch_wake_all(retry_key(threads));
    if (LOAD(pool->spares.waiting, relaxed) == 0) /* the wake has fenced */
        filch_pool_retry_in_place(pool);
}

int64_t filch_pool_retry_workers(filch_pool *pool)
{
    struct threads *threads = &pool->threads;
    if (LOAD(threads->wants_retry, relaxed) &&
        LOAD(threads->retry_at, relaxed) <= filch_clock_now() &&
        EXCHANGE(threads->wants_retry, false, relaxed))
        filch_pool_recheck(pool, pool_any_context(pool));
    return LOAD(threads->wants_retry, relaxed) ? LOAD(threads->retry_at, relaxed) : NEVER;
}

static bool all_are_blocked(filch_pool *pool)
{
    struct ctl_view view = ctl_load(&pool->ctl);
    return view.blocked >= view.workers;
}

void filch_pool_retry_in_place(filch_pool *pool)
{
    struct threads *threads = &pool->threads;
    while (UNLIKELY(LOAD(threads->wants_retry, relaxed)) &&
           !timer_thread_exists(&pool->timer_thread) && all_are_blocked(pool) &&
           LOAD(threads->failures, relaxed) <= MOST_DOUBLINGS) {
        nap_until(LOAD(threads->retry_at, relaxed));
        filch_pool_retry_workers(pool);
    }
}
