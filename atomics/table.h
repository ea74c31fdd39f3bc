/*
 * Pointers by small index, read with no lock and no read section. It grows by segments that double
 * and never move, so there is nothing to reclaim before the table's end. One writer at a time.
 */
#ifndef FILCH_ATOMICS_TABLE_H
#define FILCH_ATOMICS_TABLE_H

#include "atomics/atomic.h"
#include "os/pages.h"

enum {
    TABLE_FIRST_BITS = 6,
    TABLE_FIRST = 1 << TABLE_FIRST_BITS,
    TABLE_SEGMENTS = 16
};

struct table_segment {
    struct pages pages;
    ATOMIC(void *) entry[];
};

struct table {
    ATOMIC(unsigned) extent; /* above every index that was ever set */
    ATOMIC(void *) first[TABLE_FIRST];
    /* more[n] holds the indexes from TABLE_FIRST << n up to twice that. */
    ATOMIC(struct table_segment *) more[TABLE_SEGMENTS];
};

static inline unsigned table_segment_of(unsigned index)
{
    return 31 - (unsigned)__builtin_clz(index) - TABLE_FIRST_BITS;
}

/* [table] Every acquire here pairs with a release in table_set(), which publishes the entry. */
static inline unsigned table_extent(struct table *table)
{
    return LOAD(table->extent, acquire);
}

/* NULL if the index was never set. */
static ALWAYS_INLINE void *table_get(struct table *table, unsigned index)
{
    if (LIKELY(index < TABLE_FIRST))
        return LOAD(table->first[index], acquire);
    unsigned n = table_segment_of(index);
    struct table_segment *segment = LOAD(table->more[n], acquire);
    return segment ? LOAD(segment->entry[index - (TABLE_FIRST << n)], acquire) : NULL;
}

/* False without memory. After it, table_set() of that index cannot fail. */
static inline bool table_reserve(struct table *table, unsigned index)
{
    if (index < TABLE_FIRST)
        return true;
    unsigned n = table_segment_of(index);
    if (LOAD(table->more[n], relaxed))
        return true;
    struct table_segment *segment = (struct table_segment *)filch_pages_map(
        sizeof *segment + (TABLE_FIRST << n) * sizeof segment->entry[0]);
    STORE(table->more[n], segment, release); /* [table] */
    return segment != NULL;
}

static inline void table_set(struct table *table, unsigned index, void *entry)
{
    if (index < TABLE_FIRST) {
        STORE(table->first[index], entry, release); /* [table] */
    } else {
        unsigned n = table_segment_of(index);
        struct table_segment *segment = LOAD(table->more[n], relaxed);
        STORE(segment->entry[index - (TABLE_FIRST << n)], entry, release); /* [table] */
    }
    if (index >= LOAD(table->extent, relaxed))
        STORE(table->extent, index + 1, release); /* [table] */
}

/*
 * For a table with no gaps: the last entry takes the place of the one at index. A reader that goes
 * downwards may meet the moved one twice, but does not miss it.
 */
static inline void table_remove(struct table *table, unsigned index)
{
    unsigned last = LOAD(table->extent, relaxed) - 1;
    table_set(table, index, table_get(table, last));
    STORE(table->extent, last, release); /* [table] */
}

static inline void table_destroy(struct table *table)
{
    for (unsigned n = 0; n < TABLE_SEGMENTS; n++)
        filch_pages_unmap((struct pages *)LOAD(table->more[n], relaxed));
}

#endif
