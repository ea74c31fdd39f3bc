/* Which of a thread's tasks are timed. Tasks are numbered by one of its counters. */
#ifndef FILCH_SCHED_SAMPLER_H
#define FILCH_SCHED_SAMPLER_H

#include "atomics/atomic.h"

struct sampler {
    /* The next task worth asking about. Anyone may zero it; relaxed, as it only prompts a look. */
    ATOMIC(uint64_t) look_at;
    /* The thread's own. The task `due` stands for the `stride` tasks before window_end. */
    uint64_t due, window_end, stride;
    uint64_t planned_from;
    int64_t planned_at;
    uint64_t random;
};

static inline bool sampler_wants_look(struct sampler *sampler, uint64_t number)
{
    return number >= LOAD(sampler->look_at, relaxed);
}

/* How many tasks, from that one on, need no look. */
static inline uint64_t sampler_distance(struct sampler *sampler, uint64_t number)
{
    uint64_t look_at = LOAD(sampler->look_at, relaxed);
    return look_at > number ? look_at - number : 0;
}

#endif
