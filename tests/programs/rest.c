/*
 * Liveness. When nothing can run, whatever the library was going to do by itself it has done. So a
 * lost wake-up shows at once, even if a later timer would have covered it up.
 */
#include "programs/actor.h"
#include "programs/machine.h"

/* Dense timers are fired together, and the timer thread gives the workers a head start. */
#define LATENESS FILCH_US(400)
/* No lower level can have earned a turn so soon. */
#define BEFORE_ANY_TURN FILCH_MS(3)

static bool is_overdue(int64_t time, int64_t until)
{
    return time + LATENESS < until;
}

static bool has_succeeded(struct record *record)
{
    return record_has_finished(record) && !record->has_failed;
}

static bool has_met_prerequisites(const struct record *record)
{
    unsigned met = 0;
    for (unsigned i = 0; i < record->prerequisite_count; i++) {
        struct record *before = record->prerequisites[i];
        met += record->op->after_when ? record_has_finished(before) || before->was_removed
                                      : has_succeeded(before);
    }
    return met == record->prerequisite_count ||
           (met > 0 && record->op->after_when == FILCH_AFTER_ANY);
}

/* ---- No task waits while a worker could run it ---- */

static bool brings_spare(const struct actor *actor)
{
    const struct wait *wait = &actor->wait;
    return model.has_spares && (wait->kind == IN_DECLARED_BLOCK ||
                                (wait->kind == FOR_FUTURE && wait->pool == actor->worker_of));
}

static bool has_free_worker(const struct pool_model *pool)
{
    unsigned busy = 0, waiting = 0;
    for (const struct actor *actor = actors; actor; actor = actor->next) {
        if (actor->worker_of == pool && !actor->inner) {
            busy += !brings_spare(actor);
            waiting += actor->wait.kind != NOT_WAITING;
        }
    }
    /* Beyond that, spares are saved for awaited work. */
    return busy < (pool->least_core ? pool->least_core : 1) &&
           waiting < pool->config.max_spares / 4 + 1;
}

static bool is_awaited_by(struct record *record, const struct actor *actor)
{
    const struct wait *wait = &actor->wait;
    if (wait->kind == FOR_FUTURE)
        return record_is_needed_by(record, wait->record);
    EACH_RECORD(member)
        if (wait->kind == FOR_GROUP && member->group == wait->group &&
            member->admission == ACCEPTED && !member->starts && !record_may_be_cancelled(member) &&
            record_is_needed_by(record, member))
            return true;
    return false;
}

static bool has_sleeping_waiter(struct record *record)
{
    for (const struct actor *actor = actors; actor; actor = actor->next)
        if (!actor->inner && actor->worker_of == record->pool && actor->wait.pool == record->pool &&
            actor->wait.timeout == FILCH_FOREVER && !actor->wait.is_interruptible &&
            is_awaited_by(record, actor))
            return true;
    return false;
}

static void check_not_left_waiting(struct record *record, int64_t until)
{
    const struct op *op = record->op;
    const struct group_model *group = record->group;
    if (record->is_running || record_has_finished(record) || record_is_promise(record) ||
        record->moves || record_may_be_cancelled(record) || !has_met_prerequisites(record))
        return;
    if (!record->ready_by)
        record->ready_by = machine_now() + (record->starts ? op->period : op->delay);
    bool is_capped = group && group->op->cap;
    bool is_held_back = is_capped && (group->running >= group->op->cap || model.callbacks_running);
    bool lacks_threads = model.machine->threads_fail || model.machine->allocations_fail;
    if (!is_held_back && !lacks_threads && !model.may_forward &&
        is_overdue(record->ready_by, until))
        REQUIRE(!has_free_worker(record->pool) && (is_capped || !has_sleeping_waiter(record)));
}

/* ---- Urgent work comes first ---- */

/* With several workers, another may have the more urgent task in hand. */
void model_check_choice(const struct record *chosen)
{
    const struct pool_model *pool = chosen->pool;
    if (pool->most_workers > 1 || pool->has_had_waits || model.may_forward ||
        machine_now() - model.began_at > BEFORE_ANY_TURN)
        return;
    EACH_RECORD(record) {
        bool is_queued = record->pool == pool && record->ready_by && !record->starts &&
                         record_is_queued_at_once(record) &&
                         !(record->group && record->group->op->cap);
        if (is_queued && record->priority != UNKNOWN_PRIORITY && !record_may_be_cancelled(record))
            REQUIRE(record->priority <= chosen->priority);
    }
}

/* ---- Nothing holds up a timeout ---- */

static void check_timeout(struct record *record, int64_t until)
{
    if (!record->accepted_by)
        record->accepted_by = machine_now();
    /* With no thread to be had, callbacks run on the timer thread. */
    if (model.machine->threads_fail || model.machine->allocations_fail)
        return;
    const struct op *op = record->op;
    if (op->start_within && !record->starts && !model.hooks_running &&
        is_overdue(record->accepted_by + op->start_within, until))
        record->was_removed = true;
    if (!op->timeout || !is_overdue(record->accepted_by + op->timeout, until))
        return;
    if (record->is_running)
        record->must_be_interrupted = record->must_read_cancelled = true;
    else if (!model.hooks_running)
        record->was_removed = true;
}

/* ---- Interruption reaches a bound group, and shutdown_now a promise ---- */

static bool is_cancelled_by_tie(const struct group_model *group)
{
    if (!group || !group->is_bound || group->has_other_binders || group->was_reset)
        return false;
    for (const struct actor *actor = actors; actor; actor = actor->next)
        if (actor->role == AS_TASK && actor->record == group->binder)
            return actor_must_be_interrupted(actor);
    return false;
}

static void check_cancels(struct record *record)
{
    if (record_is_promise(record) && record_has_pool(record) && record->pool->is_stopped)
        record->was_removed = true;
    if (!is_cancelled_by_tie(record->group))
        return;
    if (record->is_running)
        record->must_be_interrupted = true;
    else
        record->was_removed = true;
}

/* ---- No wait outlasts its reason ---- */

static void check_wait(struct actor *actor, int64_t until)
{
    struct wait *wait = &actor->wait;
    if (wait->kind == FOR_INVOCATION || wait->kind == NOT_WAITING)
        return;
    REQUIRE(!wait->is_interruptible || !actor_must_be_interrupted(actor));
    if (wait->timeout && wait->timeout != FILCH_FOREVER) {
        if (!wait->due_by)
            wait->due_by = machine_now() + wait->timeout;
        /* A wait for room naps for a millisecond while no thread can be had. */
        REQUIRE(!is_overdue(wait->due_by + (wait->kind == FOR_ADMISSION) * FILCH_MS(2), until));
    }
    if (wait->kind == FOR_FUTURE && !model.hooks_running)
        REQUIRE(!has_succeeded(wait->record));
}

/* ---- Memory follows live tasks ---- */

void model_check_memory(void)
{
    /* Stale slots may be as many as live tasks, and a few for each thread. */
    long allowed = 3 * (long)model.most_live + 16;
    EACH_POOL(pool)
        allowed += 4 * (long)(pool->most_workers + pool->most_waits + pool->stalled_waits +
                              MOST_DRIVERS + model.promise_count);
    /* One that has stalled may have been compacting. */
    REQUIRE(machine_small_allocations() <= allowed || model.machine->stalls);
}

void model_check_rest(int64_t until)
{
    if (machine_has_stalled_thread())
        return;
    EACH_RECORD(record) {
        if (record->is_running && record->invoker && record->invoker->must_be_interrupted)
            record->must_be_interrupted = true;
        if (record->admission != ACCEPTED)
            continue;
        check_timeout(record, until);
        /* A worker in a hook has a task in hand, or holds up the next worker's start. */
        if (model.hooks_running)
            continue;
        check_cancels(record);
        check_not_left_waiting(record, until);
    }
    for (struct actor *actor = actors; actor; actor = actor->next)
        if (!actor->inner)
            check_wait(actor, until);
    model.rests += !model.hooks_running;
    model_check_memory();
}
