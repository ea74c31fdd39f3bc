#include "pool/spares.h"

#include "base/minmax.h"
#include "pool/process.h"
#include "pool/signal.h"
#include "sched/push.h"
#include "sched/take.h"

#define STALL_TIME (10 * MILLISECOND)

enum {
    FEWEST_TO_SAVE_FOR = 8, /* waits for the pool's own work */
    MOST_DOUBLINGS = 32
};

/* ---- Limits ---- */

unsigned filch_spares_possible(filch_pool *pool, struct ctl_view view)
{
    return pool->spares.none_at_one && view.max == 1 ? 0 : pool->spares.most;
}

static bool waits_take_up(struct spares *spares, unsigned quarters)
{
    unsigned waits = LOAD(spares->for_own_work, relaxed);
    return waits > FEWEST_TO_SAVE_FOR && waits > spares->most * quarters / 4;
}

/* The spares that are left are kept for awaited work, and for stalls. */
static bool is_in_reserve(struct spares *spares)
{
    return waits_take_up(spares, 3);
}

/* The patient waits may well be for that very work, directly or by way of another pool. */
static bool awaited_work_cannot_wait(filch_pool *pool)
{
    struct spares *spares = &pool->spares;
    const filch_pool *awaited_by = LOAD(spares->awaited_by, relaxed);
    return queues_have_listed(&pool->sched.queues, AWAITED) &&
           (is_in_reserve(spares) ||
            (awaited_by && awaited_by == LOAD(spares->other_target, relaxed)));
}

unsigned filch_add_spares(filch_pool *pool, struct ctl_view view, unsigned limit)
{
    int64_t entitled = view.blocked;
    if (view.state < STOP && !awaited_work_cannot_wait(pool))
        entitled = max_of(entitled - LOAD(pool->spares.patient, relaxed), 0);
    return min_of(limit + min_of(entitled, filch_spares_possible(pool, view)), CTL_COUNT_MAX);
}

unsigned filch_pool_growth_limit(filch_pool *pool, struct ctl_view view)
{
    if (view.state >= STOP) /* one that is not blocked is enough to drop what is in transit */
        return view.state == STOP ? with_spares(pool, view, 1) : 0;
    unsigned limit = pool->ctl.grows_when_busy ? view.max : view.core > 0 ? view.core : 1;
    if (view.blocked == 0)
        return limit;

    /* Workers that a full queue added get stand-ins too. */
    limit = max_of(limit, min_of(LOAD(pool->spares.workers_before_block, relaxed), view.max));
    unsigned raised = with_spares(pool, view, limit);
    /*
     * In a chain of waits, each spare would take the next child and so block its parent, and all
     * would be gone before a waiter at the end of its stack needed one. So once many wait for the
     * pool's own work, a spare comes only when no worker is left running.
     */
    return waits_take_up(&pool->spares, 1) ? min_of(raised, max_of(limit, view.blocked + 1))
                                           : raised;
}

bool filch_pool_lacks_spares(filch_pool *pool)
{
    struct ctl_view view = ctl_load(&pool->ctl);
    return view.blocked > filch_spares_possible(pool, view) ||
           (view.blocked > 0 && threads_are_short(&pool->threads));
}

bool filch_pool_is_stuck(filch_pool *pool)
{
    struct ctl_view view = ctl_load(&pool->ctl);
    return view.blocked >= view.workers && (view.workers >= filch_pool_growth_limit(pool, view) ||
                                            threads_are_short(&pool->threads));
}

void filch_pool_watch_starvation(filch_pool *pool)
{
    STORE(pool->spares.wants_starvation, true, relaxed);
    fence_seldom(&pool->sched.fence);
}

void filch_pool_report_starvation(filch_pool *pool)
{
    FENCE(seq_cst); /* [fence-full] with filch_pool_watch_starvation() */
    if (LOAD(pool->spares.wants_starvation, relaxed) &&
        EXCHANGE(pool->spares.wants_starvation, false, relaxed))
        filch_wake_all(starvation_key(&pool->spares));
}

void filch_pool_note_awaited(filch_pool *pool, struct context *context, bool is_new)
{
    if (!is_new && LOAD(pool->spares.awaited_by, relaxed))
        return;
    STORE(pool->spares.awaited_by, (const filch_pool *)filch_here.pool, relaxed);
    FENCE(seq_cst); /* [grow] a worker that blocks later finds the work listed */
    if (ctl_load(&pool->ctl).blocked > 0)
        filch_pool_recheck(pool, context);
}

/* ---- Blocking ---- */

static void block_worker(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    if (worker->blocks++ == 0) {
        STORE(worker->activity.blocked_since, filch_clock_coarse(), relaxed);
        worker_leave_search(worker);
        struct ctl_view view = ctl_adjust(&pool->ctl, 0, 1);
        if (view.blocked == 1)
            STORE(pool->spares.workers_before_block, view.workers, relaxed);
        STORE(pool->spares.has_lent, true, relaxed);
    }
    if (UNLIKELY(worker->start.searches)) { /* it is still in worker_start */
        worker->start.searches = false;
        STORE(pool->workers.is_starting, false, relaxed); /* [grow] */
    }
    filch_pool_recheck(pool, worker_context(worker));
}

void filch_worker_unblock(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    ASSERT(worker->blocks > 0);
    if (--worker->blocks > 0)
        return;
    STORE(worker->activity.blocked_since, 0, relaxed);
    struct ctl_view view = ctl_adjust(&pool->ctl, 0, -1);
    if (view.state != FORKED && view.workers > with_spares(pool, view, view.max))
        filch_pool_shed_sleeper(pool);
}

void filch_block_begin(void)
{
    if (!filch_here.pool)
        return;
    filch_here.frame->blocks++;
    filch_here.frame->needs_cleanup = true;
    block_worker(filch_here.worker);
    filch_pool_retry_in_place(filch_here.pool);
}

void filch_block_end(void)
{
    if (!filch_here.pool || filch_here.frame->blocks == 0)
        return;
    filch_here.frame->blocks--;
    filch_worker_unblock(filch_here.worker);
}

/* ---- Sleeps in filch's own waits ---- */

static const void *all_waiting_key(const filch_pool *pool)
{
    return (const char *)pool + offsetof(filch_pool, spares.waiting);
}

/* Workers that wait for room in a third pool are passing back-pressure on, and need no help. */
static bool all_are_waiting(filch_pool *pool, const void *asker)
{
    struct spares *spares = &pool->spares;
    const filch_pool *target = LOAD(spares->room_target, relaxed);
    unsigned waiting = LOAD(spares->waiting, relaxed);
    return waiting > 0 && waiting >= ctl_load(&pool->ctl).workers &&
           (LOAD(spares->for_room, relaxed) == 0 || target == asker || target == pool);
}

void filch_block_start(struct block *block, struct worker *worker, struct parker *parker)
{
    filch_pool *pool = worker->pool;
    struct spares *spares = &pool->spares;
    block->worker = worker;
    block->is_for_own_work = block->target && !block->is_for_room &&
                             (block->target == pool || LOAD(spares->awaited_by, relaxed));
    if (block->target && block->target != pool && !block->is_for_room)
        STORE(spares->other_target, block->target, relaxed);
    if (block->is_for_own_work) {
        FETCH_ADD(spares->for_own_work, 1, relaxed);
    } else if (block->is_for_room) {
        FETCH_ADD(spares->for_room, 1, relaxed);
        STORE(spares->room_target, block->target, relaxed);
    }
    block->is_patient = worker->blocks == 0 &&
                        (block->is_for_room || (block->is_for_own_work && is_in_reserve(spares)) ||
                         (block->target && block->target != pool && spares->size_is_given));
    if (block->is_patient)
        FETCH_ADD(spares->patient, 1, relaxed);

    const void *keys[] = {retry_key(&pool->threads),
                          block->is_patient ? starvation_key(spares) : NULL,
                          block->is_patient ? all_waiting_key(block->target) : NULL};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        block->entries[i] = (struct lot_entry){.key = keys[i], .parker = parker};
        filch_lot_enter(&block->entries[i]);
    }
    unsigned waiting = FETCH_ADD(spares->waiting, 1, relaxed) + 1;
    block_worker(worker);
    if (waiting >= ctl_load(&pool->ctl).workers)
        filch_wake_all(all_waiting_key(pool));
}

/* NEVER if no work is queued, and 0 if the pool has stalled. */
static int64_t find_stall(struct block *block, filch_pool *pool)
{
    struct context *context = worker_context(block->worker);
    if (!filch_sched_has_work(&pool->sched, context)) {
        block->unchanged_since = 0;
        filch_pool_watch_starvation(pool);
        if (!filch_sched_has_work(&pool->sched, context))
            return NEVER;
    }
    /* Unless the reserve holds it back, a wait for the pool's own work need not be patient. */
    if (!(block->is_for_own_work && is_in_reserve(&pool->spares)) &&
        ((block->is_for_own_work && block->target == pool) ||
         filch_ask_pool(block->target, all_are_waiting, pool)))
        return 0;

    uint64_t sums[COUNTS];
    uint64_t progress =
        filch_contexts_sum(&pool->sched.contexts, COUNT_BIT(STARTED) | COUNT_BIT(COMPLETED), sums);
    int64_t now = filch_clock_now();
    if (!block->unchanged_since || progress != block->progress) {
        block->unchanged_since = now;
        block->progress = progress;
    }
    unsigned for_stalls = LOAD(pool->spares.for_stalls, relaxed);
    if (now < block->unchanged_since + (STALL_TIME << min_of(for_stalls, MOST_DOUBLINGS)) ||
        !CAS(pool->spares.for_stalls, &for_stalls, for_stalls + 1, relaxed, relaxed))
        /* Such spares may go meanwhile, so it looks again when it has waited half as long again. */
        return now + max_of(STALL_TIME, (now - block->unchanged_since) / 2);
    block->has_stalled = true;
    return 0;
}

int64_t filch_block_review(struct block *block)
{
    filch_pool *pool = block->worker->pool;
    int64_t next = block->is_patient ? find_stall(block, pool) : NEVER;
    if (next == 0) {
        next = NEVER;
        block->is_patient = false;
        FETCH_SUB(pool->spares.patient, 1, relaxed);
        filch_pool_recheck(pool, worker_context(block->worker));
    }
    return timer_thread_exists(&pool->timer_thread) ? next
                                                    : min_of(next, filch_pool_retry_workers(pool));
}

void filch_block_finish(struct block *block)
{
    filch_pool *pool = block->worker->pool;
    struct spares *spares = &pool->spares;
    FETCH_SUB(spares->waiting, 1, relaxed);
    filch_worker_unblock(block->worker);
    if (block->is_patient) {
        unsigned patient = FETCH_SUB(spares->patient, 1, relaxed) - 1;
        /* Between the two changes, another blocked worker seemed to be owed no stand-in. */
        FENCE(seq_cst); /* [grow] */
        if (ctl_load(&pool->ctl).blocked > patient)
            filch_pool_recheck(pool, worker_context(block->worker));
    }
    if (block->has_stalled)
        FETCH_SUB(spares->for_stalls, 1, relaxed);
    if (block->is_for_own_work || block->is_for_room)
        FETCH_SUB(*(block->is_for_room ? &spares->for_room : &spares->for_own_work), 1, relaxed);
    for (size_t i = 0; i < sizeof block->entries / sizeof *block->entries; i++)
        filch_lot_leave(&block->entries[i]);
}
