/* Out of the queues, for a worker that will run what it gets. */
#ifndef FILCH_SCHED_TAKE_H
#define FILCH_SCHED_TAKE_H

#include "sched/push.h"

enum found {
    FOUND_NOTHING,
    FOUND_TASK,
    FOUND_BATCH, /* a task, and more that are now in the worker's batch: others must hear of them */
    FOUND_FORK,
};

/* Once before each task. If true, a tick comes first, for fairness. */
static ALWAYS_INLINE bool worker_is_due_a_tick(struct worker_queues *worker)
{
    return --worker->until_tick < 0;
}

/* Whether it must see to another level before it goes on with its own. */
static ALWAYS_INLINE bool worker_must_yield(struct sched *sched, struct worker_queues *worker)
{
    return queues_hints(&sched->queues) & worker->yields_to;
}

static ALWAYS_INLINE bool own_queues_take(struct own_queues *own, struct task *task)
{
    return batch_take(&own->batch, task) || deque_pop(&own->deque, task);
}

/* The time since its last task is not to count towards its pace. */
static inline void worker_rested(struct worker_queues *worker)
{
    worker->ticked_at = 0;
    worker->turns.passed_over = 0;
}

/* Sets its pace, and returns the time. */
int64_t filch_worker_tick(struct worker_queues *worker);
/* The worker's own tasks, then the FIFO's and the lanes'; after a tick, those others first. */
enum found filch_sched_take_at(struct sched *sched, struct worker_queues *worker, enum level level,
                               bool is_tick, struct task *task);
/* Other workers' tasks. A patient thief leaves a lone task to its owner the first time. */
enum found filch_sched_steal(struct sched *sched, struct worker_queues *worker, enum level level,
                             bool patient, struct task *task);
/* Whether any task or fork waits. After fence_seldom() it misses none whose submitter is silent. */
bool filch_sched_has_work(struct sched *sched, struct context *context);
bool filch_sched_has_tasks_at(struct sched *sched, struct context *context, enum level level);

/* ---- priority.c ---- */

/* All of the above, and forks, at the level whose turn it is. The worker then serves that level. */
enum found filch_sched_take_by_priority(struct sched *sched, struct worker_queues *worker,
                                        bool patient, struct task *task, struct fork **fork);

/* ---- fork.c ---- */

/* The context's own, made on first use. NULL without memory. */
struct forks *filch_sched_forks(struct sched *sched, struct context *context);
/* Any other thread's oldest fork, or NULL. */
struct fork *filch_sched_steal_fork(struct sched *sched, struct context *context, enum level level);
/* A fork that the awaited fork's thief has made for it, or NULL. */
struct fork *filch_sched_steal_back(struct context *context, struct fork *awaited);

#endif
