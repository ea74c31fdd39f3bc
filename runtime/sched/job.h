/*
 * A job is a record that waits in a pool and knows what to do when its turn comes: a task with a
 * future, a timeout, a group's token. It is all that the scheduler and the pool know of them.
 */
#ifndef FILCH_SCHED_JOB_H
#define FILCH_SCHED_JOB_H

#include "atomics/slot.h"
#include "base/list.h"
#include "sched/level.h"

struct context;
struct ending;
struct frame;

struct job {
    const struct job_ops *ops;
    struct link link; /* among the pool's held jobs, or on a list beside the queues */
};

/* A job's slot has these beside its address: its level, and whether it came from a list. Awaited
 * work has ANY_LEVEL. */
enum {
    TAG_LEVEL = 3,
    TAG_LISTED = 4,
    TAG_BITS = 7
};

enum eviction {
    EVICTED,
    NOTHING_TO_EVICT,
    NOT_EVICTABLE /* it has moved itself to the spill list */
};

/* What a snapshot says of a held job. It starts as zero. */
struct held_info {
    enum {
        HELD_TIMER,
        HELD_DEPENDENT,
        HELD_PROMISE
    } kind;
    unsigned unmet;   /* a dependent's prerequisites */
    int64_t deadline; /* a timer's */
    int64_t since;    /* on the coarse clock */
    uintptr_t function;
    const char *name; /* or NULL; valid while the shard is locked */
};

struct job_ops {
    /* ---- In a queue. These use up its slot, or if so tagged its place on a list. ---- */

    /* Puts what it has to run through run_task(), and settles it. */
    void (*run)(struct job *job, struct frame *frame, unsigned tag);
    void (*drop)(struct job *job, struct ending *ending, unsigned tag);
    enum eviction (*evict)(struct job *job, struct ending *ending, unsigned tag);
    /* Only if the slot will never start anything, and then returns true. Calls no user code. */
    bool (*discard_if_stale)(struct job *job, unsigned tag);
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
    /* May be NULL. False if snapshots leave it out. */
    bool (*describe)(struct job *job, struct held_info *info);
};

/* The function in a job's slot. Calling it runs the job in the caller, as a rejection hook may. */
void filch_run_job(void *job);

static inline struct task job_task(struct job *job, unsigned tag)
{
    return (struct task){filch_run_job, (void *)((uintptr_t)job | tag)};
}

/* NULL for a plain task. */
static inline struct job *task_job(struct task task)
{
    return task.run == filch_run_job ? (struct job *)((uintptr_t)task.arg & ~(uintptr_t)TAG_BITS)
                                     : NULL;
}

static inline unsigned task_tag(struct task task)
{
    return (uintptr_t)task.arg & TAG_BITS;
}

#endif
