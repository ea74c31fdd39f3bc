/* How the pool reports to observe/. A pool has no probe until it needs one. */
#ifndef FILCH_POOL_PROBE_H
#define FILCH_POOL_PROBE_H

#include "pool/record.h"

enum {
    OBSERVED_BY_HOOKS = 1,
    OBSERVED_BY_SANITIZER = 2,
    OBSERVED_BY_TRACE = 4,
    OBSERVED_BY_SAMPLING = 8,
    /* The reasons to go through filch_before_task(). */
    OBSERVED_EACH_TASK = OBSERVED_BY_HOOKS | OBSERVED_BY_SANITIZER | OBSERVED_BY_TRACE
};

/* A sample under way. */
struct mark {
    int64_t since;
    uint64_t weight; /* 0: this task is no sample */
};

enum measure {
    QUEUE_WAIT,
    RUN_TIME,
    MEASURES
};

enum event_kind {
    EVENT_TASK,
    EVENT_FORK,
    EVENT_WAIT,
    EVENT_SLEEP,
    EVENT_STEAL
};

/* Something that has just ended on a worker. */
struct event {
    enum event_kind kind;
    int64_t since;  /* 0: it took no time */
    int64_t detail; /* a task's error, a filch_waiting, or how many tasks were stolen */
    uintptr_t function;
    const char *name;
};

struct probe {
    /* Whether the task of that number is a sample. It sets the sampler's next look. */
    struct mark (*pick)(struct probe *probe, struct sampler *sampler, uint64_t number);
    void (*measure)(struct probe *probe, enum measure measure, struct mark mark);
    /* What to queue in place of a plain task that is a sample; the task itself without memory. */
    struct task (*wrap)(struct probe *probe, struct task task, struct mark mark);
    /* For such a wrapper that could not be queued. */
    void (*unwrap)(struct task wrapper);
    void (*trace)(struct probe *probe, unsigned worker, const struct event *event);
    void (*destroy)(struct probe *probe);
};

/* NULL unless the pool is observed for that reason. */
static inline struct probe *pool_probe(filch_pool *pool, unsigned reason)
{
    /* A switch that publishes nothing, and then [probe]. */
    return UNLIKELY(LOAD(pool->observed, relaxed) & reason) ? LOAD(pool->probe, acquire) : NULL;
}

/* The caller's own count, which numbers its submissions. */
static ALWAYS_INLINE uint64_t context_submissions(struct context *context)
{
    return LOAD(context->counters.count[ACCEPTED], relaxed);
}

/* The one test that a submission pays for being observable. */
static ALWAYS_INLINE bool context_wants_look(struct context *context)
{
    return sampler_wants_look(&context->submissions, context_submissions(context));
}

/* When it does: the probe, if the pool samples. If nothing observes, no further look is wanted. */
struct probe *filch_pool_sampling(filch_pool *pool, struct context *context);

static inline struct mark probe_mark(struct probe *probe, struct context *context)
{
    return probe->pick(probe, &context->submissions, context_submissions(context));
}

static inline void pool_measure_wait(filch_pool *pool, struct mark mark)
{
    struct probe *probe = mark.weight ? pool_probe(pool, OBSERVED_BY_SAMPLING) : NULL;
    if (probe)
        probe->measure(probe, QUEUE_WAIT, mark);
}

#endif
