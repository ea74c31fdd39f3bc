/* FILCH_ATOMICS_HEADER for filch-sim: threads may change before each step, and after each write. */
#ifndef FILCH_SIM_ATOMICS_H
#define FILCH_SIM_ATOMICS_H

#include "os/pause.h"

#include <stdatomic.h>

void filch_sim_step(void);

#ifndef STEP
#define STEP(is_after) filch_sim_step()
#endif

/* A change of threads after a write exposes the plain accesses that follow it. */
#define STEP_AROUND(operation)                                                                     \
    __extension__({                                                                                \
        STEP(false);                                                                               \
        __auto_type step_result = (operation);                                                     \
        STEP(true);                                                                                \
        step_result;                                                                               \
    })
#define STEP_CHANGE(name, object, value, order)                                                    \
    STEP_AROUND(atomic_##name##_explicit(&(object), value, memory_order_##order))

#define ATOMIC(type) _Atomic(type)
#define LOAD(object, order) (STEP(false), atomic_load_explicit(&(object), memory_order_##order))
#define STORE(object, value, order)                                                                \
    (STEP(false), atomic_store_explicit(&(object), value, memory_order_##order), STEP(true))
#define EXCHANGE(object, value, order) STEP_CHANGE(exchange, object, value, order)
#define FETCH_ADD(object, value, order) STEP_CHANGE(fetch_add, object, value, order)
#define FETCH_SUB(object, value, order) STEP_CHANGE(fetch_sub, object, value, order)
#define FETCH_AND(object, value, order) STEP_CHANGE(fetch_and, object, value, order)
#define FETCH_OR(object, value, order) STEP_CHANGE(fetch_or, object, value, order)
#define CAS(object, expected, value, success, failure)                                             \
    STEP_AROUND(atomic_compare_exchange_strong_explicit(                                           \
        &(object), expected, value, memory_order_##success, memory_order_##failure))
#define FENCE(order) (STEP(false), atomic_thread_fence(memory_order_##order))
#define LIGHT_FENCE() atomic_signal_fence(memory_order_seq_cst)
#define SPIN_HINTS(count) filch_pause(count)

#endif
