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

/* NOLINTBEGIN(bugprone-macro-parentheses): link_ is a name to declare */
#define LIST_EACH(link_, head)                                                                     \
    for (struct link *link_ = list_next(head, head); (link_); (link_) = list_next(head, link_))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
