/* Actions on completion queues. Only the actor that made one uses it. */
#include "programs/actor.h"

/* False if none came. */
static bool take(struct actor *actor, int64_t timeout)
{
    struct completions_model *completions = actor->completions;
    filch_future *future;
    actor_begin_wait(
        actor, (struct wait){.kind = FOR_COMPLETION, .timeout = timeout, .is_interruptible = true});
    filch_status status = filch_completions_take(completions->queue, timeout, &future);
    if (!actor_end_wait(actor, status))
        return false;
    REQUIRE(status == FILCH_OK && completions->due-- > 0 && filch_future_done(future));
    struct record *record = record_of(filch_future_arg(future));
    REQUIRE(record->completions++ == 0);
    filch_outcome outcome;
    status = filch_future_join(future, &outcome);
    record_outcome(record, status, &outcome);
    return true;
}

void do_take(struct actor *actor, const struct op *op)
{
    if (actor->completions && (op->time || actor->completions->due > 0))
        take(actor, actor_timeout(actor, op->time, false));
}

static void destroy(void *queue)
{
    filch_completions_destroy(queue);
    model_add_live(-1);
}

static void use(struct actor *actor, const struct op *op, struct completions_model *completions)
{
    struct completions_model *outer = actor->completions;
    actor->completions = completions;
    run_block(actor, op->body);
    REQUIRE(filch_completions_pending(completions->queue) == completions->due);
    while (!op->no_wait && completions->due > 0 && take(actor, actor_timeout(actor, 0, false)))
        continue;
    actor->completions = outer;
}

void do_completions(struct actor *actor, const struct op *op)
{
    struct completions_model completions = {0};
    if (filch_completions_create(&completions.queue)) {
        REQUIRE(model.machine->allocations_fail);
        return;
    }
    model_add_live(1);
    if (op->which % 2)
        REQUIRE(filch_completions_fd(completions.queue) >= 0);
    pthread_cleanup_push(destroy, completions.queue);
    use(actor, op, &completions);
    pthread_cleanup_pop(true);
}
