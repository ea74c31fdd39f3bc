#include "pool/workers.h"

#include "pool/executor.h"
#include "pool/signal.h"

/* A spare's thread waits this long to be needed again, which is cheaper than starting another. */
#define STAND_BY_TIME SECOND

/* Under the lock. The record for the lowest free index, which may have had an owner before. */
static enum added find_record(filch_pool *pool, struct worker **record)
{
    struct workers *workers = &pool->workers;
    int index = indexes_take(&workers->indexes, workers->index_limit);
    if (index < 0) {
        /* Threads that are still in worker_stop have them all. The next to finish will signal. */
        workers->index_wanted = true;
        return NO_INDEX;
    }
    struct worker *worker = pool_worker(pool, (unsigned)index);
    if (!worker && (worker = memory_lines(sizeof *worker))) {
        worker->pool = worker->frame.pool = worker->frame.own_scope.pool = pool;
        worker->frame.scope = &worker->frame.own_scope;
        worker->frame.worker = worker;
        worker->index = (unsigned)index;
        if (!filch_contexts_add_worker(&pool->sched.contexts, &worker->queues, worker->index)) {
            memory_free(worker);
            worker = NULL;
        }
    }
    if (!worker) {
        indexes_give_back(&workers->indexes, (unsigned)index);
        return NO_THREAD;
    }
    filch_context_occupy(&pool->sched.contexts, worker_context(worker));
    *record = worker;
    return ADDED;
}

/* True if somebody could not add a worker for lack of an index. */
static bool give_back_record(struct worker *worker)
{
    struct workers *workers = &worker->pool->workers;
    filch_context_vacate(&worker->pool->sched.contexts, worker_context(worker));
    filch_mutex_lock(&workers->lock);
    indexes_give_back(&workers->indexes, worker->index);
    bool was_wanted = workers->index_wanted;
    workers->index_wanted = false;
    mutex_unlock(&workers->lock);
    return was_wanted;
}

void filch_worker_give_back(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    if (worker_has_tasks(&worker->queues, ALL_LEVELS))
        filch_sched_note_surplus(&pool->sched); /* a trim takes it off the roster later */
    if (give_back_record(worker))
        filch_pool_signal(pool);
}

bool filch_worker_replace(struct worker *worker, void *(*main)(void *worker))
{
    filch_pool *pool = worker->pool;
    /* Relaxed: the count in ctl, which the caller holds, covers it. */
    FETCH_ADD(pool->workers.unstopped, 1, relaxed);
    bool has_started = filch_pool_start_thread(pool, main, worker);
    if (!has_started)
        FETCH_SUB(pool->workers.unstopped, 1, release); /* [stopped] */
    filch_threads_note_start(&pool->threads, has_started);
    return has_started;
}

static void stop_standing_by(struct workers *workers, struct worker *worker)
{
    list_remove(&worker->standing_by);
    FETCH_SUB(workers->on_stand_by, 1, relaxed);
}

enum added filch_workers_provide(filch_pool *pool, struct start_arguments start,
                                 void *(*main)(void *worker))
{
    struct workers *workers = &pool->workers;
    struct worker *worker = NULL;
    enum added added = ADDED;
    filch_mutex_lock(&workers->lock);
    bool is_revived = !list_is_empty(&workers->standing_by);
    if (is_revived) {
        worker = CONTAINER_OF(workers->standing_by.previous, struct worker, standing_by);
        stop_standing_by(workers, worker);
    } else {
        added = find_record(pool, &worker);
    }
    if (worker)
        worker->start = start;
    mutex_unlock(&workers->lock);

    if (is_revived) {
        STORE(pool->threads.failures, 0, relaxed);
        parker_unpark(&worker->queues.sleeper.parker);
    } else if (added == NO_THREAD) {
        filch_threads_note_start(&pool->threads, false);
    } else if (worker && !filch_worker_replace(worker, main)) {
        give_back_record(worker);
        added = NO_THREAD;
    }
    return added;
}

bool filch_workers_must_back_off(filch_pool *pool)
{
    return filch_threads_back_off(&pool->threads) && LOAD(pool->workers.on_stand_by, relaxed) == 0;
}

bool filch_workers_await_index(struct workers *workers)
{
    filch_mutex_lock(&workers->lock);
    bool is_wanted = workers->index_wanted;
    mutex_unlock(&workers->lock);
    return is_wanted;
}

bool filch_worker_stand_by(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    struct workers *workers = &pool->workers;
    if (pool_state(pool) != RUNNING || !worker->was_extra || !LOAD(pool->spares.has_lent, relaxed))
        return false;
    int64_t deadline = deadline_after(STAND_BY_TIME);
    bool in_time = true;

    filch_note_presence(worker, ASLEEP);
    filch_mutex_lock(&workers->lock);
    list_append(&workers->standing_by, &worker->standing_by);
    FETCH_ADD(workers->on_stand_by, 1, relaxed);
    /* Whoever came for a thread a moment too early now waits for our index. */
    while (list_is_linked(&worker->standing_by) && in_time && !workers->index_wanted &&
           pool_state(pool) == RUNNING) {
        mutex_unlock(&workers->lock);
        in_time = parker_park(&worker->queues.sleeper.parker, deadline);
        filch_mutex_lock(&workers->lock);
    }
    bool is_revived = !list_is_linked(&worker->standing_by);
    if (!is_revived)
        stop_standing_by(workers, worker);
    mutex_unlock(&workers->lock);
    filch_note_presence(worker, AWAKE);
    return is_revived;
}

filch_status filch_pool_ensure_worker(filch_pool *pool)
{
    /* A worker that is counted but not live is being started or is retiring: either ends soon. */
    for (unsigned round = 0; LOAD(pool->live, relaxed) <= 0; filch_backoff(&round)) {
        enum added added = filch_add_worker(pool, 1, (struct start_arguments){0});
        if (added == ADDED)
            break;
        if (pool_state(pool) != RUNNING)
            return FILCH_ESHUTDOWN;
        if (added == NO_THREAD && LOAD(pool->live, relaxed) <= 0)
            return FILCH_ETHREAD;
    }
    return FILCH_OK;
}
