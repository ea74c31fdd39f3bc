/*
 * Promises. One is a task with no function, HELD until it is completed or cancelled. Its handle is
 * a reference to its future.
 *
 * An open promise has no item, so its pool may fall idle and begin to terminate. But it is listed
 * in a shard, and the pool cancels what is listed, and terminates only once nothing is. A promise
 * that ends opens an item before it leaves the list, and from there on is the pool's like any task.
 */
#include "pool/liveness.h"
#include "pool/process.h"
#include "tasks/group.h"

struct promise {
    filch_pool *pool;
    int64_t since;
};

/* ---- The part, which one with no pool lacks ---- */

static void sweep(struct job *job, struct ending *ending)
{
    filch_task_cancel(task_of_job(job), 0, ending);
}

static bool describe(struct job *job, struct held_info *info)
{
    struct future_task *task = task_of_job(job);
    info->kind = HELD_PROMISE;
    info->since = ((struct promise *)task_part(task, PART_PROMISE))->since;
    filch_describe_name(task, info);
    return true;
}

static filch_status prepare(void *part, struct future_task *task,
                            const struct submission *submission)
{
    static const struct job_ops ops = {.sweep = sweep, .describe = describe};
    *(struct promise *)part = (struct promise){submission->pool, filch_clock_coarse()};
    task->timer.job.ops = &ops;
    task->shard = (uint8_t)filch_held_shard_in_turn();
    return FILCH_OK;
}

static void end(void *part, struct future_task *task, uint64_t word, struct ending *ending)
{
    (void)word, (void)ending;
    filch_pool *pool = ((struct promise *)part)->pool;
    pool_open(pool);
    STORE(task->pool, pool, relaxed);
    state_flag(&task->future.state, STATE_OWNED);
    held_remove(&pool->held, task->shard, &task->timer.job);
}

const struct part_ops filch_promise_part = {
    .size = sizeof(struct promise), .prepare = prepare, .end = end};

/* ---- Making one ---- */

static bool is_valid(const filch_pool *pool, const filch_task *task)
{
    return !task->call && !task->delay && !task->period && !task->repeat && !task->after &&
           !task->after_count && !task->after_when && !task->start_within && !task->priority &&
           (pool || !task->timeout) && filch_task_fields_are_valid(pool, task);
}

static filch_status admit(struct future_task *task, filch_pool *pool, struct context *context)
{
    filch_status status = task_has(task, PART_GROUP)
                              ? filch_group_admit(task, context, true, false, NEVER)
                              : count_refusal(context, pool_admit(pool, context, false));
    if (status)
        return status;

    struct ending ending = {0};
    uint64_t before;
    filch_task_publish(task);
    struct shard *shard = held_lock(&pool->held, task->shard);
    list_append(&shard->promises, &task->timer.job.link);
    if (pool_state(pool) >= STOP ||
        !state_move(&task->future.state, PHASE_MOVING, PHASE_HELD, 0, &before))
        filch_task_give_up(task, PHASE_MOVING, &ending);
    shard_unlock(shard);
    ending_settle(&ending);
    filch_pool_unadmit(pool, context);
    ending_finish(&ending);
    return FILCH_OK;
}

static filch_status create(struct submission *submission, unsigned references,
                           struct future_task **promise)
{
    filch_pool *pool = submission->pool;
    filch_status status = pool ? pool_check(pool) : FILCH_OK;
    if (status || (pool && !(submission->context = pool_context(pool))))
        return status ? status : FILCH_ENOMEM;
    if ((status = filch_promise_new(submission, references, promise)))
        return pool ? count_refusal(submission->context, status) : status;

    struct future_task *task = *promise;
    if (!pool) {
        /* Relaxed: nobody can end it before we hand it out. */
        STORE(task->future.state.word, state_in_phase(task_word(task), PHASE_HELD), relaxed);
        filch_task_publish(task);
    } else if ((status = admit(task, pool, submission->context))) {
        filch_task_discard(task);
    }
    return status;
}

filch_status filch_promise_create(filch_pool *pool, const filch_task *task, filch_promise **promise,
                                  filch_future **future)
{
    static const filch_task bare;
    struct future_task *made = NULL;
    filch_status status =
        promise && (!task || is_valid(pool, task))
            ? create(&(struct submission){.pool = pool, .task = task ? task : &bare},
                     future ? 2 : 1, &made)
            : FILCH_EINVAL;
    if (promise)
        *promise = status ? NULL : (filch_promise *)made;
    if (future)
        *future = status ? NULL : &made->future;
    return status;
}

/* ---- Completing it ---- */

bool filch_promise_complete(filch_promise *promise, int error, void *value)
{
    struct future_task *task = (struct future_task *)promise;
    if (!task || task->future.fork_generation != filch_fork_generation)
        return false;
    filch_future *future = &task->future;
    if (!state_fulfil(&future->state)) {
        /* Its canceller is settling it, and runs no user code until it has. */
        for (unsigned round = 0; !future_is_done(future);)
            filch_backoff(&round);
        filch_future_release(future);
        return false;
    }
    struct ending ending = {0};
    future->value = value;
    future->error = error;
    filch_task_settle(task, error ? STATE_FAILED : 0, &ending);
    ending_finish(&ending);
    return true;
}
