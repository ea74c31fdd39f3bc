/* The macros of atomics/atomic.h. Each tells the meter, and then does the real operation. */
#ifndef COUNTS_COUNTED_ATOMICS_H
#define COUNTS_COUNTED_ATOMICS_H

#include "counts/meter.h"

#include "os/pause.h"

#include <stdatomic.h>

#define METERED(object, access)                                                                    \
    ((__typeof__(&(object)))meter_access((uintptr_t)(&(object)), access, __FILE__))
#define IS_SEQ_CST(order) (memory_order_##order == memory_order_seq_cst)

#define ATOMIC(type) _Atomic(type)
#define LOAD(object, order) atomic_load_explicit(METERED(object, ACCESS_LOAD), memory_order_##order)
#define STORE(object, value, order)                                                                \
    atomic_store_explicit(METERED(object, IS_SEQ_CST(order) ? ACCESS_FENCED_STORE : ACCESS_STORE), \
                          value, memory_order_##order)
#define MODIFY(operation, object, value, order)                                                    \
    atomic_##operation##_explicit(METERED(object, ACCESS_MODIFY), value, memory_order_##order)
#define EXCHANGE(object, value, order) MODIFY(exchange, object, value, order)
#define FETCH_ADD(object, value, order) MODIFY(fetch_add, object, value, order)
#define FETCH_SUB(object, value, order) MODIFY(fetch_sub, object, value, order)
#define FETCH_AND(object, value, order) MODIFY(fetch_and, object, value, order)
#define FETCH_OR(object, value, order) MODIFY(fetch_or, object, value, order)
#define CAS(object, expected, value, success, failure)                                             \
    atomic_compare_exchange_strong_explicit(METERED(object, ACCESS_MODIFY), expected, value,       \
                                            memory_order_##success, memory_order_##failure)
#define FENCE(order)                                                                               \
    (meter_add(METER_FENCES, IS_SEQ_CST(order)), atomic_thread_fence(memory_order_##order))
#define LIGHT_FENCE() atomic_signal_fence(memory_order_seq_cst)
#define SPIN_HINTS(count) filch_pause(count)

#endif
