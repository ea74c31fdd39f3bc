/*
 * What a seed chooses. The runnable thread with the highest priority runs, and at a few random
 * change points the running one goes to the bottom: Burckhardt and others' PCT. That keeps a thread
 * stopped for long, which finds ordering bugs far sooner than switching at random does.
 *
 * Seeds differ in how dense the change points are, among calls and among atomic steps. They thin
 * out as a run goes on, since each costs a real context switch.
 */
#ifndef FILCH_SIM_POLICY_H
#define FILCH_SIM_POLICY_H

#include "base/minmax.h"

#include <stdbool.h>

enum {
    CHANGES_PER_THINNING = 256,
    WIDEST_CALL_GAP =
        64, /* so that a thread which polls keeps the others out only for microseconds */
    WIDEST_STEP_GAP = 1 << 16
};

struct policy {
    uint64_t random;
    int64_t call_gap, step_gap;     /* the mean, at first */
    int64_t calls_left, steps_left; /* until the next change point */
    int64_t changes;
    int64_t lowest_priority;
};

/* From 0 to bound - 1, by Steele, Lea and Flood's SplitMix64. */
static inline int64_t policy_draw(struct policy *policy, int64_t bound)
{
    uint64_t bits = policy->random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (int64_t)((bits ^ bits >> 31) % (uint64_t)bound);
}

static inline int64_t policy_thinning(const struct policy *policy)
{
    return 1 + policy->changes / CHANGES_PER_THINNING;
}

static inline int64_t policy_distance(struct policy *policy, int64_t gap, int64_t widest)
{
    return 1 + policy_draw(policy, 2 * min_of(gap * policy_thinning(policy), widest));
}

/* Whether a thread that has just become runnable gets its turn before the next change point. */
static inline bool policy_preempts(struct policy *policy)
{
    return policy_draw(policy, policy_thinning(policy)) == 0;
}

static inline void policy_plan_call(struct policy *policy)
{
    policy->calls_left = policy_distance(policy, policy->call_gap, WIDEST_CALL_GAP);
}

static inline void policy_plan_step(struct policy *policy)
{
    policy->steps_left = policy_distance(policy, policy->step_gap, WIDEST_STEP_GAP);
}

static inline void policy_init(struct policy *policy, uint64_t seed)
{
    *policy = (struct policy){.random = seed};
    policy->call_gap = 1 << policy_draw(policy, 7);
    policy->step_gap = 8 << policy_draw(policy, 10);
    policy_plan_call(policy);
    policy_plan_step(policy);
}

static inline int64_t policy_fresh_priority(struct policy *policy)
{
    return policy_draw(policy, INT64_MAX);
}

static inline int64_t policy_bottom_priority(struct policy *policy)
{
    return --policy->lowest_priority;
}

/* Without a fresh one now and then, threads would soon only take turns. */
static inline int64_t policy_priority_on_waking(struct policy *policy, int64_t priority)
{
    return policy_draw(policy, 2) ? policy_fresh_priority(policy) : priority;
}

#endif
