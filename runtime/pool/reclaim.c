/*
 * Giving memory back after a burst.
 *
 * Unmapping must wait for a grace period, which the application's own readers can prolong without
 * limit, even while they wait for this pool. So a thread of its own does the waiting, and then
 * ends.
 */
#include "base/rcu.h"
#include "base/slab.h"
#include "pool/pool.h"

enum {
    WORTH_A_THREAD = 256 * 1024 /* bytes */
};

static void *reclaim(void *garbage)
{
    filch_pages_discard(garbage);
    filch_cells_trim();
    filch_rcu_synchronize();
    filch_pages_unmap(garbage);
    return NULL;
}

static size_t bytes_in(const struct pages *list)
{
    size_t bytes = 0;
    for (; list; list = list->next)
        bytes += list->bytes;
    return bytes;
}

static bool start_reclaiming(filch_pool *pool)
{
    if (!filch_rcu_usable() ||
        (pool->reclaim.has_thread && pthread_tryjoin_np(pool->reclaim.thread, NULL) != 0))
        return false;
    pool->reclaim.has_thread =
        filch_thread_start(&pool->factory, &pool->reclaim.thread, reclaim, pool->reclaim.garbage);
    return pool->reclaim.has_thread;
}

void filch_pool_trim(filch_pool *pool, struct runner *runner)
{
    if (!LOAD(pool->sched.has_surplus, relaxed) && !(runner && deque_has_grown(&runner->deque)))
        return;
    /* While tasks remain they will leave more behind, and a later trim must come for that. */
    if (filch_pool_is_quiet(pool))
        STORE(pool->sched.has_surplus, false, relaxed);

    lock_acquire(&pool->reclaim.lock);
    annotate_acquire(&pool->reclaim);
    filch_sched_trim(&pool->sched, runner, &pool->reclaim.garbage);
    if (filch_cells_end_burst() || bytes_in(pool->reclaim.garbage) >= WORTH_A_THREAD) {
        if (start_reclaiming(pool)) {
            pool->reclaim.garbage = NULL;
        } else {
            /* A thief that still reads these finds zeros, and loses its CAS. */
            filch_pages_discard(pool->reclaim.garbage);
            filch_cells_trim();
        }
    }
    annotate_release(&pool->reclaim);
    lock_release(&pool->reclaim.lock);
}

void filch_pool_end_reclaiming(filch_pool *pool)
{
    filch_pages_unmap(pool->reclaim.garbage);
    if (!pool->reclaim.has_thread)
        return;
    /* It would be waiting for us. It has nothing of the pool's, and ends when our section does. */
    if (filch_rcu_in_section())
        pthread_detach(pool->reclaim.thread);
    else
        filch_thread_join(pool->reclaim.thread);
}
