/*
 * Stale slots. No queue can unlink from its middle, so a task that is cancelled, or run by its
 * waiter, leaves its slot behind. Workers pass such slots, but they may all be busy for good.
 *
 * So whoever leaves them counts them. Once they may be half of what is queued, that thread moves
 * each long queue's live tasks to its front, and frees the rest. That costs a constant for each.
 */
#include "sched/remove.h"

#include "base/minmax.h"
#include "sched/push.h"

#ifndef SLOTS_PER_REPORT
#define SLOTS_PER_REPORT 1024
#define SHORT_QUEUE 64 /* not worth compacting */
#define SLOTS_PER_LOCKING 256
#endif

static bool discard_if_stale(struct task task)
{
    struct job *job = task_job(task);
    return job && job->ops->discard_if_stale(job, task_tag(task));
}

static struct front *front_of(struct sched *sched, struct context *owner, enum level level)
{
    /* A deque promises no order, and only its owner can put a task back. */
    return owner && !owner->worker ? &context_inbox(owner, level)->front
                                   : &sched->queues.at[level].front;
}

static uint64_t queue_length(struct sched *sched, struct context *context, struct context *owner,
                             enum level level)
{
    if (owner && !owner->worker && !context_inbox(owner, level))
        return 0;
    uint64_t length = !owner ? fifo_length(&sched->queues.at[level].fifo, &context->hazards)
                      : owner->worker
                          ? (uint64_t)max_of(deque_size(&owner->worker->at[level].deque), 0)
                          : lane_length(&context_inbox(owner, level)->lane);
    return length > SHORT_QUEUE ? length : 0;
}

static uint64_t front_length(struct front *front)
{
    if (!front_is_in_use(front))
        return 0;
    front_lock(front);
    uint64_t length = task_array_length(&front->tasks);
    front_unlock(front);
    return length;
}

static void compact_front(struct front *front)
{
    if (!front_is_in_use(front))
        return;
    front_lock(front);
    struct task_array *array = &front->tasks;
    size_t end = array->end;
    array->end = array->first;
    for (size_t i = array->first; i < end; i++)
        if (!discard_if_stale(array->tasks[i]))
            task_array_push(array, array->tasks[i]);
    front_unlock(front);
}

static void compact_queue(struct sched *sched, struct context *context, struct context *owner,
                          enum level level)
{
    for (uint64_t left = queue_length(sched, context, owner, level); left > 0;) {
        struct front *front = front_of(sched, owner, level);
        front_lock(front);
        diversion_begin(&front->diversion);
        do {
            struct task task;
            if (!task_array_reserve(&front->tasks) ||
                !filch_sched_remove_head(sched, context, owner, level, NULL, NULL, &task))
                left = 1;
            else if (!discard_if_stale(task))
                task_array_push(&front->tasks, task);
        } while (--left % SLOTS_PER_LOCKING != 0);
        front_unlock(front);
    }
}

static uint64_t level_length(struct sched *sched, struct context *context, enum level level)
{
    uint64_t length =
        queue_length(sched, context, NULL, level) + front_length(&sched->queues.at[level].front);
    CONTEXTS_EACH(owner, &sched->contexts, EVERYONE) {
        length += queue_length(sched, context, owner, level);
        INBOXES_EACH(inbox, owner, LEVEL_BIT(level))
            length += front_length(&inbox->front);
    }
    return length;
}

static void compact_level(struct sched *sched, struct context *context, enum level level)
{
    compact_front(&sched->queues.at[level].front);
    compact_queue(sched, context, NULL, level);
    CONTEXTS_EACH(owner, &sched->contexts, EVERYONE) {
        INBOXES_EACH(inbox, owner, LEVEL_BIT(level))
            compact_front(&inbox->front);
        compact_queue(sched, context, owner, level);
    }
    queues_note_work(&sched->queues, level);
}

static NOINLINE bool compact_if_worthwhile(struct sched *sched, struct context *context)
{
    struct queue_set *queues = &sched->queues;
    /* Relaxed: it is only an estimate, as are the lengths. */
    uint64_t stale =
        FETCH_ADD(queues->stale_slots, context->stale_slots, relaxed) + context->stale_slots;
    context->stale_slots = 0;
    if (!lock_try(&queues->compacting))
        return false;

    uint64_t length = 0;
    LEVELS_EACH(level, queues_levels(queues))
        length += level_length(sched, context, level);
    if (2 * stale >= length)
        FETCH_SUB(queues->stale_slots, min_of(stale, LOAD(queues->stale_slots, relaxed)), relaxed);
    bool compacts = 2 * stale >= length && length >= SLOTS_PER_REPORT;
    LEVELS_EACH(level, compacts ? queues_levels(queues) : 0)
        compact_level(sched, context, level);
    lock_release(&queues->compacting);
    return compacts;
}

bool filch_sched_note_stale(struct sched *sched, struct context *context, size_t count)
{
    if (UNLIKELY(context->is_shared))
        return false;
    /* In a recursion they are the newest of the caller's own. */
    bool was_out_of_sight = false;
    struct deque *own = context->worker ? &context->worker->own->deque : NULL;
    for (struct task task;
         own && deque_peek(own, &task) && task_job(task) && deque_pop(own, &task);) {
        if (discard_if_stale(task)) {
            count -= count > 0;
            continue;
        }
        deque_push(own, task);
        was_out_of_sight = true;
        break;
    }
    context->stale_slots += min_of(count, INT32_MAX);
    return (context->stale_slots >= SLOTS_PER_REPORT && compact_if_worthwhile(sched, context)) ||
           was_out_of_sight;
}
