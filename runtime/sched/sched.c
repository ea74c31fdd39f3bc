#include "sched/sched.h"

#include "os/clock.h"

/* Real fences are dropped once a quick run of them has cost one thread as much as a heavy one. */
enum {
    FEWEST_FENCES = 256,
    FENCE_NS = 16, /* with the stores that it waits for */
    QUICK_FENCE_NS = 200
};

void filch_sched_init(struct sched *sched, filch_queue kind, size_t capacity)
{
    struct queue_set *queues = &sched->queues;
    fence_relax(&sched->admission_fence);
    filch_contexts_init(&sched->contexts);
    sched->idle.sleepers = &sched->contexts.by_index;
    queues->steals = kind == FILCH_QUEUE_STEALING;
    queues->permit = kind == FILCH_QUEUE_HANDOFF ? UNTIL_END : capacity ? UNTIL_START : NO_PERMIT;
    STORE(queues->capacity.limit, capacity, relaxed); /* the caller publishes the pool */
    STORE(queues->levels, LEVEL_BIT(LEVEL_NORMAL), relaxed);
    STORE(queues->hints, LEVEL_BIT(LEVEL_NORMAL), relaxed);
    LEVELS_EACH(level, ALL_LEVELS)
        fifo_init(&queues->at[level].fifo, &sched->contexts.rosters[EVERYONE]);
}

void filch_sched_destroy(struct sched *sched)
{
    LEVELS_EACH(level, ALL_LEVELS) {
        fifo_destroy(&sched->queues.at[level].fifo);
        memory_free(sched->queues.at[level].front.tasks.tasks);
    }
    filch_contexts_destroy(&sched->contexts);
}

void filch_sched_count_fence(struct sched *sched, struct context *context)
{
    if (context->is_shared || ++context->fences % FEWEST_FENCES != 0 ||
        context->fences * FENCE_NS < filch_heavy_fence_cost())
        return;
    int64_t now = filch_clock_now();
    if (now - context->fenced_since < context->fences * QUICK_FENCE_NS) {
        fence_relax(&sched->fence);
        /* Two threads that fenced against submitters at once may have left this one full. */
        fence_relax(&sched->admission_fence);
    }
    context->fences = 0;
    context->fenced_since = now;
}

void filch_sched_note_surplus(struct sched *sched)
{
    if (LOAD(sched->has_surplus, relaxed))
        return;
    STORE(sched->has_surplus, true, relaxed);
    FENCE(seq_cst); /* [fence-full] with a worker that is going to sleep */
    idle_nudge_top(&sched->idle);
}
