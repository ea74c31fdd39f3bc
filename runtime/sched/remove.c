#include "sched/remove.h"

#include "base/rcu.h"
#include "sched/push.h"

bool filch_sched_remove_head(struct sched *sched, struct context *context, struct context *owner,
                             task_filter *filter, void *arg, struct task *task)
{
    enum take take = TAKE_LOST;
    if (!owner) {
        while (take == TAKE_LOST)
            take = fifo_take(&sched->queues.fifo, &context->hazards, task, filter, arg);
        return take == TAKE_GOT;
    }
    if (owner->worker ? deque_size(&owner->worker->deque) <= 0 : lane_is_empty(&owner->lane))
        return false;

    filch_rcu_enter();
    struct slot slot;
    if (owner->worker) {
        if (owner == context)
            bias_open(&owner->worker->deque.bias);
        while (take == TAKE_LOST)
            take = deque_steal(&owner->worker->deque, task, filter, arg);
    } else if (lane_claim(&owner->lane, &slot, 1, filter, arg)) {
        *task = slot_read(&slot);
        take = TAKE_GOT;
    }
    filch_rcu_leave();
    return take == TAKE_GOT;
}

bool filch_sched_remove_oldest(struct sched *sched, struct context *context, struct context *owner,
                               struct task *task)
{
    struct front *front = owner ? &owner->front : &sched->queues.front;
    do {
        if (front_take(front, task) ||
            filch_sched_remove_head(sched, context, owner, diversion_lets_pass, &front->diversion,
                                    task))
            return true;
    } while (front_is_in_use(front));
    return false;
}

void filch_sched_drain(struct sched *sched, struct context *context,
                       void (*visit)(struct task task, void *arg), void *arg)
{
    struct task task;
    for (enum job_list list = 0; list < JOB_LISTS; list++)
        while (filch_queues_take_listed(&sched->queues, list, &task))
            visit(task, arg);
    while (context && filch_sched_remove_oldest(sched, context, NULL, &task))
        visit(task, arg);

    /* Batches first: they hold what came out of the lanes earlier. */
    CONTEXTS_EACH(owner, &sched->contexts, WORKERS)
        for (struct slot slot; batch_steal(&owner->worker->batch, &slot, 1);)
            visit(slot_read(&slot), arg);
    CONTEXTS_EACH(owner, &sched->contexts, EVERYONE)
        while (filch_sched_remove_oldest(sched, context, owner, &task))
            visit(task, arg);
}
