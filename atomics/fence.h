/*
 * The store-load fence between a side that runs often and a side that runs seldom.
 *
 *     often                       seldom
 *     store X                     store Y
 *     fence_often()               fence_seldom()
 *     load Y                      load X
 *
 * At least one of the two loads sees the other side's store.
 *
 * In FULL mode both sides use a real fence. In LIGHT mode the often side uses a compiler barrier,
 * and the seldom side makes up for it with membarrier(2), which runs a fence on every thread of the
 * process. That costs microseconds and interrupts the application, so a seldom side that finds
 * LIGHT leaves FULL behind it, and only a long run of quick often-side calls restores LIGHT.
 *
 * LIGHT to FULL. The heavy fence cuts each other thread's code in two. If the cut comes after its
 * store of X, X is visible from then on. If before, it reads CHANGING or later, and fences itself.
 * So a seldom side that reads FULL has no light-fenced store left to miss.
 *
 * FULL to LIGHT. A seldom side that read FULL fenced before fence_relax() did. Whoever reads
 * LIGHT comes after that second fence, and so sees Y.
 */
#ifndef FILCH_ATOMICS_FENCE_H
#define FILCH_ATOMICS_FENCE_H

#include "atomics/atomic.h"
#include "os/membarrier.h"

#ifndef FENCE_PATIENCE
/* Spin hints. A busy owner answers within a few cache misses; a silent one is in a long task. */
#define FENCE_PATIENCE 64
#endif

enum {
    FENCE_FULL,
    FENCE_CHANGING,
    FENCE_LIGHT
};

struct fence {
    ATOMIC(unsigned) mode;
};

/* The often side in two steps, for fast paths: if this is false, a real fence must follow. */
static ALWAYS_INLINE bool fence_is_light(struct fence *fence)
{
    LIGHT_FENCE();
    /* [fence-light] Acquire, with fence_relax(). Without it the load of Y could be stale. */
    return LOAD(fence->mode, acquire) == FENCE_LIGHT;
}

/* True if it had to use a real fence. */
static ALWAYS_INLINE bool fence_often(struct fence *fence)
{
    if (LIKELY(fence_is_light(fence)))
        return false;
    FENCE(seq_cst); /* [fence-full] with fence_seldom() */
    return true;
}

static inline void fence_seldom(struct fence *fence)
{
    FENCE(seq_cst); /* [fence-full] with fence_often() and fence_relax() */

    /* [fence-armed] Acquire, with the store below. Without it the load of X could be stale. */
    unsigned mode = LOAD(fence->mode, acquire);
    if (mode == FENCE_FULL)
        return;

    /* Relaxed: the heavy fence orders it. */
    bool changing =
        mode == FENCE_LIGHT && CAS(fence->mode, &mode, (unsigned)FENCE_CHANGING, relaxed, relaxed);
    filch_heavy_fence();
    if (!changing)
        return;
    /* [fence-armed] Keep release: the heavy fence releases too, but C11 does not know that. */
    STORE(fence->mode, (unsigned)FENCE_FULL, release);
}

static inline void fence_relax(struct fence *fence)
{
    unsigned mode = FENCE_FULL;
    /* Relaxed: the fence below orders it. */
    if (!filch_heavy_fence_usable() ||
        !CAS(fence->mode, &mode, (unsigned)FENCE_CHANGING, relaxed, relaxed))
        return;
    FENCE(seq_cst); /* [fence-full], and the release for [fence-light] */
    STORE(fence->mode, (unsigned)FENCE_LIGHT, relaxed);
}

/*
 * The seldom side where the often side is one thread, which owns the word. The caller has stored
 * `asked` there, and the owner answers by changing it. If the owner stays silent, a heavy fence
 * takes the place of its own, and the caller answers for it.
 */
static inline void fence_await_answer(ATOMIC(uint64_t) * word, uint64_t asked, uint64_t answer)
{
    /* Relaxed: the heavy fence orders the request, and releases for the CAS. */
    for (int hints = 0; LOAD(*word, relaxed) == asked; hints++) {
        if (hints < FENCE_PATIENCE) {
            SPIN_HINT();
            continue;
        }
        filch_heavy_fence(); /* [fence-ask] */
        CAS(*word, &asked, answer, relaxed, relaxed);
        return;
    }
}

#endif
