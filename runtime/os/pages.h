/* Memory straight from the kernel, so that giving it back shrinks the process. */
#ifndef FILCH_OS_PAGES_H
#define FILCH_OS_PAGES_H

#include <stddef.h>

/* The first bytes of every mapping. */
struct pages {
    struct pages *next; /* for whichever list owns it */
    size_t bytes;       /* the whole mapping, at least what was asked for */
};

/* Zeroed, or NULL. The kernel backs an eager mapping at once, which is cheaper if all is used. */
struct pages *filch_pages_map(size_t bytes);
struct pages *filch_pages_map_eager(size_t bytes);
/* Eager, and at a multiple of bytes, a power of two no smaller than a page. */
struct pages *filch_pages_map_aligned(size_t bytes);

/* Both take a whole list. Discarded pages stay readable, and all but the first read as zero. */
void filch_pages_unmap(struct pages *list);
void filch_pages_discard(struct pages *list);

static inline void pages_push(struct pages **list, struct pages *pages)
{
    pages->next = *list;
    *list = pages;
}

static inline void pages_move_all(struct pages **to, struct pages **from)
{
    while (*from) {
        struct pages *pages = *from;
        *from = pages->next;
        pages_push(to, pages);
    }
}

#endif
