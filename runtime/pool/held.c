#include "pool/held.h"

#include "base/minmax.h"
#include "pool/ending.h"
#include "pool/liveness.h"
#include "pool/signal.h"

enum {
    JOBS_PER_TURN = 128,
    FIRINGS_AT_ONCE = 256,
    DENSE_FIRINGS = 8, /* so many at one wake-up: waking for each would cost more than they do */
};

#define DENSE_SPACING (250 * MICROSECOND)

unsigned filch_held_shard(void)
{
    return (filch_here.worker ? filch_here.worker->index + SHARDS / 2 : filch_thread_number) %
           SHARDS;
}

unsigned filch_held_shard_in_turn(void)
{
    static _Thread_local unsigned jobs;
    return (filch_held_shard() + jobs++ / JOBS_PER_TURN) % SHARDS;
}

static NOINLINE filch_status prepare_slowly(filch_pool *pool, unsigned index)
{
    if (pool_state(pool) != RUNNING)
        return FILCH_ESHUTDOWN;
    struct shard *shard = held_lock(&pool->held, index);
    if (!LOAD(shard->wheel, relaxed))
        STORE(shard->wheel, memory_zeroed(sizeof(struct wheel)), relaxed);
    filch_status status = LOAD(shard->wheel, relaxed) ? FILCH_OK : FILCH_ENOMEM;
    shard_unlock(shard);
    if (status)
        return status;

    struct context *context = pool_hold(pool);
    if (filch_timer_thread_start(pool))
        filch_pool_ensure_worker(pool); /* to claim the deadline; the timer does not depend on it */
    else
        status = FILCH_ETHREAD;
    pool_release(context);
    return status;
}

filch_status filch_timers_prepare(filch_pool *pool, unsigned shard)
{
    return LIKELY(LOAD(pool->held.shards[shard].wheel, relaxed) &&
                  timer_thread_exists(&pool->timer_thread) && LOAD(pool->live, relaxed) > 0)
               ? FILCH_OK
               : prepare_slowly(pool, shard);
}

/* ---- Deadlines ---- */

/* True if it did. */
static bool lower_earliest(filch_pool *pool, int64_t deadline)
{
    int64_t earliest = LOAD(pool->held.earliest, relaxed); /* the shard's lock orders it */
    do {
        if (deadline >= earliest || deadline >= TIMER_NEVER)
            return false;
    } while (!CAS(pool->held.earliest, &earliest, deadline, seq_cst, relaxed)); /* [planned] */
    if (deadline < LOAD(pool->timer_thread.planned, seq_cst))                   /* [planned] */
        timer_thread_nudge(&pool->timer_thread);
    return true;
}

void filch_timers_expect(filch_pool *pool, int64_t deadline)
{
    if (UNLIKELY(lower_earliest(pool, deadline)) && !idle_searchers(idle_peek(&pool->sched.idle)))
        idle_nudge_top(&pool->sched.idle);
}

/* Relaxed: it only saves time, since there is the timer thread to fall back on. */
int64_t filch_timers_claim_deadline(filch_pool *pool)
{
    struct held *held = &pool->held;
    int64_t deadline = max_of(held_next_deadline(held), LOAD(held->not_before, relaxed));
    int64_t claimed = deadline == NEVER ? NEVER : LOAD(held->claimed, relaxed);
    if (deadline >= claimed || !CAS(held->claimed, &claimed, deadline, relaxed, relaxed))
        return NEVER;
    return deadline;
}

void filch_timers_release_deadline(filch_pool *pool, int64_t claimed)
{
    if (claimed != NEVER)
        CAS(pool->held.claimed, &claimed, NEVER, relaxed, relaxed);
}

static unsigned shards_in_use(struct held *held)
{
    return FETCH_OR(held->in_use, 0, acq_rel); /* [in-use] */
}

/* ---- Firing ---- */

struct firing {
    filch_pool *pool;
    struct context *context;
    int64_t now;
    int64_t next[SHARDS]; /* each shard's earliest deadline, as last seen */
    unsigned count;
    struct ending ending;
};

/* Fires the shard's timers up to that time. */
static void fire_shard(struct firing *firing, unsigned index, int64_t until)
{
    struct shard *shard = held_lock(&firing->pool->held, index);
    struct wheel *wheel = LOAD(shard->wheel, relaxed);
    for (struct timer *timer; wheel && firing->count < FIRINGS_AT_ONCE &&
                              (timer = filch_wheel_take_due(wheel, until));) {
        if (timer->job.ops->fire(&timer->job, firing->now, firing->context, &firing->ending))
            firing->count++;
        else
            filch_wheel_add(wheel, timer);
    }
    firing->next[index] = wheel ? filch_wheel_next_deadline(wheel) : NEVER;
    shard_unlock(shard);
}

/* In order of deadline across the shards. Returns the earliest that is left. */
static int64_t fire_due(struct firing *firing)
{
    for (unsigned i = 0; i < SHARDS; i++)
        firing->next[i] = NEVER;
    for (unsigned left = shards_in_use(&firing->pool->held); left; left &= left - 1)
        fire_shard(firing, __builtin_ctz(left), -1);
    for (;;) {
        unsigned first = 0;
        int64_t second = NEVER;
        for (unsigned i = 1; i < SHARDS; i++) {
            second = min_of(second, max_of(firing->next[i], firing->next[first]));
            first = firing->next[i] < firing->next[first] ? i : first;
        }
        if (firing->next[first] > firing->now || firing->count == FIRINGS_AT_ONCE)
            return firing->next[first];
        fire_shard(firing, first, min_of(second, firing->now));
    }
}

void filch_timers_fire(filch_pool *pool, struct worker *worker)
{
    struct held *held = &pool->held;
    static _Thread_local unsigned round;
    if (!lock_try(&held->firing)) {
        filch_backoff(&round); /* our caller will be back at once if the holder was preempted */
        return;
    }
    round = 0;
    pool_open(pool);
    STORE(held->earliest, NEVER, release); /* [due] */
    struct firing firing = {.pool = pool, .context = pool_any_context(pool)};
    firing.now = filch_clock_now();
    int64_t next = fire_due(&firing);
    if (firing.count >= DENSE_FIRINGS && next > firing.now)
        STORE(held->not_before, firing.now + DENSE_SPACING, relaxed);
    lower_earliest(pool, next);
    lock_release(&held->firing);

    ending_settle(&firing.ending);
    filch_callbacks_hand_over(pool, &firing.ending);
    if (worker)
        worker_start_search(worker);
    if (firing.count > 0)
        pool_announce(pool, firing.context);
    pool_close(pool);
}

/* ---- All of them ---- */

struct visitor {
    void (*visit)(struct job *job, void *arg);
    void *arg;
};

static void visit_timer(struct timer *timer, void *arg)
{
    const struct visitor *visitor = arg;
    visitor->visit(&timer->job, visitor->arg);
}

static void visit_list(struct link *list, const struct visitor *visitor)
{
    LIST_EACH(link, list)
        visitor->visit(CONTAINER_OF(link, struct job, link), visitor->arg);
}

void filch_held_each(struct held *held, enum held_kinds kinds,
                     void (*visit)(struct job *job, void *arg), void *arg)
{
    struct visitor visitor = {visit, arg};
    for (unsigned left = shards_in_use(held); left; left &= left - 1) {
        struct shard *shard = held_lock(held, __builtin_ctz(left));
        if (kinds & ALL_BUT_PROMISES) {
            if (LOAD(shard->wheel, relaxed))
                filch_wheel_each(LOAD(shard->wheel, relaxed), visit_timer, &visitor);
            visit_list(&shard->untimed, &visitor);
        }
        if (kinds & PROMISES)
            visit_list(&shard->promises, &visitor);
        shard_unlock(shard);
    }
}

static void sweep(struct job *job, void *ending)
{
    job->ops->sweep(job, ending);
}

void filch_held_sweep(struct held *held, enum held_kinds kinds, struct ending *ending)
{
    filch_held_each(held, kinds, sweep, ending);
}

bool filch_held_has_promises(struct held *held)
{
    bool has_promises = false;
    for (unsigned left = shards_in_use(held); left && !has_promises; left &= left - 1) {
        struct shard *shard = held_lock(held, __builtin_ctz(left));
        has_promises = !list_is_empty(&shard->promises);
        shard_unlock(shard);
    }
    return has_promises;
}

void filch_held_destroy(struct held *held)
{
    for (unsigned i = 0; i < SHARDS; i++)
        memory_free(LOAD(held->shards[i].wheel, relaxed));
}
