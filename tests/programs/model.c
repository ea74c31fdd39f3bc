#include "programs/model.h"

#include "programs/machine.h"

#include <stdlib.h>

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
    *record =
        (struct record){.op = op, .pool = pool, .group = group, .submitted_at = machine_now()};
    set_live(record, true);
    if (group && group->op->fails_fast && (op->fails || op->timeout || op->period))
        group->may_be_cancelled = true;
    return record;
}

bool record_is_periodic(const struct record *record)
{
    return record->op->period > 0;
}

bool record_is_queued_at_once(const struct record *record)
{
    return !record->op->delay && !record->op->period && !record->prerequisite_count;
}

bool any_pool_may_be_stopped(void)
{
    return model.pools[0].may_be_stopped || model.pools[1].may_be_stopped;
}

static bool pool_may_drop(const struct pool_model *pool, const struct record *record)
{
    bool cancels_timers = pool->config.timers_on_shutdown == FILCH_TIMERS_CANCEL_ALL;
    bool is_ruled_out = record_is_periodic(record) || (record->op->delay && cancels_timers);
    return pool->may_be_stopped || pool->may_discard || (pool->may_be_shut_down && is_ruled_out);
}

static bool has_cause_for_cancel(struct record *record)
{
    if (record->visit == visits)
        return false;
    record->visit = visits;
    const struct op *op = record->op;
    if (record->may_be_asked_to_cancel || model.machine->stack_is_low ||
        (op->timeout && machine_now() >= record->submitted_at + op->timeout) ||
        (record->group && record->group->may_be_cancelled))
        return true;
    EACH_POOL(pool)
        if ((pool == record->pool || model.may_forward) && pool_may_drop(pool, record))
            return true;
    for (unsigned i = 0; i < record->prerequisite_count; i++)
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

/* ---- A task's life ---- */

void record_submitted(struct record *record, filch_status status, bool was_shut_down)
{
    struct group_model *group = record->group;
    const filch_config *config = &record->pool->config;
    bool is_limited = config->queue_capacity || config->queue == FILCH_QUEUE_HANDOFF;
    if (status == FILCH_EFULL)
        REQUIRE((is_limited && record_is_queued_at_once(record)) || (group && group->op->capacity));
    else if (status == FILCH_ESHUTDOWN)
        REQUIRE(record->pool->may_be_shut_down || model.may_forward);
    else if (status == FILCH_ETHREAD)
        REQUIRE(model.machine->threads_fail || model.machine->allocations_fail);
    else if (status == FILCH_ENOMEM)
        REQUIRE(model.machine->allocations_fail);
    else if (status == FILCH_ECANCELED)
        REQUIRE(group && group->may_be_cancelled);
    else
        REQUIRE(status == FILCH_OK);
    REQUIRE(!was_shut_down || status == FILCH_ESHUTDOWN || status == FILCH_ENOMEM);
    record->admission = status ? REFUSED : ACCEPTED;
    REQUIRE(!status || !(record->starts || record->notices || record->cleanups));
    if (status)
        set_live(record, false);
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
    for (unsigned i = 0; i < record->prerequisite_count; i++)
        if (record->prerequisites[i]->ended_at > met_at)
            met_at = record->prerequisites[i]->ended_at;
    if (record->starts > 0 && FILCH_FIXED_RATE + op->repeat == FILCH_FIXED_DELAY)
        return record->ended_at + op->period;
    return met_at + op->delay + record->starts * op->period;
}

void record_starts(struct record *record)
{
    REQUIRE(!record->is_running && record->admission != REFUSED);
    REQUIRE(record->starts < (record_is_periodic(record) ? PERIODIC_RUNS : 1U));
    REQUIRE(!record->has_failed && !record->was_removed && !record->was_overtaken);
    REQUIRE(!record->notices && !record->cleanups && !record->completions);
    REQUIRE(record->moves_under_way || machine_now() >= earliest_start(record));
    for (unsigned i = 0; i < record->prerequisite_count; i++) {
        const struct record *before = record->prerequisites[i];
        REQUIRE(before->starts && !before->is_running && !before->has_failed &&
                !before->must_read_cancelled);
    }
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
    record->has_failed =
        ends_thread ||
        (record_is_periodic(record) ? record->starts == PERIODIC_RUNS : record->op->fails != 0);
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

void record_noticed(struct record *record)
{
    REQUIRE(!record->has_future && !record->starts && record->notices++ == 0);
    REQUIRE(record_may_be_cancelled(record));
    plain_task_is_over(record);
}

void record_cleaned_up(struct record *record)
{
    REQUIRE(!record->is_running && !record->future && record->cleanups++ == 0);
    set_live(record, false);
}

void record_cancelled(struct record *record, filch_cancel result, bool interrupts)
{
    if (result == FILCH_CANCEL_TOO_LATE)
        return;
    REQUIRE(!record->must_read_cancelled);
    record->must_read_cancelled = true;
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
    REQUIRE(outcome->value == (record->starts ? record : NULL));
    REQUIRE(!outcome->timed_out ||
            (record->op->timeout && machine_now() >= record->submitted_at + record->op->timeout));
    if (status == FILCH_ECANCELED) {
        REQUIRE(record_may_be_cancelled(record));
        record->was_removed = true;
        return;
    }
    REQUIRE(!record->must_read_cancelled && record->starts);
    REQUIRE(record->has_failed || !record_is_periodic(record));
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
