/* FILCH_ATOMICS_HEADER for the random programs. */
#ifndef FILCH_TESTS_STEPS_H
#define FILCH_TESTS_STEPS_H

#include "support/small_sizes.h"

/* So that a short program leaves enough stale slots to be compacted. */
#define SLOTS_PER_REPORT 4
#define SHORT_QUEUE 1
#define SLOTS_PER_LOCKING 2

void machine_step(void);
#define STEP(is_after) machine_step()

#include "sim/atomics.h"

#endif
