/* A worker's life: add_worker, run_worker, process_worker_exit. */
#include "base/memory.h"
#include "base/slab.h"
#include "pool/run.h"

#include <stdio.h>

/* A spare's thread waits this long to be needed again, which is cheaper than starting another. */
#define STAND_BY_TIME SECOND
#define LONGEST_RETRY (100 * MILLISECOND)

static void *worker_main(void *worker_pointer);

static bool start_thread(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    pthread_t thread;                     /* the thread itself leaves its id for whoever joins it */
    FETCH_ADD(pool->threads, 1, relaxed); /* the count in ctl, which the caller holds, covers it */
    bool started = filch_thread_start(&pool->factory, &thread, worker_main, worker);
    if (!started)
        FETCH_SUB(pool->threads, 1, release); /* [threads] */
    return started;
}

/* Under the lock. The record for the lowest free index, which may have had an owner before. */
static enum added find_record(filch_pool *pool, struct worker **record)
{
    int index = indexes_take(&pool->indexes, pool->index_limit);
    if (index < 0) {
        /* Threads that are still in worker_stop have them all. The next to finish will signal. */
        pool->index_wanted = true;
        return NO_INDEX;
    }
    struct worker *worker = table_get(&pool->sched.runners, (unsigned)index);
    if (!worker && (worker = memory_lines(sizeof *worker))) {
        worker->pool = worker->frame.pool = pool;
        worker->frame.worker = worker;
        worker->index = (unsigned)index;
        if (!filch_sched_add_runner(&pool->sched, &worker->runner, worker->index)) {
            memory_free(worker);
            worker = NULL;
        }
    }
    if (!worker)
        indexes_give_back(&pool->indexes, (unsigned)index);
    *record = worker;
    return worker ? ADDED : NO_THREAD;
}

/* True if somebody could not add a worker for lack of an index. */
static bool give_back_record(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    indexes_give_back(&pool->indexes, worker->index);
    bool wanted = pool->index_wanted;
    pool->index_wanted = false;
    pthread_mutex_unlock(&pool->lock);
    return wanted;
}

static enum added find_thread(filch_pool *pool, struct errand errand)
{
    struct worker *worker = NULL;
    enum added added = ADDED;
    pthread_mutex_lock(&pool->lock);
    bool revived = !list_is_empty(&pool->standing_by);
    if (revived) {
        worker = CONTAINER_OF(pool->standing_by.previous, struct worker, standing_by);
        list_remove(&worker->standing_by);
    } else {
        added = find_record(pool, &worker);
    }
    if (worker)
        worker->errand = errand;
    pthread_mutex_unlock(&pool->lock);

    if (revived) {
        parker_unpark(&worker->runner.sleeper.parker);
    } else if (worker && !start_thread(worker)) {
        give_back_record(worker);
        added = NO_THREAD;
    }
    return added;
}

enum added filch_add_worker(filch_pool *pool, unsigned limit, struct errand errand)
{
    /* After shutdown, only for work that was accepted before it. */
    enum run_state latest = errand.first.run ? RUNNING : STOP;
    struct ctl_view view = ctl_load(&pool->ctl);
    do {
        if (view.state > latest || view.workers >= limit ||
            view.workers >= ctl_with_spares(&pool->ctl, view, view.max))
            return AT_LIMIT;
        view.workers++;
    } while (!ctl_replace(&pool->ctl, &view));

    /* These three are relaxed: the gate orders `live`, and the others are only read as they are. */
    enum added added = find_thread(pool, errand);
    if (added != NO_INDEX)
        STORE(pool->thread_failed, added == NO_THREAD, relaxed);
    if (added == ADDED) {
        unsigned largest = LOAD(pool->largest, relaxed);
        while (largest < view.workers &&
               !CAS(pool->largest, &largest, view.workers, relaxed, relaxed))
            continue;
        FETCH_ADD(pool->live, 1, relaxed);
        return ADDED;
    }

    view = ctl_adjust(&pool->ctl, -1, 0);
    if (view.blocked > 0)
        filch_wake_all(pool_helpers_key(pool));
    filch_try_terminate(pool);
    return added;
}

filch_status filch_pool_staff(filch_pool *pool)
{
    filch_status status = FILCH_OK;
    pool_pin(pool);
    /* A worker that is counted but not live is being started or is retiring: either ends soon. */
    for (unsigned round = 0; !status && LOAD(pool->live, relaxed) <= 0;) {
        enum added added = filch_add_worker(pool, 1, (struct errand){0});
        if (added == ADDED)
            break;
        if (pool_state(pool) != RUNNING)
            status = FILCH_ESHUTDOWN;
        else if (added == NO_THREAD && LOAD(pool->live, relaxed) <= 0)
            status = FILCH_ETHREAD;
        else
            filch_backoff(&round);
    }
    pool_unpin(pool);
    return status;
}

void filch_pool_nudge_all(filch_pool *pool)
{
    FENCE(seq_cst); /* [fence-full] a worker that is too new for the table sees the change itself */
    for (unsigned i = table_extent(&pool->sched.runners); i-- > 0;) {
        struct runner *runner = table_get(&pool->sched.runners, i);
        if (runner)
            parker_unpark(&runner->sleeper.parker);
    }
}

static ALWAYS_INLINE void dispatch(struct worker *worker, struct task task, bool holds_place)
{
    struct job *job = task_job(task);
    if (!job) {
        run_task(worker, &worker->frame,
                 (struct work){.run = task.run, .arg = task.arg, .holds_place = holds_place});
        return;
    }
    job->ops->run(job, &worker->frame);
}

static ALWAYS_INLINE bool get_task(struct worker *worker, struct task *task)
{
    if (LIKELY(!runner_is_due_a_tick(&worker->runner) && !worker->searching &&
               ctl_is_steady(&worker->pool->ctl) && runner_take_own(&worker->runner, task)))
        return true;
    struct task found; /* so that the fast path's task can stay in registers */
    bool has_task = filch_get_task(worker, &found);
    *task = found;
    return has_task;
}

static NOINLINE void run_worker(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    struct errand errand = worker->errand;
    worker->errand = (struct errand){0};
    filch_runner_rested(&worker->runner);
    if (errand.is_starting) {
        worker_start_search(worker);
        STORE(pool->starting, false, relaxed);
        FENCE(seq_cst); /* [grow] */
    }
    if (errand.first.run) {
        filch_note_start(worker, 0);
        dispatch(worker, errand.first, pool->hands_off);
    }

    bool limited = pool->limited;
    for (struct task task; get_task(worker, &task);)
        dispatch(worker, task, limited);
}

/* For a worker that has retired as one too many. True if it has been made a worker again. */
static bool stand_by(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    if (pool_state(pool) != RUNNING || !worker->was_extra || !LOAD(pool->has_lent, relaxed))
        return false;
    int64_t deadline = deadline_after(STAND_BY_TIME);
    bool in_time = true;

    filch_note_presence(worker, ASLEEP);
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->standing_by, &worker->standing_by);
    /* Whoever came for a thread a moment too early now waits for our index. */
    while (list_is_linked(&worker->standing_by) && in_time && !pool->index_wanted &&
           pool_state(pool) == RUNNING) {
        pthread_mutex_unlock(&pool->lock);
        in_time = parker_park(&worker->runner.sleeper.parker, deadline);
        pthread_mutex_lock(&pool->lock);
    }
    bool revived = !list_is_linked(&worker->standing_by);
    if (!revived)
        list_remove(&worker->standing_by);
    pthread_mutex_unlock(&pool->lock);
    filch_note_presence(worker, AWAKE);
    return revived;
}

static void call_hook(struct worker *worker, void (*hook)(void *ctx, unsigned index))
{
    if (hook)
        hook(worker->pool->config.hooks.ctx, worker->index);
    filch_tidy_frame(&worker->frame, 0);
}

/*
 * The new thread inherits the count and the record, with the batch that may hold tasks which others
 * wait for. If none can be started, the last worker keeps trying while there are tasks.
 */
static bool replace(struct worker *worker)
{
    int64_t pause = MILLISECOND;
    while (!start_thread(worker)) {
        if (filch_worker_resign(worker))
            return false;
        parker_park(&worker->runner.sleeper.parker, deadline_after(pause));
        pause = time_min(2 * pause, LONGEST_RETRY);
    }
    return true;
}

static void process_worker_exit(struct worker *worker, bool abrupt)
{
    filch_pool *pool = worker->pool;
    worker_engage(worker); /* a task that ended the thread has left it free */
    call_hook(worker, pool->config.hooks.worker_stop);
    filch_note_presence(worker, ABSENT);
    annotate_release(pool_results(pool));
    filch_here = (struct here){0};
    filch_cells_surplus_flag = NULL;

    if (!abrupt || !replace(worker)) {
        if (pool_state(pool) == RUNNING)
            filch_pool_trim(pool, &worker->runner);
        if (give_back_record(worker))
            filch_pool_signal(pool);
    }

    /* Each thread joins the one that ended before it, and destroy joins the last. */
    pthread_mutex_lock(&pool->lock);
    bool has_predecessor = pool->has_exited;
    pthread_t predecessor = pool->last_exited;
    pool->has_exited = true;
    pool->last_exited = pthread_self();
    pthread_mutex_unlock(&pool->lock);

    FETCH_SUB(pool->threads, 1, release); /* [threads] with filch_try_terminate() */
    filch_try_terminate(pool);
    if (has_predecessor)
        filch_thread_join(predecessor);
}

/* A task has called pthread_exit(), or was cancelled. */
static void end_abruptly(void *worker_pointer)
{
    struct worker *worker = worker_pointer;
    struct frame *frame = &worker->frame;
    struct tally *tally = &worker->runner.seat.tally;
    if (pool_state(worker->pool) == FORKED)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    filch_here.frame = frame;

    if (tally_read(tally, STARTED) != tally_read(tally, COMPLETED)) {
        filch_tidy_frame(frame, THREAD_ENDED);
        finish_task(worker, frame, THREAD_ENDED);
        if (frame->job)
            frame->job->ops->abandon(frame->job, frame);
        if (frame->ticket)
            frame->ticket->ops->abandon(frame->ticket, frame);
    }
    pool_progress(worker->pool, &worker->runner.seat);
    process_worker_exit(worker, true);
}

static void serve(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    char index[sizeof "32767"];
    snprintf(index, sizeof index, "%u", worker->index % (CTL_COUNT_MAX + 1));
    filch_thread_name(pool->config.name, index);

    filch_here = (struct here){.pool = pool, .worker = worker, .frame = &worker->frame};
    filch_note_presence(worker, AWAKE);
    filch_cells_surplus_flag = &pool->sched.has_surplus;
    call_hook(worker, pool->config.hooks.worker_start);
    do {
        filch_here.pool = pool;
        run_worker(worker);
        filch_here.pool = filch_here.fork_pool = NULL;
    } while (stand_by(worker));
}

static void *worker_main(void *worker_pointer)
{
    struct worker *worker = worker_pointer;
    pthread_cleanup_push(end_abruptly, worker);
    serve(worker);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pthread_cleanup_pop(false);
    if (pool_state(worker->pool) != FORKED)
        process_worker_exit(worker, false);
    return NULL;
}

void filch_pool_join_workers(filch_pool *pool)
{
    for (unsigned round = 0; LOAD(pool->threads, acquire) > 0;) /* [threads] */
        filch_backoff(&round);
    if (pool->has_exited)
        filch_thread_join(pool->last_exited);
}
