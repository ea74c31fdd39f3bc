/*
 * The front of a lane or of the FIFO: live tasks that compaction has taken from its head, in order.
 *
 * While the front is in use, takers go there and leave the queue alone. Compaction says so before
 * it moves the queue's head, and a taker looks after it has read that head. So a taker that misses
 * the flag either came first, or loses its CAS, and the order holds.
 */
#ifndef FILCH_SCHED_FRONT_H
#define FILCH_SCHED_FRONT_H

#include "atomics/lock.h"
#include "base/task_array.h"

struct front {
    ATOMIC(bool) is_in_use; /* relaxed, apart from [front]: the lock orders the tasks */
    struct lock lock;
    struct task_array tasks;
};

static inline bool front_is_in_use(struct front *front)
{
    return LOAD(front->is_in_use, relaxed);
}

/* The task_filter for the queue behind it. */
static inline bool front_lets_pass(struct task task, void *front)
{
    (void)task;
    FENCE(acquire); /* [front] with front_open() */
    return !front_is_in_use(front);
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

/* Under the lock, before taking from the queue. */
static inline void front_open(struct front *front)
{
    STORE(front->is_in_use, true, relaxed);
    FENCE(release); /* [front] */
}

static inline bool front_take(struct front *front, struct task *task)
{
    if (LIKELY(!front_is_in_use(front)))
        return false;
    front_lock(front);
    /* An array that was never used stays: every compaction needs one, in case a task is live. */
    bool has_task = front->tasks.end > 0 && task_array_pop(&front->tasks, task);
    if (!has_task)
        STORE(front->is_in_use, false, relaxed);
    front_unlock(front);
    return has_task;
}

#endif
