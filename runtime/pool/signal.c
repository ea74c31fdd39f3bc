#include "pool/signal.h"

#include "pool/executor.h"
#include "sched/remove.h"
#include "sched/take.h"

/*
 * One worker at a time is started for waiting work. Once it searches, it is responsible for the
 * next like any searcher, so eight blocking tasks get eight workers and one task gets one.
 */
static enum added grow(filch_pool *pool)
{
    struct workers *workers = &pool->workers;
    for (;;) {
        /* [grow] With whoever raised the limit and then saw a searcher or a start. */
        FENCE(seq_cst);
        struct ctl_view view = ctl_load(&pool->ctl);
        unsigned limit = filch_pool_growth_limit(pool, view);
        if (view.workers >= limit)
            return AT_LIMIT;
        if (LOAD(workers->is_starting, relaxed)) /* [grow] */
            return ADDED;
        if (filch_workers_must_back_off(pool))
            return NO_THREAD;
        /* The searcher that we missed may have left with the very task that we signal for. */
        fence_seldom(&pool->sched.fence);
        if (!filch_sched_has_work(&pool->sched, pool_any_context(pool)) ||
            EXCHANGE(workers->is_starting, true, relaxed)) /* [grow] */
            return ADDED;

        enum added added =
            filch_add_worker(pool, limit, (struct start_arguments){.searches = true});
        if (added == ADDED)
            return added;
        STORE(workers->is_starting, false, relaxed); /* [grow] */
        /* The thread that frees an index signals, but may have met our start and done nothing. */
        if (added == NO_THREAD || (added == NO_INDEX && filch_workers_await_index(workers)))
            return added;
    }
}

void filch_pool_signal(filch_pool *pool)
{
    enum added added = idle_wake_one(&pool->sched.idle) ? ADDED : grow(pool);
    if (added == NO_THREAD)
        filch_pool_retry_later(pool);
    if (added != ADDED && ctl_load(&pool->ctl).blocked > 0)
        filch_pool_report_starvation(pool);
}

void filch_pool_recheck(filch_pool *pool, struct context *context)
{
    fence_seldom(&pool->sched.fence);
    if (pool_needs_signal(pool) && filch_sched_has_work(&pool->sched, context))
        filch_pool_signal(pool);
}

void filch_pool_note_stale(filch_pool *pool, struct context *context, size_t count)
{
    if (filch_sched_note_stale(&pool->sched, context, count))
        pool_announce(pool, context);
}

void filch_worker_stop_search(struct worker *worker, bool leaves_work)
{
    filch_pool *pool = worker->pool;
    ASSERT(worker->is_searching);
    worker->is_searching = false;
    uint64_t idle = idle_stop_search(&pool->sched.idle);
    if (idle_searchers(idle) > 0)
        return;
    /* The sleeper that this wakes will look for the rest, which saves making the fence real. */
    if (leaves_work && idle_top(idle) != 0 && idle_wake_one(&pool->sched.idle))
        return;
    if (idle_top(idle) == 0) {
        /* With nobody to wake or add there is nothing to look for, nor a heavy fence to pay. */
        FENCE(seq_cst); /* [grow] */
        if (ctl_is_steady(&pool->ctl))
            return;
    }
    filch_pool_recheck(pool, worker_context(worker));
}

void filch_pool_shed_sleeper(filch_pool *pool)
{
    FENCE(seq_cst); /* [fence-full] with a worker that is going to sleep */
    struct idle *idle = &pool->sched.idle;
    idle_nudge_top(idle);
    /* The top of the stack may be one that has left, and only a wake-up gets past that. */
    uint64_t word = LOAD(idle->word, acquire); /* [idle-stack] */
    if (idle_top(word) != 0 && !idle_is_asleep(idle_sleeper(idle, word)))
        filch_pool_signal(pool);
}

void filch_pool_nudge_all(filch_pool *pool)
{
    FENCE(
        seq_cst); /* [fence-full] a worker that is too new for the roster sees the change itself */
    CONTEXTS_EACH(context, &pool->sched.contexts, WORKERS)
        parker_unpark(&context->worker->sleeper.parker);
}
