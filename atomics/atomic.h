/*
 * The one way in to C11 atomics. Every operation names its order.
 *
 * A build may name another header in FILCH_ATOMICS_HEADER that defines the same macros: filch-sim
 * and the model checker do, and so run the shipped sources.
 */
#ifndef FILCH_ATOMICS_ATOMIC_H
#define FILCH_ATOMICS_ATOMIC_H

#include <ck_md.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef FILCH_ATOMICS_HEADER
#include FILCH_ATOMICS_HEADER
#else
#include "os/pause.h"

#include <stdatomic.h>

#define ATOMIC(type) _Atomic(type)
#define LOAD(object, order) atomic_load_explicit(&(object), memory_order_##order)
#define STORE(object, value, order) atomic_store_explicit(&(object), value, memory_order_##order)
#define EXCHANGE(object, value, order)                                                             \
    atomic_exchange_explicit(&(object), value, memory_order_##order)
#define FETCH_ADD(object, value, order)                                                            \
    atomic_fetch_add_explicit(&(object), value, memory_order_##order)
#define FETCH_SUB(object, value, order)                                                            \
    atomic_fetch_sub_explicit(&(object), value, memory_order_##order)
#define FETCH_AND(object, value, order)                                                            \
    atomic_fetch_and_explicit(&(object), value, memory_order_##order)
#define FETCH_OR(object, value, order)                                                             \
    atomic_fetch_or_explicit(&(object), value, memory_order_##order)
#define CAS(object, expected, value, success, failure)                                             \
    atomic_compare_exchange_strong_explicit(&(object), expected, value, memory_order_##success,    \
                                            memory_order_##failure)
#define FENCE(order) atomic_thread_fence(memory_order_##order)
/* The light half of the pair that filch_heavy_fence() completes. */
#define LIGHT_FENCE() atomic_signal_fence(memory_order_seq_cst)
/* So many spin hints of about 16 ns each. */
#define SPIN_HINTS(count) filch_pause(count)
#endif

#define SPIN_HINT() SPIN_HINTS(1)

/* Starts a cache line, so that what follows shares none with what came before. */
#define OWN_LINE alignas(CK_MD_CACHELINE)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#endif
