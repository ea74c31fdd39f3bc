/* The heap, for records that one thread makes and another frees. */
#ifndef FILCH_BASE_MEMORY_H
#define FILCH_BASE_MEMORY_H

#include "atomics/annotate.h"

#include <stdlib.h>
#include <string.h>

/* A program's ThreadSanitizer sees these calls, but not the atomics that order them. */
static inline void *memory_announce(void *memory)
{
    if (memory)
        annotate_release(memory);
    return memory;
}

static inline void *memory_uninitialised(size_t bytes)
{
    return memory_announce(malloc(bytes));
}

static inline void *memory_zeroed(size_t bytes)
{
    return memory_announce(calloc(1, bytes));
}

/* Zeroed, for a struct with OWN_LINE members. */
static inline void *memory_lines(size_t bytes)
{
    void *memory = aligned_alloc(CK_MD_CACHELINE, bytes);
    return memory ? memory_announce(memset(memory, 0, bytes)) : NULL;
}

/* Only in filch-sim. Returns what is to be freed now in its place, which may be NULL. */
void *filch_sim_quarantine(void *memory);

static inline void memory_free(void *memory)
{
#ifdef FILCH_SIM
    memory = filch_sim_quarantine(memory);
#endif
    if (memory)
        annotate_acquire(memory);
    free(memory);
}

#endif
