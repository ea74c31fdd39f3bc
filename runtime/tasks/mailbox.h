/*
 * Which of a group's waiting members is next. All of this is under `taking`.
 *
 * Most plain members lie by value in one queue, and share a level. The others are nodes in a tier
 * for their level, each knowing its place among those. A serial group has one list, and one order.
 *
 * Members' own members, in a stealing pool's group with no cap, go newest first, as a deque's tasks
 * do. So that none starves, the others come first once in each slice, and the oldest now and then.
 */
#ifndef FILCH_TASKS_MAILBOX_H
#define FILCH_TASKS_MAILBOX_H

#include "tasks/group.h"

/* A plain member that cannot lie in the queue. Its member has no task. */
struct plain_node {
    struct member member;
    struct task task;
};

/* Whether what the caller adds to the group goes newest first. */
static inline bool group_stacks_own(const filch_group *group)
{
    return filch_here.frame && filch_here.frame->group == group && group->cap == NO_CAP &&
           group->pool->sched.queues.steals;
}

/* These two are under `joining` too. The second makes it the next that a stand-in takes. */
void filch_mailbox_add(struct member *member, bool is_own);
void filch_mailbox_mark_awaited(struct member *member);
void filch_mailbox_remove(struct member *member);

/* The level that whoever may take any member should take from. */
enum level filch_mailbox_first_level(filch_group *group);
/* The node that is next at that level. If NULL, *queue_is_next says whether that may be. */
struct member *filch_mailbox_next(filch_group *group, enum level level, bool own_first,
                                  bool *queue_is_next);
/* Moves the plain nodes to that ring, and cancels the others if there is an ending. Counts both. */
size_t filch_mailbox_clear(filch_group *group, struct ring *plain, struct ending *ending);

/* Under `joining` alone, and may count too many. A serial group's all count at its first's level.
 */
size_t filch_mailbox_count(filch_group *group, enum level level);

static inline size_t group_queued_at(filch_group *group, enum level level)
{
    return LIKELY(group->levels == LEVEL_BIT(level)) ? group_queued(group)
                                                     : filch_mailbox_count(group, level);
}

/* For a node that is out of the mailbox. */
static inline struct task plain_node_free(struct member *member)
{
    struct task task = CONTAINER_OF(member, struct plain_node, member)->task;
    slab_free(member, 0);
    return task;
}

#endif
