/* Waiting for a whole group. */
#include "pool/signal.h"
#include "pool/unwind.h"
#include "tasks/await.h"
#include "tasks/group.h"

struct group_wait {
    filch_group *group;
    filch_outcome first;
    bool is_over;
    bool has_stand_in; /* it is counted in the group's */
};

static bool is_empty(void *arg, bool sleepy)
{
    struct group_wait *wait = arg;
    filch_group *group = wait->group;
    if (wait->is_over || (!sleepy && LOAD(group->members, relaxed) > 0))
        return wait->is_over;

    lock_acquire(&group->joining);
    wait->is_over = LOAD(group->members, relaxed) == 0;
    if (!wait->is_over) {
        group->tells_empty |= sleepy;
    } else if (group->first.status != FILCH_OK) {
        wait->first = (filch_outcome){.status = group->first.status,
                                      .error = group->first.error,
                                      .value = group->first.value,
                                      .timed_out = group->first.timed_out,
                                      .started = group->first.started};
        if (!group->is_cancelled)
            group->first.status = FILCH_OK;
    } else if (group->is_cancelled) {
        wait->first.status = FILCH_ECANCELED;
    }
    lock_release(&group->joining);
    return wait->is_over;
}

/* Their prerequisites need not be members, nor even of the group's pool. */
static enum help help_dependents(filch_group *group, struct helper *helper)
{
    struct pinned pinned = {0};
    lock_acquire(&group->joining);
    group->tells_dependents |= helper->action == WATCH || helper->action == PROMOTE;
    struct link *first = group->has_dependents ? group->futures.first : NULL;
    /* Promoting goes back from the newest, as far as an earlier wait has been. */
    bool promotes = helper->action == PROMOTE;
    for (struct link *link = first && promotes ? first->previous : first; link;
         link = !promotes       ? ring_next(&group->futures, link)
                : link == first ? NULL
                                : link->previous) {
        struct member *member = CONTAINER_OF(link, struct member, in_group);
        if (promotes && member->is_promoted)
            break;
        member->is_promoted |= promotes;
        if (task_has(member->task, PART_AFTER) &&
            state_phase(task_word(member->task)) <= PHASE_MOVING)
            filch_pinned_add(&pinned, member->task);
    }
    lock_release(&group->joining);
    return filch_help_pinned(&pinned, helper);
}

static enum help promote_members(struct group_wait *wait)
{
    filch_group *group = wait->group;
    if (wait->has_stand_in)
        return CANNOT_HELP;
    wait->has_stand_in = true;
    lock_acquire(&group->joining);
    group->stand_ins++;
    unsigned news = filch_group_offer(group, pool_any_context(group->pool), AT_THE_BACK);
    lock_release(&group->joining);
    filch_group_tell(group, group->pool, news);
    if (group->pool != filch_here.pool)
        filch_pool_note_awaited(group->pool, pool_any_context(group->pool), true);
    return news & NEW_TOKEN ? CAN_HELP : CANNOT_HELP;
}

static void stop_promoting(void *arg)
{
    struct group_wait *wait = arg;
    if (!wait->has_stand_in)
        return;
    lock_acquire(&wait->group->joining);
    wait->group->stand_ins--;
    lock_release(&wait->group->joining);
}

static enum help help_group(void *arg, struct helper *helper)
{
    struct group_wait *wait = arg;
    enum help help = CANNOT_HELP;
    if (helper->action == PROMOTE)
        help = promote_members(wait);
    else if (filch_here.pool == wait->group->pool)
        help = filch_group_help_queued(wait->group, helper);
    else if (helper->action == WATCH)
        promote_members(wait);
    return help == CAN_HELP && helper->action != PROMOTE
               ? help
               : help_max(help, help_dependents(wait->group, helper));
}

/* Only a group with slices or callbacks can be in a frame, so deep waits seldom pay for this. */
static bool is_inside(filch_group *group)
{
    lock_acquire(&group->joining);
    bool has_slices = group->slices > 0;
    lock_release(&group->joining);
    return (has_slices || filch_here.calling) && filch_is_inside(group);
}

/* False if the group may still have members. */
static bool await_members(filch_group *group, int64_t timeout, filch_status *status,
                          filch_outcome *first)
{
    struct group_wait wait = {.group = group};
    if ((*status = group ? pool_check(group->pool) : FILCH_EINVAL))
        return false;
    if (timeout == NEVER && filch_here.frame && is_inside(group)) {
        *status = FILCH_EDEADLK;
        return false;
    }
    if (filch_here.calling && timeout > 0 && !is_empty(&wait, false))
        filch_run_callbacks_for(group, false);

    struct undo undo;
    undo_push(&undo, stop_promoting, &wait);
    *status = filch_await(&(struct awaited){.is_over = is_empty,
                                            .help = help_group,
                                            .arg = &wait,
                                            .key = group,
                                            .pool = group->pool,
                                            .deadline = deadline_after(timeout),
                                            .spin_limit = group->pool->spin_limit,
                                            .shown.kind = FILCH_WAITING_GROUP});
    undo_pop(&undo);
    stop_promoting(&wait);
    if (!wait.is_over)
        return false;
    annotate_acquire(&group->slices);
    if (first)
        *first = wait.first;
    if (!*status)
        *status = wait.first.status;
    return true;
}

filch_status filch_group_wait(filch_group *group, int64_t timeout, filch_outcome *first)
{
    filch_status status;
    await_members(group, timeout, &status, first);
    return status;
}

filch_status filch_group_destroy(filch_group *group)
{
    filch_status status;
    if (!await_members(group, NEVER, &status, NULL))
        return status;
    filch_group_release(group, NULL, NULL);
    return FILCH_OK;
}
