/* Into the queues: permits, slots and lists. Nothing here wakes a worker. */
#ifndef FILCH_SCHED_PUSH_H
#define FILCH_SCHED_PUSH_H

#include "base/parking_lot.h"
#include "sched/sched.h"

/* ---- Permits ---- */

static inline bool queues_are_bounded(const struct queue_set *queues)
{
    return queues->permit != NO_PERMIT;
}

static inline bool queues_hand_off(const struct queue_set *queues)
{
    return queues->permit == UNTIL_END;
}

static ALWAYS_INLINE bool queues_take_permit(struct queue_set *queues)
{
    return !queues_are_bounded(queues) || capacity_acquire(&queues->capacity);
}

static inline void queues_return_permit(struct queue_set *queues)
{
    if (queues_are_bounded(queues) && capacity_release(&queues->capacity))
        filch_wake_first(&queues->capacity);
}

/* ---- Levels ---- */

static inline unsigned queues_levels(struct queue_set *queues)
{
    return LOAD(queues->levels, relaxed);
}

static ALWAYS_INLINE unsigned queues_hints(struct queue_set *queues)
{
    return LOAD(queues->hints, relaxed);
}

/* After publishing work of that level, and before announcing it. */
static ALWAYS_INLINE void queues_note_work(struct queue_set *queues, enum level level)
{
    if (LIKELY(queues_hints(queues) & LEVEL_BIT(level)))
        return;
    if (!(queues_levels(queues) & LEVEL_BIT(level)))
        FETCH_OR(queues->levels, LEVEL_BIT(level), relaxed);
    /* Release, with the fence of a later announcer that finds the hint set: it has the level. */
    FETCH_OR(queues->hints, LEVEL_BIT(level), release);
}

/* ---- Slots. The context is the caller's own, and not the shared one. ---- */

static ALWAYS_INLINE struct deque *own_deque(struct context *context, enum level level)
{
    return &CONTAINER_OF(context, struct worker_queues, context)->at[level].deque;
}

/* A thread's own lane or deque never has room unless the pool steals. */
static ALWAYS_INLINE bool own_queue_has_room(struct context *context, bool is_worker,
                                             enum level level)
{
    if (is_worker)
        return deque_has_room(own_deque(context, level));
    struct inbox *inbox = context_inbox(context, level);
    return inbox && lane_room(&inbox->lane) > 0;
}

static ALWAYS_INLINE void own_queue_push(struct sched *sched, struct context *context,
                                         bool is_worker, enum level level, struct task task)
{
    if (is_worker) {
        deque_push(own_deque(context, level), task);
    } else {
        struct lane *lane = &context_inbox(context, level)->lane;
        lane_write(lane, task);
        lane_publish(lane, 1);
    }
    queues_note_work(&sched->queues, level);
}

enum placing {
    ANYWHERE,
    AT_THE_BACK
};

/* False without memory. */
bool filch_sched_push_slowly(struct sched *sched, struct context *context, enum level level,
                             struct task task, enum placing placing);

static ALWAYS_INLINE bool sched_push(struct sched *sched, struct context *context, enum level level,
                                     struct task task, enum placing placing)
{
    if (placing == AT_THE_BACK || !own_queue_has_room(context, context->worker, level))
        return filch_sched_push_slowly(sched, context, level, task, placing);
    own_queue_push(sched, context, context->worker, level, task);
    return true;
}

/* ---- Lists. A job is on one at most. ---- */

static inline bool queues_have_listed(struct queue_set *queues, enum job_list list)
{
    return LOAD(queues->has_listed[list], relaxed);
}

/*
 * Under lists_lock. True if it was on none; if not, a spill list takes it from the other. Awaited
 * jobs come out newest first, so that nested waits end before further ones begin.
 */
bool filch_queues_list(struct queue_set *queues, struct job *job, enum job_list list);
/* True if it was on one, so that its place there is now the caller's. */
bool filch_queues_unlist(struct queue_set *queues, struct job *job);
bool filch_queues_take_listed(struct queue_set *queues, enum job_list list, struct task *task);

#endif
