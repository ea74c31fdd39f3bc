/*
 * The front of a lane or of the FIFO: live tasks that compaction has taken from its head, in order.
 * While it is in use, takers go there and leave the queue alone.
 */
#ifndef FILCH_SCHED_FRONT_H
#define FILCH_SCHED_FRONT_H

#include "atomics/diversion.h"
#include "atomics/lock.h"
#include "base/task_array.h"

struct front {
    struct diversion diversion; /* changed under the lock */
    struct lock lock;
    struct task_array tasks;
};

static inline bool front_is_in_use(struct front *front)
{
    return diversion_is_on(&front->diversion);
}

/* For a caller that has just found the queue behind it empty. */
static inline bool front_may_have_tasks(struct front *front)
{
    return !diversion_lets_pass((struct task){0}, &front->diversion);
}

static inline void front_lock(struct front *front)
{
    lock_acquire(&front->lock);
    annotate_acquire(front);
}

static inline void front_unlock(struct front *front)
{
    annotate_release(front);
    lock_release(&front->lock);
}

static inline bool front_take(struct front *front, struct task *task)
{
    if (LIKELY(!front_is_in_use(front)))
        return false;
    front_lock(front);
    /* An array that was never used stays: every compaction needs one, in case a task is live. */
    bool has_task = front->tasks.end > 0 && task_array_pop(&front->tasks, task);
    if (!has_task)
        diversion_end(&front->diversion);
    front_unlock(front);
    return has_task;
}

#endif
