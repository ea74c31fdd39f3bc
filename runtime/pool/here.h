/* What the calling thread is to the library, and what it is running. */
#ifndef FILCH_POOL_HERE_H
#define FILCH_POOL_HERE_H

#include "atomics/future_state.h"
#include "base/spin.h"
#include "os/fp_mode.h"
#include "pool/record.h"

/* Something that lasts until a task ends, whichever of its forks has made it. */
struct attachment {
    void (*end)(struct attachment *attachment);
};

/* What can interrupt a task. Its forks share it, on whichever thread they run. */
struct scope {
    filch_pool *pool;            /* whose stopping does; or NULL */
    struct future_state *future; /* the task's own; or NULL */
    /* For a plain member, its group's count of cancels, and what that was at its start. */
    ATOMIC(uint64_t) * cancels;
    ATOMIC(uint64_t) cancels_at_start;
    ATOMIC(struct attachment *) ties; /* [ties] see tasks/tie.c */
};

/* Frames nest when a waiter runs a task, a joiner runs a fork, or a call runs a callback. */
struct frame {
    struct frame *outer;
    filch_pool *outer_fork_pool;
    enum level outer_level;
    struct frame *origin;  /* for a stolen fork, the frame that waits for it */
    struct worker *worker; /* NULL if no hooks or counts apply */
    filch_pool *pool;      /* which cannot fall idle while this lasts; or NULL */
    filch_group *group;    /* likewise */
    struct scope *scope;   /* NULL for a callback */
    struct scope own_scope;
    struct job *job;   /* the task's own, while its function runs; or NULL */
    struct job *slice; /* the job that runs it as one of several; or NULL */
    size_t slice_runs; /* that job's to use */
    unsigned depth;    /* the tasks that its worker was running already */
    bool has_permit;   /* on a hand-off pool, until the task ends */
    /* One of the following needs seeing to when the task ends. */
    bool needs_cleanup;
    bool is_observed;
    unsigned blocks;
    struct interrupt_event *interrupt_event;
    filch_task_info task; /* if observed */
    int64_t traced_since; /* likewise; 0 if no trace was on */
    /* For the worker's activity. */
    const char *name;
    int64_t named_since;
    const struct frame *outer_named;
    uintptr_t outer_function;
    const struct job *outer_job;
};

/* What the forks of one outermost join take with them to a thief. */
struct fork_origin {
    struct frame *frame;
    uint64_t fp_mode;
    enum level level;
};

struct here {
    filch_pool *pool;      /* where it counts as a worker just now */
    struct worker *worker; /* also in worker_stop */
    struct frame *frame;
    enum level level;      /* of what it runs, and so of what that submits */
    filch_pool *fork_pool; /* whose forks these are, inside a join of the innermost frame's */
    struct forks *forks;
    struct fork_origin *fork_origin;
    struct calling *calling; /* ending.c */
    struct undo *undo;       /* unwind.h */
    struct spin_history spins;
};

extern _Thread_local struct here filch_here;

/* NULL outside a task. */
static inline struct scope *current_scope(void)
{
    return filch_here.frame ? filch_here.frame->scope : NULL;
}

/* After the caller, or a fork that it has joined, may have made a tie. */
static inline void here_note_ties(void)
{
    struct scope *scope = current_scope();
    if (scope && UNLIKELY(LOAD(scope->ties, relaxed)))
        filch_here.frame->needs_cleanup = true;
}

/* For a loop or reduction inside a join: if the mode has changed, its forks get a new origin. */
static inline void here_note_fp_mode(void)
{
    if (filch_here.fork_pool && filch_here.fork_origin->fp_mode != fp_mode_get())
        filch_here.fork_pool = NULL;
}

/* Of a task that the caller is submitting. */
static inline enum level task_level(struct task task)
{
    return task_job(task) ? (enum level)(task_tag(task) & TAG_LEVEL) : filch_here.level;
}

/* The next frame that cannot end before this one does. It may be another thread's. */
static inline struct frame *frame_below(const struct frame *frame)
{
    return frame->origin ? frame->origin : frame->outer;
}

/* Whether that pool or group waits for what the caller is running. */
bool filch_is_inside(const void *pool_or_group);

#endif
