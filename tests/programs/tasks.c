/* Actions that submit tasks, and that use their futures. */
#include "programs/actor.h"
#include "programs/machine.h"

enum {
    MOST_INVOKED = 4,
    MOST_AT_ONCE = 64
};

/* ---- What filch calls ---- */

static void run(void *arg)
{
    struct record *record = record_of(arg);
    actor_run((struct actor){AS_TASK, record, record->view}, record->op->body);
}

static int call(void *arg, void **value)
{
    struct record *record = *value = record_of(arg);
    return actor_run((struct actor){AS_TASK, record, record->view}, record->op->body);
}

static void check_prerequisites_as_seen(const struct record *record)
{
    unsigned count = record->prerequisite_count, done = 0;
    for (unsigned i = 0; i < count; i++) {
        filch_future *future = filch_current_after(i);
        REQUIRE(future && record_of(filch_future_arg(future)) == record->prerequisites[i]);
        if (!filch_future_done(future))
            continue;
        done++;
        filch_outcome outcome;
        filch_status status = filch_future_get(future, 0, &outcome);
        REQUIRE(status == FILCH_OK || record->op->after_when);
        record_outcome(record->prerequisites[i], status, &outcome);
    }
    REQUIRE(done == count || (done > 0 && record->op->after_when == FILCH_AFTER_ANY));
    REQUIRE(!filch_current_after(count));
}

void task_begins(const struct record *record)
{
    if (record->has_future)
        check_prerequisites_as_seen(record);
    if (record->starts == record->op->last_run)
        filch_stop_repeating();
}

/* ---- References ---- */

static void release_if_unwanted(struct record *record)
{
    filch_future *future = record->future;
    if (!future || !record->is_unwanted || record->borrowers > 0)
        return;
    record->future = NULL;
    filch_future_release(future);
}

void record_let_go(struct record *record)
{
    record->is_unwanted = true;
    release_if_unwanted(record);
}

static bool can_borrow(const struct record *record)
{
    return record->future && !record->is_unwanted;
}

static void give_back(struct record *record)
{
    record->borrowers--;
    release_if_unwanted(record);
}

/* NULL if the actor sees none. */
static struct record *pick(const struct actor *actor, int64_t which, bool has_future)
{
    struct record *found = NULL;
    for (struct record *record = actor->view.latest; record && which >= 0;
         record = record->earlier) {
        if (has_future ? can_borrow(record) : !record->has_future) {
            found = record;
            which--;
        }
    }
    return found;
}

static struct record *borrow(const struct actor *actor, int64_t which)
{
    struct record *record = pick(actor, which, true);
    if (record)
        record->borrowers++;
    return record;
}

/* Each dependent has kept it until that was over, and so must read done by now. */
static void clean_up(void *arg)
{
    struct record *record = record_of(arg);
    record_cleaned_up(record);
    model.callbacks_running++;
    EACH_RECORD(dependent) {
        for (unsigned i = 0; i < dependent->prerequisite_count && can_borrow(dependent); i++) {
            if (dependent->prerequisites[i] != record)
                continue;
            dependent->borrowers++;
            REQUIRE(filch_future_done(dependent->future));
            give_back(dependent);
        }
    }
    model.callbacks_running--;
    actor_run((struct actor){.role = AS_CALLBACK, .record = record}, record->op->other);
}

/* ---- Submitting ---- */

static bool holds_place_in(const struct actor *actor, const struct group_model *group)
{
    return group && group->op->cap && actor->view.is_member;
}

/* A member's pool is its group's. */
static struct pool_model *pool_for(const struct actor *actor, const struct op *op)
{
    return op->member && actor->view.group ? actor->view.group->pool
                                           : &model.pools[op->pool % model.pool_count];
}

static int64_t priority_for(const struct actor *actor, const struct op *op,
                            const struct group_model *group)
{
    if (op->priority)
        return op->priority;
    if (group && (group->priority || group->priority_setters))
        return group->priority_setters ? UNKNOWN_PRIORITY : group->priority;
    return actor_priority(actor);
}

static struct record *new_record(struct actor *actor, const struct op *op, struct pool_model *pool,
                                 struct group_model *group)
{
    struct record *record = record_new(op, pool, group);
    if (!record)
        return NULL;
    record->priority = priority_for(actor, op, group);
    bool is_capped = group && group->op->cap;
    record->view = (struct view){.latest = is_capped ? NULL : actor->view.latest,
                                 .group = group,
                                 .is_member = group != NULL,
                                 .is_under_cap = is_capped || actor->view.is_under_cap};
    return record;
}

static void keep_order(struct actor *actor, struct record *record)
{
    struct record *last = actor->last_submitted;
    if (last && record->group && record->group->op->cap == 1 && last->group == record->group &&
        record_is_queued_at_once(last))
        record->predecessor = last;
}

static void note_submission(struct actor *actor, struct record *record, filch_status status,
                            bool was_shut_down)
{
    record_submitted(record, status, was_shut_down);
    if (status)
        return;
    actor->last_submitted = record;
    if (holds_place_in(actor, record->group))
        return;
    record->earlier = actor->view.latest;
    actor->view.latest = record;
}

static bool enter_to_submit(struct actor *actor, struct pool_model *pool)
{
    return actor_may_submit(actor, pool) && actor_enter_pool(actor, pool);
}

static void begin_admission(struct actor *actor, struct pool_model *pool)
{
    actor_begin_wait(actor, (struct wait){.kind = FOR_ADMISSION, .pool = pool});
}

void do_execute(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = pool_for(actor, op);
    if (!enter_to_submit(actor, pool))
        return;
    struct group_model *group = op->member ? actor->view.group : NULL;
    struct record *record = new_record(actor, op, pool, group);
    if (record) {
        bool was_shut_down = pool->is_shut_down;
        keep_order(actor, record);
        begin_admission(actor, pool);
        filch_status status = group ? filch_group_execute(group->group, run, record)
                                    : filch_execute(pool->pool, run, record);
        REQUIRE(actor_end_wait(actor, status));
        note_submission(actor, record, status, was_shut_down);
    }
    actor_leave_pool(actor, pool);
}

void do_execute_many(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = pool_for(actor, op);
    if (!enter_to_submit(actor, pool))
        return;
    void *args[MOST_AT_ONCE];
    size_t count = 0, accepted;
    while (count < (size_t)op->count && (args[count] = new_record(actor, op, pool, NULL)))
        count++;
    bool was_shut_down = pool->is_shut_down;
    begin_admission(actor, pool);
    filch_status status = filch_execute_many(pool->pool, run, args, count, &accepted);
    REQUIRE(actor_end_wait(actor, status) && (accepted == count) == !status);
    for (size_t i = 0; i < count; i++)
        note_submission(actor, args[i], i < accepted ? FILCH_OK : status, was_shut_down);
    actor_leave_pool(actor, pool);
}

void do_offer(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = pool_for(actor, op);
    if (!actor_enter_pool(actor, pool))
        return;
    struct record *record = new_record(actor, op, pool, NULL);
    if (record) {
        bool was_shut_down = pool->is_shut_down;
        int64_t timeout = op->time                               ? op->time
                          : actor_may_wait_for_room(actor, pool) ? FILCH_FOREVER
                                                                 : FILCH_MS(20);
        actor_begin_wait(actor, (struct wait){.kind = FOR_ADMISSION,
                                              .timeout = timeout,
                                              .pool = pool,
                                              .is_for_itself = actor->worker_of == pool});
        filch_status status = filch_offer(pool->pool, run, record, timeout);
        actor_end_wait(actor, status == FILCH_EFULL ? FILCH_ETIMEDOUT : status);
        note_submission(actor, record, status == FILCH_EDEADLK ? FILCH_EFULL : status,
                        was_shut_down);
    }
    actor_leave_pool(actor, pool);
}

/* It borrows the prerequisites. */
static filch_task describe(struct actor *actor, struct record *record, filch_future **after)
{
    const struct op *op = record->op;
    record->has_future = true;
    record->has_cleanup = !op->no_cleanup;
    for (struct record *before; record->prerequisite_count < op->after &&
                                (before = borrow(actor, op->which + record->prerequisite_count));) {
        after[record->prerequisite_count] = before->future;
        record->prerequisites[record->prerequisite_count++] = before;
    }
    return (filch_task){.call = call,
                        .arg = record,
                        .cleanup = record->has_cleanup ? clean_up : NULL,
                        .name = op->named ? "name" : NULL,
                        .timeout = op->timeout,
                        .delay = op->delay,
                        .period = op->period,
                        .repeat = op->period ? FILCH_FIXED_RATE + op->repeat : FILCH_ONCE,
                        .priority = (filch_priority)op->priority,
                        .arg_size = (size_t)op->arg_size,
                        .start_within = op->start_within,
                        .after_when = (filch_after)op->after_when,
                        .after = after,
                        .after_count = record->prerequisite_count,
                        .group = record->group ? record->group->group : NULL};
}

static void give_back_prerequisites(struct record *record)
{
    for (unsigned i = 0; i < record->prerequisite_count; i++)
        give_back(record->prerequisites[i]);
}

static filch_completions *completions_for(const struct actor *actor, const struct record *record)
{
    bool completes =
        record->op->completes && actor->completions && !holds_place_in(actor, record->group);
    return completes ? actor->completions->queue : NULL;
}

void do_submit(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = pool_for(actor, op);
    if (!enter_to_submit(actor, pool))
        return;
    struct record *record = new_record(actor, op, pool, op->member ? actor->view.group : NULL);
    if (record) {
        filch_future *after[MOST_PREREQUISITES], *future = NULL;
        filch_task task = describe(actor, record, after);
        task.completions = completions_for(actor, record);
        bool was_shut_down = pool->is_shut_down;
        keep_order(actor, record);
        begin_admission(actor, pool);
        filch_status status = filch_submit_task(pool->pool, &task, op->no_handle ? NULL : &future);
        REQUIRE(actor_end_wait(actor, status) && (op->no_handle || !future != !status));
        record->future = future;
        note_submission(actor, record, status, was_shut_down);
        if (task.completions && !status)
            actor->completions->due++;
        give_back_prerequisites(record);
    }
    actor_leave_pool(actor, pool);
}

/* ---- Promises. Each is completed at once or by a thread of its own, so it closes no cycle. ----
 */

static pthread_t completers[MOST_PROMISES];
static unsigned completer_count;

static void complete(struct record *record)
{
    bool is_too_late =
        record->was_removed || (record_has_pool(record) && record->pool->terminations);
    if (filch_promise_complete(record->promise, promise_ends(record), record)) {
        REQUIRE(!is_too_late && !record->must_read_cancelled);
        record->was_completed = true;
    } else {
        REQUIRE(record_may_be_cancelled(record));
        record->was_completed_late = true;
    }
    if (!can_borrow(record))
        return;
    record->borrowers++;
    REQUIRE(filch_future_done(record->future));
    give_back(record);
}

static void *complete_later(void *arg)
{
    struct record *record = arg;
    filch_sleep(record->op->time);
    complete(record);
    return NULL;
}

void promises_finish(void)
{
    while (completer_count > 0)
        machine_join(completers[--completer_count]);
}

static void make_promise(struct actor *actor, struct record *record)
{
    const struct op *op = record->op;
    filch_future *future = NULL;
    filch_task task = describe(actor, record, NULL);
    task.call = NULL;
    task.completions = completions_for(actor, record);
    filch_pool *pool = record_has_pool(record) ? record->pool->pool : NULL;
    bool was_shut_down = pool && record->pool->is_shut_down;
    filch_status status =
        filch_promise_create(pool, &task, &record->promise, op->no_handle ? NULL : &future);
    REQUIRE(!record->promise != !status && (op->no_handle || !future != !status));
    record->future = future;
    note_submission(actor, record, status, was_shut_down);
    if (status)
        return;
    if (task.completions)
        actor->completions->due++;
    if (op->time) {
        pthread_t thread = machine_spawn(complete_later, record);
        completers[completer_count++] = thread;
    } else {
        complete(record);
    }
}

void do_promise(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = pool_for(actor, op);
    if (model.promise_count == MOST_PROMISES || !actor_enter_pool(actor, pool))
        return;
    model.promise_count++;
    struct record *record = new_record(actor, op, pool, op->member ? actor->view.group : NULL);
    if (record)
        make_promise(actor, record);
    actor_leave_pool(actor, pool);
}

/* ---- Invoking ---- */

static void check_invocation(const filch_task *tasks, const filch_outcome *outcomes, size_t count,
                             bool ran_to_end)
{
    for (size_t i = 0; i < count; i++) {
        struct record *record = tasks[i].arg;
        record->admission = ACCEPTED;
        record->may_be_asked_to_cancel = !ran_to_end;
        record_outcome(record, outcomes[i].status, &outcomes[i]);
        REQUIRE(record->cleanups == record->has_cleanup || record->group || model.may_forward);
        give_back_prerequisites(record);
    }
}

static void invoke(struct actor *actor, const struct op *op, bool is_race)
{
    struct group_model *group = holds_place_in(actor, actor->view.group) ? NULL : actor->view.group;
    struct pool_model *pool = group ? group->pool : pool_for(actor, op);
    if (!enter_to_submit(actor, pool))
        return;
    filch_task tasks[MOST_INVOKED];
    filch_future *after[MOST_INVOKED][MOST_PREREQUISITES];
    size_t count = 0;
    for (const struct op *task = op->body; task && count < MOST_INVOKED; task = task->next) {
        struct record *record = task->kind == OP_submit
                                    ? new_record(actor, task, pool, task->member ? group : NULL)
                                    : NULL;
        if (!record)
            continue;
        /* It ends before its invoker does, and nobody else can wait for it. */
        if (!record->group && !actor->view.is_member)
            record->view.group = actor->view.group;
        record->is_invoked = record->may_be_asked_to_cancel = true;
        record->invoker = actor->has_unknown_scope ? NULL : actor->scope;
        tasks[count] = describe(actor, record, after[count]);
        count++;
    }

    if (count > 0) {
        filch_outcome outcomes[MOST_INVOKED];
        size_t winner = count;
        int64_t timeout = actor_timeout(actor, op->time, true);
        actor_begin_wait(actor, (struct wait){.kind = FOR_INVOCATION,
                                              .timeout = timeout,
                                              .is_interruptible = true,
                                              .pool = pool});
        filch_status status =
            is_race ? filch_invoke_any(pool->pool, tasks, count, timeout, outcomes, &winner)
                    : filch_invoke_all(pool->pool, tasks, count, timeout, outcomes);
        actor_end_wait(actor, status);
        REQUIRE(status != FILCH_EINVAL && (status || !is_race || !outcomes[winner].status));
        for (size_t i = 0; status == FILCH_EFAILED && i < count; i++)
            REQUIRE(outcomes[i].status != FILCH_OK);
        check_invocation(tasks, outcomes, count, !is_race && !status);
    }
    actor_leave_pool(actor, pool);
}

void do_invoke_all(struct actor *actor, const struct op *op)
{
    invoke(actor, op, false);
}

void do_invoke_any(struct actor *actor, const struct op *op)
{
    invoke(actor, op, true);
}

/* ---- Futures ---- */

static void await(struct actor *actor, struct record *record, int64_t timeout, bool joins)
{
    filch_future *future = record->future;
    if (joins && record->borrowers == 1) {
        record->future = NULL;
    } else if (joins) {
        filch_future_retain(future);
        record->is_unwanted = true;
    }
    filch_outcome outcome;
    actor_begin_wait(actor, (struct wait){.kind = FOR_FUTURE,
                                          .timeout = timeout,
                                          .is_interruptible = !joins,
                                          .pool = record_is_promise(record) ? NULL : record->pool,
                                          .record = record});
    filch_status status =
        joins ? filch_future_join(future, &outcome) : filch_future_get(future, timeout, &outcome);
    if (actor_end_wait(actor, status)) {
        REQUIRE(status != FILCH_ENOMEM || model.machine->stack_is_low);
        record_outcome(record, status == FILCH_ENOMEM ? FILCH_ECANCELED : status, &outcome);
    }
    give_back(record);
}

void do_join(struct actor *actor, const struct op *op)
{
    struct record *record = borrow(actor, op->which);
    int64_t timeout = actor_timeout(actor, 0, true);
    if (record)
        await(actor, record, timeout, timeout == FILCH_FOREVER);
}

void do_get(struct actor *actor, const struct op *op)
{
    struct record *record = borrow(actor, op->which);
    if (record)
        await(actor, record, actor_timeout(actor, op->time, true), false);
}

/* With no further call on the pool, so that a lost wake-up stays lost. */
void do_block_on(struct actor *actor, const struct op *op)
{
    struct record *record = pick(actor, op->which, false);
    if (!record || record->pool->op->no_notices || model.may_forward ||
        actor_timeout(actor, 0, false) != FILCH_FOREVER)
        return;
    actor_begin_wait(actor, (struct wait){.kind = IN_DECLARED_BLOCK, .timeout = FILCH_FOREVER});
    filch_block_begin();
    machine_wait(&record->is_over, false);
    filch_block_end();
    actor_end_wait(actor, FILCH_OK);
}

void do_cancel(struct actor *actor, const struct op *op)
{
    struct record *record = borrow(actor, op->which);
    if (!record)
        return;
    bool was_done = filch_future_done(record->future);
    record->may_be_asked_to_cancel |= !was_done;
    filch_cancel result = filch_future_cancel(record->future, op->interrupts);
    REQUIRE(!was_done || result == FILCH_CANCEL_TOO_LATE);
    record_cancelled(record, result, op->interrupts);
    give_back(record);
}

void do_reschedule(struct actor *actor, const struct op *op)
{
    struct record *record = borrow(actor, op->which);
    if (!record)
        return;
    int64_t deadline = machine_now() + op->time;
    unsigned starts = record->starts;
    record->moves_under_way++;
    if (filch_future_reschedule(record->future, op->time)) {
        REQUIRE(record_is_periodic(record) || (record->op->delay && !starts));
        record->moves++;
        record->moved_to = deadline;
        record->moved_at_rest = record->starts == starts ? model.rests : 0;
    }
    record->moves_under_way--;
    give_back(record);
}

void do_release(struct actor *actor, const struct op *op)
{
    struct record *record = pick(actor, op->which, true);
    if (record)
        record_let_go(record);
}
