#include "programs/model.h"

#include "programs/machine.h"

#include <stdlib.h>
#include <string.h>

struct model model;
struct record records[MOST_RECORDS];
struct group_model groups[MOST_GROUPS];
char *program_failure;

/* Prerequisites are shared, so a walk marks what it has seen. */
static unsigned visits;

void model_fail(const char *what)
{
    if (program_failure)
        snprintf(program_failure, FAILURE_BYTES, "%s", what);
    fflush(stdout);
    fprintf(stderr, "not true: %s\n", what);
    abort();
}

void model_add_live(int change)
{
    model.live += (unsigned)change;
    if (model.live > model.most_live)
        model.most_live = model.live;
}

void pool_add_waits(struct pool_model *pool, int change)
{
    pool->has_had_waits |= change > 0;
    pool->waits += (unsigned)change;
    if (pool->waits > pool->most_waits)
        pool->most_waits = pool->waits;
}

static void set_live(struct record *record, bool is_live)
{
    model_add_live(is_live - record->is_live);
    record->is_live = is_live;
}

struct record *record_new(const struct op *op, struct pool_model *pool, struct group_model *group)
{
    if (model.record_count == MOST_RECORDS)
        return NULL;
    struct record *record = &records[model.record_count++];
    *record = (struct record){
        .self = record, .op = op, .pool = pool, .group = group, .submitted_at = machine_now()};
    memset(record->pattern, (int)model.record_count, sizeof record->pattern);
    set_live(record, true);
    if (group && group->op->fails_fast &&
        (op->fails || op->timeout || op->start_within || op->period))
        group->may_be_cancelled = true;
    return record;
}

struct record *record_of(void *arg)
{
    struct record *record = *(struct record **)arg;
    REQUIRE(record >= records && record < records + model.record_count);
    bool is_copied = arg != record;
    /* An invocation cleans up even after a task that it never came to submit. */
    REQUIRE(is_copied == (record->op->arg_size > 0) ||
            (!is_copied && record->is_invoked && !record->starts));
    REQUIRE(!is_copied || ((uintptr_t)arg % _Alignof(max_align_t) == 0 &&
                           memcmp(arg, record, (size_t)record->op->arg_size) == 0));
    return record;
}

bool record_is_promise(const struct record *record)
{
    return record->op->kind == OP_promise;
}

bool record_has_pool(const struct record *record)
{
    return !record->op->no_pool || record->op->timeout || record->group;
}

static unsigned most_runs(const struct record *record)
{
    const struct op *op = record->op;
    return !op->period ? 1 : op->last_run ? (unsigned)op->last_run : PERIODIC_RUNS;
}

bool record_has_finished(const struct record *record)
{
    return !record->is_running && (record->has_failed || record->starts == most_runs(record));
}

bool record_is_periodic(const struct record *record)
{
    return record->op->period > 0;
}

bool record_is_queued_at_once(const struct record *record)
{
    return !record->op->delay && !record->op->period && !record->prerequisite_count &&
           !record_is_promise(record);
}

bool any_pool_may_be_stopped(void)
{
    return model.pools[0].may_be_stopped || model.pools[1].may_be_stopped;
}

static bool pool_may_drop(const struct pool_model *pool, const struct record *record)
{
    if (record_is_promise(record))
        return pool->may_be_shut_down && record_has_pool(record);
    bool cancels_timers = pool->config.timers_on_shutdown == FILCH_TIMERS_CANCEL_ALL;
    bool is_ruled_out = record_is_periodic(record) || (record->op->delay && cancels_timers);
    return pool->may_be_stopped || pool->may_discard || (pool->may_be_shut_down && is_ruled_out);
}

static bool may_have_timed_out(const struct record *record)
{
    const struct op *op = record->op;
    int64_t age = machine_now() - record->submitted_at;
    return (op->timeout && age >= op->timeout) ||
           (op->start_within && age >= op->start_within && !record->starts);
}

static bool has_cause_for_cancel(struct record *record);

static bool group_has_cause_for_cancel(const struct group_model *group)
{
    return group->may_be_cancelled ||
           (group->binder && (any_pool_may_be_stopped() || has_cause_for_cancel(group->binder)));
}

bool group_may_be_cancelled(const struct group_model *group)
{
    visits++;
    return group_has_cause_for_cancel(group);
}

static bool has_cause_for_cancel(struct record *record)
{
    if (record->visit == visits)
        return false;
    record->visit = visits;
    const struct op *op = record->op;
    if (record->may_be_asked_to_cancel || model.machine->stack_is_low ||
        may_have_timed_out(record) || (record->group && group_has_cause_for_cancel(record->group)))
        return true;
    EACH_POOL(pool)
        if ((pool == record->pool || model.may_forward) && pool_may_drop(pool, record))
            return true;
    for (unsigned i = 0; i < record->prerequisite_count && !op->after_when; i++)
        if (record->prerequisites[i]->has_failed || has_cause_for_cancel(record->prerequisites[i]))
            return true;
    return false;
}

bool record_may_be_cancelled(struct record *record)
{
    visits++;
    return has_cause_for_cancel(record);
}

static bool comes_before(struct record *record, struct record *dependent)
{
    if (dependent->visit == visits)
        return false;
    dependent->visit = visits;
    if (record == dependent ||
        (record->group && record->group == dependent->group && record->group->op->cap == 1))
        return true;
    for (unsigned i = 0; i < dependent->prerequisite_count; i++)
        if (comes_before(record, dependent->prerequisites[i]))
            return true;
    return false;
}

bool record_is_below(struct record *record, struct record *dependent)
{
    visits++;
    return comes_before(record, dependent);
}

static bool may_be_over(struct record *record)
{
    return record_has_finished(record) || (!record->is_running && record_may_be_cancelled(record));
}

static bool may_have_won_race(const struct record *dependent)
{
    for (unsigned i = 0; i < dependent->prerequisite_count; i++)
        if (may_be_over(dependent->prerequisites[i]))
            return true;
    return false;
}

bool record_is_needed_by(struct record *record, struct record *dependent)
{
    if (record == dependent)
        return true;
    /* Those in a race are left to spares, since a loser could hold up the waiter for any time. */
    bool is_race =
        dependent->op->after_when == FILCH_AFTER_ANY && dependent->prerequisite_count > 1;
    if (is_race || dependent->starts || !record_is_below(record, dependent) ||
        record_may_be_cancelled(dependent))
        return false;
    for (unsigned i = 0; i < dependent->prerequisite_count; i++)
        if (record_is_needed_by(record, dependent->prerequisites[i]))
            return true;
    return false;
}

/* ---- A task's life ---- */

void record_submitted(struct record *record, filch_status status, bool was_shut_down)
{
    struct group_model *group = record->group;
    const filch_config *config = &record->pool->config;
    bool is_limited = config->queue_capacity || config->queue == FILCH_QUEUE_HANDOFF;
    if (status == FILCH_EFULL)
        REQUIRE((is_limited && record_is_queued_at_once(record)) ||
                (group && group->op->capacity && !record_is_promise(record)));
    else if (status == FILCH_ESHUTDOWN)
        REQUIRE(record->pool->may_be_shut_down || model.may_forward);
    else if (status == FILCH_ETHREAD)
        REQUIRE(model.machine->threads_fail || model.machine->allocations_fail);
    else if (status == FILCH_ENOMEM)
        REQUIRE(model.machine->allocations_fail);
    else if (status == FILCH_ECANCELED)
        REQUIRE(group && group_may_be_cancelled(group));
    else
        REQUIRE(status == FILCH_OK);
    REQUIRE(!was_shut_down || status == FILCH_ESHUTDOWN || status == FILCH_ENOMEM);
    record->admission = status ? REFUSED : ACCEPTED;
    REQUIRE(!status || !(record->starts || record->notices || record->cleanups));
    if (status)
        set_live(record, false);
}

/* A promise may have been cancelled long before its completion. */
static bool has_known_end(const struct record *record)
{
    return !record_is_promise(record) || record->was_completed;
}

static int64_t earliest_start(const struct record *record)
{
    const struct op *op = record->op;
    /* A periodic run that was on its way to us as it was moved does not count. */
    if (record->moves)
        return record->moves == 1 && !record->moves_under_way &&
                       (!op->period ||
                        (record->moved_at_rest && record->moved_at_rest < model.rests))
                   ? record->moved_to
                   : 0;
    int64_t met_at = record->submitted_at;
    for (unsigned i = 0; i < record->prerequisite_count && op->after_when != FILCH_AFTER_ANY; i++)
        if (record->prerequisites[i]->ended_at > met_at && has_known_end(record->prerequisites[i]))
            met_at = record->prerequisites[i]->ended_at;
    if (record->starts > 0 && FILCH_FIXED_RATE + op->repeat == FILCH_FIXED_DELAY)
        return record->ended_at + op->period;
    return met_at + op->delay + record->starts * op->period;
}

static void check_prerequisites(const struct record *record)
{
    if (record->op->after_when == FILCH_AFTER_ANY) {
        REQUIRE(!record->prerequisite_count || may_have_won_race(record));
        return;
    }
    for (unsigned i = 0; i < record->prerequisite_count; i++) {
        struct record *before = record->prerequisites[i];
        if (record->op->after_when == FILCH_AFTER_ALL)
            record_must_be_over(before);
        else
            REQUIRE(record_has_finished(before) && !before->has_failed &&
                    !before->must_read_cancelled && !before->was_completed_late);
    }
}

void record_starts(struct record *record)
{
    REQUIRE(!record->is_running && record->admission != REFUSED);
    REQUIRE(record->starts < most_runs(record));
    REQUIRE(!record->has_failed && !record->was_removed && !record->was_overtaken);
    REQUIRE(!record->notices && !record->cleanups && !record->completions);
    REQUIRE(record->moves_under_way || machine_now() >= earliest_start(record));
    check_prerequisites(record);
    if (record->predecessor && !record->predecessor->starts)
        record->predecessor->was_overtaken = true;
    struct group_model *group = record->group;
    if (group) {
        REQUIRE(!group->dones && (!group->op->cap || group->running < group->op->cap));
        group->running++;
    }
    record->pool->repeats += record->starts > 0;
    record->starts++;
    record->is_running = true;
    record->moved_at_rest = 0;
}

static void plain_task_is_over(struct record *record)
{
    set_live(record, false);
    record->is_over = true;
    machine_wake(&record->is_over);
}

int record_ends(struct record *record, bool ends_thread)
{
    record->is_running = false;
    record->ended_at = machine_now();
    record->ready_by = 0;
    record->has_ended_thread = ends_thread;
    const struct op *op = record->op;
    bool fails_at_last = op->fails || (op->period && !op->last_run);
    record->has_failed = ends_thread || (fails_at_last && record->starts == most_runs(record));
    struct group_model *group = record->group;
    if (group) {
        group->running--;
        group->failures += record->has_failed;
        group->may_be_cancelled |= record->has_failed && group->op->fails_fast;
    }
    if (!record->has_future)
        plain_task_is_over(record);
    return record->has_failed ? TASK_ERROR : 0;
}

int promise_ends(struct record *record)
{
    record->starts = 1;
    record->ended_at = machine_now();
    record->has_failed = record->op->fails;
    if (record->group)
        record->group->failures += record->has_failed;
    return record->has_failed ? TASK_ERROR : 0;
}

void record_noticed(struct record *record)
{
    REQUIRE(!record->has_future && !record->starts && record->notices++ == 0);
    REQUIRE(record_may_be_cancelled(record));
    plain_task_is_over(record);
}

void record_cleaned_up(struct record *record)
{
    REQUIRE(!record->is_running && !record->future && record->cleanups++ == 0);
    REQUIRE(record->starts || !record_is_promise(record));
    set_live(record, false);
}

void record_cancelled(struct record *record, filch_cancel result, bool interrupts)
{
    if (result == FILCH_CANCEL_TOO_LATE)
        return;
    REQUIRE(!record->must_read_cancelled);
    record->must_read_cancelled = true;
    if (record_is_promise(record)) {
        REQUIRE(result == FILCH_CANCEL_REMOVED && !record->was_completed);
        record->was_removed = true;
        return;
    }
    if (result == FILCH_CANCEL_RUNNING) {
        record->must_be_interrupted |= interrupts;
        return;
    }
    record->was_removed = true;
    REQUIRE(!record->is_running && (!record->starts || record_is_periodic(record)));
}

void record_outcome(struct record *record, filch_status status, const filch_outcome *outcome)
{
    REQUIRE(!record->is_running && status == outcome->status);
    bool has_value = record_is_promise(record) ? status != FILCH_ECANCELED : record->starts > 0;
    REQUIRE(outcome->value == (has_value ? record : NULL));
    REQUIRE(outcome->started == (record->starts || record_is_promise(record)));
    REQUIRE(!outcome->timed_out || may_have_timed_out(record));
    if (status == FILCH_ECANCELED) {
        REQUIRE(record_may_be_cancelled(record) && !record->was_completed);
        record->was_removed = true;
        return;
    }
    REQUIRE(!record->must_read_cancelled && !record->was_completed_late);
    REQUIRE(record_has_finished(record));
    REQUIRE(status == (record->has_failed ? FILCH_EFAILED : FILCH_OK));
    REQUIRE(outcome->error == (record->has_ended_thread ? -1 : record->has_failed * TASK_ERROR));
}

static bool has_one_fate(struct record *record)
{
    bool goes_unnoticed = record->has_future || model.pools[0].op->no_notices ||
                          model.pools[model.pool_count - 1].op->no_notices;
    return record->starts + record->notices > 0 ||
           (goes_unnoticed && record_may_be_cancelled(record));
}

void record_must_be_over(struct record *record)
{
    REQUIRE(!record->is_running && has_one_fate(record));
    record->was_removed = true;
}

void model_check_fates(void)
{
    EACH_POOL(pool)
        REQUIRE(pool->terminations == 1);
    EACH_RECORD(record) {
        /* The tasks of an invocation that ended its thread may never have been submitted. */
        REQUIRE(record->admission != UNDECIDED || record->is_invoked);
        if (record->admission == ACCEPTED)
            record_must_be_over(record);
        REQUIRE(record->cleanups == (record->has_cleanup && record->admission != REFUSED));
    }
    for (struct group_model *group = groups; group < groups + model.group_count; group++)
        REQUIRE(group->dones == group->is_released);
}
