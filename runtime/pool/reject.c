/* What becomes of a task that finds workers and queue saturated. */
#include "pool/run.h"
#include "pool/submit.h"
#include "pool/wait.h"

/* Each look takes the count's line from the workers, so a blocked producer looks seldom. */
enum {
    ROOM_SPIN_GAP = 64
};

struct room_wait {
    filch_pool *pool;
    filch_status (*attempt)(void *context, bool sleepy);
    void *context;
    filch_status status;
    bool is_waiter;
};

static bool attempt_again(void *context, bool sleepy)
{
    struct room_wait *wait = context;
    filch_pool *pool = wait->pool;
    if (sleepy) {
        if (!wait->is_waiter)
            FETCH_ADD(pool->room_waiters, 1, seq_cst); /* [capacity-relay] */
        wait->is_waiter = true;
        capacity_want(&pool->room);
    }
    wait->status = wait->attempt(wait->context, sleepy);

    /* A hand-off that finds no thread gives its place back, and that wakes us straight away. */
    if (sleepy && wait->status == FILCH_EFULL && LOAD(pool->thread_failed, relaxed))
        parker_park(&(struct parker){0}, deadline_after(MILLISECOND));
    return wait->status != FILCH_EFULL;
}

/* A free place wakes one producer only, so each passes the turn on as it leaves. */
static void relay(filch_pool *pool)
{
    /* [capacity-relay] With the addition: a producer that we miss has yet to look for itself. */
    if (FETCH_SUB(pool->room_waiters, 1, seq_cst) == 1)
        return;
    capacity_want(&pool->room);
    if (capacity_has_permit(&pool->room) && capacity_claim_wanted(&pool->room))
        filch_wake_first(&pool->room);
}

filch_status filch_pool_await_room(filch_pool *pool, filch_status (*attempt)(void *, bool sleepy),
                                   void *context, const void *key, int64_t deadline)
{
    struct room_wait wait = {pool, attempt, context, FILCH_EFULL, false};
    pool_pin(pool);
    filch_wait(&(struct wait){.is_ready = attempt_again,
                              .shown.kind = FILCH_WAITING_ROOM,
                              .context = &wait,
                              .keys = {&pool->room, &pool->ctl, key},
                              .deadline = deadline,
                              .spin_limit = pool->spin_limit,
                              .spin_gap = ROOM_SPIN_GAP});
    if (wait.is_waiter)
        relay(pool);
    pool_unpin(pool);
    return wait.status;
}

struct offer {
    filch_pool *pool;
    struct seat *seat;
    struct task task;
};

static filch_status try_offer(void *context, bool sleepy)
{
    (void)sleepy;
    struct offer *offer = context;
    return filch_pool_try_execute(offer->pool, offer->seat, offer->task);
}

/* Its cancel must leave this pool's counts alone, and the pool may end before it does. */
static void disown(struct task task)
{
    struct job *job = task_job(task);
    if (job) {
        job->pool = NULL;
        job->parcel.holds_place = false;
    }
}

static filch_status run_in_caller(struct task task)
{
    disown(task);
    filch_run_in_caller(task);
    return FILCH_OK;
}

static filch_status discard(filch_pool *pool, struct seat *seat, struct task task)
{
    filch_status status = pool_admit(pool, seat, false);
    if (status)
        return status;
    disown(task);
    if (task_job(task))
        task_job(task)->pool = pool;
    seat_count(seat, ACCEPTED);
    filch_drop_task(pool, task, false);
    filch_pool_close(pool, seat);
    return FILCH_OK;
}

/* False if nothing in the queue holds a place. What is passed over keeps its turn, as spilled. */
static bool evict_oldest(filch_pool *pool, struct seat *seat)
{
    enum eviction result = NOTHING_TO_EVICT;
    for (struct task task;
         result != EVICTED && filch_sched_remove_oldest(&pool->sched, seat, &task);) {
        struct job *job = task_job(task);
        if (!job) {
            filch_drop_task(pool, task, true);
            result = EVICTED;
        } else if ((result = job->ops->evict(job)) == NOT_EVICTABLE) {
            filch_sched_spill(&pool->sched, &job->parcel);
            pool_announce(pool, seat);
        }
    }
    return result == EVICTED;
}

static filch_status discard_oldest(filch_pool *pool, struct seat *seat, struct task task)
{
    for (;;) {
        filch_status status = pool_admit(pool, seat, false);
        if (status)
            return status;
        bool evicted = evict_oldest(pool, seat);
        filch_pool_close(pool, seat);

        status = filch_pool_try_execute(pool, seat, task);
        if (status != FILCH_EFULL)
            return status;
        if (!evicted)
            return discard(pool, seat, task);
    }
}

filch_status filch_pool_reject(filch_pool *pool, struct seat *seat, struct task task,
                               filch_reject policy, int64_t deadline)
{
    switch (policy) {
    case FILCH_REJECT_CALLER_RUNS:
        return run_in_caller(task);
    case FILCH_REJECT_DISCARD:
        return discard(pool, seat, task);
    case FILCH_REJECT_DISCARD_OLDEST:
        return discard_oldest(pool, seat, task);
    case FILCH_REJECT_BLOCK:
        if (seat->runner)
            return run_in_caller(task);
        return filch_pool_await_room(pool, try_offer, &(struct offer){pool, seat, task}, NULL,
                                     deadline);
    case FILCH_REJECT_CUSTOM:
        disown(task);
        return pool->config.hooks.reject(pool->config.hooks.ctx, task.run, task.arg);
    default:
        return FILCH_EFULL;
    }
}

filch_status filch_offer(filch_pool *pool, filch_run_fn *run, void *arg, int64_t timeout)
{
    filch_status status = run ? pool_check(pool) : FILCH_EINVAL;
    if (status)
        return status;
    struct offer offer = {pool, pool_seat(pool), {run, arg}};
    if (!offer.seat)
        return FILCH_ENOMEM;
    status = try_offer(&offer, false);
    if (status != FILCH_EFULL || timeout <= 0)
        return count_refusal(offer.seat, status);
    /* A worker that nobody can stand in for would wait for a place that only it can free. */
    struct ctl_view view = ctl_load(&pool->ctl);
    if (timeout == FILCH_FOREVER && offer.seat->runner && view.max == 1)
        return FILCH_EDEADLK;

    pool_pin(pool); /* a shutdown that ends the wait may be followed by destroy */
    status = count_refusal(
        offer.seat, filch_pool_await_room(pool, try_offer, &offer, NULL, deadline_after(timeout)));
    pool_unpin(pool);
    return status;
}
