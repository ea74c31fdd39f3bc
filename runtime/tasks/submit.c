/* Making a task with a future, and its admission. */
#include "base/minmax.h"
#include "pool/executor.h"
#include "pool/liveness.h"
#include "pool/process.h"
#include "tasks/dependency.h"
#include "tasks/group.h"

_Static_assert(offsetof(struct future_task, future) == FUTURE_OFFSET, "as future.h has it");
_Static_assert(sizeof(struct future_task) <= SLAB_SMALLEST, "one with no parts is a small object");

const struct part_ops *const filch_part_ops[PART_KINDS] = {
    [PART_NAME] = &filch_name_part,
    [PART_COPY] = &filch_copy_part,
    [PART_PROMISE] = &filch_promise_part,
    [PART_SAMPLE] = &filch_sample_part,
    [PART_PERIOD] = &filch_period_part,
    [PART_TIMEOUT] = &filch_timeout_part,
    [PART_START_WITHIN] = &filch_start_within_part,
    [PART_AFTER] = &filch_after_part,
    [PART_GROUP] = &filch_group_part,
    [PART_INVOCATION] = &filch_invocation_part,
    [PART_COMPLETION] = &filch_completion_part,
};

static ALWAYS_INLINE unsigned parts_named(const struct submission *submission)
{
    const filch_task *task = submission->task;
    return (task->name ? PART_BIT(PART_NAME) : 0) | (task->arg_size ? PART_BIT(PART_COPY) : 0) |
           (task->start_within ? PART_BIT(PART_START_WITHIN) : 0) |
           (submission->mark.weight ? PART_BIT(PART_SAMPLE) : 0) |
           (task->repeat != FILCH_ONCE ? PART_BIT(PART_PERIOD) : 0) |
           (task->timeout ? PART_BIT(PART_TIMEOUT) : 0) |
           (task->after_count ? PART_BIT(PART_AFTER) : 0) |
           (task->group ? PART_BIT(PART_GROUP) : 0) |
           (submission->invocation ? PART_BIT(PART_INVOCATION) : 0) |
           (task->completions ? PART_BIT(PART_COMPLETION) : 0);
}

static bool has_timer(const filch_task *task)
{
    return task->delay > 0 || task->repeat != FILCH_ONCE;
}

static bool is_held_first(const filch_task *task)
{
    return has_timer(task) || task->after_count > 0;
}

bool filch_task_fields_are_valid(const filch_pool *pool, const filch_task *task)
{
    if (task->timeout < 0 || (unsigned)task->repeat > FILCH_FIXED_DELAY ||
        (task->repeat != FILCH_ONCE && task->period <= 0) ||
        (task->after_count > 0 && !task->after) || task->after_count > MOST_PREREQUISITES ||
        (task->group && task->group->pool != pool) || task->arg_size > FILCH_MAX_COPY ||
        (task->arg_size > 0 && !task->arg) || task->start_within < 0 ||
        (unsigned)task->priority > FILCH_PRIORITY_HIGH ||
        (unsigned)task->after_when > FILCH_AFTER_ANY || task->reserved[0])
        return false;
    for (size_t i = 0; i < task->after_count; i++)
        if (!task->after[i] || (task->after[i]->fork_generation != filch_fork_generation &&
                                !future_is_done(task->after[i])))
            return false;
    return true;
}

bool filch_task_is_valid(filch_pool *pool, const filch_task *task)
{
    return task && task->call && filch_task_fields_are_valid(pool, task);
}

/* ---- The record ---- */

void *filch_slab_take_for(filch_pool *pool, unsigned size)
{
    if (pool)
        filch_sched_note_surplus(&pool->sched);
    return filch_slab_take_fresh(size);
}

static ALWAYS_INLINE struct future_task *new_task(const struct submission *submission,
                                                  unsigned parts, uint64_t word)
{
    unsigned size = slab_size_for(parts_end(parts));
    ASSERT(parts_end(parts) <= SLAB_LARGEST);
    struct future_task *task = slab_take_cached(size);
    if (UNLIKELY(!task) && !(task = filch_slab_take_for(submission->pool, size)))
        return NULL;

    const filch_task *given = submission->task;
    filch_future *future = &task->future;
    task->timer.job = (struct job){.ops = &filch_task_ops};
    timer_set(&task->timer.state, max_of(given->delay, 0),
              has_timer(given) ? TIMER_WAITING : TIMER_OVER);
    task->call = given->call;
    task->level = (uint8_t)(given->group ? group_level(given->group, given->priority)
                                         : level_of(given->priority, filch_here.level));
    word |= task->level ? STATE_HAS_LEVEL : 0;
    /* Relaxed, as are the others: whatever makes it public publishes it. */
    STORE(future->state.word, word | (parts ? STATE_HAS_PARTS : 0), relaxed);
    future->value = NULL;
    future->arg = given->arg;
    future->error = 0;
    STORE(future->lock.held, false, relaxed);
    future->fork_generation = filch_fork_generation;
    future->slab_size = (uint8_t)size;
    future->may_spin = given->call && submission->pool->spin_limit > 0;
    future->cleanup = given->cleanup;
    future->listeners.first = NULL;
    STORE(task->pool, given->call ? submission->pool : NULL, relaxed);
    STORE(task->helper, 0, relaxed);
    task->parts = (uint16_t)parts;
    task->has_deadline = submission->has_deadline;
    task->is_public = task->calls_back = task->owes_cleanup = false;
    annotate_release(future);
    return task;
}

/* On an error, task->parts has only those that were prepared. */
static filch_status prepare_parts(struct future_task *task, const struct submission *submission)
{
    char *part = (char *)(task + 1);
    for (unsigned left = task->parts; left; left &= left - 1) {
        const struct part_ops *ops = filch_part_ops[__builtin_ctz(left)];
        filch_status status = ops->prepare(part, task, submission);
        if (status) {
            task->parts &= ~left;
            return status;
        }
        part += ops->size;
    }
    return FILCH_OK;
}

void filch_task_discard(struct future_task *task)
{
    PARTS_CALL(task, refuse, part, task);
    future_free(&task->future);
}

filch_status filch_promise_new(const struct submission *submission, unsigned references,
                               struct future_task **promise)
{
    unsigned parts = parts_named(submission) | (submission->pool ? PART_BIT(PART_PROMISE) : 0);
    *promise =
        new_task(submission, parts, (PHASE_MOVING | STATE_STARTED) + references * STATE_REFERENCE);
    if (!*promise)
        return FILCH_ENOMEM;
    filch_status status = prepare_parts(*promise, submission);
    if (status)
        filch_task_discard(*promise);
    return status;
}

/* Calls nothing back. False if it had been made public, and has been cancelled or run since. */
static NOINLINE bool refuse(struct future_task *task)
{
    filch_future *future = &task->future;
    uint64_t word;
    if (!task->is_public) {
        filch_task_discard(task);
        return true;
    }
    if (!state_claim(&future->state, STATE_SLOTTED, PHASE_ENDING, STATE_CANCELLED, &word)) {
        if (state_is_unused(word))
            future_free(future);
        return false;
    }
    PARTS_CALL(task, refuse, part, task);
    if (word >= STATE_REFERENCE)
        state_subtract(&future->state, word - word % STATE_REFERENCE);
    state_finish(&future->state, 0);
    future_unpin(future); /* that step's, which it takes when there is no reference */
    return true;
}

/* ---- Admission ---- */

/* For a task that is held or a member first, and so never goes to the rejection policy. */
static ALWAYS_INLINE filch_status accept(struct future_task *task,
                                         const struct submission *submission)
{
    filch_pool *pool = submission->pool;
    struct context *context = submission->context;
    /* A timer that finds no thread is retried by the timer thread. Others must have one now. */
    bool is_timer = has_timer(submission->task);
    task->shard = (uint8_t)(is_timer ? filch_held_shard() : filch_held_shard_in_turn());
    filch_status status =
        is_timer ? count_refusal(context, filch_timers_prepare(pool, task->shard)) : FILCH_OK;
    if (!status)
        status = task_has(task, PART_GROUP)
                     ? filch_group_admit(task, context, is_held_first(submission->task), !is_timer,
                                         submission->deadline)
                     : count_refusal(context, pool_admit(pool, context, !is_timer));
    if (status)
        return status;

    struct ending ending = {0};
    count_accepted(context, task->level, 1);
    filch_task_publish(task);
    if (task_has(task, PART_AFTER))
        filch_dependency_wait(task, context, &ending);
    else
        filch_task_pass_on(task, context, &ending);
    ending_settle(&ending);
    /* A shutdown has come between. Its callbacks must not meet a lock that the submitter has. */
    if (is_timer && UNLIKELY(ending.callbacks.first || ending.member_callbacks.first))
        filch_callbacks_hand_over(pool, &ending);
    pool_leave(context, context->worker);
    ending_finish(&ending);
    return FILCH_OK;
}

static NOINLINE struct mark mark_if_sample(filch_pool *pool, struct context *context)
{
    struct probe *probe = filch_pool_sampling(pool, context);
    return probe ? probe_mark(probe, context) : (struct mark){0};
}

static ALWAYS_INLINE filch_status admit(struct submission *submission, filch_future **handle)
{
    filch_pool *pool = submission->pool;
    filch_status status = pool_check(pool);
    struct context *context = submission->context = status ? NULL : pool_context(pool);
    if (UNLIKELY(!context))
        return status ? status : FILCH_ENOMEM;
    bool goes_to_execute = !is_held_first(submission->task) && !submission->task->group;
    if (UNLIKELY(context_wants_look(context)) && !is_held_first(submission->task))
        submission->mark = mark_if_sample(pool, context);

    unsigned parts = parts_named(submission);
    uint64_t word = (goes_to_execute ? PHASE_QUEUED | STATE_SLOTTED : PHASE_MOVING | STATE_OWNED) +
                    (handle ? STATE_REFERENCE : 0);
    /* Twice, so that the one with no parts has its size as a constant. */
    struct future_task *task =
        parts ? new_task(submission, parts, word) : new_task(submission, 0, word);
    if (UNLIKELY(!task))
        return FILCH_ENOMEM;
    if (handle)
        *handle = &task->future;

    if (!parts || !(status = count_refusal(context, prepare_parts(task, submission))))
        status = goes_to_execute
                     ? filch_pool_execute(pool, context, task_slot(task), submission->deadline)
                     : accept(task, submission);
    return UNLIKELY(status) && refuse(task) ? status : FILCH_OK;
}

static ALWAYS_INLINE filch_status submit(struct submission *submission, bool is_valid,
                                         filch_future **handle)
{
    filch_status status = is_valid ? admit(submission, handle) : FILCH_EINVAL;
    if (UNLIKELY(status) && handle)
        *handle = NULL;
    return status;
}

filch_status filch_submit_valid(struct submission *submission, filch_future **future)
{
    return submit(submission, true, future);
}

filch_status filch_submit_task(filch_pool *pool, const filch_task *task, filch_future **future)
{
    return submit(&(struct submission){.pool = pool, .task = task, .deadline = NEVER},
                  filch_task_is_valid(pool, task), future);
}

filch_status filch_submit(filch_pool *pool, filch_call_fn *call, void *arg, filch_future **future)
{
    const filch_task task = {.call = call, .arg = arg};
    return submit(&(struct submission){.pool = pool, .task = &task, .deadline = NEVER}, call,
                  future);
}

filch_status filch_schedule(filch_pool *pool, filch_call_fn *call, void *arg, int64_t delay,
                            filch_future **future)
{
    const filch_task task = {.call = call, .arg = arg, .delay = delay};
    return submit(&(struct submission){.pool = pool, .task = &task, .deadline = NEVER}, call,
                  future);
}
