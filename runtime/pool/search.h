/* A worker whose own queues are empty: it looks, spins for a while, and then sleeps. */
#ifndef FILCH_POOL_SEARCH_H
#define FILCH_POOL_SEARCH_H

#include "pool/worker.h"
#include "sched/take.h"

/* One spell of having nothing to do. */
struct search {
    struct worker *worker;
    struct spin spin;   /* once it has begun to wait */
    int64_t idle_since; /* 0 until it first sleeps */
    bool has_waited;
    bool has_spun_out;
    bool has_run_fork; /* in its last look, so that it need not wait before the next */
    bool took_time;    /* since the worker's activity was last stamped */
};

static inline struct search search_begin(struct worker *worker)
{
    struct search search;
    search.worker = worker;
    search.idle_since = 0;
    search.has_waited = search.has_spun_out = search.has_run_fork = false;
    /* Time may have passed if a tick or a sample is due, or if tasks have been long. */
    search.took_time = worker->queues.pace == 1 || worker->queues.until_tick < 0;
    if (worker->queues.until_tick < 0)
        activity_repay_tick(&worker->activity, &worker->queues);
    return search;
}

/* One look at every queue. It runs the forks that it finds itself. True if it has a task. */
bool filch_search_look(struct search *search, struct ctl_view view, struct task *task);
/* After a look that found nothing. False if filch_retirement_time() has come. */
bool filch_search_wait(struct search *search, struct ctl_view view);

/* After a job that may have come from the awaited list. */
static inline void worker_end_stand_in(struct worker *worker)
{
    if (UNLIKELY(worker->is_stand_in))
        FETCH_SUB(worker->pool->spares.standing_in, 1, relaxed); /* it only steers the next look */
    worker->is_stand_in = false;
}

/* For a task that it has found in a stopped pool. */
void filch_worker_drop(struct worker *worker, struct task task);
/* For the last worker: sleeps until the pool has no tasks, whatever its retirement time. */
void filch_worker_await_drain(struct worker *worker);
/* For one that has retired: leaves the search to the others. */
void filch_worker_hand_over(struct worker *worker);

#endif
