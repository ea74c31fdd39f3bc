/*
 * A job is a record that waits in a pool and knows what to do when its turn comes: a task with a
 * future, a timeout, a group's token. It is all that the scheduler and the pool know of them.
 */
#ifndef FILCH_SCHED_JOB_H
#define FILCH_SCHED_JOB_H

#include "atomics/slot.h"
#include "base/list.h"
#include "filch.h"

struct context;
struct ending;
struct frame;

struct job {
    const struct job_ops *ops;
    struct link link; /* among the pool's held jobs, or on a list beside the queues */
};

enum eviction {
    EVICTED,
    NOTHING_TO_EVICT,
    NOT_EVICTABLE /* it has moved itself to the spill list */
};

struct job_ops {
    /* ---- In a queue. These use up its slot, or if is_listed its place on a list. ---- */

    /* Puts what it has to run through run_task(), and settles it. */
    void (*run)(struct job *job, struct frame *frame, bool is_listed);
    void (*drop)(struct job *job, struct ending *ending, bool is_listed);
    enum eviction (*evict)(struct job *job, struct ending *ending);
    /* Only if the slot will never start anything, and then returns true. Calls no user code. */
    bool (*discard_if_stale)(struct job *job);
    /* It is not to go on in this frame. A task that was running there has ended its thread. */
    void (*abandon)(struct job *job, struct frame *frame, struct ending *ending);

    /* ---- Submitted in the place of a plain task ---- */

    /* The pool has counted it. False if it has been cancelled, which uses up the slot. */
    bool (*bind)(struct job *job, filch_pool *pool, bool has_permit);
    /* It is not, or no longer, any pool's. False as above, or if a waiter has run it. */
    bool (*unbind)(struct job *job);

    /* ---- Held. Called under its shard's lock, so they leave user code to the ending. ---- */

    /* It has left the wheel, its deadline having come by now. False if that has been moved. */
    bool (*fire)(struct job *job, int64_t now, struct context *context, struct ending *ending);
    /* The pool is shut down or stopped, or destroy has begun: ends what that rules out. */
    void (*sweep)(struct job *job, struct ending *ending);
};

/* The function in a job's slot. Calling it runs the job in the caller, as a rejection hook may. */
void filch_run_job(void *job);

enum {
    JOB_LISTED = 1 /* beside its address */
};

static inline struct task job_task(struct job *job, bool is_listed)
{
    return (struct task){filch_run_job, (void *)((uintptr_t)job | is_listed)};
}

/* NULL for a plain task. */
static inline struct job *task_job(struct task task)
{
    return task.run == filch_run_job ? (struct job *)((uintptr_t)task.arg & ~(uintptr_t)JOB_LISTED)
                                     : NULL;
}

static inline bool task_is_listed(struct task task)
{
    return (uintptr_t)task.arg & JOB_LISTED;
}

#endif
