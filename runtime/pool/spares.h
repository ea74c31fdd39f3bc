/*
 * Spares: workers beyond the pool's size that stand in for blocked ones.
 *
 * Most blocks raise the limit by one at once. A patient one does so only when the pool has
 * stalled, because a spare would defeat back-pressure or use up the reserve. Those are waits for
 * room, waits for another pool on a pool of a given size, and the last quarter of waits for the
 * pool's own work. Those last, and waits for a pool that waits for this one, get one at once for
 * awaited work that no thread has.
 */
#ifndef FILCH_POOL_SPARES_H
#define FILCH_POOL_SPARES_H

#include "atomics/ctl.h"
#include "base/parking_lot.h"
#include "filch.h"

struct context;
struct worker;

/* All relaxed: each change comes before a change of ctl, or a look for work, which fence. */
struct spares {
    OWN_LINE unsigned most;
    bool none_at_one;   /* with a max of 1, no spare may disturb the order */
    bool size_is_given; /* at creation; a resize does not change it */
    ATOMIC(bool) has_lent;
    ATOMIC(bool) wants_starvation; /* a sleeper asks to hear of work that finds no worker */
    ATOMIC(unsigned) workers_before_block;
    /* Blocked workers by kind. `waiting` is also the key for all of them being so. */
    ATOMIC(unsigned) waiting, patient, for_own_work, for_room;
    /* The latest pools of each kind; only compared. */
    ATOMIC(const filch_pool *) room_target, other_target;
    ATOMIC(const filch_pool *) awaited_by; /* so a wait for another may be one for its own work */
    ATOMIC(unsigned) for_stalls;           /* spares that stalls have brought */
    ATOMIC(unsigned) standing_in;          /* workers that run awaited work */
};

/* One worker's sleep in a filch wait. */
struct block {
    const filch_pool *target; /* only compared; or NULL */
    bool is_for_room;
    /* The rest starts as zero. */
    struct worker *worker;
    bool is_patient, is_for_own_work, has_stalled;
    uint64_t progress;
    int64_t unchanged_since;
    struct lot_entry entries[3];
};

/* The parker is unparked whenever a review is due early. */
void filch_block_start(struct block *block, struct worker *worker, struct parker *parker);
/* Before each sleep. Returns when it is next due. */
int64_t filch_block_review(struct block *block);
void filch_block_finish(struct block *block);

/* For filch_block_begin(), and the cleanup after it. They nest. */
void filch_worker_unblock(struct worker *worker);

/* For another pool's worker, which has listed some of this one's work as awaited. */
void filch_pool_note_awaited(filch_pool *pool, struct context *context, bool is_new);

/* The most spares that the pool can ever have, at its present size. */
unsigned filch_spares_possible(filch_pool *pool, struct ctl_view view);
unsigned filch_add_spares(filch_pool *pool, struct ctl_view view, unsigned limit);

/* A limit, raised by the spares that may stand in now. */
static ALWAYS_INLINE unsigned with_spares(filch_pool *pool, struct ctl_view view, unsigned limit)
{
    return LIKELY(view.blocked == 0) ? limit : filch_add_spares(pool, view, limit);
}

/* How many workers waiting work may raise the pool to. */
unsigned filch_pool_growth_limit(filch_pool *pool, struct ctl_view view);
/* Whether a blocked worker goes without a stand-in. */
bool filch_pool_lacks_spares(filch_pool *pool);
/* Whether every worker that it can have is blocked. */
bool filch_pool_is_stuck(filch_pool *pool);

/* Before a last look at either of those: work that finds no worker will wake the key, once. */
void filch_pool_watch_starvation(filch_pool *pool);
void filch_pool_report_starvation(filch_pool *pool);

static inline const void *starvation_key(const struct spares *spares)
{
    return &spares->wants_starvation;
}

#endif
