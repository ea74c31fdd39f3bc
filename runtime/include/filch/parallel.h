/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Fork/join, parallel loops and reductions. */
#ifndef FILCH_PUBLIC_PARALLEL_H
#define FILCH_PUBLIC_PARALLEL_H

#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "status.h"

FILCH_BEGIN_DECLS

/**
 * @brief Run two functions, perhaps in parallel
 *
 * Returns when both a(a_arg) and b(b_arg) have returned and their writes are visible, so the
 * arguments may live on the caller's stack. Callable from any thread, nested, and on a
 * full or a stopped pool. It cannot fail: at worst the caller runs both, as it does beyond 32,768
 * levels of nesting.
 *
 * The two are not submitted tasks: no hooks, counts, capacity or notices apply. While it waits, the
 * caller runs only work that descends from this join, so it may hold a lock across the call. Both
 * sides share the calling task's filch_interrupted(), and still run. On any thread they have the
 * floating-point mode that was in force at the outermost join, or at the loop or reduction that
 * they are in.
 *
 * @note One side must never block on the other, for both may run on one thread. Neither may end its
 * thread or jump out. If a task that one runs in a wait does, the caller's thread ends too.
 */
void filch_join(filch_pool *pool, filch_run_fn *a, void *a_arg, filch_run_fn *b, void *b_arg);

/** @brief A loop for filch_parallel_for() */
typedef struct filch_loop {
    /** The loop covers 0 to count - 1. Any value will do. */
    size_t count;
    /**
     * Handles begin to end - 1. If slots is set, slot < slots, and no two bodies of this loop that
     * run at once share one, so it can index scratch space.
     */
    void (*body)(void *arg, size_t begin, size_t end, unsigned slot);
    /** For body. */
    void *arg;
    /** The smallest range worth splitting off; ranges are about this or more. 0: adaptive. */
    size_t grain;
    /** The most threads to use, the caller included, so 1 is the caller only. 0: no cap. */
    unsigned slots;
    /** Zero. */
    uint64_t reserved[2];
} filch_loop;

/**
 * @brief Run a loop's ranges in parallel
 *
 * Calls body on ranges that cover each index once, in no set order, on the caller and on idle
 * workers. It returns when all have returned and their writes are visible.
 *
 * Like filch_join(), a valid loop always runs to its end: from any thread, nested, on a full or a
 * stopped pool, and after fork(). Ranges are not submitted tasks, and one must never block on
 * another.
 *
 * @retval FILCH_OK every index was handled
 * @retval FILCH_EINVAL pool, loop or body is NULL, or a reserved field is set; nothing ran
 */
filch_status filch_parallel_for(filch_pool *pool, const filch_loop *loop);

/**
 * @brief Count the threads that a loop would use
 *
 * For sizing scratch space before the loop: pass the result as its slots. It is the pool's core
 * size, or its maximum as far as there are CPUs, and one more for an outside caller if a CPU is
 * left.
 *
 * @return At least 1; just 1 for NULL, and for a pool that is stopped or inherited through fork().
 */
unsigned filch_pool_parallelism(filch_pool *pool);

/** @brief A reduction for filch_parallel_reduce() */
typedef struct filch_reduction {
    /** The reduction covers 0 to count - 1. */
    size_t count;
    /** Folds begin to end - 1 into partial, which starts as a copy of identity. */
    void (*body)(void *arg, size_t begin, size_t end, void *partial);
    /** Folds right, the result of the next range, into left. It need not be commutative. */
    void (*combine)(void *arg, void *left, const void *right);
    /** For body and combine. */
    void *arg;
    /** The result of an empty range; copied byte by byte. NULL: all zero bytes. */
    const void *identity;
    /** Bytes in one result. */
    size_t size;
    /** No range is longer. 0: chosen from count. */
    size_t grain;
    /** Zero. */
    uint64_t reserved[2];
} filch_reduction;

/**
 * @brief Fold a range of indexes into one result, in parallel
 *
 * The split into ranges, and the order of combining, depend on count and grain alone. So the result
 * is the same bits at any worker count, floating-point sums included. result has room for size
 * bytes; with a count of 0 it gets the identity. Ranges run as those of filch_parallel_for() do.
 *
 * @retval FILCH_OK result is set
 * @retval FILCH_EINVAL a required pointer is NULL, size is 0, or a reserved field is set
 * @retval FILCH_ENOMEM there was no memory for partial results
 */
filch_status filch_parallel_reduce(filch_pool *pool, const filch_reduction *reduction,
                                   void *result);

FILCH_END_DECLS

#endif
