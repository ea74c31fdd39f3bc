#include "pool/shutdown.h"

#include "pool/drop.h"
#include "pool/liveness.h"
#include "pool/process.h"
#include "pool/signal.h"
#include "pool/wait.h"
#include "sched/remove.h"

_Static_assert((int)TERMINATED == (int)FILCH_TERMINATED, "the public states are the first five");

filch_state filch_pool_state(filch_pool *pool)
{
    if (pool_check(pool))
        return FILCH_TERMINATED;
    enum run_state state = pool_state(pool);
    if (state == TERMINATED)
        annotate_acquire(pool_results(pool));
    return (filch_state)state;
}

bool filch_pool_may_repeat(filch_pool *pool)
{
    enum run_state state = pool_state(pool);
    return !LOAD(pool->life_cycle.is_closing, relaxed) &&
           (state == RUNNING ||
            (state == SHUTDOWN && pool->config.timers_on_shutdown == FILCH_TIMERS_KEEP_ALL));
}

bool filch_pool_rules_out(filch_pool *pool, bool is_periodic, bool is_timer, int64_t deadline)
{
    if (is_periodic)
        return !filch_pool_may_repeat(pool);
    enum run_state state = pool_state(pool);
    return state >= STOP || (state == SHUTDOWN && is_timer &&
                             pool->config.timers_on_shutdown == FILCH_TIMERS_CANCEL_ALL &&
                             deadline > filch_clock_now());
}

/* ---- try_terminate ---- */

static bool has_nothing_left(filch_pool *pool, struct ctl_view view)
{
    return view.state < TIDYING && view.workers == 0 &&
           LOAD(pool->workers.unstopped, acquire) == 0 && /* [stopped] */
           filch_pool_has_no_tasks(pool);
}

/* Once is enough, as no more can come. Whoever ends the last of them tries to terminate again. */
static void cancel_promises(filch_pool *pool)
{
    if (EXCHANGE(pool->life_cycle.has_cancelled_promises, true, relaxed))
        return;
    struct ending ending = {0};
    pool_open(pool);
    filch_held_sweep(&pool->held, PROMISES, &ending);
    ending_settle(&ending);
    filch_pool_close_and_report(pool);
    ending_finish(&ending);
}

void filch_try_terminate(filch_pool *pool)
{
    FENCE(seq_cst); /* [progress] of two threads that each meet a last condition, one sees both */
    if (!LOAD(pool->life_cycle.is_sealed, acquire)) /* [sealed] */
        return;
    struct ctl_view view = ctl_load(&pool->ctl);
    do {
        if (!has_nothing_left(pool, view))
            return;
        if (UNLIKELY(filch_held_has_promises(&pool->held))) {
            cancel_promises(pool);
            return;
        }
        if (!filch_pool_has_no_tasks(pool)) /* a promise that has just left its list */
            return;
        view.state = TIDYING;
    } while (!ctl_replace(&pool->ctl, &view));

    /* A late submitter's worker may have come and retired between our look and the CAS. */
    for (unsigned round = 0; LOAD(pool->workers.unstopped, acquire) > 0;) /* [stopped] */
        filch_backoff(&round);

    const filch_hooks *hooks = &pool->config.hooks;
    annotate_acquire(pool_results(pool));
    if (hooks->terminated)
        filch_call_back(pool, NULL, hooks->terminated, hooks->ctx);
    ctl_advance(&pool->ctl, TERMINATED);
    filch_wake_all(&pool->watchers);
}

/* ---- shutdown and shutdown_now ---- */

void filch_pool_fence_submitters(filch_pool *pool)
{
    fence_seldom(&pool->sched.admission_fence);
    fence_relax(&pool->sched.admission_fence);
}

struct sweep {
    filch_pool *pool;
    struct ending ending;
};

static void drop(struct task task, enum level level, void *arg)
{
    struct sweep *sweep = arg;
    filch_drop_queued(sweep->pool, task, level, &sweep->ending);
}

/* Returns how many tasks it dropped. */
static size_t advance_run_state(filch_pool *pool, enum run_state state)
{
    struct sweep sweep = {.pool = pool};
    struct context *context = pool_hold(pool);
    uint64_t dropped = counter_read(&context->counters, DROPPED);
    annotate_release(pool_results(pool));
    bool has_advanced = ctl_advance(&pool->ctl, state);
    filch_pool_watch_progress(pool); /* for good */
    filch_pool_fence_submitters(pool);
    /* So that the closings below do not each look for the end, nor bring it about half-way. */
    pool_open(pool);
    /* [sealed] Release, with filch_try_terminate(): it sees the counts. */
    STORE(pool->life_cycle.is_sealed, true, release);

    /* First, since it lists groups' tokens. */
    filch_held_sweep(&pool->held, state == STOP ? ALL_HELD : ALL_BUT_PROMISES, &sweep.ending);
    if (state == STOP)
        filch_sched_drain(&pool->sched, context->is_shared ? NULL : context, drop, &sweep);
    if (has_advanced)
        filch_wake_interrupted(&pool->ctl, &sweep.ending);
    ending_settle(&sweep.ending);
    dropped = counter_read(&context->counters, DROPPED) - dropped;

    if (state == STOP) {
        STORE(pool->life_cycle.is_swept, true, relaxed);
        filch_wake_all(&pool->life_cycle.is_swept);
    }
    filch_pool_nudge_all(pool);
    filch_pool_close_and_report(pool);
    pool_release(context);
    ending_finish(&sweep.ending);
    return dropped;
}

void filch_pool_shutdown(filch_pool *pool)
{
    if (!pool_check_owned(pool) && pool_state(pool) == RUNNING)
        advance_run_state(pool, SHUTDOWN);
}

size_t filch_pool_shutdown_now(filch_pool *pool)
{
    return pool_check_owned(pool) || pool_state(pool) >= TIDYING ? 0
                                                                 : advance_run_state(pool, STOP);
}

static bool is_swept(void *pool, bool sleepy)
{
    (void)sleepy;
    return LOAD(((filch_pool *)pool)->life_cycle.is_swept, relaxed);
}

void filch_pool_await_sweep(filch_pool *pool)
{
    filch_wait(&(struct wait){.is_ready = is_swept,
                              .arg = pool,
                              .shown.kind = FILCH_WAITING_POOL,
                              .keys = {&pool->life_cycle.is_swept},
                              .deadline = NEVER,
                              .no_stand_in = true});
}

/* ---- await_termination and destroy ---- */

static bool is_terminated(filch_pool *pool)
{
    return pool_state(pool) == TERMINATED;
}

filch_status filch_pool_await_termination(filch_pool *pool, int64_t timeout)
{
    filch_status status = pool_check(pool);
    return status ? status : filch_pool_await(pool, is_terminated, deadline_after(timeout), true);
}

filch_status filch_pool_destroy(filch_pool *pool)
{
    filch_notice_fork();
    filch_status status = pool_check_owned(pool);
    if (status)
        return status;
    if (filch_is_inside(pool))
        return FILCH_EDEADLK;

    struct sweep sweep = {.pool = pool};
    STORE(pool->life_cycle.is_closing, true, relaxed);
    filch_held_sweep(&pool->held, ALL_BUT_PROMISES, &sweep.ending);
    ending_finish(&sweep.ending);
    if (pool_state(pool) == RUNNING) {
        bool timers_stay = pool->config.timers_on_shutdown != FILCH_TIMERS_CANCEL_ALL;
        filch_pool_await(pool, timers_stay ? filch_pool_has_no_tasks : filch_pool_has_no_runnable,
                         NEVER, false);
        filch_pool_shutdown(pool);
    }
    filch_pool_await(pool, is_terminated, NEVER, false);

    /* Calls that finished the last tasks may still be on their way out, and may start threads. */
    filch_pool_wait_out_holds(pool);
    STORE(pool->life_cycle.is_over, true, relaxed);
    timer_thread_nudge(&pool->timer_thread);
    filch_wake_all(&pool->callback_threads.waiting);
    filch_pool_join_threads(pool);

    /* Only stale slots can be left. Nobody shares that context now. */
    filch_pool_withdraw(pool);
    filch_sched_drain(&pool->sched, &pool->sched.contexts.shared, drop, &sweep);
    ASSERT(!sweep.ending.steps.first && !sweep.ending.callbacks.first);
    filch_pool_free(pool);
    return FILCH_OK;
}
