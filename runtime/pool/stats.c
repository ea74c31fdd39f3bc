/* A pool's statistics, from its threads' counters. */
#include "base/minmax.h"
#include "pool/worker.h"

/* While tasks move, the counts are of different moments, and a difference may come out negative. */
static uint64_t difference(uint64_t more, uint64_t fewer)
{
    return more > fewer ? more - fewer : 0;
}

/* A task may start before its submitter has counted it. The result never falls. */
static uint64_t count_accepted_tasks(filch_pool *pool, const uint64_t sums[COUNTS])
{
    uint64_t later[COUNTS]; /* so that every repeat which has started is among them */
    uint64_t repeats = filch_contexts_sum(&pool->sched.contexts, COUNT_BIT(REPEATED), later);
    uint64_t accepted =
        max_of(sums[ACCEPTED], difference(sums[STARTED] + sums[DROPPED] + sums[LAPSED], repeats));
    /* Relaxed: it publishes nothing. */
    uint64_t reported = LOAD(pool->most_accepted, relaxed);
    while (reported < accepted && !CAS(pool->most_accepted, &reported, accepted, relaxed, relaxed))
        continue;
    return max_of(reported, accepted);
}

void filch_pool_stats(filch_pool *pool, filch_stats *stats)
{
    if (!stats)
        return;
    *stats = (filch_stats){0};
    if (!pool)
        return;

    uint64_t sums[COUNTS];
    filch_contexts_sum(&pool->sched.contexts, COUNT_BIT(COUNTS) - COUNT_BIT(ACCEPTED), sums);
    for (unsigned i = pool_worker_extent(pool); i-- > 0;)
        stats->active += pool_worker(pool, i) && worker_depth(pool_worker(pool, i)) > 0;
    stats->workers = ctl_load(&pool->ctl).workers;
    /* Whoever starts a worker raises this a moment after the worker can be seen. */
    stats->largest = LOAD(pool->workers.largest, relaxed);
    stats->scheduled = difference(sums[HELD], sums[RELEASED]);
    stats->accepted = count_accepted_tasks(pool, sums);
    stats->queued = difference(stats->accepted + sums[REPEATED],
                               sums[STARTED] + sums[DROPPED] + sums[LAPSED] + stats->scheduled);
    stats->queued_high = min_of((uint64_t)max_of((int64_t)sums[QUEUED_HIGH], 0), stats->queued);
    stats->queued_low =
        min_of((uint64_t)max_of((int64_t)sums[QUEUED_LOW], 0), stats->queued - stats->queued_high);
    stats->completed = sums[COMPLETED];
    stats->failed = sums[FAILED];
    stats->dropped = sums[DROPPED];
    stats->rejected = sums[REJECTED];
    stats->steals = sums[STEALS];
    stats->parks = sums[PARKS];
}
