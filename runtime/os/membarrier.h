/* A fence on every running thread of the process. atomics/fence.h says what it is for. */
#ifndef FILCH_OS_MEMBARRIER_H
#define FILCH_OS_MEMBARRIER_H

#include <stdbool.h>
#include <stdint.h>

/* False where the kernel refuses membarrier(2); every fence is then a real one. */
bool filch_heavy_fence_usable(void);
void filch_heavy_fence(void);
/* Whether the kernel did it, with no fallback. */
bool filch_heavy_fence_try(void);
/* What one has lately cost, in nanoseconds. It grows with the number of busy cores. */
int64_t filch_heavy_fence_cost(void);

#endif
