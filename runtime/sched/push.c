#include "sched/push.h"

/* Outgrown arrays stay mapped, so a deque costs up to three times what the FIFO does per task. */
enum {
    LONGEST_DEQUE = 1 << 18
};

static bool make_room(struct sched *sched, struct context *context, enum level level)
{
    if (context->worker)
        return deque_make_room(own_deque(context, level));
    if (!context_inbox(context, level)) /* [inboxes] */
        STORE(context->other_inboxes, memory_lines((LEVELS - 1) * sizeof(struct inbox)), release);
    struct inbox *inbox = context_inbox(context, level);
    if (inbox && inbox->lane.last)
        filch_sched_note_surplus(sched);
    return inbox && lane_extend(&inbox->lane);
}

bool filch_sched_push_slowly(struct sched *sched, struct context *context, enum level level,
                             struct task task, enum placing placing)
{
    struct worker_queues *worker = context->worker;
    if (UNLIKELY(context->is_shared))
        return false;
    if (sched->queues.steals && placing == ANYWHERE &&
        !(worker && deque_size(own_deque(context, level)) >= LONGEST_DEQUE)) {
        if (!make_room(sched, context, level))
            return false;
        own_queue_push(sched, context, worker, level, task);
        return true;
    }
    enum fifo_push result = fifo_push(&sched->queues.at[level].fifo, &context->hazards, task);
    if (UNLIKELY(result == FIFO_EXTENDED))
        filch_sched_note_surplus(sched);
    queues_note_work(&sched->queues, level);
    return result != FIFO_NO_MEMORY;
}

/* ---- Lists ---- */

static void update_hints(struct queue_set *queues)
{
    for (enum job_list list = 0; list < JOB_LISTS; list++)
        if (queues_have_listed(queues, list) == list_is_empty(&queues->lists[list]))
            STORE(queues->has_listed[list], !list_is_empty(&queues->lists[list]), relaxed);
}

bool filch_queues_list(struct queue_set *queues, struct job *job, enum job_list list)
{
    ASSERT(lock_is_held(&queues->lists_lock));
    bool is_new = !list_is_linked(&job->link);
    if (list != AWAITED) {
        if (!is_new)
            list_remove(&job->link);
        list_append(&queues->lists[list], &job->link);
        queues_note_work(queues, (enum level)list);
    } else if (is_new) {
        list_prepend(&queues->lists[list], &job->link);
    }
    update_hints(queues);
    return is_new;
}

bool filch_queues_unlist(struct queue_set *queues, struct job *job)
{
    lock_acquire(&queues->lists_lock);
    bool was_listed = list_is_linked(&job->link);
    if (was_listed)
        list_remove(&job->link);
    update_hints(queues);
    lock_release(&queues->lists_lock);
    return was_listed;
}

bool filch_queues_take_listed(struct queue_set *queues, enum job_list list, struct task *task)
{
    if (!queues_have_listed(queues, list))
        return false;
    lock_acquire(&queues->lists_lock);
    struct link *link = list_next(&queues->lists[list], &queues->lists[list]);
    if (link) {
        list_remove(link);
        *task = job_task(CONTAINER_OF(link, struct job, link), TAG_LISTED | list);
    }
    update_hints(queues);
    lock_release(&queues->lists_lock);
    return link != NULL;
}
