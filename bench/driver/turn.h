/* A turn is one pool running one kernel: a warm-up pass, then timed passes. */
#ifndef BENCH_TURN_H
#define BENCH_TURN_H

#include "driver/adapter.h"
#include "driver/clock.h"
#include "driver/tally.h"

struct turn {
    const struct adapter *adapter;
    const struct request *request;
    void *pool;
    long count;      /* for this pass */
    long tasks_owed; /* what the tally must reach */
    int64_t started_wall, started_cpu, wall, cpu;
    long operations;
    bool caller_works; /* it is meant to be one of the pool's threads */
    struct answer answer;
};

struct kernel {
    const char *name; /* NULL ends a table */
    void (*pass)(struct turn *turn);
    bool cold; /* one pass and no warm-up, which would hide the memory that it weighs */
};

extern const struct kernel task_kernels[], future_kernels[], fork_kernels[], loop_kernels[],
    group_kernels[], timer_kernels[], priority_kernels[];

static inline void need(bool supported)
{
    if (!supported)
        driver_skip();
}

static inline void *as_pointer(long number)
{
    return (void *)(intptr_t)number;
}

static inline long as_number(const void *pointer)
{
    return (long)(intptr_t)pointer;
}

void expect_equal(const char *what, long found, long expected);

void watch_start(struct turn *turn);
void watch_stop(struct turn *turn, long operations);
void record_latencies(struct turn *turn, int64_t *latencies, long count);
long resident_bytes(void);

/* Waits until that many more tasks have run, and fails if any more than that have. */
void await_tasks(struct turn *turn, long tasks);
void await_tasks_polling(struct turn *turn, long tasks, int64_t least_pause);

/* Starts the watch once all of the request's producers are ready, and gives each its share of the
 * pass. With in_team they are the adapter's team, if it has one. */
typedef void produce_fn(struct turn *turn, long first, long count);
void run_producers(struct turn *turn, produce_fn *produce, bool in_team);

/* Keeps every worker inside a task, so that what is submitted stays queued. */
void hold_workers(struct turn *turn);
void release_workers(struct turn *turn);

#endif
