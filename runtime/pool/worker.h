/* One worker's record. It outlasts the thread, and serves the next that gets its index. */
#ifndef FILCH_POOL_WORKER_H
#define FILCH_POOL_WORKER_H

#include "base/parking_lot.h"
#include "pool/activity.h"
#include "pool/here.h"

struct worker {
    struct worker_queues queues; /* first: the scheduler frees the record */
    filch_pool *pool;
    unsigned index;
    bool is_searching; /* counted as a searcher */
    bool was_idle;     /* it had to wait for its current task */
    bool is_aside;     /* in a hook, a fork or the timers, and so will not soon report progress */
    bool is_stand_in;  /* its current task is one that a blocked worker waits for */
    bool was_extra;    /* why it retired */
    unsigned blocks;
    struct frame frame; /* the outermost; not on the stack, which pthread_exit() unwinds */
    struct activity activity;
    struct spin_history spins;
    struct lot_entry drain_entry; /* has a key while it stays on only because it is the last */
    int64_t trim_at;              /* 0: it has seen no surplus */
    /* Under the workers' lock. */
    struct start_arguments start;
    struct link standing_by;
};

static ALWAYS_INLINE struct context *worker_context(struct worker *worker)
{
    return &worker->queues.context;
}

static ALWAYS_INLINE struct counters *worker_counters(struct worker *worker)
{
    return &worker->queues.context.counters;
}

/* Tasks on its stack. Another thread may read too few. */
static inline unsigned worker_depth(struct worker *worker)
{
    uint64_t started = counter_read(worker_counters(worker), STARTED);
    uint64_t completed = counter_read(worker_counters(worker), COMPLETED);
    return started > completed ? (unsigned)(started - completed) : 0;
}

/* NULL if no worker has had that index. */
static inline struct worker *pool_worker(filch_pool *pool, unsigned index)
{
    return table_get(&pool->sched.contexts.by_index, index);
}

static inline unsigned pool_worker_extent(filch_pool *pool)
{
    return table_extent(&pool->sched.contexts.by_index);
}

/* The calling thread's. NULL without memory. */
static ALWAYS_INLINE struct context *pool_context(filch_pool *pool)
{
    if (filch_here.pool == pool)
        return worker_context(filch_here.worker);
    struct context *context = table_get(&pool->sched.contexts.by_thread, filch_thread_number);
    return LIKELY(context) ? context : filch_contexts_add_external(&pool->sched.contexts);
}

static inline struct context *pool_any_context(filch_pool *pool)
{
    struct context *context = pool_context(pool);
    return LIKELY(context) ? context : &pool->sched.contexts.shared;
}

#endif
