/*
 * The jobs that a pool holds outside its queues: timers, tasks that wait for prerequisites, open
 * promises, and groups with a cap. Deadlines and shutdowns find them all here.
 *
 * They are spread over shards, each with a lock, so that threads seldom meet. A job stays with the
 * shard that it was given. Whoever ends a held job takes that lock before going on, so the holder
 * of the lock may use any job that it finds there.
 *
 * `earliest` is never later than any deadline. Arming lowers it after filing the timer. Firing
 * raises it, and then lowers it again from each shard in turn; so the shard's lock decides which
 * of the two sees the other. A cancel leaves it alone, which costs one idle wake-up at most.
 */
#ifndef FILCH_POOL_HELD_H
#define FILCH_POOL_HELD_H

#include "atomics/lock.h"
#include "sched/wheel.h"

enum {
    SHARDS = 16
};

struct worker;

struct shard {
    OWN_LINE struct lock lock;
    struct link untimed, promises;
    ATOMIC(struct wheel *) wheel; /* NULL until its first timer; relaxed, as the lock orders it */
};

struct held {
    OWN_LINE ATOMIC(int64_t) earliest;
    /* Relaxed hints. */
    ATOMIC(int64_t) not_before; /* while deadlines are dense, no thread wakes for one before this */
    ATOMIC(int64_t) claimed;    /* a sleeping worker will wake by then */
    /*
     * A bit for each shard that has ever been locked. [in-use] A visitor of them all reads it by an
     * update, so a thread that it misses sees whatever the visitor changed beforehand.
     */
    ATOMIC(unsigned) in_use;

    OWN_LINE struct lock firing; /* only tried: one thread at a time keeps the order */
    struct shard shards[SHARDS];
};

/* The calling thread's own. */
unsigned filch_held_shard(void);
/* For jobs that workers soon remove, so that they mostly use another than the submitter does. */
unsigned filch_held_shard_in_turn(void);
/* Before a timer is given that shard. FILCH_OK, FILCH_ENOMEM, FILCH_ETHREAD or FILCH_ESHUTDOWN. */
filch_status filch_timers_prepare(filch_pool *pool, unsigned shard);

static inline struct shard *held_lock(struct held *held, unsigned shard)
{
    if (UNLIKELY(!(LOAD(held->in_use, acquire) >> shard & 1))) /* [in-use] */
        FETCH_OR(held->in_use, 1U << shard, acq_rel);
    lock_acquire(&held->shards[shard].lock);
    return &held->shards[shard];
}

static inline void shard_unlock(struct shard *shard)
{
    lock_release(&shard->lock);
}

/* These three are under the lock. */
static inline void shard_add_untimed(struct shard *shard, struct job *job)
{
    ASSERT(lock_is_held(&shard->lock) && !list_is_linked(&job->link));
    list_append(&shard->untimed, &job->link);
}

static inline void shard_add_timer(struct shard *shard, struct timer *timer)
{
    ASSERT(lock_is_held(&shard->lock) && !list_is_linked(&timer->job.link));
    filch_wheel_add(LOAD(shard->wheel, relaxed), timer);
}

static inline void shard_remove(struct shard *shard, struct job *job)
{
    ASSERT(lock_is_held(&shard->lock));
    if (list_is_linked(&job->link))
        list_remove(&job->link);
}

static inline void held_remove(struct held *held, unsigned shard, struct job *job)
{
    shard_remove(held_lock(held, shard), job);
    shard_unlock(&held->shards[shard]);
}

/* After adding a timer and unlocking: it will be seen to by its deadline. */
void filch_timers_expect(filch_pool *pool, int64_t deadline);

/* [due] Acquire: wait_idle sees either a deadline that has passed, or that firing is under way. */
static inline int64_t held_next_deadline(struct held *held)
{
    return LOAD(held->earliest, acquire);
}

/*
 * One sleeping worker claims the next deadline, so that a due timer costs one wake-up and not two
 * in a row. Returns when to wake and fire, which is NEVER for the others.
 */
int64_t filch_timers_claim_deadline(filch_pool *pool);
void filch_timers_release_deadline(filch_pool *pool, int64_t claimed);
/* Fires some of what is due. A worker that passes itself is a searcher afterwards. */
void filch_timers_fire(filch_pool *pool, struct worker *worker);

enum held_kinds {
    ALL_BUT_PROMISES = 1,
    PROMISES = 2,
    ALL_HELD = ALL_BUT_PROMISES | PROMISES
};

/* Under each shard's lock in turn. */
void filch_held_each(struct held *held, enum held_kinds kinds,
                     void (*visit)(struct job *job, void *arg), void *arg);
/* After a change of state: calls each job's sweep. One that is added later sees the change. */
void filch_held_sweep(struct held *held, enum held_kinds kinds, struct ending *ending);
bool filch_held_has_promises(struct held *held);
void filch_held_destroy(struct held *held);

#endif
