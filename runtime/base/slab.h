/*
 * Small records of a few fixed sizes: no lock and no atomic operation for most calls, and memory
 * that goes back to the kernel after a burst.
 *
 * Each thread keeps up to two magazines of free objects of each size, and trades whole magazines
 * with a shared depot. Under AddressSanitizer they come from malloc, so that misuse is caught; and
 * in filch-sim, so that no simulation depends on what another has left.
 */
#ifndef FILCH_BASE_SLAB_H
#define FILCH_BASE_SLAB_H

#include "base/stack.h"

#include <stdlib.h>

#if defined(FILCH_SIM) || defined(__SANITIZE_ADDRESS__) || COMPILER_HAS(address_sanitizer)
#define SLAB_FROM_MALLOC true
#else
#define SLAB_FROM_MALLOC false
#endif

enum {
    SLAB_SMALLEST = 128, /* bytes; each further size adds a step, but for the last */
    SLAB_STEP = 64,
    SLAB_LARGEST = 576,
    SLAB_SIZES = 6,
    MAGAZINE_OBJECTS = 64,
    SLAB_AHEAD = 8
};

/* A burst is over once it has not recurred for this long. */
#define BURST_TIME INT64_C(1000000000)

/*
 * It was often last written on another core, and a list reveals only one address at a time, so each
 * also names one that comes some places later, for prefetching. Any value will do.
 */
struct free_object {
    struct free_object *next;
    struct free_object *ahead;
    ck_stack_entry_t in_depot; /* this and the rest only in a magazine's first */
    unsigned count;
    struct free_object *first_few[SLAB_AHEAD];
};

struct slab_cache {
    struct free_object *loaded;
    unsigned room; /* in the loaded magazine; 0 also until the thread has enrolled */
    struct free_object *full;
    struct free_object *last_freed[SLAB_AHEAD];
};

extern _Thread_local struct slab_cache filch_slab_caches[SLAB_SIZES];

static inline unsigned slab_size_for(size_t bytes)
{
    size_t steps = bytes <= SLAB_SMALLEST ? 0 : (bytes - SLAB_SMALLEST - 1) / SLAB_STEP + 1;
    return steps < SLAB_SIZES ? (unsigned)steps : SLAB_SIZES - 1;
}

static inline size_t slab_bytes(unsigned size)
{
    return size == SLAB_SIZES - 1 ? SLAB_LARGEST : SLAB_SMALLEST + size * SLAB_STEP;
}

static ALWAYS_INLINE void slab_prefetch(const struct free_object *object, unsigned size)
{
    for (size_t offset = 0; offset < slab_bytes(size); offset += CK_MD_CACHELINE)
        __builtin_prefetch((const void *)((uintptr_t)object + offset), 1);
}

/* NULL if this thread has none at hand. */
static ALWAYS_INLINE void *slab_take_cached(unsigned size)
{
    struct slab_cache *cache = &filch_slab_caches[size];
    struct free_object *object = cache->loaded;
    if (LIKELY(object)) {
        cache->loaded = object->next;
        cache->room++;
        slab_prefetch(object->ahead, size);
    }
    return object;
}

/* When that has none. NULL without memory. The caller sees to a later filch_slab_trim(). */
void *filch_slab_take_fresh(unsigned size);
void filch_slab_free_slowly(void *memory, unsigned size);

static inline void slab_free(void *memory, unsigned size)
{
    struct slab_cache *cache = &filch_slab_caches[size];
    if (UNLIKELY(cache->room == 0)) {
        filch_slab_free_slowly(memory, size);
        return;
    }
    struct free_object *object = memory;
    struct free_object **earlier = &cache->last_freed[cache->room % SLAB_AHEAD];
    object->next = cache->loaded;
    object->ahead = *earlier;
    cache->loaded = *earlier = object;
    cache->room--;
}

/* Gives this thread's free objects to the depot. */
void filch_slab_flush(void);
/* Unmaps what the last BURST_TIME has not needed. True if a burst is too recent: call again. */
bool filch_slab_trim(void);
/* Unmaps what is free, whatever has been needed. Later frees go on with that. */
void filch_slab_end_burst(void);

/* In a child process, where the threads that were popping no longer exist. */
void filch_slab_after_fork(void);

#endif
