#include "sched/remove.h"

#include "base/rcu.h"
#include "sched/push.h"

bool filch_sched_remove_head(struct sched *sched, struct context *context, struct context *owner,
                             enum level level, task_filter *filter, void *arg, struct task *task)
{
    enum take take = TAKE_LOST;
    if (!owner) {
        while (take == TAKE_LOST)
            take = fifo_take(&sched->queues.at[level].fifo, &context->hazards, task, filter, arg);
        return take == TAKE_GOT;
    }
    if (owner->worker ? deque_size(&owner->worker->at[level].deque) <= 0
                      : lane_is_empty(&context_inbox(owner, level)->lane))
        return false;

    filch_rcu_enter();
    struct slot slot;
    if (owner->worker) {
        if (owner == context)
            bias_open(&owner->worker->at[level].deque.bias);
        while (take == TAKE_LOST)
            take = deque_steal(&owner->worker->at[level].deque, task, filter, arg);
    } else if (lane_claim(&context_inbox(owner, level)->lane, &slot, 1, filter, arg)) {
        *task = slot_read(&slot);
        take = TAKE_GOT;
    }
    filch_rcu_leave();
    return take == TAKE_GOT;
}

bool filch_sched_remove_oldest(struct sched *sched, struct context *context, struct context *owner,
                               enum level level, struct task *task)
{
    /* A worker's inbox is never used, and so stands for a front that is empty. */
    struct inbox *inbox = owner ? context_inbox(owner, owner->worker ? LEVEL_NORMAL : level) : NULL;
    if (owner && !inbox)
        return false;
    struct front *front = inbox ? &inbox->front : &sched->queues.at[level].front;
    do {
        if (front_take(front, task) ||
            filch_sched_remove_head(sched, context, owner, level, diversion_lets_pass,
                                    &front->diversion, task))
            return true;
    } while (front_is_in_use(front));
    return false;
}

void filch_sched_drain(struct sched *sched, struct context *context,
                       void (*visit)(struct task task, enum level level, void *arg), void *arg)
{
    struct task task;
    while (filch_queues_take_listed(&sched->queues, AWAITED, &task))
        visit(task, LEVEL_NORMAL, arg);
    LEVELS_EACH(level, queues_levels(&sched->queues)) {
        while (filch_queues_take_listed(&sched->queues, SPILLED + level, &task))
            visit(task, level, arg);
        while (context && filch_sched_remove_oldest(sched, context, NULL, level, &task))
            visit(task, level, arg);

        /* Batches first: they hold what came out of the lanes earlier. */
        CONTEXTS_EACH(owner, &sched->contexts, WORKERS)
            for (struct slot slot; batch_steal(&owner->worker->at[level].batch, &slot, 1);)
                visit(slot_read(&slot), level, arg);
        CONTEXTS_EACH(owner, &sched->contexts, EVERYONE)
            while (filch_sched_remove_oldest(sched, context, owner, level, &task))
                visit(task, level, arg);
    }
}
