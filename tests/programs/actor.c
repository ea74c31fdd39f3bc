#include "programs/actor.h"

#include "programs/machine.h"

#include <inttypes.h>

/* For a wait that may not last for ever. */
#define FORCED_TIMEOUT FILCH_MS(20)
#define STALL_TIME FILCH_MS(10)

enum {
    MOST_DOUBLINGS = 12 /* of the stall that brings a spare, which would otherwise take years */
};

struct actor *actors;
_Thread_local struct pool_model *worker_of;
_Thread_local bool is_unwinding, is_in_rejection_hook;
static _Thread_local struct actor *innermost;

/* ---- What it is ---- */

bool actor_is_within(const struct actor *actor, bool (*test)(const struct actor *actor))
{
    return actor && (test(actor) || actor_is_within(actor->outer, test) ||
                     (actor->origin != actor->outer && actor_is_within(actor->origin, test)));
}

bool actor_is_outside(const struct actor *actor)
{
    while (actor->role == AS_SIDE && actor->outer)
        actor = actor->outer;
    return actor->role == AS_THREAD;
}

static bool holds_up_others(const struct actor *actor)
{
    return actor->role == AS_CALLBACK || actor->role == AS_HOOK;
}

bool actor_must_be_interrupted(const struct actor *actor)
{
    const struct record *scope = actor->has_unknown_scope ? NULL : actor->scope;
    return scope && (scope->must_be_interrupted || (scope->runs_on && scope->runs_on->is_stopped));
}

bool actor_may_be_interrupted(const struct actor *actor)
{
    return actor->has_unknown_scope || any_pool_may_be_stopped() ||
           (actor->scope && record_may_be_cancelled(actor->scope));
}

int64_t actor_priority(const struct actor *actor)
{
    while (actor->role == AS_SIDE)
        actor = actor->origin;
    if (actor->role == AS_THREAD)
        return FILCH_PRIORITY_NORMAL;
    return actor->role == AS_TASK && !actor->has_unknown_scope ? actor->record->priority
                                                               : UNKNOWN_PRIORITY;
}

static void check_priority(const struct actor *actor)
{
    int64_t priority = actor_priority(actor);
    REQUIRE(priority == UNKNOWN_PRIORITY || machine_runs_at(priority));
}

static void check_interruption(const struct actor *actor)
{
    bool must_be = actor_must_be_interrupted(actor);
    REQUIRE(filch_interrupted() ? actor_may_be_interrupted(actor) : !must_be);
}

/* ---- Pools that may be gone ---- */

static bool is_own_task(const struct actor *actor, const struct pool_model *pool)
{
    return actor->role == AS_TASK && actor->worker_of == pool && actor->record->pool == pool &&
           !actor_is_within(actor, holds_up_others);
}

bool actor_enter_pool(struct actor *actor, struct pool_model *pool)
{
    if (is_own_task(actor, pool))
        return true;
    if (pool->is_closing || !pool->pool)
        return false;
    actor->uses[pool - model.pools]++;
    pool->users++;
    return true;
}

void actor_leave_pool(struct actor *actor, struct pool_model *pool)
{
    if (actor->uses[pool - model.pools] == 0)
        return;
    actor->uses[pool - model.pools]--;
    if (--pool->users == 0 && pool->is_closing)
        machine_wake(&pool->users);
}

/* ---- Waits ---- */

int64_t actor_timeout(const struct actor *actor, int64_t time, bool runs_work)
{
    bool needs_no_spare =
        runs_work && model.pool_count == 1 && !actor_is_within(actor, holds_up_others);
    return time > 0                                                        ? time
           : actor_is_outside(actor) || model.has_spares || needs_no_spare ? FILCH_FOREVER
                                                                           : FORCED_TIMEOUT;
}

static unsigned patient_waits(const struct pool_model *pool)
{
    unsigned count = 0;
    for (const struct actor *actor = actors; actor; actor = actor->next)
        count += actor->worker_of == pool && actor->wait.kind && actor->wait.is_patient;
    return count;
}

/* Room comes only from tasks that end in a hand-off pool, and may all be a capped group's. */
bool actor_may_wait_for_room(const struct actor *actor, const struct pool_model *pool)
{
    return actor_is_outside(actor) ||
           (model.has_spares && pool->config.queue != FILCH_QUEUE_HANDOFF &&
            !actor->view.is_under_cap && patient_waits(actor->worker_of) < MOST_DOUBLINGS &&
            !actor_is_within(actor, holds_up_others));
}

bool actor_may_submit(const struct actor *actor, const struct pool_model *pool)
{
    return !pool->may_block || actor->worker_of == pool || actor_may_wait_for_room(actor, pool);
}

static bool may_block_worker(const struct actor *actor)
{
    const struct wait *wait = &actor->wait;
    if (!actor->worker_of || wait->kind == NOT_WAITING || wait->kind == FOR_TIME)
        return false;
    return wait->kind != FOR_ADMISSION || wait->timeout ||
           (wait->pool != actor->worker_of && wait->pool->may_block);
}

void actor_begin_wait(struct actor *actor, struct wait wait)
{
    struct pool_model *own = actor->worker_of;
    wait.since = machine_now();
    bool is_sized = own && (own->op->core || own->op->extra);
    wait.is_patient = wait.kind == FOR_ADMISSION || (wait.pool && wait.pool != own && is_sized &&
                                                     !model.may_forward && wait.kind == FOR_FUTURE);
    actor->wait = wait;
    if (!may_block_worker(actor))
        return;
    own->has_had_waits = true;
    pool_add_waits(own, !wait.is_patient);
}

static void count_wait_end(struct actor *actor)
{
    struct wait *wait = &actor->wait;
    struct pool_model *own = actor->worker_of;
    if (may_block_worker(actor)) {
        if (!wait->is_patient)
            pool_add_waits(own, -1);
        else if (machine_now() - wait->since >= STALL_TIME || wait->pool->has_had_waits ||
                 wait->pool->may_be_stopped || own->may_be_stopped)
            own->stalled_waits++;
    }
    wait->kind = NOT_WAITING;
}

bool actor_end_wait(struct actor *actor, filch_status status)
{
    struct wait *wait = &actor->wait;
    count_wait_end(actor);
    if (status == FILCH_ETIMEDOUT)
        REQUIRE(machine_now() - wait->since >= wait->timeout);
    else if (status == FILCH_EINTR)
        REQUIRE(wait->is_interruptible && actor_may_be_interrupted(actor));
    else if (status == FILCH_EDEADLK)
        REQUIRE(wait->is_for_itself);
    else
        return true;
    return false;
}

/* A waiting thread runs only work that it waits for, and a timed wait runs nothing. */
static void check_may_run_inside(struct record *record, const struct actor *waiter)
{
    const struct wait *wait = &waiter->wait;
    if (wait->kind == FOR_ADMISSION || wait->kind == FOR_INVOCATION)
        return;
    REQUIRE((wait->kind == FOR_FUTURE || wait->kind == FOR_GROUP) &&
            wait->timeout == FILCH_FOREVER);
    if (wait->kind == FOR_GROUP) {
        bool is_awaited = false;
        EACH_RECORD(member)
            is_awaited |= member->group == wait->group && record_is_below(record, member);
        REQUIRE(is_awaited);
        return;
    }
    REQUIRE(record_is_below(record, wait->record));
    bool has_timeout = waiter->scope && !waiter->has_unknown_scope && waiter->scope->op->timeout;
    bool gets_spare =
        model.has_spares && !model.machine->threads_fail && !model.machine->allocations_fail;
    REQUIRE(!(has_timeout && wait->is_interruptible && gets_spare));
}

/* ---- Running ---- */

static void trace(const struct actor *actor, const char *what, const struct op *op)
{
    static const char *const roles[] = {"thread", "task", "side", "callback", "hook"};
    static _Thread_local unsigned number;
    static unsigned threads;
    if (!model.trace)
        return;
    number = number ? number : ++threads;
    fprintf(model.trace, "%12.3f us  thread %-2u %s", (double)machine_now() / 1e3 - 1e6, number,
            roles[actor->role]);
    if (actor->record)
        fprintf(model.trace, " %td", actor->record - records);
    fprintf(model.trace, " %s", what);
    if (op)
        op_print(op, model.trace);
    fputc('\n', model.trace);
}

#define ACTION_FUNCTION(name, weight) do_##name,

void run_block(struct actor *actor, const struct op *block)
{
    static void (*const actions[])(struct actor *, const struct op *) = {ACTIONS(ACTION_FUNCTION)};
    for (const struct op *op = block; op; op = op->next) {
        trace(actor, "calls ", op);
        if (op->kind < ACTION_KINDS)
            actions[op->kind](actor, op);
    }
}

static void enter(struct actor *actor)
{
    struct actor *outer = actor->outer = innermost;
    actor->worker_of = worker_of;
    if (actor->role == AS_TASK) {
        if (outer)
            check_may_run_inside(actor->record, outer);
        else
            model_check_choice(actor->record);
        record_starts(actor->record);
        actor->record->runs_on = worker_of;
        actor->scope = actor->record;
        /* A rejection hook calls a plain task as a part of whatever submitted it. */
        actor->has_unknown_scope = is_in_rejection_hook && !actor->record->has_future;
    } else if (actor->role == AS_SIDE) {
        actor->scope = actor->origin->scope;
        actor->has_unknown_scope = actor->origin->has_unknown_scope;
    } else {
        actor->has_unknown_scope = actor->role == AS_HOOK;
    }
    is_in_rejection_hook = false;
    model.callbacks_running += actor->role == AS_CALLBACK;
    model.hooks_running += actor->role == AS_HOOK;
    if (outer)
        outer->inner = actor;
    innermost = actor;
    actor->next = actors;
    actors = actor;
}

static int leave(struct actor *actor, bool ends_thread)
{
    trace(actor, ends_thread ? "is unwound" : "ends", NULL);
    count_wait_end(actor);
    EACH_POOL(pool)
        while (actor->uses[pool - model.pools] > 0)
            actor_leave_pool(actor, pool);
    model.callbacks_running -= actor->role == AS_CALLBACK;
    model.hooks_running -= actor->role == AS_HOOK;
    innermost = actor->outer;
    if (innermost)
        innermost->inner = NULL;
    struct actor **link = &actors;
    while (*link != actor)
        link = &(*link)->next;
    *link = actor->next;
    return actor->role == AS_TASK ? record_ends(actor->record, ends_thread) : 0;
}

static void unwind(void *actor)
{
    is_unwinding = true;
    leave(actor, true);
}

static void act(struct actor *actor, const struct op *block)
{
    pthread_cleanup_push(unwind, actor);
    trace(actor, "starts", NULL);
    if (actor->role == AS_TASK)
        task_begins(actor->record);
    check_priority(actor);
    run_block(actor, block);
    check_priority(actor);
    check_interruption(actor);
    pthread_cleanup_pop(false);
}

int actor_run(struct actor actor, const struct op *block)
{
    enter(&actor);
    act(&actor, block);
    return leave(&actor, false);
}

/* ---- Actions that need no pool ---- */

void do_sleep(struct actor *actor, const struct op *op)
{
    actor_begin_wait(
        actor, (struct wait){.kind = FOR_TIME, .timeout = op->time, .is_interruptible = true});
    filch_status status = filch_sleep(op->time);
    REQUIRE(!actor_end_wait(actor, status ? status : FILCH_ETIMEDOUT));
}

void do_declare_block(struct actor *actor, const struct op *op)
{
    actor_begin_wait(actor, (struct wait){.kind = IN_DECLARED_BLOCK, .timeout = FILCH_FOREVER});
    filch_block_begin();
    filch_sleep(op->time);
    filch_block_end();
    actor_end_wait(actor, FILCH_OK);
}

void do_repeat(struct actor *actor, const struct op *op)
{
    for (int64_t i = 0; i < op->count; i++)
        run_block(actor, op->body);
    model_check_memory();
}

static bool must_not_end(const struct actor *actor)
{
    const struct wait *wait = &actor->wait;
    return holds_up_others(actor) || wait->kind == FOR_ADMISSION ||
           (wait->kind == FOR_INVOCATION && wait->pool->may_run_in_caller);
}

void do_exit_thread(struct actor *actor, const struct op *op)
{
    (void)op;
    if (actor->role == AS_TASK && !actor_is_within(actor, must_not_end))
        pthread_exit(NULL);
}
