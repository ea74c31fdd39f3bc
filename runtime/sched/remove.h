/* Out of the queues, for a thread that will not run what it gets. */
#ifndef FILCH_SCHED_REMOVE_H
#define FILCH_SCHED_REMOVE_H

#include "sched/sched.h"

/* The oldest task of an owner's lane or deque; of the FIFO, if owner is NULL. Not of their front.
 */
bool filch_sched_remove_head(struct sched *sched, struct context *context, struct context *owner,
                             enum level level, task_filter *filter, void *arg, struct task *task);
/* The same, with the front first. */
bool filch_sched_remove_oldest(struct sched *sched, struct context *context, struct context *owner,
                               enum level level, struct task *task);
/* Hands every task that it finds to visit, each queue's in order. */
void filch_sched_drain(struct sched *sched, struct context *context,
                       void (*visit)(struct task task, enum level level, void *arg), void *arg);

/*
 * compact.c: for a thread that has left about `count` slots stale, and has no lock. True if live
 * tasks were out of sight meanwhile, so that they must be announced again.
 */
bool filch_sched_note_stale(struct sched *sched, struct context *context, size_t count);

#endif
