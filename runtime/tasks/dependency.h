/*
 * Tasks that wait for other futures. A dependent listens to each prerequisite through an edge. The
 * first that fails cancels it, and the last that succeeds passes it on.
 */
#ifndef FILCH_TASKS_DEPENDENCY_H
#define FILCH_TASKS_DEPENDENCY_H

#include "tasks/parts.h"

/* A future's count of references is 31 bits wide. */
enum {
    MOST_PREREQUISITES = 1 << 30
};

/* For the submitter of an accepted dependent. */
void filch_dependency_wait(struct future_task *task, struct context *context,
                           struct ending *ending);
/* A hint. False for a task with no prerequisites. */
bool filch_dependency_is_unmet(struct future_task *task);

/* For a waiter's walk. True if that walk has not been here before. */
bool filch_dependency_mark(struct future_task *task, uint32_t walk);
/* The first unfinished prerequisite from *edge on, with a pin; *edge goes past it. Or NULL. */
struct future_task *filch_dependency_next(struct future_task *task, unsigned *edge);

#endif
