/* Submitting a task with a future, and its way through the gates: after, delay, group, queue. */
#include "base/memory.h"
#include "pool/run.h"
#include "tasks/group.h"
#include "tasks/timers.h"

/* A future's count of unmet prerequisites is 32 bits wide. */
enum {
    MOST_PREREQUISITES = 1 << 30
};

static bool is_periodic(const filch_task *task)
{
    return task->repeat != FILCH_ONCE;
}

static bool is_held(const filch_task *task)
{
    return task->delay > 0 || is_periodic(task) || task->after_count > 0;
}

bool filch_task_is_valid(filch_pool *pool, const filch_task *task)
{
    if (!task || !task->call || task->timeout < 0 || (unsigned)task->repeat > FILCH_FIXED_DELAY ||
        (is_periodic(task) && task->period <= 0) || (task->after_count > 0 && !task->after) ||
        task->after_count > MOST_PREREQUISITES ||
        (task->group && task->group->ticket.pool != pool) ||
        (task->reserved[0] | task->reserved[1] | task->reserved[2] | task->reserved[3]))
        return false;
    for (size_t i = 0; i < task->after_count; i++)
        if (!task->after[i] || (task->after[i]->fork_generation != filch_fork_generation &&
                                !future_is_done(task->after[i])))
            return false;
    return true;
}

void *filch_cell_for(filch_pool *pool, enum cell_size size)
{
    sched_note_surplus(&pool->sched);
    return filch_cell_take_fresh(size);
}

static ALWAYS_INLINE filch_future *new_future(filch_pool *pool, const filch_task *task,
                                              uint64_t word)
{
    enum cell_size size = word & STATE_EXTENDED ? CELL_LARGE : CELL_SMALL;
    filch_future *future = cell_take_cached(size);
    if (UNLIKELY(!future) && !(future = filch_cell_for(pool, size)))
        return NULL;

    /* Field by field: a peeker may still read the state of the cell's last use. */
    future->job = (struct job){.ops = &filch_future_ops, .pool = pool};
    STORE(future->state.word, word | (task->cleanup ? STATE_HAS_CLEANUP : 0), relaxed);
    future->call = task->call;
    future->arg = task->arg;
    future->value = NULL;
    future->error = 0;
    future->fork_generation = filch_fork_generation;
    future->may_spin = pool->spin_limit > 0;
    future->cleanup = task->cleanup;
    future->name = task->name;
    future->timer.in_wheel.next = NULL;
    STORE(future->listeners, NULL, relaxed);
    STORE(future->timer.state.word, TIMER_OVER, relaxed);
    annotate_release(future);
    return future;
}

static uint64_t first_reference(filch_future **handle)
{
    return handle ? STATE_REFERENCE : 0;
}

static void hand_out(filch_future **handle, filch_future *future)
{
    if (handle)
        *handle = future;
}

/* ---- The two plain forms, which fit a small cell ---- */

static ALWAYS_INLINE filch_status submit_plain(filch_pool *pool, struct seat *seat,
                                               const filch_task *task, int64_t deadline,
                                               filch_future **handle)
{
    filch_future *future =
        new_future(pool, task, PHASE_QUEUED | STATE_SLOTTED | first_reference(handle));
    if (UNLIKELY(!future))
        return FILCH_ENOMEM;
    hand_out(handle, future);
    filch_status status = filch_pool_execute(pool, seat, job_task(&future->job, 0), deadline);
    if (UNLIKELY(status))
        filch_future_free(future, 0);
    return status;
}

static filch_status submit_delayed(filch_pool *pool, struct seat *seat, const filch_task *task,
                                   filch_future **handle)
{
    int64_t deadline = filch_timer_deadline(task->delay);
    filch_status status = filch_timers_start(pool);
    if (status)
        return count_refusal(seat, status);
    filch_future *future =
        new_future(pool, task, PHASE_HELD | STATE_HOLD | first_reference(handle));
    if (!future)
        return FILCH_ENOMEM;
    if ((status = pool_admit(pool, seat, false))) {
        filch_future_free(future, 0);
        return count_refusal(seat, status);
    }
    hand_out(handle, future);
    tally_add(&seat->tally, ACCEPTED, 1);
    tally_add(&seat->tally, HELD, 1);
    filch_timer_arm_new(future, deadline);
    filch_pool_close(pool, seat);
    return FILCH_OK;
}

/* ---- The gates ---- */

void filch_pass_queue(struct extended *extended, struct seat *seat, enum placing placing,
                      struct chain *chain)
{
    filch_future *future = &extended->future;
    filch_pool *pool = future->job.pool;
    if (extended->group) {
        if (!filch_group_enqueue(extended, seat, placing))
            filch_future_give_up(extended, chain);
        return;
    }
    uint64_t before;
    future->job.parcel.origin = seat->number;
    if (!state_move(&future->state, PHASE_PASSING, PHASE_QUEUED, 0, &before))
        filch_future_give_up(extended, chain);
    else if (!(before & STATE_SLOTTED)) /* a waiter ran its last repeat, and left the slot */
        filch_pool_push_job(pool, seat, job_task(&future->job, 0), placing);
}

void filch_pass_delay(struct extended *extended, struct seat *seat, struct chain *chain)
{
    filch_future *future = &extended->future;
    filch_pool *pool = future->job.pool;
    /* Until its first arming, a timer has its delay in place of a deadline. */
    uint64_t timer = timer_load(&future->timer.state);
    if (timer_status(timer) == TIMER_OVER) {
        filch_pass_queue(extended, seat, ANYWHERE, chain);
        pool_announce(pool, seat);
    } else if (!filch_timer_hold(extended, seat, PHASE_PASSING,
                                 filch_timer_deadline(timer_deadline(timer)))) {
        filch_future_give_up(extended, chain);
    }
}

/* ---- The general form ---- */

static struct extended *new_extended(filch_pool *pool, const filch_task *task, uint64_t word)
{
    word |= STATE_EXTENDED | (task->group ? STATE_IN_GROUP : 0);
    word += task->completions ? STATE_REFERENCE : 0;
    word += task->timeout ? STATE_HOLD : 0; /* ours, until we have armed it */
    struct extended *extended = extension_of(new_future(pool, task, word));
    if (!extended)
        return NULL;
    extended->completions = task->completions;
    extended->group = task->group;
    extended->timeout_pool = task->timeout ? pool : NULL;
    extended->edge_count = 0;
    extended->period = is_periodic(task) ? task->period : 0;
    extended->repeat = (uint8_t)task->repeat;
    extended->stripe = 0;
    STORE(extended->group_lock.held, false, relaxed);
    extended->spare_chunk = NULL;
    if (task->delay > 0 || is_periodic(task))
        STORE(extended->future.timer.state.word,
              timer_word(time_max(task->delay, 0), TIMER_WAITING), relaxed);
    if (task->timeout) {
        extended->timeout.in_wheel.next = NULL;
        STORE(extended->timeout.state.word,
              timer_word(deadline_after(task->timeout), TIMER_WAITING | TIMER_IS_TIMEOUT), relaxed);
    }
    return extended;
}

/* For a task that does not go to the rejection policy. */
static filch_status accept_gated(struct extended *extended, struct seat *seat,
                                 const filch_task *task, int64_t deadline)
{
    filch_pool *pool = extended->future.job.pool;
    if (task->after_count > 0 && !filch_dependency_prepare(pool, extended, task->after_count))
        return FILCH_ENOMEM;

    /* A timer that finds no thread is retried by the timer thread. Others must have one now. */
    bool needs_worker = task->delay <= 0 && !is_periodic(task);
    filch_status status =
        task->group ? filch_group_admit(extended, seat, is_held(task), needs_worker, deadline)
                    : count_refusal(seat, pool_admit(pool, seat, needs_worker));
    if (status)
        return status;

    struct chain chain = {0};
    tally_add(&seat->tally, ACCEPTED, 1);
    if (task->after_count > 0)
        filch_dependency_wait_for(extended, seat, task->after, &chain);
    else
        filch_pass_delay(extended, seat, &chain);
    filch_chain_settle(&chain);
    filch_pool_close(pool, seat);
    return FILCH_OK;
}

static NOINLINE filch_status submit_extended(filch_pool *pool, struct seat *seat,
                                             const filch_task *task, int64_t deadline,
                                             filch_future **handle)
{
    filch_status status = FILCH_OK;
    if (task->timeout || task->delay > 0 || is_periodic(task))
        status = count_refusal(seat, filch_timers_start(pool));
    if (status)
        return status;
    bool gated = is_held(task) || task->group;
    uint64_t word =
        (gated ? PHASE_PASSING : PHASE_QUEUED | STATE_SLOTTED) | first_reference(handle);
    struct extended *extended = new_extended(pool, task, word);
    if (!extended)
        return FILCH_ENOMEM;

    struct probe *probe = is_held(task) ? NULL : pool_sampling(pool, seat);
    extended->mark = probe ? probe_mark(probe, seat) : (struct mark){0};

    /* The task may end, and free *task, before this call does. */
    filch_completions *completions = task->completions;
    bool has_timeout = task->timeout;
    if (completions)
        filch_completions_expect(completions, 1);
    if (has_timeout) {
        pool_pin(pool);
        seat_count(seat, TIMEOUT_SET);
    }

    hand_out(handle, &extended->future);
    status = gated ? accept_gated(extended, seat, task, deadline)
                   : filch_pool_execute(pool, seat, job_task(&extended->future.job, 0), deadline);
    if (status) {
        if (has_timeout)
            filch_timeout_end(extended);
        if (completions)
            filch_completions_expect(completions, -1);
        filch_future_free(&extended->future, STATE_EXTENDED);
    } else if (has_timeout) {
        filch_timeout_arm(extended);
        filch_future_drop_hold(&extended->future);
    }
    if (has_timeout)
        pool_unpin(pool);
    return status;
}

static ALWAYS_INLINE filch_status submit(filch_pool *pool, const filch_task *task, int64_t deadline,
                                         filch_future **handle)
{
    filch_status status = pool_check(pool);
    struct seat *seat = status ? NULL : pool_seat(pool);
    if (UNLIKELY(!seat))
        status = status ? status : FILCH_ENOMEM;
    else if (task->timeout || is_periodic(task) || task->after_count || task->group ||
             task->completions || task->name || (task->delay <= 0 && pool_sampling(pool, seat)))
        status = submit_extended(pool, seat, task, deadline, handle);
    else if (task->delay > 0)
        status = submit_delayed(pool, seat, task, handle);
    else
        status = submit_plain(pool, seat, task, deadline, handle);
    if (UNLIKELY(status))
        hand_out(handle, NULL);
    return status;
}

filch_status filch_submit_valid(filch_pool *pool, const filch_task *task, int64_t deadline,
                                filch_future **future)
{
    return submit(pool, task, deadline, future);
}

static filch_status refuse(filch_future **handle)
{
    hand_out(handle, NULL);
    return FILCH_EINVAL;
}

filch_status filch_submit_task(filch_pool *pool, const filch_task *task, filch_future **future)
{
    return filch_task_is_valid(pool, task) ? submit(pool, task, NEVER, future) : refuse(future);
}

filch_status filch_submit(filch_pool *pool, filch_call_fn *call, void *arg, filch_future **future)
{
    return call ? submit(pool, &(filch_task){.call = call, .arg = arg}, NEVER, future)
                : refuse(future);
}

filch_status filch_schedule(filch_pool *pool, filch_call_fn *call, void *arg, int64_t delay,
                            filch_future **future)
{
    return call ? submit(pool, &(filch_task){.call = call, .arg = arg, .delay = delay}, NEVER,
                         future)
                : refuse(future);
}
