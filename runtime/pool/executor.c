/*
 * ThreadPoolExecutor's flow: execute, add_worker, get_task, run_worker and process_worker_exit.
 *
 * Where Java takes its main lock, this changes the ctl word by a CAS. While the pool is steady, no
 * step but the queue's does anything, and none writes to a line that another thread uses.
 */
#include "pool/executor.h"

#include "base/rcu.h"
#include "pool/enqueue.h"
#include "pool/reject.h"
#include "pool/run.h"
#include "pool/search.h"
#include "pool/unwind.h"

#include <stdio.h>

static void *worker_main(void *arg);

/* ---- add_worker ---- */

enum added filch_add_worker(filch_pool *pool, unsigned limit, struct start_arguments start)
{
    /* After shutdown, only for work that was accepted before it. */
    enum run_state latest = start.first.run ? RUNNING : STOP;
    struct ctl_view view = ctl_load(&pool->ctl);
    do {
        if (view.state > latest || view.workers >= limit ||
            view.workers >= with_spares(pool, view, view.max))
            return AT_LIMIT;
        view.workers++;
    } while (!ctl_replace(&pool->ctl, &view));

    enum added added = filch_workers_provide(pool, start, worker_main);
    if (added != ADDED) {
        ctl_adjust(&pool->ctl, -1, 0);
        filch_pool_recheck(pool, pool_any_context(pool)); /* others may have counted on it */
        filch_try_terminate(pool);
        return added;
    }
    /* Relaxed: the admission fence orders `live`, and the other is only a statistic. */
    unsigned largest = LOAD(pool->workers.largest, relaxed);
    while (largest < view.workers &&
           !CAS(pool->workers.largest, &largest, view.workers, relaxed, relaxed))
        continue;
    FETCH_ADD(pool->live, 1, relaxed);
    return ADDED;
}

/* ---- execute ---- */

/* Below core, always; above it, if no worker is idle and the pool grows when busy. */
static unsigned limit_before_queueing(filch_pool *pool, struct ctl_view view)
{
    if (view.workers < view.core)
        return view.core;
    uint64_t idle = idle_peek(&pool->sched.idle);
    bool all_busy =
        !idle_searchers(idle) && !idle_top(idle) && !LOAD(pool->workers.is_starting, relaxed);
    return view.workers == 0 || (pool->ctl.grows_when_busy && all_busy)
               ? filch_pool_growth_limit(pool, view)
               : 0;
}

static NOINLINE bool start_worker_first(filch_pool *pool, struct context *context, struct task task)
{
    struct ctl_view view = ctl_load(&pool->ctl);
    unsigned limit = limit_before_queueing(pool, view);
    if (view.workers >= limit)
        return false;
    if (!filch_sched_has_work(&pool->sched, context))
        return filch_start_worker_with(pool, context, task, limit) == ADDED;

    /* As a first task it would overtake others that it may wait for. */
    if (view.workers < view.core && !filch_workers_must_back_off(pool))
        filch_add_worker(pool, limit, (struct start_arguments){0});
    return false;
}

static ALWAYS_INLINE filch_status try_execute(filch_pool *pool, struct context *context,
                                              struct task task)
{
    /* With no backlog the first two steps are one: an idle worker, or else a new one. */
    if (UNLIKELY(queues_hand_off(&pool->sched.queues)))
        return filch_hand_off(pool, context, task);

    /* 1. If there are too few workers, start one with this as its first task. */
    if (UNLIKELY(!ctl_is_steady(&pool->ctl))) {
        if (pool_state(pool) != RUNNING)
            return FILCH_ESHUTDOWN;
        if (start_worker_first(pool, context, task))
            return FILCH_OK;
    }

    /* 2. Queue it. That checks that the pool is running, and that it has a worker. */
    if (LIKELY(queues_take_permit(&pool->sched.queues)))
        return enqueue(pool, context, task, ANY_ROUTE);

    /* 3. If the queue is full, add a worker up to the maximum. If that fails too, reject it. */
    struct ctl_view view = ctl_load(&pool->ctl);
    if (view.state != RUNNING)
        return FILCH_ESHUTDOWN;
    bool spare_is_taken = view.blocked > 0 && queues_have_listed(&pool->sched.queues, AWAITED);
    unsigned limit = spare_is_taken ? view.max : with_spares(pool, view, view.max);
    return view.workers < limit && filch_start_worker_with(pool, context, task, limit) == ADDED
               ? FILCH_OK
               : FILCH_EFULL;
}

filch_status filch_pool_try_execute(filch_pool *pool, struct context *context, struct task task)
{
    return try_execute(pool, context, task);
}

static ALWAYS_INLINE filch_status execute_or_reject(filch_pool *pool, struct context *context,
                                                    struct task task, int64_t deadline)
{
    filch_status status = try_execute(pool, context, task);
    if (LIKELY(!status))
        return FILCH_OK;
    count_refusal(context, status);
    filch_reject policy = LOAD(pool->reject, relaxed); /* a setting that publishes nothing */
    return status == FILCH_EFULL && policy != FILCH_REJECT_ABORT
               ? filch_pool_reject(pool, context, task, policy, deadline)
               : status;
}

filch_status filch_pool_execute(filch_pool *pool, struct context *context, struct task task,
                                int64_t deadline)
{
    return execute_or_reject(pool, context, task, deadline);
}

static NOINLINE filch_status execute(filch_pool *pool, filch_run_fn *run, void *arg)
{
    filch_status status = run ? pool_check(pool) : FILCH_EINVAL;
    if (UNLIKELY(status))
        return status;
    struct context *context = pool_context(pool);
    return context ? execute_or_reject(pool, context, (struct task){run, arg}, NEVER)
                   : FILCH_ENOMEM;
}

/* On a steady stealing pool only step 2 is left, so that is compiled once more for each route. */
filch_status filch_execute(filch_pool *pool, filch_run_fn *run, void *arg)
{
    if (LIKELY(pool && run && run != filch_run_job && filch_here.level == LEVEL_NORMAL &&
               ctl_is_steady(&pool->ctl))) {
        struct task task = {run, arg};
        struct context *context;
        if (filch_here.pool == pool) {
            if (LIKELY(route_is_open(context = worker_context(filch_here.worker), OWN_DEQUE)))
                return enqueue(pool, context, task, OWN_DEQUE);
        } else if ((context = table_get(&pool->sched.contexts.by_thread, filch_thread_number)) &&
                   route_is_open(context, OWN_LANE)) {
            return enqueue(pool, context, task, OWN_LANE);
        }
    }
    return execute(pool, run, arg);
}

/* ---- get_task ---- */

static bool is_extra(filch_pool *pool, struct ctl_view view)
{
    return view.workers > with_spares(pool, view, view.max);
}

int64_t filch_retirement_time(filch_pool *pool, struct ctl_view view, int64_t idle_since)
{
    if (is_extra(pool, view))
        return 0;
    if (idle_since == NEVER)
        return NEVER;
    if (view.state != RUNNING)
        return 0;
    bool is_timed = view.workers > view.core || LOAD(pool->workers.core_timeout, relaxed);
    return is_timed ? time_add(idle_since, LOAD(pool->workers.keep_alive, relaxed)) : NEVER;
}

/*
 * A push cannot be taken back, and a new thread may not be had, so the last worker stays for as
 * long as any task is unfinished. idle_since is NEVER for a busy worker, and 0 for one that must
 * go.
 */
static bool try_retire(struct worker *worker, int64_t idle_since)
{
    filch_pool *pool = worker->pool;
    bool is_needed = false;
    /* [live] Acquire-release: the last to lower it sees the tasks of those that went before. */
    if (FETCH_SUB(pool->live, 1, acq_rel) <= 1) {
        filch_pool_fence_submitters(pool);
        is_needed = !filch_pool_has_no_tasks(pool);
    }

    /* The CAS decides again, so that workers which time out together stop at core. */
    struct ctl_view view = ctl_load(&pool->ctl);
    do {
        if (is_needed ||
            (idle_since && filch_retirement_time(pool, view, idle_since) > filch_clock_now())) {
            FETCH_ADD(pool->live, 1, relaxed);
            if (is_needed && idle_since && idle_since != NEVER)
                filch_worker_await_drain(worker);
            return false;
        }
        worker->was_extra = is_extra(pool, view);
        view.workers--;
    } while (!ctl_replace(&pool->ctl, &view));

    filch_worker_hand_over(worker);
    if (is_extra(pool, view))
        filch_pool_shed_sleeper(pool);
    return true;
}

/* False when the worker has retired: as one too many, after shutdown, or after the keep-alive. */
static NOINLINE bool search_for_task(struct worker *worker, struct task *task)
{
    filch_pool *pool = worker->pool;
    struct search search = search_begin(worker);
    for (;;) {
        struct ctl_view view = ctl_load(&pool->ctl);
        if (UNLIKELY(!(view.word & CTL_STEADY))) {
            if (view.state == FORKED)
                return false;
            if (view.state >= STOP)
                filch_pool_await_sweep(pool);
            /* It first finishes its batch, since others may wait for those tasks. */
            if (is_extra(pool, view) && !worker_has_batch(&worker->queues) &&
                try_retire(worker, NEVER))
                return false;
        }

        if (filch_search_look(&search, view, task)) {
            if (LIKELY(view.state < STOP))
                return true;
            filch_worker_drop(worker, *task);
        } else if (!filch_search_wait(&search, view) && try_retire(worker, search.idle_since)) {
            return false;
        }
    }
}

static ALWAYS_INLINE bool get_task(struct worker *worker, struct task *task)
{
    if (LIKELY(!worker_is_due_a_tick(&worker->queues) && !worker->is_searching &&
               ctl_is_steady(&worker->pool->ctl) &&
               !worker_must_yield(&worker->pool->sched, &worker->queues) &&
               own_queues_take(worker->queues.own, task)))
        return true;
    struct task found; /* so that the task above can stay in registers */
    bool has_task = search_for_task(worker, &found);
    *task = found;
    return has_task;
}

/* ---- run_worker ---- */

static ALWAYS_INLINE void dispatch(struct worker *worker, struct task task, enum permit permit)
{
    struct job *job = task_job(task);
    if (LIKELY(!job)) {
        run_plain(worker, &worker->frame, task, permit);
        return;
    }
    job->ops->run(job, &worker->frame, task_tag(task));
    filch_here.level = worker->queues.level;
    worker_end_stand_in(worker);
}

static NOINLINE void run_worker(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    struct start_arguments start = worker->start;
    worker->start = (struct start_arguments){0};
    worker_rested(&worker->queues);
    if (start.searches) {
        worker_start_search(worker);
        STORE(pool->workers.is_starting, false, relaxed);
        FENCE(seq_cst); /* [grow] */
    }

    enum permit permit = pool->sched.queues.permit;
    if (start.first.run) {
        filch_note_start(worker, 0);
        filch_here.level = start.level;
        dispatch(worker, start.first, permit == UNTIL_END ? permit : NO_PERMIT);
    }
    filch_here.level = worker->queues.level;
    for (struct task task; get_task(worker, &task);)
        dispatch(worker, task, permit);
}

static void call_hook(struct worker *worker, void (*hook)(void *ctx, unsigned index))
{
    worker->is_aside = true;
    filch_here.level = LEVEL_NORMAL;
    if (hook)
        hook(worker->pool->config.hooks.ctx, worker->index);
    filch_clean_frame(&worker->frame, 0);
    worker->is_aside = false;
}

static void serve(void *arg)
{
    struct worker *worker = arg;
    filch_pool *pool = worker->pool;
    call_hook(worker, pool->config.hooks.worker_start);
    do {
        filch_here.pool = pool;
        run_worker(worker);
        filch_here.pool = NULL;
    } while (filch_worker_stand_by(worker));
}

/* ---- process_worker_exit ---- */

/* abruptly: a task has ended the thread, and the worker still counts. */
static void process_worker_exit(struct worker *worker, bool abruptly)
{
    filch_pool *pool = worker->pool;
    worker_leave_search(worker);
    call_hook(worker, pool->config.hooks.worker_stop);
    filch_note_presence(worker, ABSENT);
    annotate_release(pool_results(pool));
    pool_progress(pool, worker_context(worker));
    filch_here = (struct here){0};

    /* If no thread can replace it, it retires; but the last worker keeps trying. */
    bool is_replaced = false;
    while (abruptly && !(is_replaced = filch_worker_replace(worker, worker_main)) &&
           !try_retire(worker, 0))
        nap_until(LOAD(pool->threads.retry_at, relaxed));
    if (!is_replaced) {
        if (pool_state(pool) == RUNNING)
            filch_worker_trim(worker);
        filch_worker_give_back(worker);
    }

    FETCH_SUB(pool->workers.unstopped, 1, release); /* [stopped] with filch_try_terminate() */
    filch_try_terminate(pool);
    filch_pool_end_thread(pool);
    filch_rcu_thread_ends();
}

static void exit_abruptly(void *arg)
{
    struct worker *worker = arg;
    filch_abandon_frame(&worker->frame);
    worker_end_stand_in(worker);
    while (worker->blocks > 0) /* those of frames that are gone */
        filch_worker_unblock(worker);
    process_worker_exit(worker, true);
}

static void *worker_main(void *arg)
{
    struct worker *worker = arg;
    filch_pool *pool = worker->pool;
    char index[sizeof "32767"];
    snprintf(index, sizeof index, "%u", worker->index % (CTL_COUNT_MAX + 1));
    filch_thread_name(pool->config.name, index);
    filch_here = (struct here){.pool = pool, .worker = worker, .frame = &worker->frame};
    filch_note_presence(worker, AWAKE);
    filch_rcu_thread_starts();

    filch_guard(serve, exit_abruptly, worker);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (pool_state(pool) != FORKED)
        process_worker_exit(worker, false);
    return NULL;
}
