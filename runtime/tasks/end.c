/* Cancelling a task with a future, and the one way that it settles. */
#include "pool/liveness.h"
#include "pool/process.h"
#include "pool/signal.h"
#include "tasks/group.h"

static struct future_task *task_at(struct deferred *deferred)
{
    return CONTAINER_OF(deferred, struct future_task, future.deferred);
}

/* ---- After it is done ---- */

static void leave(struct deferred *step, struct ending *ending)
{
    struct future_task *task = task_at(step);
    filch_pool *pool = task_pool(task, task_word(task));
    PARTS_CALL(task, leave, part, ending);
    future_unpin(&task->future);
    if (pool)
        pool_close(pool);
}

static void release_and_clean_up(void *arg)
{
    struct future_task *task = arg;
    PARTS_CALL(task, release, part);
    if (!task->owes_cleanup)
        return;
    task->owes_cleanup = false;
    annotate_acquire(&task->future);
    task->future.cleanup(task->future.arg);
}

static void call_back(struct deferred *callback, struct ending *ending)
{
    struct future_task *task = task_at(callback);
    filch_call_back(task_pool(task, task_word(task)), task_group(task), release_and_clean_up, task);
    leave(callback, ending);
}

static bool holds_up(struct deferred *callback, const void *pool_or_group)
{
    struct future_task *task = task_at(callback);
    return pool_or_group == task_pool(task, task_word(task)) || pool_or_group == task_group(task);
}

void filch_task_follow_up(struct future_task *task, uint64_t word, struct ending *ending)
{
    static const struct deferred_ops ops = {call_back, holds_up}, leaving = {.run = leave};
    filch_future *future = &task->future;
    if (word & STATE_VISITED)
        filch_future_tell_listeners(future, word, ending);
    task->owes_cleanup = future->cleanup && state_is_unreferenced(word);
    PARTS_CALL(task, done, part, task);
    if (task->owes_cleanup || task->calls_back) {
        ending_add_callback(ending, &future->deferred, &ops, task_has(task, PART_GROUP));
        return;
    }
    PARTS_CALL(task, release, part);
    /* After its listeners' steps, or the pool would look idle before its dependents are queued. */
    if (ending->steps.first)
        ending_add_step(ending, &future->deferred, &leaving);
    else
        leave(&future->deferred, ending);
}

/* ---- Settling ---- */

void filch_task_settle(struct future_task *task, uint64_t flags, struct ending *ending)
{
    filch_future *future = &task->future;
    uint64_t word = task_word(task);
    filch_pool *pool = task_pool(task, word);
    /* Only these need the outcome before anyone else can read it. */
    if (task->parts & (PART_BIT(PART_GROUP) | PART_BIT(PART_INVOCATION)))
        word = state_end(&future->state, flags);
    PARTS_CALL(task, end, part, task, word, ending);

    annotate_release(future);
    word = state_finish(&future->state, flags);
    if (word & STATE_AWAITED)
        filch_wake_all(future);
    if (state_has_aftermath(word))
        filch_task_follow_up(task, word, ending);
    else if (pool)
        pool_close(pool);
}

/* ---- Ending without a run ---- */

static void end_unstarted(struct deferred *step, struct ending *ending)
{
    struct future_task *task = task_at(step);
    uint64_t word = task_word(task);
    filch_pool *pool = task_pool(task, word);
    ASSERT(state_phase(word) == PHASE_ENDING && word & STATE_CANCELLED);
    if (pool) {
        struct context *context = pool_any_context(pool);
        if (task->met == PHASE_HELD)
            filch_task_unhold(task, context);
        else
            timer_set(&task->timer.state, 0, TIMER_OVER);
        if (task->met == PHASE_QUEUED && word & STATE_LISTED)
            filch_task_unlist(task, pool);
        if (word & STATE_PERMIT)
            queues_return_permit(&pool->sched.queues);
        count_dropped(context, task->level, word & STATE_STARTED);
        if (word & STATE_SLOTTED)
            filch_pool_note_stale(pool, context, 1);
    }
    filch_task_settle(task, 0, ending);
}

void filch_task_give_up(struct future_task *task, enum phase met, struct ending *ending)
{
    static const struct deferred_ops ops = {.run = end_unstarted};
    state_end(&task->future.state, STATE_CANCELLED);
    task->met = (uint8_t)met;
    ending_add_step(ending, &task->future.deferred, &ops);
}

enum phase filch_task_cancel(struct future_task *task, uint64_t flags, struct ending *ending)
{
    struct future_state *state = &task->future.state;
    enum phase met = state_cancel(state, flags);
    if (met == PHASE_HELD || met == PHASE_QUEUED) {
        filch_task_give_up(task, met, ending);
    } else if (flags & STATE_INTERRUPTED && state_phase(state_load(state)) == PHASE_RUNNING) {
        /* A timeout or a group interrupts it even if an earlier cancel did not. */
        state_flag(state, STATE_INTERRUPTED);
        filch_wake_interrupted(state, ending);
    }
    return met;
}

filch_cancel filch_future_cancel(filch_future *future, bool interrupt)
{
    if (!future || future->fork_generation != filch_fork_generation ||
        state_load(&future->state) & STATE_CANCELLED)
        return FILCH_CANCEL_TOO_LATE;
    struct ending ending = {0};
    annotate_release(future);
    enum phase met = filch_task_cancel(task_of(future), interrupt ? STATE_INTERRUPTED : 0, &ending);
    ending_finish(&ending);
    return met == PHASE_DONE      ? FILCH_CANCEL_TOO_LATE
           : met == PHASE_RUNNING ? FILCH_CANCEL_RUNNING
                                  : FILCH_CANCEL_REMOVED;
}
