#include "pool/search.h"

#include "base/minmax.h"
#include "base/slab.h"
#include "pool/drop.h"
#include "pool/executor.h"
#include "pool/liveness.h"
#include "pool/process.h"
#include "pool/signal.h"
#include "pool/stolen_fork.h"
#include "sched/push.h"

/* ---- The last worker ---- */

void filch_worker_await_drain(struct worker *worker)
{
    if (worker->drain_entry.key)
        return;
    worker->drain_entry = (struct lot_entry){.key = &worker->pool->watchers,
                                             .parker = &worker->queues.sleeper.parker};
    filch_lot_enter(&worker->drain_entry);
    filch_pool_watch_progress(worker->pool);
}

static void stop_awaiting_drain(struct worker *worker)
{
    if (!worker->drain_entry.key)
        return;
    filch_lot_leave(&worker->drain_entry);
    filch_pool_unwatch_progress(worker->pool);
    worker->drain_entry.key = NULL;
}

void filch_worker_hand_over(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    stop_awaiting_drain(worker);
    if (worker->is_searching)
        idle_stop_search(&pool->sched.idle);
    worker->is_searching = false;
    pool_progress(pool, worker_context(worker));
    filch_pool_recheck(pool, worker_context(worker));
}

/* ---- Looking ---- */

/* Each blocked worker has one stand-in, which leaves the other workers to the queues. */
static bool take_awaited(struct worker *worker, struct ctl_view view, struct task *task)
{
    filch_pool *pool = worker->pool;
    if (LIKELY(view.blocked == 0) || LOAD(pool->spares.standing_in, relaxed) >= view.blocked ||
        !filch_queues_take_listed(&pool->sched.queues, AWAITED, task))
        return false;
    FETCH_ADD(pool->spares.standing_in, 1, relaxed); /* it only steers the next look */
    worker->is_stand_in = true;
    return true;
}

static void end_search(struct search *search, enum found found)
{
    struct worker *worker = search->worker;
    if (search->has_waited) {
        if (!search->has_spun_out)
            filch_spin_rewarded(&search->spin);
        worker_rested(&worker->queues);
        stop_awaiting_drain(worker);
    }
    worker->was_idle = search->has_waited;
    if (worker->is_searching)
        filch_worker_stop_search(worker, found == FOUND_BATCH);
    else if (found == FOUND_BATCH)
        pool_announce(worker->pool, worker_context(worker));
    search->has_waited = search->has_spun_out = false;
    search->idle_since = 0;
}

static NOINLINE void run_fork(struct search *search, struct fork *fork)
{
    struct worker *worker = search->worker;
    end_search(search, FOUND_TASK);
    filch_note_fork(worker, fork);
    worker->is_aside = true;
    filch_run_stolen_fork(fork);
    worker->is_aside = false;
    filch_note_presence(worker, AWAKE);
    search->took_time = search->has_run_fork = true;
}

/* When the worker is to give memory back. A pool with a surplus does so once a BURST_TIME. */
static int64_t trim_time(struct worker *worker, int64_t now)
{
    if (!worker->trim_at &&
        (LOAD(worker->pool->sched.has_surplus, relaxed) || worker_has_grown(&worker->queues)))
        worker->trim_at = now + BURST_TIME;
    return worker->trim_at ? worker->trim_at : NEVER;
}

/* The same as filch_sched_take_by_priority(), in a pool that has only the one level. */
static ALWAYS_INLINE enum found take_normal(struct search *search, struct task *task,
                                            struct fork **fork)
{
    struct worker *worker = search->worker;
    struct sched *sched = &worker->pool->sched;
    struct worker_queues *queues = &worker->queues;
    bool is_tick = queues->until_tick < 0;
    if (is_tick)
        filch_worker_tick(queues);
    enum found found = filch_sched_take_at(sched, queues, LEVEL_NORMAL, is_tick, task);
    if (!found)
        found = filch_sched_steal(sched, queues, LEVEL_NORMAL, !search->has_spun_out, task);
    if (!found && (*fork = filch_sched_steal_fork(sched, worker_context(worker), ANY_LEVEL)))
        found = FOUND_FORK;
    return found;
}

bool filch_search_look(struct search *search, struct ctl_view view, struct task *task)
{
    struct worker *worker = search->worker;
    struct sched *sched = &worker->pool->sched;
    struct worker_queues *queues = &worker->queues;
    /* For a worker that never sleeps. */
    if (queues->until_tick < 0 && !worker->is_searching && queues->ticked_at &&
        trim_time(worker, queues->ticked_at) <= queues->ticked_at)
        filch_worker_trim(worker);

    uint64_t steals = counter_read(worker_counters(worker), STEALS);
    struct fork *fork = NULL;
    enum found found;
    if (take_awaited(worker, view, task)) {
        found = FOUND_TASK;
    } else if (LIKELY(queues_levels(&sched->queues) == LEVEL_BIT(LEVEL_NORMAL))) {
        found = take_normal(search, task, &fork);
    } else {
        found = filch_sched_take_by_priority(sched, queues, !search->has_spun_out, task, &fork);
        filch_here.level = queues->level;
    }
    if (!found || fork) {
        if (!search->has_waited)
            pool_progress(worker->pool, worker_context(worker));
        if (fork)
            run_fork(search, fork);
        return false;
    }
    end_search(search, found);
    uint64_t stolen = counter_read(worker_counters(worker), STEALS) - steals;
    if (search->took_time || stolen)
        filch_note_start(worker, stolen);
    return true;
}

void filch_worker_drop(struct worker *worker, struct task task)
{
    struct ending ending = {0};
    filch_drop_queued(worker->pool, task, worker->queues.level, &ending);
    worker_end_stand_in(worker);
    ending_finish(&ending);
}

/* ---- Sleeping ---- */

enum waking {
    TO_SEARCH,
    TO_FIRE,
    TO_RETIRE,
    TO_TRIM
};

static enum waking sleep_until_needed(struct worker *worker, int64_t idle_since, int64_t now)
{
    filch_pool *pool = worker->pool;
    struct sleeper *sleeper = &worker->queues.sleeper;
    counter_add(worker_counters(worker), PARKS, 1);
    filch_note_presence(worker, ASLEEP);

    while (idle_is_asleep(sleeper)) {
        int64_t retire_at = filch_retirement_time(pool, ctl_load(&pool->ctl), idle_since);
        if (worker->drain_entry.key && !filch_pool_has_no_tasks(pool))
            retire_at = NEVER;
        int64_t trim_at = trim_time(worker, now);
        if (min_of(retire_at, trim_at) <= now)
            return retire_at <= now ? TO_RETIRE : TO_TRIM;

        int64_t fire_at = filch_timers_claim_deadline(pool);
        long slack = fire_at > now && fire_at != NEVER ? filch_timer_slack_remove() : 0;
        bool in_time = fire_at > now &&
                       parker_park(&sleeper->parker, min_of(min_of(retire_at, trim_at), fire_at));
        filch_timer_slack_restore(slack);
        filch_timers_release_deadline(pool, fire_at);
        if (in_time && !idle_is_asleep(sleeper))
            break;
        now = filch_clock_now();
        if (fire_at <= now)
            return TO_FIRE;
    }
    return TO_SEARCH;
}

/* It is no searcher meanwhile, since filing a crowded wheel's timers can take long. */
static void fire_timers(struct worker *worker)
{
    worker_leave_search(worker);
    worker->is_aside = true;
    filch_timers_fire(worker->pool, worker);
    worker->is_aside = false;
    worker_start_search(worker);
}

/* The worker is a searcher before and after. */
static enum waking rest(struct worker *worker, int64_t idle_since, int64_t now)
{
    struct sched *sched = &worker->pool->sched;
    struct sleeper *sleeper = &worker->queues.sleeper;
    idle_announce_sleep(&sched->idle, sleeper);
    fence_seldom(&sched->fence);
    enum waking waking = TO_SEARCH;
    /* It trims from its place in the stack, so that the order of idleness stays. */
    while (!filch_sched_has_work(sched, worker_context(worker)) &&
           (waking = sleep_until_needed(worker, idle_since, now)) == TO_TRIM) {
        filch_worker_trim(worker);
        now = filch_clock_now();
    }
    if (idle_is_asleep(sleeper))
        idle_withdraw(&sched->idle, sleeper);
    filch_note_presence(worker, AWAKE);
    if (waking == TO_FIRE)
        fire_timers(worker);
    return waking;
}

/* ---- Spinning ---- */

static uint64_t count_submissions(void *pool)
{
    uint64_t sums[COUNTS];
    return filch_contexts_sum(&((filch_pool *)pool)->sched.contexts, COUNT_BIT(ACCEPTED), sums);
}

static void begin_spin(struct search *search)
{
    struct worker *worker = search->worker;
    search->spin = spin_begin(&worker->spins, worker->pool->spin_limit, 1);
    search->spin.count_work = count_submissions;
    search->spin.arg = worker->pool;
    search->has_waited = true;
    search->has_spun_out = false;
}

/* Beyond one for each core, they would only take turns with the threads that they wait for. */
static bool has_enough_spinners(filch_pool *pool)
{
    unsigned searchers = idle_searchers(idle_peek(&pool->sched.idle));
    return searchers > 2 && searchers > filch_pool_cpus(pool);
}

bool filch_search_wait(struct search *search, struct ctl_view view)
{
    struct worker *worker = search->worker;
    filch_pool *pool = worker->pool;
    search->took_time = true;
    if (search->has_run_fork) {
        search->has_run_fork = false;
        return true;
    }
    if (!search->has_waited)
        begin_spin(search);
    worker_start_search(worker);
    if (!search->has_spun_out) {
        /* After shutdown nothing can come from outside. One more look follows, an impatient one. */
        bool expects_work = view.state == RUNNING || LOAD(pool->sched.has_forks, relaxed);
        if (view.state != RUNNING) /* a long spin would put off termination */
            search->spin.limit = min_of(search->spin.limit, SPIN_DEFAULT_LIMIT);
        search->has_spun_out =
            !expects_work || has_enough_spinners(pool) || !filch_spin_step(&search->spin);
        return true;
    }

    int64_t now = filch_clock_now();
    if (!search->idle_since)
        search->idle_since = now;
    enum waking waking = rest(worker, search->idle_since, now);
    filch_spin_slept(&search->spin, search->spin.started ? search->spin.started : now);
    begin_spin(search);
    return waking != TO_RETIRE;
}
