/* A circular doubly linked list through members of the items. The caller locks. */
#ifndef FILCH_BASE_LIST_H
#define FILCH_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A list's head, or an item's place in one. A zeroed head is an empty list. */
struct link {
    struct link *next, *previous;
};

static inline bool list_is_empty(const struct link *head)
{
    return !head->next || head->next == head;
}

/* NULL at the end. Start with link == head. */
static inline struct link *list_next(const struct link *head, const struct link *link)
{
    return link->next == head ? NULL : link->next;
}

static inline void list_append(struct link *head, struct link *link)
{
    link->next = head;
    link->previous = head->previous ? head->previous : head;
    link->previous->next = link;
    head->previous = link;
}

static inline void list_prepend(struct link *head, struct link *link)
{
    list_append(head->next ? head->next : head, link);
}

static inline bool list_is_linked(const struct link *link)
{
    return link->next;
}

static inline void list_remove(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link->next = NULL;
}

/* The same with a head of one word, for records that must stay small. Removing needs the head. */
struct ring {
    struct link *first;
};

/* NULL at the end. */
static inline struct link *ring_next(const struct ring *ring, const struct link *link)
{
    return link->next == ring->first ? NULL : link->next;
}

static inline void ring_append(struct ring *ring, struct link *link)
{
    if (ring->first)
        list_append(ring->first, link);
    else
        ring->first = link->next = link->previous = link;
}

static inline void ring_remove(struct ring *ring, struct link *link)
{
    if (ring->first == link)
        ring->first = ring_next(ring, link);
    list_remove(link);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): link_ is a name to declare */
#define LIST_EACH(link_, head)                                                                     \
    for (struct link *link_ = list_next(head, head); (link_); (link_) = list_next(head, link_))
#define RING_EACH(link_, ring)                                                                     \
    for (struct link *link_ = (ring)->first; (link_); (link_) = ring_next(ring, link_))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
