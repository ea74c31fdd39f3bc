/* How a thread gives up its core. None of these is a cancellation point. */
#ifndef FILCH_OS_FUTEX_H
#define FILCH_OS_FUTEX_H

#include "atomics/atomic.h"

/*
 * Sleeps if the word holds expected, until deadline on the monotonic clock (INT64_MAX: never).
 * May return for no reason. False only if the deadline has passed.
 */
bool filch_futex_wait(ATOMIC(uint32_t) * word, uint32_t expected, int64_t deadline);
/* Does not touch the word, which may be gone by now. */
void filch_futex_wake(ATOMIC(uint32_t) * word);

void filch_yield(void);
/* One step of waiting for another thread to finish a few instructions. Start round at zero. */
void filch_backoff(unsigned *round);

#endif
