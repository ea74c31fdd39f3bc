/* A task's own timer, which delays and repeats it. */
#ifndef FILCH_TASKS_SCHEDULE_H
#define FILCH_TASKS_SCHEDULE_H

#include "tasks/parts.h"

/* Later than any that this thread has had for the same delay, which keeps them in order. */
int64_t filch_timer_deadline(int64_t delay);

/* For a periodic task that has been claimed, and is MOVING. True if it is now RUNNING. */
bool filch_period_start(struct future_task *task);
/* For its own run: makes that the last. */
void filch_period_stop(struct future_task *task);
/* After a run that succeeded: holds it for the next, or ends it. */
void filch_period_repeat(struct future_task *task, struct ending *ending);

#endif
