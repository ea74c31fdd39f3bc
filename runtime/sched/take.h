/* Out of the queues, for a worker that will run what it gets. */
#ifndef FILCH_SCHED_TAKE_H
#define FILCH_SCHED_TAKE_H

#include "sched/sched.h"

enum found {
    FOUND_NOTHING,
    FOUND_TASK,
    FOUND_BATCH, /* a task, and more that are now in the worker's batch: others must hear of them */
};

/* Once before each task. If true, only filch_sched_take() may find it, for fairness. */
static ALWAYS_INLINE bool worker_is_due_a_tick(struct worker_queues *worker)
{
    return --worker->until_tick < 0;
}

static ALWAYS_INLINE bool worker_take_own(struct worker_queues *worker, struct task *task)
{
    return batch_take(&worker->batch, task) || deque_pop(&worker->deque, task);
}

/* The time since its last task is not to count towards its pace. */
static inline void worker_rested(struct worker_queues *worker)
{
    worker->ticked_at = 0;
}

/* The worker's own tasks, then the FIFO's and the lanes'. */
enum found filch_sched_take(struct sched *sched, struct worker_queues *worker, struct task *task);
/* Other workers' tasks. A patient thief leaves a lone task to its owner the first time. */
enum found filch_sched_steal(struct sched *sched, struct worker_queues *worker, bool patient,
                             struct task *task);
/* Whether any task or fork waits. After fence_seldom() it misses none whose submitter is silent. */
bool filch_sched_has_work(struct sched *sched, struct context *context);

/* ---- fork.c ---- */

/* The context's own, made on first use. NULL without memory. */
struct forks *filch_sched_forks(struct sched *sched, struct context *context);
/* Any other thread's oldest fork, or NULL. */
struct fork *filch_sched_steal_fork(struct sched *sched, struct context *context);
/* A fork that the awaited fork's thief has made for it, or NULL. */
struct fork *filch_sched_steal_back(struct context *context, struct fork *awaited);

#endif
