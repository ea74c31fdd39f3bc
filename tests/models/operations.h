/* What atomics/atomic.h includes in a model: each operation becomes a call into the checker. */
#ifndef FILCH_MODELS_OPERATIONS_H
#define FILCH_MODELS_OPERATIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bits, so that a weakening can clear one. */
enum order {
    ORDER_relaxed = 0,
    ORDER_acquire = 1,
    ORDER_release = 2,
    ORDER_acq_rel = 3,
    ORDER_seq_cst = 7,
};

enum change {
    CHANGE_EXCHANGE,
    CHANGE_ADD,
    CHANGE_OR,
};

/* Where an operation stands in the source. */
struct site {
    const char *file;
    int line;
    const char *object;
};

uint64_t model_load(struct site where, const void *object, size_t size, int order);
void model_store(struct site where, void *object, size_t size, uint64_t value, int order);
uint64_t model_change(struct site where, void *object, size_t size, enum change kind,
                      uint64_t operand, int order);
bool model_cas(struct site where, void *object, size_t size, void *expected, uint64_t value,
               int success, int failure_order);
void model_fence(struct site where, int order);
void model_light_fence(struct site where);
void model_yield(void);

#define SITE(object) ((struct site){__FILE__, __LINE__, object})
#define AT(object) SITE(#object), &(object), sizeof(object)
#define CHANGE(object, change, operand, order)                                                     \
    __extension__(                                                                                 \
        { (__typeof__(object))model_change(AT(object), change, (uint64_t)(operand), order); })

#define ATOMIC(type) type
#define LOAD(object, order) ((__typeof__(object))model_load(AT(object), ORDER_##order))
#define STORE(object, value, order) model_store(AT(object), (uint64_t)(value), ORDER_##order)
#define EXCHANGE(object, value, order) CHANGE(object, CHANGE_EXCHANGE, value, ORDER_##order)
#define FETCH_ADD(object, value, order) CHANGE(object, CHANGE_ADD, value, ORDER_##order)
#define FETCH_SUB(object, value, order)                                                            \
    CHANGE(object, CHANGE_ADD, -(uint64_t)(value), ORDER_##order)
#define FETCH_OR(object, value, order) CHANGE(object, CHANGE_OR, value, ORDER_##order)
#define CAS(object, expected, value, success, failure)                                             \
    model_cas(AT(object), expected, (uint64_t)(value), ORDER_##success, ORDER_##failure)
#define FENCE(order) model_fence(SITE(""), ORDER_##order)
#define LIGHT_FENCE() model_light_fence(SITE(""))
#define SPIN_HINTS(count) model_yield()

/* Small enough that a handful of tasks fills, outgrows and reuses everything. */
#define BATCH_SLOTS 4
#define BIAS_FULL_FENCES 2
#define DEQUE_FIRST_SLOTS 2
#define FENCE_PATIENCE 0
#define FIFO_BLOCK_BYTES (sizeof(struct fifo_block) + 2 * sizeof(struct slot))
#define FIFO_PATIENCE 0
#define FORKS_DEPTH 4
#define FORKS_SHARED_POPS 1
#define LANE_FIRST_BYTES (sizeof(struct lane_block) + 2 * sizeof(struct slot))
#define LANE_LARGEST_BYTES LANE_FIRST_BYTES

#endif
