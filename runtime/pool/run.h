/* The one way that a task runs. */
#ifndef FILCH_POOL_RUN_H
#define FILCH_POOL_RUN_H

#include "pool/liveness.h"
#include "pool/signal.h"
#include "sched/push.h"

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
    enum permit permit;
};

void filch_before_task(struct frame *frame, filch_run_fn *run, filch_call_fn *call, void *arg);
/* The after hook, and whatever the task left open. */
void filch_clean_frame(struct frame *frame, int error);
/* Does not return in a child process that the task in this frame has forked. */
void filch_worker_become_free(struct worker *worker, const struct frame *frame);

static inline void frame_push(struct frame *frame)
{
    frame->outer = filch_here.frame;
    frame->outer_fork_pool = filch_here.fork_pool;
    frame->outer_level = filch_here.level;
    filch_here.frame = frame;
    filch_here.fork_pool = NULL;
    if (frame->worker) {
        frame->outer_function = LOAD(frame->worker->activity.function, relaxed);
        frame->outer_job = LOAD(frame->worker->activity.job, relaxed);
    }
}

static inline void frame_pop(struct frame *frame)
{
    filch_here.frame = frame->outer;
    filch_here.level = frame->outer_level;
    filch_here.fork_pool = filch_here.forks ? frame->outer_fork_pool : NULL; /* fork() ends them */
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
    if (UNLIKELY(frame->needs_cleanup))
        filch_clean_frame(frame, error);
    return error;
}

/* Frees the worker and counts the task, in that order: whoever sees the count finds it free. */
static ALWAYS_INLINE void finish_task(struct worker *worker, struct frame *frame, int error)
{
    filch_pool *pool = worker->pool;
    if (UNLIKELY(worker->was_idle || !ctl_is_steady(&pool->ctl)))
        filch_worker_become_free(worker, frame);
    if (UNLIKELY(frame->has_permit)) {
        frame->has_permit = false;
        queues_return_permit(&pool->sched.queues);
    }
    count_completed(worker_context(worker), error);
}

/* Returns the task's error. Its item is still open. */
static ALWAYS_INLINE int run_task(struct worker *worker, struct frame *frame, struct work work)
{
    filch_pool *pool = worker->pool;
    ASSERT(frame == filch_here.frame && frame->worker == worker && !worker->is_searching);
    if (UNLIKELY(work.permit == UNTIL_START))
        queues_return_permit(&pool->sched.queues);
    else if (UNLIKELY(work.permit == UNTIL_END))
        frame->has_permit = true;
    STORE(worker->activity.function, (uintptr_t)work.run | (uintptr_t)work.call, relaxed);
    count_started(worker_context(worker), filch_here.level);
    /* A switch that publishes nothing. */
    if (UNLIKELY(LOAD(pool->observed, relaxed) & OBSERVED_EACH_TASK))
        filch_before_task(frame, work.run, work.call, work.arg);
    int error = call_work(frame, work);
    finish_task(worker, frame, error);
    return error;
}

static ALWAYS_INLINE void run_plain(struct worker *worker, struct frame *frame, struct task task,
                                    enum permit permit)
{
    run_task(worker, frame, (struct work){.run = task.run, .arg = task.arg, .permit = permit});
    count_closed_by_worker(worker_context(worker));
}

/*
 * Calls body with a new frame on top of the caller's. worker is the caller, or NULL if no hooks or
 * counts apply. If what body runs ends the thread, that is settled as failed.
 */
void filch_run_nested(struct worker *worker, void (*body)(void *arg, struct frame *frame),
                      void *arg);
/* With no hooks and no counts, and no access to any pool. */
void filch_run_in_caller(struct task task);
/* Settles what the frame was running when the thread began to end. */
void filch_abandon_frame(struct frame *frame);

#endif
