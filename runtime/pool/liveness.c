#include "pool/liveness.h"

#include "pool/ending.h"
#include "pool/wait.h"

/* Each look takes the counters' lines from the workers. */
enum {
    COUNTERS_SPIN_GAP = 4
};

void filch_pool_wait_out_holds(filch_pool *pool)
{
    CONTEXTS_EACH(context, &pool->sched.contexts, EVERYONE) {
        hold_wait_out(&context->hold);
        annotate_acquire(&context->hold);
    }
}

static bool is_balanced(filch_pool *pool, unsigned openings, unsigned closings)
{
    uint64_t sums[COUNTS];
    uint64_t closed = filch_contexts_sum(&pool->sched.contexts, closings, sums); /* first */
    return filch_contexts_sum(&pool->sched.contexts, openings, sums) == closed;
}

bool filch_pool_has_no_runnable(filch_pool *pool)
{
    return is_balanced(pool, COUNT_BIT(OPENED), COUNT_BIT(CLOSED));
}

bool filch_pool_has_no_tasks(filch_pool *pool)
{
    return is_balanced(pool, COUNT_BIT(OPENED) | COUNT_BIT(OPENED_FOR_LATER),
                       COUNT_BIT(CLOSED) | COUNT_BIT(CLOSED_FOR_LATER));
}

void filch_pool_report_progress(filch_pool *pool)
{
    FENCE(seq_cst); /* [progress] of two threads that finish together, one sees both counts */
    if (pool_state(pool) != FORKED && filch_pool_has_no_runnable(pool)) {
        filch_wake_all(&pool->watchers);
        filch_try_terminate(pool);
    }
}

void filch_pool_close_and_report(filch_pool *pool)
{
    struct context *context = pool_hold(pool);
    context_count(context, CLOSED);
    pool_progress(pool, context);
    pool_release(context);
}

void filch_pool_unadmit(filch_pool *pool, struct context *context)
{
    pool_close(pool);
    pool_leave(context, context->worker);
}

filch_status filch_pool_readmit(filch_pool *pool, struct context *context)
{
    pool_close(pool);
    filch_status status =
        pool_state(pool) == RUNNING ? filch_pool_ensure_worker(pool) : FILCH_ESHUTDOWN;
    pool_leave(context, context->worker);
    return status;
}

/* ---- Waiting for a balance ---- */

void filch_pool_watch_progress(filch_pool *pool)
{
    FETCH_ADD(pool->watchers, 1, relaxed);
    fence_seldom(&pool->sched.fence);
}

void filch_pool_unwatch_progress(filch_pool *pool)
{
    FETCH_SUB(pool->watchers, 1, relaxed);
}

struct pool_wait {
    filch_pool *pool;
    bool (*condition)(filch_pool *pool);
    bool is_watching;
};

static bool condition_holds(void *arg, bool sleepy)
{
    struct pool_wait *wait = arg;
    if (sleepy && !wait->is_watching) {
        filch_pool_watch_progress(wait->pool);
        wait->is_watching = true;
    }
    return wait->condition(wait->pool);
}

filch_status filch_pool_await(filch_pool *pool, bool (*condition)(filch_pool *pool),
                              int64_t deadline, bool interruptible)
{
    if (deadline == NEVER && filch_is_inside(pool))
        return FILCH_EDEADLK;
    if (deadline == NEVER)
        filch_run_callbacks_for(pool, true);
    struct pool_wait wait = {pool, condition, false};
    struct context *context = pool_hold(pool);
    filch_status status = filch_wait(&(struct wait){.is_ready = condition_holds,
                                                    .arg = &wait,
                                                    .shown.kind = FILCH_WAITING_POOL,
                                                    .keys = {&pool->watchers},
                                                    .pool = pool,
                                                    .deadline = deadline,
                                                    .spin_limit = pool->spin_limit,
                                                    .spin_gap = COUNTERS_SPIN_GAP,
                                                    .interruptible = interruptible});
    if (wait.is_watching)
        filch_pool_unwatch_progress(pool);
    if (!status)
        annotate_acquire(pool_results(pool));
    pool_release(context);
    return status;
}

/* A timer that is due counts, even if nobody has noticed yet. Whoever does will report progress. */
static bool is_idle(filch_pool *pool)
{
    int64_t deadline = held_next_deadline(&pool->held);
    return (deadline == NEVER || deadline > filch_clock_now()) && filch_pool_has_no_runnable(pool);
}

filch_status filch_pool_wait_idle(filch_pool *pool, int64_t timeout)
{
    filch_status status = pool_check(pool);
    return status ? status : filch_pool_await(pool, is_idle, deadline_after(timeout), true);
}
