/* get_task, once a worker's own queues are empty: search, spin, sleep, and perhaps retire. */
#include "base/slab.h"
#include "pool/run.h"
#include "pool/wait.h"

/* ---- Retiring ---- */

static bool is_extra(filch_pool *pool, struct ctl_view view)
{
    return view.workers > ctl_with_spares(&pool->ctl, view, view.max);
}

/* When a worker that has been idle since then may go. The settings come with a nudge. */
static int64_t retirement_time(filch_pool *pool, struct ctl_view view, int64_t idle_since)
{
    if (view.state != RUNNING || is_extra(pool, view))
        return 0;
    if (view.workers <= view.core && !LOAD(pool->core_timeout, relaxed))
        return NEVER;
    return time_add(idle_since, LOAD(pool->keep_alive, relaxed));
}

static void stop_awaiting_drain(struct worker *worker)
{
    if (!worker->drain_watch.key)
        return;
    filch_watch_remove(&worker->drain_watch);
    filch_pool_unwatch_progress(worker->pool);
    worker->drain_watch.key = NULL;
}

static void await_drain(struct worker *worker)
{
    if (worker->drain_watch.key)
        return;
    worker->drain_watch =
        (struct watch){.key = &worker->pool->watchers, .parker = &worker->runner.sleeper.parker};
    filch_watch_add(&worker->drain_watch);
    filch_pool_watch_progress(worker->pool);
}

enum reason {
    AS_EXTRA,
    AS_IDLE,
    REGARDLESS
};

static bool may_retire(filch_pool *pool, struct ctl_view view, enum reason reason,
                       int64_t idle_since)
{
    if (reason == AS_IDLE)
        return retirement_time(pool, view, idle_since) <= clock_now();
    return reason == REGARDLESS || is_extra(pool, view);
}

/*
 * A push cannot be taken back, and a new thread may not be had, so the last worker stays for as
 * long as any task is unfinished. Submitters that come after it lowered `live` wait for its answer.
 */
static bool retire(struct worker *worker, enum reason reason, int64_t idle_since)
{
    filch_pool *pool = worker->pool;
    bool needed = false;
    /* [live] Acquire-release: the last to lower it sees the tasks of those that went before. */
    if (FETCH_SUB(pool->live, 1, acq_rel) <= 1) {
        filch_sched_wait_out_submitters(&pool->sched);
        needed = !filch_pool_is_drained(pool);
    }

    /* The CAS decides again, so that workers which time out together stop at core. */
    struct ctl_view view = ctl_load(&pool->ctl);
    do {
        if (needed || !may_retire(pool, view, reason, idle_since)) {
            FETCH_ADD(pool->live, 1, relaxed);
            if (needed && reason == AS_IDLE)
                await_drain(worker);
            return false;
        }
        worker->was_extra = is_extra(pool, view);
        view.workers--;
    } while (!ctl_replace(&pool->ctl, &view));

    stop_awaiting_drain(worker);
    if (worker->searching)
        idle_stop_search(&pool->sched.idle);
    worker->searching = false;
    pool_progress(pool, &worker->runner.seat);
    filch_pool_recheck(pool, &worker->runner.seat);
    if (filch_pool_lacks_spares(pool))
        filch_wake_all(pool_helpers_key(pool));
    if (is_extra(pool, view))
        filch_pool_shed_sleeper(pool);
    return true;
}

bool filch_worker_resign(struct worker *worker)
{
    return retire(worker, REGARDLESS, 0);
}

/* ---- Sleeping ---- */

int64_t filch_pool_next_deadline(filch_pool *pool, bool to_wake)
{
    int64_t deadline = NEVER;
    for (int i = 0; i < POOL_SOURCES; i++) {
        struct source *source = LOAD(pool->sources[i], acquire); /* [source] */
        if (source && source->ops->next_deadline)
            deadline =
                time_min(deadline, time_max(source->ops->next_deadline(source),
                                            to_wake ? LOAD(source->not_before, relaxed) : 0));
    }
    return deadline;
}

static void poll_sources(filch_pool *pool)
{
    for (int i = 0; i < POOL_SOURCES; i++) {
        struct source *source = LOAD(pool->sources[i], acquire); /* [source] */
        if (source && source->ops->poll)
            source->ops->poll(source);
    }
}

/*
 * One sleeper holds the next deadline, so that a due timer costs one wake-up and not two in a row.
 * Relaxed: it only saves time, since the source has a thread of its own to fall back on.
 */
static void release_deadline(filch_pool *pool, int64_t held)
{
    if (held != NEVER)
        CAS(pool->held_deadline, &held, NEVER, relaxed, relaxed);
}

static int64_t hold_deadline(filch_pool *pool)
{
    int64_t deadline = filch_pool_next_deadline(pool, true);
    int64_t held = deadline == NEVER ? NEVER : LOAD(pool->held_deadline, relaxed);
    if (deadline >= held || !CAS(pool->held_deadline, &held, deadline, relaxed, relaxed))
        return NEVER;
    filch_thread_wake_punctually();
    return deadline;
}

enum waking {
    TO_SEARCH,
    TO_POLL,
    TO_RETIRE,
    TO_TRIM
};

static enum waking doze(struct worker *worker, int64_t idle_since, int64_t now)
{
    filch_pool *pool = worker->pool;
    struct runner *runner = &worker->runner;
    int64_t trim_at = now + CELLS_IDLE_TIME;
    tally_add(&runner->seat.tally, PARKS, 1);
    filch_note_presence(worker, ASLEEP);

    while (idle_is_asleep(&runner->sleeper)) {
        int64_t retire_at = retirement_time(pool, ctl_load(&pool->ctl), idle_since);
        if (worker->drain_watch.key && !filch_pool_is_drained(pool))
            retire_at = NEVER;
        if (retire_at <= now)
            return TO_RETIRE;
        bool untrimmed = !worker->has_trimmed && (LOAD(pool->sched.has_surplus, relaxed) ||
                                                  deque_has_grown(&runner->deque));
        if (untrimmed && trim_at <= now)
            return TO_TRIM;

        int64_t held = hold_deadline(pool);
        bool in_time = held > now &&
                       parker_park(&runner->sleeper.parker, time_min(time_min(retire_at, held),
                                                                     untrimmed ? trim_at : NEVER));
        release_deadline(pool, held);
        if (in_time && !idle_is_asleep(&runner->sleeper))
            break;
        now = clock_now();
        if (held <= now)
            return TO_POLL;
    }
    return TO_SEARCH;
}

/* The worker is a searcher before and after. False if it has retired instead. */
static bool rest(struct worker *worker, int64_t idle_since, int64_t now)
{
    filch_pool *pool = worker->pool;
    struct sched *sched = &pool->sched;
    struct runner *runner = &worker->runner;

    idle_announce_sleep(&sched->idle, &runner->sleeper);
    fence_seldom(&sched->fence);
    enum waking waking = TO_SEARCH;
    while (!filch_sched_has_work(sched, &runner->seat) &&
           (waking = doze(worker, idle_since, now)) == TO_TRIM) {
        /* From its place in the stack, so that the order of idleness stays. */
        filch_pool_trim(pool, runner);
        worker->has_trimmed = true;
    }
    if (idle_is_asleep(&runner->sleeper))
        idle_withdraw(&sched->idle, &runner->sleeper);
    filch_note_presence(worker, AWAKE);

    if (waking == TO_POLL)
        poll_sources(pool);
    return waking != TO_RETIRE || !retire(worker, AS_IDLE, idle_since);
}

/* ---- Searching ---- */

static bool is_swept(void *pool, bool sleepy)
{
    (void)sleepy;
    return LOAD(((filch_pool *)pool)->swept, relaxed); /* it only sets the order of dropping */
}

/* So that shutdown_now drops and counts all that is not in transit, unless a notice waits. */
static void await_sweep(filch_pool *pool)
{
    filch_wait(&(struct wait){.is_ready = is_swept,
                              .shown.kind = FILCH_WAITING_POOL,
                              .context = pool,
                              .keys = {&pool->swept},
                              .deadline = NEVER,
                              .no_stand_in = true});
}

/* False if it has to leave. An extra worker first finishes its batch: others may wait for it. */
static NOINLINE bool may_go_on(struct worker *worker, struct ctl_view view)
{
    if (view.state == FORKED)
        return false;
    if (view.state >= STOP)
        await_sweep(worker->pool);
    return !is_extra(worker->pool, view) || !batch_is_empty(&worker->runner.batch) ||
           !retire(worker, AS_EXTRA, 0);
}

/* One spell of having nothing to do. */
struct search {
    struct spin spin;
    int64_t idle_since; /* 0 until it first rests */
    bool has_begun;
    bool spun_out;
};

static void end_search(struct worker *worker, struct search *search, enum found found)
{
    if (search->has_begun) {
        if (!search->spun_out)
            filch_spin_rewarded(&search->spin);
        filch_runner_rested(&worker->runner);
        stop_awaiting_drain(worker);
        worker->has_trimmed = false;
    }
    worker->was_idle = search->has_begun;
    if (worker->searching)
        filch_worker_stop_search(worker, found == FOUND_BATCH);
    else if (found == FOUND_BATCH)
        pool_announce(worker->pool, &worker->runner.seat);
}

static uint64_t count_accepted(void *pool)
{
    uint64_t sums[COUNTS] = {0};
    filch_sched_sum(&((filch_pool *)pool)->sched, 1U << ACCEPTED, sums);
    return sums[ACCEPTED];
}

static void begin_spin(struct worker *worker, struct search *search)
{
    search->spin = spin_begin(&worker->spins, worker->pool->spin_limit, 1);
    search->spin.count_work = count_accepted;
    search->spin.context = worker->pool;
    search->spun_out = false;
}

/* Beyond one for each core, they would only take turns with the threads that they wait for. */
static bool has_enough_spinners(filch_pool *pool)
{
    unsigned searchers = idle_searchers(idle_peek(&pool->sched.idle));
    return searchers > 2 && searchers > filch_pool_cpus(pool);
}

/* After a look that found nothing. False if the worker has retired. */
static bool idle_step(struct worker *worker, struct search *search, enum run_state state)
{
    filch_pool *pool = worker->pool;
    if (!search->has_begun) {
        search->has_begun = true;
        begin_spin(worker, search);
    }
    worker_start_search(worker);
    if (!search->spun_out) {
        /* After shutdown nothing can come from outside. One more look follows, an impatient one. */
        bool expects_work = state == RUNNING || LOAD(pool->sched.has_forks, relaxed);
        if (state != RUNNING) /* a long spin would put off termination */
            search->spin.limit = time_min(search->spin.limit, SPIN_DEFAULT_LIMIT);
        search->spun_out =
            !expects_work || has_enough_spinners(pool) || !filch_spin_step(&search->spin);
        return true;
    }

    int64_t now = clock_now();
    if (!search->idle_since)
        search->idle_since = now;
    if (!rest(worker, search->idle_since, now))
        return false;
    filch_spin_slept(&search->spin, search->spin.started ? search->spin.started : now);
    begin_spin(worker, search);

    return true;
}

bool filch_get_task(struct worker *worker, struct task *task)
{
    filch_pool *pool = worker->pool;
    struct sched *sched = &pool->sched;
    struct runner *runner = &worker->runner;
    struct search search = {0};
    /* Time may have passed if a tick or a sample is due, or if tasks have been long. */
    bool is_noteworthy = runner->pace == 1;
    if (runner->until_tick < 0) {
        worker_repay_tick(worker);
        is_noteworthy = true;
    }

    for (;;) {
        struct ctl_view view = ctl_load(&pool->ctl);
        if (UNLIKELY(!(view.word & CTL_STEADY)) && !may_go_on(worker, view))
            return false;

        uint64_t steals = tally_read(&runner->seat.tally, STEALS);
        enum found found = filch_sched_take(sched, runner, task);
        if (!found) {
            if (!search.has_begun)
                pool_progress(pool, &runner->seat);
            found = filch_sched_steal(sched, runner, !search.spun_out, task);
        }
        struct fork *fork = found ? NULL : filch_sched_steal_fork(sched, &runner->seat);
        if (!found && !fork) {
            if (!idle_step(worker, &search, view.state))
                return false;
            is_noteworthy = true;
            continue;
        }

        end_search(worker, &search, found);
        if (fork) {
            filch_note_fork(worker, fork);
            filch_sched_run_fork(fork);
            if (UNLIKELY(worker->frame.untidy)) /* a block or a descriptor must not outlast it */
                filch_tidy_frame(&worker->frame, 0);
            filch_note_presence(worker, AWAKE);
        } else if (LIKELY(view.state < STOP)) {
            uint64_t stolen = tally_read(&runner->seat.tally, STEALS) - steals;
            if (is_noteworthy || stolen)
                filch_note_start(worker, stolen);
            return true;
        } else {
            filch_drop_task(pool, *task, pool->limited);
        }
        is_noteworthy = true;
        search = (struct search){0};
    }
}
