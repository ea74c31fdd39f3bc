/*
 * filch_group_bind. A tie relays a task's interruption to a group, and pins that group's memory.
 * The group knows its present tie only by number, so a tie that is over stays with the task until a
 * later bind prunes it, or the task ends.
 */
#include "pool/process.h"
#include "tasks/group.h"

enum {
    FEW_TIES = 8
};

struct tie {
    struct interrupt_relay relay;
    filch_group *group;
    uint32_t number;
    struct tie *next;
};

/* One task's, which its forks may add to at once. */
struct ties {
    struct attachment attachment;
    uint8_t fork_generation;
    struct lock lock;
    struct tie *first;
    size_t count, prune_at;
};

/* Takes `joining`. */
static bool lock_and_see_if_holds(const struct tie *tie)
{
    lock_acquire(&tie->group->joining);
    return tie->group->ties == tie->number && !tie->group->has_ended;
}

static void cancel_group(struct interrupt_relay *relay, struct ending *ending)
{
    struct tie *tie = CONTAINER_OF(relay, struct tie, relay);
    if (lock_and_see_if_holds(tie))
        filch_group_cancel_locked(tie->group, NULL, ending);
    else
        lock_release(&tie->group->joining);
}

/* ---- Their end ---- */

static void untie(struct tie *tie)
{
    filch_relay_stop(&tie->relay);
    lock_acquire(&tie->group->joining);
    tie->group->pins--;
    filch_group_unlock(tie->group, NULL);
    memory_free(tie);
}

static void end_ties(struct attachment *attachment)
{
    struct ties *ties = CONTAINER_OF(attachment, struct ties, attachment);
    if (ties->fork_generation != filch_fork_generation)
        return; /* the groups, and their locks, are the parent's */
    struct ending ending = {0};
    for (struct tie *tie = ties->first, *next; tie; tie = next) {
        next = tie->next;
        /* The task may have seen its interruption, and returned, before the relay has heard. */
        filch_relay_check(&tie->relay, &ending);
        ending_settle(&ending);
        untie(tie);
    }
    memory_free(ties);
    ending_finish(&ending);
}

/* Under their lock. */
static void prune(struct ties *ties)
{
    for (struct tie **place = &ties->first, *tie; (tie = *place);) {
        bool holds = lock_and_see_if_holds(tie);
        lock_release(&tie->group->joining);
        if (holds) {
            place = &tie->next;
        } else {
            *place = tie->next;
            ties->count--;
            untie(tie);
        }
    }
    ties->prune_at = 2 * ties->count + FEW_TIES;
}

/* ---- Making one ---- */

/* NULL without memory. */
static struct ties *ties_of(struct scope *scope)
{
    struct attachment *present = LOAD(scope->ties, acquire); /* [ties] */
    struct ties *fresh = present ? NULL : memory_zeroed(sizeof *fresh);
    if (fresh) {
        fresh->attachment.end = end_ties;
        fresh->fork_generation = filch_fork_generation;
        if (CAS(scope->ties, &present, &fresh->attachment, acq_rel, acquire)) /* [ties] */
            return fresh;
        memory_free(fresh);
    }
    return present ? CONTAINER_OF(present, struct ties, attachment) : NULL;
}

void filch_group_bind(filch_group *group)
{
    struct scope *scope = current_scope();
    if (!group || pool_check(group->pool) || !scope ||
        !(scope->pool || scope->future || scope->cancels))
        return;
    struct ties *ties = ties_of(scope);
    here_note_ties();
    if (ties && ties->fork_generation != filch_fork_generation)
        return; /* the task is the parent's, and nothing here can interrupt it */
    struct tie *tie = ties ? memory_zeroed(sizeof *tie) : NULL;
    if (!tie) {
        filch_group_cancel(group);
        return;
    }

    tie->group = group;
    tie->relay.pass_on = cancel_group;
    lock_acquire(&group->joining);
    tie->number = ++group->ties;
    group->pins++;
    lock_release(&group->joining);

    struct ending ending = {0};
    filch_relay_start(&tie->relay, NULL, NULL); /* a thief's pool may be gone before the task is */
    filch_relay_check(&tie->relay, &ending);
    ending_settle(&ending);

    lock_acquire(&ties->lock);
    if (ties->count >= ties->prune_at)
        prune(ties);
    tie->next = ties->first;
    ties->first = tie;
    ties->count++;
    lock_release(&ties->lock);
    ending_finish(&ending);
}
