/*
 * Tasks that wait for other futures. A dependent listens to each prerequisite through an edge. The
 * last that it needs passes it on; and if it needs successes, the first that fails cancels it.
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

/* For a held task. False unless it waits for prerequisites. */
bool filch_dependency_describe(struct future_task *task, struct held_info *info);

/* For a dependent: whether one of several prerequisites is enough. */
bool filch_dependency_is_race(struct future_task *task);
/* For a waiter's walk. True if that walk has not been here before. */
bool filch_dependency_mark(struct future_task *task, uint32_t walk);
/* The first prerequisite that it waits for from *edge on, with a pin, or NULL. *edge goes past it.
 */
struct future_task *filch_dependency_next(struct future_task *task, unsigned *edge);

#endif
