/* The one run path and the one drop path. */
#ifndef FILCH_POOL_RUN_H
#define FILCH_POOL_RUN_H

#include "pool/pool.h"

/* The error of a task that ended its thread. */
enum {
    THREAD_ENDED = -1
};

/* Exactly one of run and call is set. */
struct work {
    filch_run_fn *run;
    filch_call_fn *call;
    void *arg;
    void **value;
    const char *const *name; /* may be NULL */
    bool holds_place;
};

void filch_before_task(struct frame *frame, filch_run_fn *run, filch_call_fn *call, void *arg,
                       const char *const *name);
/* The after hook, and whatever the task left open. */
void filch_tidy_frame(struct frame *frame, int error);
/* Does not return in a child process that the task in this frame has forked. */
void filch_worker_become_free(struct worker *worker, const struct frame *frame);

static inline void pool_release_place(filch_pool *pool)
{
    if (capacity_release(&pool->room))
        filch_wake_first(&pool->room);
}

static inline void frame_push(struct frame *frame)
{
    frame->outer = filch_here.frame;
    filch_here.frame = frame;
    if (frame->worker) {
        frame->outer_function = LOAD(frame->worker->activity.function, relaxed);
        frame->outer_job = LOAD(frame->worker->activity.job, relaxed);
    }
}

static inline void frame_pop(struct frame *frame)
{
    filch_here.frame = frame->outer;
    if (frame->worker) {
        STORE(frame->worker->activity.function, frame->outer_function, relaxed);
        STORE(frame->worker->activity.job, frame->outer_job, relaxed);
    }
}

static ALWAYS_INLINE int call_work(struct frame *frame, struct work work)
{
    int error = 0;
    if (work.call)
        error = work.call(work.arg, work.value);
    else
        work.run(work.arg); /* NOLINT(clang-analyzer-core.CallAndMessage): one of them is set */
    if (UNLIKELY(frame->untidy))
        filch_tidy_frame(frame, error);
    return error;
}

/* Frees the worker and counts the task, in that order: whoever sees the count finds it free. */
static ALWAYS_INLINE void finish_task(struct worker *worker, struct frame *frame, int error)
{
    filch_pool *pool = worker->pool;
    if (UNLIKELY(worker->was_idle || !ctl_is_steady(&pool->ctl)))
        filch_worker_become_free(worker, frame);
    if (UNLIKELY(frame->holds_place)) {
        frame->holds_place = false;
        pool_release_place(pool);
    }
    if (UNLIKELY(error))
        tally_add(&worker->runner.seat.tally, FAILED, 1);
    tally_add(&worker->runner.seat.tally, COMPLETED, 1);
}

/* Returns the task's error. A job settles the task afterwards. */
static ALWAYS_INLINE int run_task(struct worker *worker, struct frame *frame, struct work work)
{
    filch_pool *pool = worker->pool;
    if (work.holds_place) {
        frame->holds_place = pool->hands_off;
        if (!pool->hands_off)
            pool_release_place(pool);
    }
    STORE(worker->activity.function, (uintptr_t)work.run | (uintptr_t)work.call, relaxed);
    tally_add(&worker->runner.seat.tally, STARTED, 1);
    /* A switch that publishes nothing. */
    if (UNLIKELY(LOAD(pool->observed, relaxed) & OBSERVED_EACH_TASK))
        filch_before_task(frame, work.run, work.call, work.arg, work.name);
    int error = call_work(frame, work);
    finish_task(worker, frame, error);
    return error;
}

/* With no hooks and no counts, and no access to any pool. */
void filch_run_in_caller(struct task task);

/* Counts a task that will never start, and gives back its place. The caller has the pool open. */
static inline void count_drop(filch_pool *pool, struct seat *seat, bool holds_place)
{
    if (holds_place)
        pool_release_place(pool);
    seat_count(seat, DROPPED);
}

/* Drops a plain task with its notice, or has a job drop itself. It may be a ticket's member. */
void filch_drop_member(filch_pool *pool, struct job *ticket, struct task task, bool holds_place);

static inline void filch_drop_task(filch_pool *pool, struct task task, bool holds_place)
{
    filch_drop_member(pool, NULL, task, holds_place);
}

/* Calls user code that is no task. The pool and the ticket, which may be NULL, wait for it. */
void filch_call_back(filch_pool *pool, struct job *ticket, filch_run_fn *function, void *arg);

#endif
