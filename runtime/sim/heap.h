/*
 * In filch-sim the slab's records come from the heap. A program's ThreadSanitizer sees that, and at
 * free() forgets what was annotated on them, so whoever frees one must acquire first.
 */
#ifndef FILCH_SIM_HEAP_H
#define FILCH_SIM_HEAP_H

#include "base/memory.h"
#include "base/slab.h"

void filch_sim_free_record(void *record);

#define aligned_alloc(alignment, bytes) memory_announce(aligned_alloc(alignment, bytes))
#define slab_free(record, size) filch_sim_free_record(record)

#endif
