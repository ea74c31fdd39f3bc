#include "pool/reclaim.h"

#include "base/rcu.h"
#include "base/slab.h"
#include "pool/worker.h"
#include "sched/take.h"

enum {
    WORTH_A_THREAD = 256 * 1024 /* bytes */
};

/* Many times what a grace period takes, unless the program's own readers prolong it. */
#define JOIN_TIME (50 * MILLISECOND)

static void *unmap_later(void *garbage)
{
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

static void lock(struct reclaimer *reclaimer)
{
    lock_acquire(&reclaimer->lock);
    annotate_acquire(reclaimer);
}

static void unlock(struct reclaimer *reclaimer)
{
    annotate_release(reclaimer);
    lock_release(&reclaimer->lock);
}

static void add_garbage(filch_pool *pool, struct pages *garbage)
{
    struct reclaimer *reclaimer = &pool->reclaimer;
    filch_pages_discard(
        garbage); /* a thief that still reads these finds zeros, and loses its CAS */
    lock(reclaimer);
    pages_move_all(&garbage, &reclaimer->garbage);
    bool starts = !reclaimer->is_starting && bytes_in(garbage) >= WORTH_A_THREAD;
    reclaimer->is_starting |= starts;
    if (!starts)
        reclaimer->garbage = garbage;
    unlock(reclaimer);
    if (!starts)
        return;

    if (!reclaimer->has_thread || filch_thread_try_join(reclaimer->thread)) {
        reclaimer->has_thread =
            filch_rcu_usable() &&
            filch_thread_start(&pool->threads.factory, &reclaimer->thread, unmap_later, garbage);
        garbage = reclaimer->has_thread ? NULL : garbage;
    }
    lock(reclaimer);
    pages_move_all(&reclaimer->garbage, &garbage);
    reclaimer->is_starting = false;
    unlock(reclaimer);
}

void filch_worker_trim(struct worker *worker)
{
    struct sched *sched = &worker->pool->sched;
    struct pages *garbage = NULL;
    worker->trim_at = 0;
    worker_shrink(&worker->queues, false, &garbage);
    filch_slab_flush();

    /* Relaxed: a hint. While tasks remain they will leave more behind, which needs a later trim. */
    if (LOAD(sched->has_surplus, relaxed) && EXCHANGE(sched->has_surplus, false, relaxed)) {
        bool has_more = filch_sched_has_work(sched, worker_context(worker));
        has_more |= filch_contexts_trim(&sched->contexts, &garbage);
        has_more |= filch_slab_trim();
        LEVELS_EACH(level, queues_levels(&sched->queues))
            fifo_trim(&sched->queues.at[level].fifo, &garbage);
        if (has_more)
            STORE(sched->has_surplus, true, relaxed);
    }
    if (garbage)
        add_garbage(worker->pool, garbage);
}

void filch_reclaimer_end(struct reclaimer *reclaimer)
{
    filch_pages_unmap(reclaimer->garbage);
    if (!reclaimer->has_thread)
        return;
    int64_t deadline = deadline_after(JOIN_TIME);
    for (unsigned round = 0; !filch_thread_try_join(reclaimer->thread); filch_backoff(&round)) {
        if (filch_clock_now() > deadline) {
            filch_thread_detach(reclaimer->thread);
            return;
        }
    }
}
