#include "tasks/schedule.h"

#include "base/minmax.h"
#include "pool/liveness.h"
#include "pool/process.h"
#include "tasks/dependency.h"

int64_t filch_timer_deadline(int64_t delay)
{
    static _Thread_local int64_t last_time;
    last_time = max_of(filch_clock_now(), last_time + 1);
    return time_add(last_time, max_of(delay, 0));
}

/* ---- Periods ---- */

struct period {
    int64_t length;
    filch_repeat repeat;
    ATOMIC(bool) is_finished; /* relaxed: set by its run or that run's forks, and read after it */
};

static filch_status prepare(void *part, struct future_task *task,
                            const struct submission *submission)
{
    (void)task;
    *(struct period *)part =
        (struct period){submission->task->period, submission->task->repeat, false};
    return FILCH_OK;
}

static void end(void *part, struct future_task *task, uint64_t word, struct ending *ending)
{
    (void)part, (void)word, (void)ending;
    timer_set(&task->timer.state, 0, TIMER_OVER);
}

const struct part_ops filch_period_part = {
    .size = sizeof(struct period), .prepare = prepare, .end = end};

static int64_t next_run(struct future_task *task)
{
    const struct period *period = task_part(task, PART_PERIOD);
    if (period->repeat == FILCH_FIXED_DELAY)
        return filch_timer_deadline(period->length);

    /* From the last deadline and not from the clock, so that it does not drift. */
    int64_t next = time_add(timer_deadline(timer_load(&task->timer.state)), period->length);
    int64_t behind = period->repeat == FILCH_FIXED_RATE_SKIP ? filch_clock_now() - next : -1;
    return behind < 0 ? next
                      : time_add(next + behind / period->length * period->length, period->length);
}

void filch_period_stop(struct future_task *task)
{
    ((struct period *)task_part(task, PART_PERIOD))->repeat = FILCH_ONCE;
}

void filch_stop_repeating(void)
{
    filch_future *future = filch_current_future();
    struct period *period = future ? task_part(task_of(future), PART_PERIOD) : NULL;
    if (period)
        STORE(period->is_finished, true, relaxed);
}

void filch_period_repeat(struct future_task *task, struct ending *ending)
{
    struct period *period = task_part(task, PART_PERIOD);
    if (LOAD(period->is_finished, relaxed)) {
        filch_task_settle(task, 0, ending);
        return;
    }
    struct context *context = worker_context(filch_here.worker);
    count_repeated(context, task->level);
    if (period->repeat == FILCH_ONCE)
        filch_task_give_up(task, PHASE_RUNNING, ending);
    else
        filch_task_hold(task, context, PHASE_RUNNING, next_run(task), 0, ending);
}

bool filch_period_start(struct future_task *task)
{
    struct ending ending = {0};
    uint64_t before;
    if (timer_status(timer_load(&task->timer.state)) == TIMER_MOVED)
        filch_task_hold(task, worker_context(filch_here.worker), PHASE_MOVING, 0, 0, &ending);
    else if (filch_pool_may_repeat(filch_here.pool) &&
             state_move(&task->future.state, PHASE_MOVING, PHASE_RUNNING, STATE_STARTED, &before))
        return true;
    else
        filch_task_give_up(task, PHASE_MOVING, &ending);
    ending_finish(&ending);
    return false;
}

/* ---- Moving and reading a deadline ---- */

static NOINLINE bool bring_forward(struct future_task *task, int64_t deadline)
{
    if (!filch_future_visit(&task->future))
        return false;
    filch_pool *pool = LOAD(task->pool, relaxed);
    struct shard *shard = held_lock(&pool->held, task->shard);
    enum timer_move move = timer_move(&task->timer.state, deadline, true);
    if (move == TIMER_ADVANCES) {
        shard_remove(shard, &task->timer.job);
        shard_add_timer(shard, &task->timer);
    }
    shard_unlock(shard);
    if (move == TIMER_ADVANCES)
        filch_timers_expect(pool, deadline);
    future_leave(&task->future);
    return move != TIMER_TOO_LATE;
}

bool filch_future_reschedule(filch_future *future, int64_t delay)
{
    if (!future || future->fork_generation != filch_fork_generation ||
        state_load(&future->state) & STATE_CANCELLED)
        return false;
    int64_t deadline = filch_timer_deadline(delay);
    enum timer_move move = timer_move(&task_of(future)->timer.state, deadline, false);
    return UNLIKELY(move == TIMER_ADVANCES) ? bring_forward(task_of(future), deadline)
                                            : move != TIMER_TOO_LATE;
}

int64_t filch_future_delay(filch_future *future)
{
    uint64_t timer = future ? timer_load(&task_of(future)->timer.state) : TIMER_OVER;
    int64_t deadline = timer_deadline(timer);
    if (timer_status(timer) == TIMER_OVER)
        return 0;
    if (deadline == TIMER_NEVER)
        return FILCH_FOREVER;
    /* With prerequisites unmet, its whole delay is still ahead. */
    if (timer_status(timer) == TIMER_WAITING && filch_dependency_is_unmet(task_of(future)))
        return deadline;
    return deadline - filch_clock_now();
}
