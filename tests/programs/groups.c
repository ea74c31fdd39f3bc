/* Actions on groups. */
#include "programs/actor.h"

struct group_model *group_open(struct pool_model *pool, const struct op *op)
{
    if (model.group_count == MOST_GROUPS)
        return NULL;
    struct group_model *group = &groups[model.group_count++];
    *group = (struct group_model){.pool = pool, .op = op, .priority = op->priority};
    if (filch_group_create(pool->pool, (unsigned)op->cap, &group->group)) {
        REQUIRE(model.machine->allocations_fail);
        return NULL;
    }
    model_add_live(1);
    if (op->capacity)
        filch_group_set_capacity(group->group, (size_t)op->capacity);
    if (op->fails_fast)
        filch_group_set_fail_fast(group->group, true);
    if (op->priority)
        filch_group_set_priority(group->group, (filch_priority)op->priority);
    return group;
}

void do_group_priority(struct actor *actor, const struct op *op)
{
    struct group_model *group = actor->view.group;
    if (!group)
        return;
    EACH_RECORD(record)
        if (record->group == group && record->admission == UNDECIDED)
            record->priority = UNKNOWN_PRIORITY;
    group->priority = group->priority_setters++ ? UNKNOWN_PRIORITY : op->priority;
    filch_group_set_priority(group->group, (filch_priority)op->priority);
    group->priority_setters--;
}

/* ---- Waiting ---- */

static void list_members(const struct group_model *group, bool is_member[MOST_RECORDS])
{
    EACH_RECORD(record)
        is_member[record - records] = record->group == group && record->admission == ACCEPTED;
}

static void check_members_are_over(const bool is_member[MOST_RECORDS])
{
    EACH_RECORD(record)
        if (is_member[record - records])
            record_must_be_over(record);
}

static void check_report(struct group_model *group, filch_status status, const filch_outcome *first,
                         bool must_report)
{
    REQUIRE(status == first->status);
    if (status == FILCH_EFAILED && !group_may_be_cancelled(group))
        REQUIRE(++group->failures_reported <= group->failures);
    REQUIRE(status != FILCH_OK || !must_report || group->waits_begun > 1 || group->was_reset);
}

void do_group_wait(struct actor *actor, const struct op *op)
{
    struct group_model *group = actor->view.group;
    if (!group)
        return;
    bool is_member[MOST_RECORDS] = {0};
    list_members(group, is_member);
    bool must_report = group->failures > 0;
    group->waits_begun++;
    int64_t timeout = actor_timeout(actor, op->time, true);
    actor_begin_wait(actor, (struct wait){.kind = FOR_GROUP,
                                          .timeout = timeout,
                                          .pool = group->pool,
                                          .group = group,
                                          .is_for_itself = actor->view.is_member});
    filch_outcome first;
    filch_status status = filch_group_wait(group->group, timeout, &first);
    if (!actor_end_wait(actor, status))
        return;
    REQUIRE(!actor->view.is_member);
    check_members_are_over(is_member);
    if (status == FILCH_ENOMEM)
        REQUIRE(model.machine->stack_is_low);
    else
        check_report(group, status, &first, must_report);
}

/* ---- Its end ---- */

static void check_all_are_over(struct group_model *group)
{
    bool is_member[MOST_RECORDS] = {0};
    list_members(group, is_member);
    check_members_are_over(is_member);
    model_add_live(-1);
}

static void done(void *arg)
{
    struct group_model *group = arg;
    REQUIRE(group->dones++ == 0);
    check_all_are_over(group);
    actor_run((struct actor){.role = AS_CALLBACK},
              group->op->kind == OP_group ? group->op->other : NULL);
}

static void release(void *arg)
{
    struct group_model *group = arg;
    group->is_released = true;
    filch_group_release(group->group, done, group);
}

void group_close(struct actor *actor, struct group_model *group)
{
    if (group->op->no_wait || actor_timeout(actor, 0, true) != FILCH_FOREVER) {
        release(group);
        return;
    }
    actor_begin_wait(actor, (struct wait){.kind = FOR_GROUP,
                                          .timeout = FILCH_FOREVER,
                                          .pool = group->pool,
                                          .group = group});
    pthread_cleanup_push(release, group);
    REQUIRE(filch_group_destroy(group->group) == FILCH_OK);
    pthread_cleanup_pop(false);
    actor_end_wait(actor, FILCH_OK);
    check_all_are_over(group);
}

static void use(struct actor *actor, struct group_model *group)
{
    struct view outer = actor->view;
    actor->view.group = group;
    actor->view.is_member = false;
    pthread_cleanup_push(release, group);
    run_block(actor, group->op->body);
    pthread_cleanup_pop(false);
    actor->view.group = outer.group;
    actor->view.is_member = outer.is_member;
}

void do_group(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = &model.pools[op->pool % model.pool_count];
    if (!actor_enter_pool(actor, pool))
        return;
    struct group_model *group = group_open(pool, op);
    if (group) {
        use(actor, group);
        group_close(actor, group);
    }
    actor_leave_pool(actor, pool);
}

/* ---- Cancelling ---- */

void do_group_cancel(struct actor *actor, const struct op *op)
{
    (void)op;
    struct group_model *group = actor->view.group;
    if (!group)
        return;
    bool was_running[MOST_RECORDS] = {0};
    EACH_RECORD(record)
        was_running[record - records] = record->group == group && record->is_running &&
                                        record != actor->scope && !actor->has_unknown_scope;
    group->may_be_cancelled = true;
    filch_group_cancel(group->group);
    EACH_RECORD(record)
        record->must_be_interrupted |= was_running[record - records];
}

void do_group_bind(struct actor *actor, const struct op *op)
{
    (void)op;
    struct group_model *group = actor->view.group;
    if (!group)
        return;
    if (actor->has_unknown_scope ||
        (actor->scope && group->binder && group->binder != actor->scope))
        group->has_other_binders = true;
    else if (actor->scope)
        group->binder = actor->scope;
    group->may_be_cancelled |=
        group->has_other_binders || (actor->scope && model.machine->allocations_fail);
    filch_group_bind(group->group);
    group->is_bound |= actor->scope != NULL;
}

void do_group_reset(struct actor *actor, const struct op *op)
{
    (void)op;
    if (!actor->view.group)
        return;
    actor->view.group->was_reset = true;
    filch_group_reset(actor->view.group->group);
}
