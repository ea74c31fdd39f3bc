/*
 * Small records of a few fixed sizes, for futures and groups: no lock and no atomic operation for
 * most calls, and memory that goes back to the kernel after a burst.
 *
 * Each thread keeps up to two magazines of free cells of each size, and trades whole magazines with
 * a shared depot. Under AddressSanitizer the cells come from malloc, so that misuse is caught.
 */
#ifndef FILCH_BASE_SLAB_H
#define FILCH_BASE_SLAB_H

#include "atomics/annotate.h"

#include <ck_stack.h>
#include <stdlib.h>

#if defined(__SANITIZE_ADDRESS__) || COMPILER_HAS(address_sanitizer)
#define CELLS_FROM_MALLOC true
#else
#define CELLS_FROM_MALLOC false
#endif

enum cell_size {
    CELL_SMALL,
    CELL_LARGE,
    CELL_SIZES
};
enum {
    CELL_SMALL_BYTES = 128,
    CELL_LARGE_BYTES = 320,
    MAGAZINE_CELLS = 64,
    CELLS_AHEAD = 8
};

/*
 * A free cell. It was often last written on another core, and a list reveals only one address at a
 * time, so each also names one that comes some places later, for prefetching. Any value will do.
 */
struct cell {
    struct cell *next;
    struct cell *ahead;
    ck_stack_entry_t in_depot; /* this and the rest only in a magazine's first cell */
    unsigned count;
    uint64_t untouched; /* a peeker may still read it */
    struct cell *first_few[CELLS_AHEAD];
};

struct cell_cache {
    struct cell *loaded;
    unsigned room; /* in the loaded magazine; 0 also until the thread has enrolled */
    struct cell *full;
    struct cell *last_freed[CELLS_AHEAD];
};

extern _Thread_local struct cell_cache filch_cell_caches[CELL_SIZES];

static inline size_t cell_bytes(enum cell_size size)
{
    return size == CELL_SMALL ? CELL_SMALL_BYTES : CELL_LARGE_BYTES;
}

static ALWAYS_INLINE void cell_prefetch(const struct cell *cell, enum cell_size size)
{
    for (size_t offset = 0; offset < cell_bytes(size); offset += CK_MD_CACHELINE)
        __builtin_prefetch((const void *)((uintptr_t)cell + offset), 1);
}

/* NULL if this thread has none at hand. */
static ALWAYS_INLINE void *cell_take_cached(enum cell_size size)
{
    struct cell_cache *cache = &filch_cell_caches[size];
    struct cell *cell = cache->loaded;
    if (LIKELY(cell)) {
        cache->loaded = cell->next;
        cache->room++;
        cell_prefetch(cell->ahead, size);
    }
    return cell;
}

/*
 * When cell_take_cached() has none. NULL without memory. The caller sees to it that
 * filch_cells_end_burst() is called once it has been idle for CELLS_IDLE_TIME.
 */
void *filch_cell_take_fresh(enum cell_size size);
#define CELLS_IDLE_TIME INT64_C(1000000000)

void filch_cell_free_slowly(void *memory, enum cell_size size);

static inline void cell_free(void *memory, enum cell_size size)
{
    struct cell_cache *cache = &filch_cell_caches[size];
    if (UNLIKELY(cache->room == 0)) {
        filch_cell_free_slowly(memory, size);
        return;
    }
    struct cell *cell = memory;
    struct cell **earlier = &cache->last_freed[cache->room % CELLS_AHEAD];
    cell->next = cache->loaded;
    cell->ahead = *earlier;
    cache->loaded = *earlier = cell;
    cache->room--;
}

/* If set, this thread raises that flag when it has freed much, and does not trim by itself. */
extern _Thread_local ATOMIC(bool) * filch_cells_surplus_flag;

/* Gives this thread's free cells to the depot. */
void filch_cells_flush(void);
/* The burst is over: frees may trim from now on. True if a trim has much to give back already. */
bool filch_cells_end_burst(void);
/* Unmaps the pages whose cells are all in the depot, after waiting for peekers. */
void filch_cells_trim(void);

/* In a child process, where the threads that were popping no longer exist. */
void filch_cells_after_fork(void);

#endif
