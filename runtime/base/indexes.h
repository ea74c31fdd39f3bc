/* Deals out the lowest free number. The caller locks. */
#ifndef FILCH_BASE_INDEXES_H
#define FILCH_BASE_INDEXES_H

#include <ck_bitmap.h>

struct indexes {
    ck_bitmap_t *used;
    unsigned lowest; /* none below it is free */
};

/* -1 if all below limit are in use. */
static inline int indexes_take(struct indexes *indexes, unsigned limit)
{
    for (; indexes->lowest < limit; indexes->lowest++)
        if (!ck_bitmap_bts(indexes->used, indexes->lowest))
            return (int)indexes->lowest++;
    return -1;
}

static inline void indexes_give_back(struct indexes *indexes, unsigned index)
{
    ck_bitmap_reset(indexes->used, index);
    if (index < indexes->lowest)
        indexes->lowest = index;
}

#endif
