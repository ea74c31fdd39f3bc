/*
 * A one-byte lock for sections of a few instructions that call no user code. The lock-free
 * protocols only ever try it, for chores that can be left to whoever holds it.
 */
#ifndef FILCH_ATOMICS_LOCK_H
#define FILCH_ATOMICS_LOCK_H

#include "atomics/assert.h"
#include "os/futex.h"

struct lock {
    ATOMIC(bool) held;
};

static ALWAYS_INLINE bool lock_try(struct lock *lock)
{
    /* [lock] Acquire, with lock_release(). The relaxed load only spares the holder's line. */
    return !LOAD(lock->held, relaxed) && !EXCHANGE(lock->held, true, acquire);
}

static inline void lock_acquire(struct lock *lock)
{
    for (unsigned round = 0; UNLIKELY(!lock_try(lock));)
        filch_backoff(&round);
}

/* For assertions. */
static inline bool lock_is_held(struct lock *lock)
{
    return LOAD(lock->held, relaxed);
}

/* Its last access to the lock: the next holder may free it. */
static ALWAYS_INLINE void lock_release(struct lock *lock)
{
    STORE(lock->held, false, release); /* [lock] */
}

#endif
