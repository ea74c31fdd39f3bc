/* A task's way from admission to a queue: prerequisites, then its delay, then its group. */
#include "pool/liveness.h"
#include "pool/signal.h"
#include "tasks/dependency.h"
#include "tasks/group.h"
#include "tasks/help.h"
#include "tasks/schedule.h"

/* ---- Held ---- */

bool filch_task_hold(struct future_task *task, struct context *context, enum phase from,
                     int64_t deadline, uint64_t pin, struct ending *ending)
{
    filch_pool *pool = LOAD(task->pool, relaxed);
    bool is_timer = deadline != UNTIMED;
    uint64_t before;
    annotate_release(&task->future);
    struct shard *shard = held_lock(&pool->held, task->shard);
    /* One with no parts is held only by its submitter, and nobody else can reach it yet. */
    bool is_private = !task->parts;
    if (is_private)
        timer_set(&task->timer.state, deadline, TIMER_ARMED);
    else if (is_timer)
        deadline = timer_arm(&task->timer.state, deadline);
    bool is_held = !filch_pool_rules_out(pool, task_has(task, PART_PERIOD), is_timer, deadline) &&
                   (is_private || state_move(&task->future.state, from, PHASE_HELD, pin, &before));
    if (is_held && is_private) /* relaxed: the lock publishes it */
        STORE(task->future.state.word, state_in_phase(task_word(task), PHASE_HELD), relaxed);
    if (!is_held) {
        timer_set(&task->timer.state, 0, TIMER_OVER);
        shard_unlock(shard);
        filch_task_give_up(task, from, ending);
        return false;
    }
    if (is_timer)
        shard_add_timer(shard, &task->timer);
    else
        shard_add_untimed(shard, &task->timer.job);
    count_held(context, task->level);
    shard_unlock(shard);

    if (is_timer)
        filch_timers_expect(pool, deadline);
    if (!pool_will_report(pool))
        pool_progress(pool, context);
    return true;
}

void filch_task_unhold(struct future_task *task, struct context *context)
{
    uint64_t word = task_word(task);
    ASSERT(state_is_in_charge(word));
    struct shard *shard = held_lock(&task_pool(task, word)->held, task->shard);
    shard_remove(shard, &task->timer.job);
    if (state_phase(word) == PHASE_ENDING)
        timer_set(&task->timer.state, 0, TIMER_OVER);
    shard_unlock(shard);
    count_released(context, task->level);
}

bool filch_task_fire(struct job *job, int64_t now, struct context *context, struct ending *ending)
{
    struct future_task *task = task_of_job(job);
    uint64_t before = task_word(task);
    bool repeats = before & STATE_HAS_PARTS && task_has(task, PART_PERIOD);
    if (!timer_fire(&task->timer.state, now, repeats ? TIMER_WAITING : TIMER_OVER))
        return false;
    if (state_move(&task->future.state, PHASE_HELD, PHASE_MOVING, 0, &before)) {
        count_released(context, task->level);
        filch_task_ready(task, context, AT_THE_BACK, ending);
    }
    return true;
}

void filch_task_sweep(struct job *job, struct ending *ending)
{
    struct future_task *task = task_of_job(job);
    uint64_t timer = timer_load(&task->timer.state);
    if (filch_pool_rules_out(LOAD(task->pool, relaxed), task_has(task, PART_PERIOD),
                             timer_status(timer) == TIMER_ARMED, timer_deadline(timer)))
        filch_task_cancel(task, 0, ending);
}

bool filch_task_describe(struct job *job, struct held_info *info)
{
    struct future_task *task = task_of_job(job);
    bool is_dependent = filch_dependency_describe(task, info);
    info->function = (uintptr_t)task->call;
    if (!is_dependent)
        info->deadline = timer_deadline(timer_load(&task->timer.state));
    return filch_describe_name(task, info) || is_dependent;
}

/* ---- Queued ---- */

void filch_task_pass_on(struct future_task *task, struct context *context, struct ending *ending)
{
    filch_pool *pool = LOAD(task->pool, relaxed);
    /* Until its first arming, a timer has its delay in place of a deadline. */
    uint64_t timer = timer_load(&task->timer.state);
    if (timer_status(timer) != TIMER_OVER) {
        filch_task_hold(task, context, PHASE_MOVING, filch_timer_deadline(timer_deadline(timer)), 0,
                        ending);
        return;
    }
    filch_task_ready(task, context, ANYWHERE, ending);
    pool_announce(pool, context);
}

void filch_task_ready(struct future_task *task, struct context *context, enum placing placing,
                      struct ending *ending)
{
    filch_pool *pool = LOAD(task->pool, relaxed);
    /* A waiter may have run its last repeat and left the slot, which then does not keep it for us.
     */
    uint64_t pin = task_has(task, PART_PERIOD) ? STATE_PIN : 0;
    uint64_t before;
    ASSERT(state_phase(task_word(task)) == PHASE_MOVING && !list_is_linked(&task->timer.job.link));
    annotate_release(pool_submissions(pool));
    if (task_has(task, PART_GROUP)) {
        if (!filch_group_enqueue(task, context, placing))
            filch_task_give_up(task, PHASE_MOVING, ending);
        return;
    }
    if (!state_move(&task->future.state, PHASE_MOVING, PHASE_QUEUED, STATE_SLOTTED | pin,
                    &before)) {
        filch_task_give_up(task, PHASE_MOVING, ending);
        return;
    }
    if (UNLIKELY(before & STATE_AWAITED))
        filch_wake_helper(task, pool);
    if (UNLIKELY(before & STATE_WANTED))
        filch_task_promote(task, pool);
    if (!(before & STATE_SLOTTED) &&
        UNLIKELY(!sched_push(&pool->sched, context, task->level, task_slot(task), placing)))
        filch_task_spill(task, pool);
    if (pin)
        future_unpin(&task->future);
}

/* ---- Listed. A place on a list is a pin. ---- */

/* True if it had no place before. */
static bool list(struct future_task *task, filch_pool *pool, enum job_list list, uint64_t slot)
{
    struct queue_set *queues = &pool->sched.queues;
    struct future_state *state = &task->future.state;
    lock_acquire(&queues->lists_lock);
    uint64_t word = state_load(state);
    bool is_queued;
    do
        is_queued = state_phase(word) == PHASE_QUEUED && word & STATE_OWNED;
    while (
        !state_replace(state, &word, (is_queued ? word | STATE_LISTED : word) + STATE_PIN - slot));
    bool has_place = is_queued && filch_queues_list(queues, &task->timer.job, list);
    lock_release(&queues->lists_lock);
    if (!has_place)
        future_unpin(&task->future);
    return has_place;
}

bool filch_task_promote(struct future_task *task, filch_pool *pool)
{
    return filch_spares_possible(pool, ctl_load(&pool->ctl)) > 0 && list(task, pool, AWAITED, 0);
}

void filch_task_spill(struct future_task *task, filch_pool *pool)
{
    list(task, pool, SPILLED + task->level, STATE_SLOTTED);
}

void filch_task_unlist(struct future_task *task, filch_pool *pool)
{
    if (filch_queues_unlist(&pool->sched.queues, &task->timer.job))
        state_subtract(&task->future.state, STATE_PIN);
}
