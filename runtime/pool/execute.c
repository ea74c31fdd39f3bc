/* execute: start a worker, or queue the task, or start a further worker, or reject. */
#include "pool/run.h"
#include "pool/submit.h"

/* execute_many publishes this many at a time, so that workers need not wait for the last. */
enum {
    MANY_PER_PASSAGE = 1024
};

void filch_pool_leave_announcing(filch_pool *pool, struct seat *seat)
{
    sched_fence(&pool->sched, seat);
    if (LIKELY(!pool_needs_signal(pool))) {
        gate_leave(&seat->gate);
        return;
    }
    /* Signalling may call the thread factory, which is user code. */
    pool_pin(pool);
    gate_leave(&seat->gate);
    filch_pool_signal(pool);
    pool_unpin(pool);
}

/* A task is counted before anyone can run it, or the pool could look idle too early. */
static void revoke_acceptance(filch_pool *pool, struct seat *seat)
{
    seat_count(seat, REVOKED);
    pool_progress(pool, seat);
}

void filch_pool_leave_revoking(filch_pool *pool, struct seat *seat)
{
    pool_pin(pool);
    gate_leave(&seat->gate);
    revoke_acceptance(pool, seat);
    pool_unpin(pool);
}

static ALWAYS_INLINE void address(filch_pool *pool, struct seat *seat, struct task task,
                                  bool holds_place)
{
    struct job *job = task_job(task);
    if (job) {
        job->pool = pool;
        job->parcel.origin = seat->number;
        job->parcel.holds_place = holds_place;
    }
}

static enum added start_worker_with(filch_pool *pool, struct seat *seat, struct task task,
                                    unsigned limit)
{
    address(pool, seat, task, pool->hands_off);
    annotate_release(pool_submissions(pool));
    pool_pin(pool);
    seat_count(seat, ACCEPTED);
    enum added added = filch_add_worker(pool, limit, (struct errand){.first = task});
    if (added != ADDED)
        revoke_acceptance(pool, seat);
    pool_unpin(pool);
    return added;
}

/* Before the task is counted. A future is marked where it is made. */
static NOINLINE struct task sample_plain(struct probe *probe, struct seat *seat, struct task task)
{
    struct mark mark = task_job(task) ? (struct mark){0} : probe_mark(probe, seat);
    return mark.weight ? probe->wrap(probe, task, mark) : task;
}

/* A hand-off pool's task has its place already. */
static ALWAYS_INLINE filch_status enqueue(filch_pool *pool, struct seat *seat, struct task task)
{
    bool takes_place = pool->limited && !pool->hands_off;
    if (takes_place && !capacity_acquire(&pool->room))
        return pool_state(pool) == RUNNING ? FILCH_EFULL : FILCH_ESHUTDOWN;
    filch_status status = pool_enter(pool, seat, true);
    if (UNLIKELY(status)) {
        if (takes_place)
            pool_release_place(pool);
        return status;
    }
    address(pool, seat, task, pool->limited);
    struct probe *probe = pool_sampling(pool, seat);
    struct task queued = probe ? sample_plain(probe, seat, task) : task;
    tally_add(&seat->tally, ACCEPTED, 1);
    if (UNLIKELY(!sched_push(&pool->sched, seat, queued))) {
        if (queued.run != task.run)
            probe->unwrap(queued);
        if (takes_place)
            pool_release_place(pool);
        filch_pool_leave_revoking(pool, seat);
        return FILCH_ENOMEM;
    }
    filch_pool_leave_announcing(pool, seat);
    return FILCH_OK;
}

static NOINLINE filch_status hand_off(filch_pool *pool, struct seat *seat, struct task task)
{
    if (pool_state(pool) != RUNNING)
        return FILCH_ESHUTDOWN;
    if (!capacity_acquire(&pool->room))
        return FILCH_EFULL;

    struct ctl_view view = ctl_load(&pool->ctl);
    bool all_taken = view.workers < capacity_used(&pool->room);
    enum added added = AT_LIMIT;
    if (all_taken || view.workers < view.core)
        added = start_worker_with(pool, seat, task,
                                  all_taken ? filch_pool_growth_limit(pool, view) : view.core);
    if (added == ADDED)
        return FILCH_OK;

    filch_status status;
    if (added == NO_THREAD && all_taken)
        status = LOAD(pool->live, relaxed) > 0 ? FILCH_EFULL : FILCH_ETHREAD;
    else
        status = enqueue(pool, seat, task);
    if (status)
        pool_release_place(pool);
    return status;
}

/* Below core, always; above it, under WHEN_BUSY, if no worker is idle. Else 0. */
static unsigned limit_before_queueing(filch_pool *pool, struct ctl_view view)
{
    if (view.workers < view.core)
        return view.core;
    uint64_t idle = idle_peek(&pool->sched.idle);
    bool all_busy = !idle_searchers(idle) && !idle_top(idle) && !LOAD(pool->starting, relaxed);
    return view.workers == 0 || (pool->ctl.grows_when_busy && all_busy)
               ? filch_pool_growth_limit(pool, view)
               : 0;
}

/* True if the task has become a new worker's first. */
static NOINLINE bool grow_before_queueing(filch_pool *pool, struct seat *seat, struct task task)
{
    struct ctl_view view = ctl_load(&pool->ctl);
    unsigned limit = view.state == RUNNING ? limit_before_queueing(pool, view) : 0;
    if (view.workers >= limit)
        return false;
    if (!filch_sched_has_work(&pool->sched, seat))
        return start_worker_with(pool, seat, task, limit) == ADDED;

    /* It would overtake tasks that it may wait for. */
    if (view.workers < view.core)
        filch_add_worker(pool, limit, (struct errand){0});
    return false;
}

static ALWAYS_INLINE filch_status try_execute(filch_pool *pool, struct seat *seat, struct task task)
{
    if (UNLIKELY(pool->hands_off))
        return hand_off(pool, seat, task);
    if (UNLIKELY(!ctl_is_steady(&pool->ctl)) && grow_before_queueing(pool, seat, task))
        return FILCH_OK;

    filch_status status = enqueue(pool, seat, task);
    if (UNLIKELY(status == FILCH_EFULL)) {
        struct ctl_view view = ctl_load(&pool->ctl);
        unsigned limit = ctl_with_spares(&pool->ctl, view, view.max);
        if (view.workers < limit && start_worker_with(pool, seat, task, limit) == ADDED)
            return FILCH_OK;
    }
    return status;
}

filch_status filch_pool_try_execute(filch_pool *pool, struct seat *seat, struct task task)
{
    return try_execute(pool, seat, task);
}

filch_status filch_pool_execute(filch_pool *pool, struct seat *seat, struct task task,
                                int64_t deadline)
{
    filch_status status = try_execute(pool, seat, task);
    if (LIKELY(!status))
        return FILCH_OK;
    count_refusal(seat, status);
    filch_reject policy = LOAD(pool->reject, relaxed); /* a setting that publishes nothing */
    return status == FILCH_EFULL && policy != FILCH_REJECT_ABORT
               ? filch_pool_reject(pool, seat, task, policy, deadline)
               : status;
}

bool filch_pool_take_place(filch_pool *pool, struct seat *seat)
{
    if (capacity_acquire(&pool->room))
        return true;
    /* A further worker will take the oldest task, and so make the place that we take now. */
    struct ctl_view view = ctl_load(&pool->ctl);
    if (pool->hands_off || view.workers >= view.max || !filch_sched_has_work(&pool->sched, seat) ||
        filch_add_worker(pool, view.max, (struct errand){0}) != ADDED)
        return false;
    capacity_overdraw(&pool->room);
    return true;
}

void filch_pool_push_job(filch_pool *pool, struct seat *seat, struct task task,
                         enum placing placing)
{
    struct sched *sched = &pool->sched;
    annotate_release(pool_submissions(pool));
    if (UNLIKELY(seat->shared || !(placing == ANYWHERE ? sched_push(sched, seat, task)
                                                       : filch_sched_push_back(sched, seat, task))))
        filch_sched_spill(sched, &task_job(task)->parcel);
}

static NOINLINE filch_status execute(filch_pool *pool, filch_run_fn *run, void *arg)
{
    filch_status status = run ? pool_check(pool) : FILCH_EINVAL;
    if (UNLIKELY(status))
        return status;
    struct seat *seat = pool_seat(pool);
    return seat ? filch_pool_execute(pool, seat, (struct task){run, arg}, NEVER) : FILCH_ENOMEM;
}

static NOINLINE filch_status announce(filch_pool *pool, struct seat *seat)
{
    if (seat->runner)
        pool_announce(pool, seat);
    else
        filch_pool_leave_announcing(pool, seat);
    return FILCH_OK;
}

/* What enqueue() does on a steady stealing pool with a light fence, with no call and no frame. */
static ALWAYS_INLINE filch_status execute_directly(filch_pool *pool, filch_run_fn *run, void *arg,
                                                   bool sampling)
{
    struct sched *sched = &pool->sched;

    if (filch_here.pool == pool) {
        struct runner *runner = &filch_here.worker->runner;
        if (UNLIKELY(!ctl_is_steady(&pool->ctl) || !deque_has_room(&runner->deque) ||
                     (sampling && seat_may_sample(&runner->seat))))
            return execute(pool, run, arg);
        tally_add(&runner->seat.tally, ACCEPTED, 1);
        deque_push(&runner->deque, (struct task){run, arg});
        if (UNLIKELY(!fence_is_light(&sched->fence) || pool_needs_signal(pool)))
            return announce(pool, &runner->seat);
        return FILCH_OK;
    }

    struct seat *seat = table_get(&sched->by_thread, filch_thread_number);
    if (UNLIKELY(!seat || lane_room(&seat->lane) == 0 || (sampling && seat_may_sample(seat))))
        return execute(pool, run, arg);
    gate_enter(&seat->gate);
    if (UNLIKELY(!fence_is_light(&sched->gate_fence) || !ctl_is_steady(&pool->ctl) ||
                 LOAD(pool->live, relaxed) <= 0)) {
        gate_leave(&seat->gate);
        return execute(pool, run, arg);
    }
    tally_add(&seat->tally, ACCEPTED, 1);
    lane_write(&seat->lane, (struct task){run, arg});
    lane_publish(&seat->lane, 1);
    if (UNLIKELY(!fence_is_light(&sched->fence) || pool_needs_signal(pool)))
        return announce(pool, seat);
    gate_leave(&seat->gate);
    return FILCH_OK;
}

filch_status filch_execute(filch_pool *pool, filch_run_fn *run, void *arg)
{
    if (UNLIKELY(!pool || !run || run == filch_run_job))
        return execute(pool, run, arg);
    if (LIKELY(LOAD(pool->direct, relaxed)))
        return execute_directly(pool, run, arg, false);
    return pool->may_be_direct ? execute_directly(pool, run, arg, true) : execute(pool, run, arg);
}

/* Inside the gate. Queues as many as need neither a new worker nor a new block nor the policy. */
static size_t push_run(filch_pool *pool, struct seat *seat, filch_run_fn *run, void *const *args,
                       size_t count)
{
    if (pool_probe(pool, OBSERVED_BY_SAMPLING))
        count = time_min(count,
                         sampler_distance(&seat->submissions, tally_read(&seat->tally, ACCEPTED)));
    if (pool->sched.stealing && !seat->runner) {
        count = count < lane_room(&seat->lane) ? count : lane_room(&seat->lane);
        tally_add(&seat->tally, ACCEPTED, count);
        for (size_t i = 0; i < count; i++)
            lane_write(&seat->lane, (struct task){run, args[i]});
        lane_publish(&seat->lane, count);
        return count;
    }
    size_t pushed = 0;
    for (; pushed < count && (!pool->limited || capacity_acquire(&pool->room)); pushed++) {
        tally_add(&seat->tally, ACCEPTED, 1);
        if (UNLIKELY(!sched_push(&pool->sched, seat, (struct task){run, args[pushed]}))) {
            /* The single submission that comes next reports this, and the progress. */
            tally_add(&seat->tally, REVOKED, 1);
            if (pool->limited)
                pool_release_place(pool);
            break;
        }
    }
    return pushed;
}

filch_status filch_execute_many(filch_pool *pool, filch_run_fn *run, void *const *args,
                                size_t count, size_t *accepted)
{
    size_t done = 0;
    filch_status status = run && (args || count == 0) ? pool_check(pool) : FILCH_EINVAL;
    struct seat *seat = status ? NULL : pool_seat(pool);
    while (!status && done < count) {
        size_t pushed = 0;
        if (seat && !pool->hands_off && run != filch_run_job && ctl_is_steady(&pool->ctl) &&
            pool_enter(pool, seat, true) == FILCH_OK) {
            size_t most = count - done < MANY_PER_PASSAGE ? count - done : MANY_PER_PASSAGE;
            pushed = push_run(pool, seat, run, args + done, most);
            filch_pool_leave_announcing(pool, seat);
        }
        if (pushed == 0 && !(status = execute(pool, run, args[done])))
            pushed = 1;
        done += pushed;
    }
    if (accepted)
        *accepted = done;
    return status;
}
