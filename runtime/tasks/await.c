#include "tasks/await.h"

#include "base/minmax.h"
#include "pool/process.h"
#include "pool/signal.h"
#include "pool/unwind.h"
#include "pool/wait.h"
#include "tasks/group.h"

enum {
    LONG_WALK = 1024,   /* dependents */
    REST_PER_STEP = 500 /* nanoseconds: several times what visiting one takes */
};

struct waiter {
    const struct awaited *awaited;
    filch_pool *pool;  /* whose worker it is; or NULL */
    enum action first; /* RUN, PROMOTE, or ASK for one that can do neither */
    enum action last;  /* after PROMOTE, once no spare can be had: RUN, CANCEL, or ASK for none */
    const filch_group *group; /* whose slice key it sleeps on; or NULL */
    unsigned looks;           /* in this sleep */
    int64_t rest_until;       /* no looks before this */
    bool has_found;
    /* One that runs work leaves what races to spares, if any can be had, and runs all the rest. */
    bool enters_races;
};

static struct helper help(struct waiter *waiter, enum action action, enum help *result)
{
    struct helper helper = {.action = action,
                            .interruptible = waiter->awaited->interruptible,
                            .avoids_races =
                                waiter->first == RUN && action != PROMOTE && !waiter->enters_races,
                            .sleeps_on = waiter->group};
    *result = waiter->awaited->help(waiter->awaited->arg, &helper);
    if (UNLIKELY(helper.has_met_race))
        waiter->last = RUN;
    return helper;
}

static bool is_last_resort_due(struct waiter *waiter)
{
    return waiter->last != ASK && filch_pool_lacks_spares(waiter->pool) &&
           (waiter->last == RUN || filch_pool_is_stuck(waiter->pool));
}

static bool should_wake(void *arg, bool sleepy)
{
    struct waiter *waiter = arg;
    if (waiter->awaited->is_over(waiter->awaited->arg, sleepy))
        return true;
    if (!sleepy || waiter->first == ASK || waiter->rest_until)
        return false;

    enum help result;
    enum action last = waiter->last; /* its keys depend on this */
    if (waiter->first == PROMOTE || last != ASK) {
        help(waiter, PROMOTE, &result);
        if (result == CAN_HELP && filch_here.worker->blocks > 0)
            filch_pool_recheck(waiter->pool, worker_context(filch_here.worker));
        if (waiter->last != ASK)
            filch_pool_watch_starvation(waiter->pool);
        waiter->enters_races = is_last_resort_due(waiter);
        if (!waiter->enters_races && waiter->first == PROMOTE)
            return waiter->group != NULL;
    }
    struct helper helper = help(waiter, WATCH, &result);
    waiter->has_found = result != CANNOT_HELP;
    /* Other workers are getting through a large graph, and each of their steps would wake it. */
    if (!waiter->has_found && ++waiter->looks > 2 && helper.visited > LONG_WALK)
        waiter->rest_until = deadline_after((int64_t)helper.visited * REST_PER_STEP);
    return waiter->has_found || waiter->rest_until || waiter->last != last ||
           (waiter->group && waiter->group != helper.full_group);
}

/* Not inlined, since each level of a recursion has a frame of its caller. */
static NOINLINE filch_status sleep_once(struct waiter *waiter)
{
    const struct awaited *awaited = waiter->awaited;
    bool watches = waiter->first == RUN || waiter->last != ASK;
    int64_t rest_until = waiter->rest_until;
    waiter->looks = 0;
    waiter->has_found = false;
    filch_status status = filch_wait(
        &(struct wait){.is_ready = should_wake,
                       .arg = waiter,
                       .shown = awaited->shown,
                       .keys = {awaited->key, watches ? filch_here.worker : NULL,
                                watches ? all_helpers_key(waiter->pool) : NULL,
                                waiter->group ? group_slice_key(waiter->group) : NULL,
                                waiter->last != ASK ? starvation_key(&waiter->pool->spares) : NULL},
                       .pool = awaited->pool,
                       .deadline = rest_until ? rest_until : awaited->deadline,
                       .spin_limit = awaited->spin_limit,
                       .spin_gap = awaited->spin_gap,
                       .interruptible = awaited->interruptible});
    /* A slice's end wakes one waiter only. So each leaves unless it can use one, and passes it on.
     */
    if (waiter->group)
        filch_wake_first(group_slice_key(waiter->group));
    waiter->group = NULL;
    if (!rest_until)
        return status;
    waiter->rest_until = 0;
    return status == FILCH_ETIMEDOUT ? FILCH_OK : status;
}

static struct waiter waiter_for(const struct awaited *awaited)
{
    struct waiter waiter = {.awaited = awaited, .pool = filch_here.pool};
    if (!waiter.pool)
        return waiter;
    bool may_run = awaited->deadline == NEVER && awaited->running != NEVER_RUNS;
    if (may_run && filch_thread_stack_is_low())
        waiter.last = CANCEL;
    else if (may_run && awaited->running == RUNS_IF_NO_SPARE)
        waiter.last = RUN;
    waiter.first = may_run && waiter.last == ASK ? RUN : PROMOTE;
    return waiter;
}

filch_status filch_await(const struct awaited *awaited)
{
    struct waiter waiter = waiter_for(awaited);
    /* Any task or callback can find that it waits for itself. */
    bool looks = filch_here.frame && awaited->deadline == NEVER && awaited->running != NEVER_RUNS;
    filch_status status = FILCH_OK, result = FILCH_OK;
    while (!status && !awaited->is_over(awaited->arg, false)) {
        enum help helped = CANNOT_HELP;
        enum action action = waiter.first == RUN ? RUN : waiter.has_found ? waiter.last : ASK;
        if (awaited->interruptible && filch_interrupted()) {
            status = FILCH_EINTR;
            break;
        }
        if (looks && !waiter.rest_until) {
            const filch_group *group = help(&waiter, action, &helped).full_group;
            waiter.group = action == RUN ? group : NULL;
            waiter.enters_races = false;
        }
        if (helped == WOULD_DEADLOCK)
            status = FILCH_EDEADLK;
        else if (helped == CANNOT_HELP || action == ASK)
            status = sleep_once(&waiter);
        else if (action == CANCEL)
            result = FILCH_ENOMEM;
        if (helped == CAN_HELP && action != ASK)
            waiter.has_found = false;
    }
    return status ? status : result;
}

/* ---- For one future ---- */

struct future_wait {
    filch_future *future;
    const struct awaited *model;
};

static bool future_is_over(void *arg, bool sleepy)
{
    struct future_state *state = &((struct future_wait *)arg)->future->state;
    return state_phase(sleepy ? state_flag(state, STATE_AWAITED) : state_load(state)) == PHASE_DONE;
}

static enum help help_future(void *arg, struct helper *helper)
{
    struct future_wait *wait = arg;
    return wait->model->help ? wait->model->help(wait->model->arg, helper)
                             : filch_help(task_of(wait->future), helper);
}

/* The futures that this thread has lately found ready, one after another. */
static _Thread_local struct {
    unsigned streak;
    uintptr_t last;
} results;

/* Their records tend to lie in order, and each is a miss since a worker wrote it last. */
static ALWAYS_INLINE bool is_ready(filch_future *future)
{
    if (!future_is_done(future))
        return false;
    uintptr_t stride = (uintptr_t)future - results.last;
    results.last = (uintptr_t)future;
    if (++results.streak > 1)
        __builtin_prefetch((void *)(results.last + SLAB_AHEAD * stride), 1);
    return true;
}

filch_status filch_future_await(filch_future *future, const struct awaited *model)
{
    if (is_ready(future))
        return FILCH_OK;
    /* After a streak it has caught up with a worker, and should not stay on its heels. */
    unsigned spin_gap = results.streak > 2 ? DISTANCE_PAUSE : 0;
    results.streak = 0;
    if (future->fork_generation != filch_fork_generation)
        return FILCH_EFORKED;
    struct future_task *task = task_of(future);
    return filch_await(&(struct awaited){.is_over = future_is_over,
                                         .help = help_future,
                                         .arg = &(struct future_wait){future, model},
                                         .key = future,
                                         .pool = LOAD(task->pool, relaxed),
                                         .deadline = model->deadline,
                                         .spin_limit = future->may_spin ? SPIN_DEFAULT_LIMIT : 0,
                                         .spin_gap = spin_gap,
                                         .interruptible = model->interruptible,
                                         .running = model->running,
                                         .shown = {.kind = FILCH_WAITING_FUTURE,
                                                   .job = &task->timer.job,
                                                   .function = (uintptr_t)task->call}});
}

static ALWAYS_INLINE filch_status report(filch_future *future, filch_status status,
                                         filch_outcome *outcome)
{
    if (status && status != FILCH_ENOMEM)
        return status;
    filch_status fate = filch_future_outcome(future, state_load(&future->state), outcome);
    return status && fate == FILCH_ECANCELED ? status : fate;
}

filch_status filch_future_get(filch_future *future, int64_t timeout, filch_outcome *outcome)
{
    if (!future)
        return FILCH_EINVAL;
    filch_status status = FILCH_OK;
    /* A task that it ran would not hear of its timeout, and could hold it for any time. */
    if (!is_ready(future))
        status = filch_future_await(future, &(struct awaited){.deadline = deadline_after(timeout),
                                                              .interruptible = true,
                                                              .running = current_has_deadline()
                                                                             ? RUNS_IF_NO_SPARE
                                                                             : RUNS_IF_UNTIMED});
    return report(future, status, outcome);
}

static void release(void *future)
{
    filch_future_release(future);
}

static NOINLINE filch_status await_to_join(filch_future *future)
{
    static const struct awaited without_limit = {.deadline = NEVER};
    struct undo undo;
    undo_push(&undo, release, future);
    filch_status status = filch_future_await(future, &without_limit);
    undo_pop(&undo);
    return status;
}

filch_status filch_future_join(filch_future *future, filch_outcome *outcome)
{
    if (!future)
        return FILCH_EINVAL;
    filch_status status =
        report(future, is_ready(future) ? FILCH_OK : await_to_join(future), outcome);
    filch_future_release(future);
    return status;
}
