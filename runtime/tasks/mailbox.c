#include "tasks/mailbox.h"

_Static_assert(sizeof(struct plain_node) <= SLAB_SMALLEST, "it is the slab's smallest object");

static struct tier *tier_of(filch_group *group, enum level level)
{
    ASSERT(group->cap > 1);
    return &group->tiers[level];
}

static struct ring *ring_of(struct member *member)
{
    if (member->group->cap == 1)
        return &member->group->serial;
    struct tier *tier = tier_of(member->group, member->level);
    return member->is_own ? &tier->own : &tier->ready;
}

static struct member *member_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct member, in_ready) : NULL;
}

/* ---- Adding and removing ---- */

static void count(ATOMIC(unsigned) * counter, int change)
{
    STORE(*counter, LOAD(*counter, relaxed) + (unsigned)change, relaxed);
}

static void count_member(struct member *member, int change)
{
    filch_group *group = member->group;
    count(&group->ready_count, change);
    if (group->cap > 1)
        count(&tier_of(group, member->level)->count, change);
    if (!member->task)
        count(&group->ready_plain, change);
}

static void link_member(struct member *member, bool is_own)
{
    member->is_own = is_own;
    ring_append(ring_of(member), &member->in_ready);
    if (is_own)
        ring_of(member)->first = &member->in_ready;
}

void filch_mailbox_add(struct member *member, bool is_own)
{
    filch_group *group = member->group;
    ASSERT(lock_is_held(&group->joining) && lock_is_held(&group->taking));
    group->levels |= LEVEL_BIT(member->level);
    member->position = group->tail.pushed;
    link_member(member, is_own);
    count_member(member, 1);
}

void filch_mailbox_remove(struct member *member)
{
    ASSERT(lock_is_held(&member->group->taking) && list_is_linked(&member->in_ready));
    ring_remove(ring_of(member), &member->in_ready);
    count_member(member, -1);
    if (member->is_awaited)
        count(&member->group->ready_awaited, -1);
    member->is_awaited = false;
}

void filch_mailbox_mark_awaited(struct member *member)
{
    filch_group *group = member->group;
    if (member->is_awaited || !list_is_linked(&member->in_ready) ||
        filch_spares_possible(group->pool, ctl_load(&group->pool->ctl)) == 0)
        return;
    member->is_awaited = true;
    count(&group->ready_awaited, 1);
    if (group->cap == 1) /* only a serial group promises an order */
        return;
    ring_remove(ring_of(member), &member->in_ready);
    link_member(member, true);
}

static size_t clear_ring(struct ring *ring, struct ring *plain, struct ending *ending)
{
    size_t removed = 0;
    for (struct link *link = ring->first, *next; link; link = next) {
        struct member *member = member_at(link);
        next = ring_next(ring, link);
        if (member->task && !ending)
            continue;
        removed++;
        filch_mailbox_remove(member);
        if (member->task)
            filch_task_cancel(member->task, 0, ending);
        else
            ring_append(plain, link);
    }
    return removed;
}

size_t filch_mailbox_clear(filch_group *group, struct ring *plain, struct ending *ending)
{
    if (!ending && !LOAD(group->ready_plain, relaxed))
        return 0;
    size_t removed = clear_ring(&group->serial, plain, ending);
    LEVELS_EACH(level, group->cap > 1 ? group->levels : 0) {
        removed += clear_ring(&tier_of(group, level)->own, plain, ending);
        removed += clear_ring(&tier_of(group, level)->ready, plain, ending);
    }
    return removed;
}

/* ---- Choosing ---- */

/* The first that is not a member's own, unless the queue has an older one that counts. */
static struct member *oldest_node(filch_group *group, struct ring *ready, bool queue_counts)
{
    struct member *member = member_at(ready->first);
    bool is_behind = member && queue_counts && member->position > LOAD(group->head.taken, relaxed);
    return is_behind ? NULL : member;
}

enum level filch_mailbox_first_level(filch_group *group)
{
    if (group->cap == 1) {
        struct member *first = oldest_node(group, &group->serial, true);
        return first ? first->level : group->queue_level;
    }
    unsigned waiting = queue_peek(&group->head) ? LEVEL_BIT(group->queue_level) : 0;
    LEVELS_EACH(level, ALL_LEVELS) {
        struct tier *tier = tier_of(group, level);
        if (tier->own.first && member_at(tier->own.first)->is_awaited)
            return level;
        waiting |= LOAD(tier->count, relaxed) > 0 ? LEVEL_BIT(level) : 0;
    }
    return waiting ? highest_level(waiting) : group->queue_level;
}

struct member *filch_mailbox_next(filch_group *group, enum level level, bool own_first,
                                  bool *queue_is_next)
{
    *queue_is_next = group->queue_level == level;
    if (group->cap == 1) {
        struct member *first = oldest_node(group, &group->serial, true);
        *queue_is_next &= !first;
        return first && first->level == level ? first : NULL;
    }
    struct tier *tier = tier_of(group, level);
    struct member *oldest = oldest_node(group, &tier->ready, *queue_is_next);
    struct member *own = member_at(tier->own.first);
    if (!own || own->is_awaited)
        return own ? own : oldest;

    uint32_t now = (uint32_t)(filch_clock_coarse() / MILLISECOND) & INT32_MAX;
    bool ages = now != tier->aged_at;
    tier->aged_at = now;
    if (ages && (tier->aged_own = !tier->aged_own))
        return member_at(own->in_ready.previous);
    bool has_others = oldest || (*queue_is_next && queue_peek(&group->head));
    return has_others && (ages || !own_first) ? oldest : own;
}

size_t filch_mailbox_count(filch_group *group, enum level level)
{
    if (group->cap > 1)
        return LOAD(tier_of(group, level)->count, relaxed) +
               (group->queue_level == level ? queue_length(&group->head, &group->tail) : 0);
    lock_acquire(&group->taking);
    bool is_first = filch_mailbox_first_level(group) == level;
    lock_release(&group->taking);
    return is_first ? group_queued(group) : 0;
}
