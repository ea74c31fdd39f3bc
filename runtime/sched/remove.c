/* Taking tasks out in order not to run them: eviction, shutdown, and cancelled tasks' slots. */
#include "base/rcu.h"
#include "sched/sched.h"

static bool remove_from_fifo(struct sched *sched, struct seat *seat, task_filter *filter,
                             void *context, struct task *task)
{
    enum take take;
    do
        take = fifo_take(&sched->fifo, &seat->hazards, task, filter, context);
    while (take == TAKE_LOST);
    return take == TAKE_GOT;
}

/* The oldest in a seat's lane or deque. */
static bool remove_from_seat(struct seat *owner, task_filter *filter, void *context,
                             struct task *task)
{
    if (owner->runner ? deque_size(&owner->runner->deque) <= 0 : lane_is_empty(&owner->lane))
        return false;

    enum take take = TAKE_LOST;
    filch_rcu_enter();
    if (owner->runner) {
        while (take == TAKE_LOST)
            take = deque_steal(&owner->runner->deque, task, filter, context);
    } else {
        struct slot slot;
        if (lane_claim(&owner->lane, &slot, 1, filter, context)) {
            *task = slot_read(&slot);
            take = TAKE_GOT;
        }
    }
    filch_rcu_leave();
    return take == TAKE_GOT;
}

bool filch_sched_remove_oldest(struct sched *sched, struct seat *seat, struct task *task)
{
    return remove_from_fifo(sched, seat, NULL, NULL, task);
}

void filch_sched_drain(struct sched *sched, struct seat *seat,
                       void (*visit)(struct task task, void *context), void *context)
{
    struct task task;
    while (filch_sched_take_spilled(sched, &task) ||
           (seat && filch_sched_remove_oldest(sched, seat, &task)))
        visit(task, context);

    /* Batches first: they hold what came out of the lanes earlier. */
    for (unsigned i = 0; i < table_extent(&sched->runners); i++) {
        struct runner *runner = table_get(&sched->runners, i);
        for (struct slot slot; runner && batch_steal(&runner->batch, &slot, 1);)
            visit(slot_read(&slot), context);
    }
    for (unsigned i = 1; i < table_extent(&sched->seats); i++)
        while (remove_from_seat(table_get(&sched->seats, i), NULL, NULL, &task))
            visit(task, context);
}

bool filch_sched_remove_if(struct sched *sched, struct seat *seat, unsigned origin,
                           task_filter *filter, void *context, struct task *task)
{
    if (sched->stealing) {
        struct deque *own = seat->runner ? &seat->runner->deque : NULL;
        if (own && deque_peek(own, task) && filter(*task, context) && deque_pop(own, task))
            return true;
        struct seat *owner = table_get(&sched->seats, origin);
        if (own && owner == seat)
            bias_open(&own->bias);
        if (origin != 0 && remove_from_seat(owner, filter, context, task))
            return true;
    }
    return !seat->shared && remove_from_fifo(sched, seat, filter, context, task);
}
