/*
 * invoke_all and invoke_any.
 *
 * The waiter may be busy running one of the tasks, so it is the thread that decides the race, or
 * that interrupts the waiter, which cancels the rest.
 */
#include "pool/interrupt.h"
#include "pool/unwind.h"
#include "tasks/await.h"

#define NO_WINNER SIZE_MAX

/* Until it is over, each task's outcome holds its future, or NULL if it was never submitted. */
struct invocation {
    filch_pool *pool;
    const filch_task *tasks;
    filch_outcome *outcomes;
    size_t count;
    int64_t deadline;
    bool is_race;
    /* The waiter's own. */
    bool is_shared; /* other threads may stop it, so its tasks have a part */
    bool has_promoted;
    bool has_latecomer;       /* a task entered after the others were stopped */
    size_t awaited, finished; /* the tasks before these are done; and are let go of */
    filch_status status;

    struct lock lock;
    size_t entered;
    ATOMIC(bool) is_stopped; /* this and the next three are relaxed: a wake-up follows a change */
    ATOMIC(size_t) winner;

    /* What the waiter of a race spins on. */
    OWN_LINE ATOMIC(size_t) unsettled; /* until it has a winner */
    ATOMIC(bool) is_won;               /* and the winner has stopped the others */

    struct interrupt_relay interruption;
};

static filch_future *future_at(const struct invocation *invocation, size_t index)
{
    return invocation->outcomes[index].value;
}

static bool is_stopped(struct invocation *invocation)
{
    return LOAD(invocation->is_stopped, relaxed);
}

/* ---- Stopping ---- */

/* Under the lock. Newest first, so that a freed permit is not taken by one about to be cancelled.
 */
static void cancel_entered(struct invocation *invocation, struct ending *ending)
{
    STORE(invocation->is_stopped, true, relaxed);
    for (size_t i = invocation->entered; i-- > invocation->finished;)
        filch_task_cancel(task_of(future_at(invocation, i)), STATE_INTERRUPTED, ending);
}

static void stop(struct invocation *invocation, struct ending *ending)
{
    lock_acquire(&invocation->lock);
    cancel_entered(invocation, ending);
    lock_release(&invocation->lock);
}

static void stop_as_interrupted(struct interrupt_relay *relay, struct ending *ending)
{
    stop(CONTAINER_OF(relay, struct invocation, interruption), ending);
}

/* ---- The part ---- */

struct entrant {
    struct invocation *invocation;
    size_t index;
};

static filch_status prepare(void *part, struct future_task *task,
                            const struct submission *submission)
{
    (void)task;
    *(struct entrant *)part =
        (struct entrant){submission->invocation, submission->invocation->entered};
    return FILCH_OK;
}

/* Before it can start, for its submitter may be the one to run it. */
static void enter(void *part, struct future_task *task)
{
    struct invocation *invocation = ((struct entrant *)part)->invocation;
    lock_acquire(&invocation->lock);
    invocation->outcomes[invocation->entered++].value = &task->future;
    FETCH_ADD(invocation->unsettled, invocation->is_race, relaxed);
    invocation->has_latecomer |= is_stopped(invocation);
    /* The waiter takes it out next. Should it start first, it must not pass for a success. */
    if (is_stopped(invocation))
        state_flag(&task->future.state, STATE_CANCELLED | STATE_INTERRUPTED);
    lock_release(&invocation->lock);
}

static void withdraw(void *part, struct future_task *task)
{
    struct invocation *invocation = ((struct entrant *)part)->invocation;
    if (!task->is_public)
        return;
    lock_acquire(&invocation->lock);
    invocation->outcomes[--invocation->entered].value = NULL;
    FETCH_SUB(invocation->unsettled, invocation->is_race, relaxed);
    lock_release(&invocation->lock);
}

/* The waiter outlasts this, for the task does not read done yet. */
static void end(void *part, struct future_task *task, uint64_t word, struct ending *ending)
{
    (void)task;
    struct entrant *entrant = part;
    struct invocation *invocation = entrant->invocation;
    if (!invocation->is_race)
        return;
    size_t nobody = NO_WINNER;
    bool wins =
        state_succeeded(word) && CAS(invocation->winner, &nobody, entrant->index, relaxed, relaxed);
    if (wins) {
        stop(invocation, ending);
        STORE(invocation->is_won, true, relaxed);
    }
    if (wins || (LOAD(invocation->winner, relaxed) == NO_WINNER &&
                 FETCH_SUB(invocation->unsettled, 1, relaxed) == 1))
        filch_wake_all(invocation);
}

const struct part_ops filch_invocation_part = {.size = sizeof(struct entrant),
                                               .prepare = prepare,
                                               .refuse = withdraw,
                                               .publish = enter,
                                               .end = end};

/* ---- Submitting and waiting ---- */

static bool is_late(const struct invocation *invocation)
{
    return invocation->deadline != NEVER && invocation->deadline <= filch_clock_now();
}

static filch_status submit_all(struct invocation *invocation)
{
    filch_pool *pool = invocation->pool;
    bool has_deadline = current_has_deadline() || invocation->deadline != NEVER;
    for (size_t i = 0; i < invocation->count && !is_stopped(invocation); i++) {
        if (!invocation->is_race && is_late(invocation))
            return FILCH_ETIMEDOUT;
        filch_future *future;
        filch_status status = filch_submit_valid(
            &(struct submission){.pool = pool,
                                 .task = &invocation->tasks[i],
                                 .deadline = invocation->deadline,
                                 .invocation = invocation->is_shared ? invocation : NULL,
                                 .has_deadline = has_deadline},
            &future);
        if (status == FILCH_EFULL && LOAD(pool->reject, relaxed) == FILCH_REJECT_BLOCK &&
            is_late(invocation))
            return FILCH_ETIMEDOUT;
        if (status)
            return status;
        if (!invocation->is_shared)
            invocation->outcomes[invocation->entered++].value = future;
    }
    return FILCH_OK;
}

static enum help help_each(void *arg, struct helper *helper)
{
    struct invocation *invocation = arg;
    enum help help = CANNOT_HELP;
    if (helper->action == PROMOTE) {
        /* Last first, since a stand-in takes the one that was promoted last. */
        for (size_t i = invocation->entered;
             !invocation->has_promoted && i-- > invocation->awaited;)
            help = help_max(help, filch_help(task_of(future_at(invocation, i)), helper));
        invocation->has_promoted = true;
        return help;
    }
    for (size_t i = invocation->awaited; i < invocation->entered; i++) {
        if (helper_gives_up(helper, filch_here.frame) || is_stopped(invocation))
            break;
        help = help_max(help, filch_help(task_of(future_at(invocation, i)), helper));
    }
    return help;
}

static bool race_is_decided(void *arg, bool sleepy)
{
    (void)sleepy;
    struct invocation *invocation = arg;
    return LOAD(invocation->is_won, relaxed) || LOAD(invocation->unsettled, relaxed) == 0;
}

static enum help help_race(void *arg, struct helper *helper)
{
    struct invocation *invocation = arg;
    enum help help = help_each(invocation, helper);
    if (help != WOULD_DEADLOCK)
        return help;

    /* The wait is endless only if no other entrant can end it. */
    for (size_t i = 0; i < invocation->entered; i++) {
        filch_future *future = future_at(invocation, i);
        enum help own = filch_help(task_of(future), &(struct helper){.action = ASK});
        if (own == CAN_HELP || race_is_decided(invocation, false))
            return CAN_HELP;
        if (own == CANNOT_HELP && !future_is_done(future))
            help = CANNOT_HELP;
    }
    return help;
}

/* The caller's interruption does not reach prerequisites, or a group's earlier members. */
static bool has_others_first(const struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->count; i++)
        if (invocation->tasks[i].after_count > 0 || invocation->tasks[i].group)
            return true;
    return false;
}

static void submit_and_await(void *arg)
{
    struct invocation *invocation = arg;
    struct awaited awaited = {.is_over = race_is_decided,
                              .help = invocation->is_race ? help_race : help_each,
                              .arg = invocation,
                              .key = invocation,
                              .pool = invocation->pool,
                              .deadline = invocation->deadline,
                              .spin_limit = invocation->pool->spin_limit,
                              .interruptible = true,
                              .running = current_has_deadline() && has_others_first(invocation)
                                             ? RUNS_IF_NO_SPARE
                                             : RUNS_IF_UNTIMED,
                              .shown.kind = FILCH_WAITING_ANY};
    filch_status status = submit_all(invocation);
    if (invocation->is_race && !status)
        status = filch_await(&awaited);
    for (size_t *i = &invocation->awaited;
         !invocation->is_race && !status && *i < invocation->entered && !is_stopped(invocation);
         *i += !status)
        status = filch_future_await(future_at(invocation, *i), &awaited);
    invocation->status = status;
}

/* ---- The end ---- */

/* Cancels what is not over, waits for it, and lets go of everything. It may be called again. */
static void finish(void *arg)
{
    struct invocation *invocation = arg;
    filch_relay_stop(&invocation->interruption);
    bool all_are_stopped = LOAD(invocation->is_won, relaxed) && !invocation->has_latecomer;
    if (invocation->awaited < invocation->entered && !all_are_stopped) {
        struct ending ending = {0};
        stop(invocation, &ending);
        ending_finish(&ending);
    }
    /* All are done before any is let go of, since a late winner still reads them. */
    for (; invocation->awaited < invocation->entered; invocation->awaited++)
        filch_future_await(future_at(invocation, invocation->awaited),
                           &(struct awaited){.deadline = NEVER});

    while (invocation->finished < invocation->count) {
        size_t i = invocation->finished++;
        if (i < invocation->entered) {
            filch_future_join(future_at(invocation, i), &invocation->outcomes[i]);
            continue;
        }
        invocation->outcomes[i] = (filch_outcome){.status = FILCH_ECANCELED};
        if (invocation->tasks[i].cleanup)
            filch_call_back(NULL, NULL, filch_clean_up_unsubmitted, (void *)&invocation->tasks[i]);
    }
}

static void run(void *invocation)
{
    submit_and_await(invocation);
    finish(invocation);
}

static filch_status invoke(struct invocation *invocation)
{
    if (!invocation->pool ||
        (invocation->count > 0 && (!invocation->tasks || !invocation->outcomes)))
        return FILCH_EINVAL;
    for (size_t i = 0; i < invocation->count; i++)
        if (!filch_task_is_valid(invocation->pool, &invocation->tasks[i]))
            return FILCH_EINVAL;

    struct scope *scope = current_scope();
    invocation->is_shared = invocation->is_race;
    /* The stopping of the tasks' own pool reaches them by itself. */
    if (scope && (scope->future || scope->cancels || scope->pool != invocation->pool)) {
        invocation->is_shared = true;
        invocation->interruption.pass_on = stop_as_interrupted;
        filch_relay_start(&invocation->interruption, filch_here.pool, invocation->pool);
        if (filch_interrupted() && pool_state(invocation->pool) == RUNNING)
            STORE(invocation->is_stopped, true, relaxed);
    }
    bool was_stopped = is_stopped(invocation);
    filch_guard(run, finish, invocation);

    was_stopped |= filch_relay_stop(&invocation->interruption);
    for (size_t i = 0; was_stopped && !invocation->status && i < invocation->count; i++)
        if (invocation->outcomes[i].status == FILCH_ECANCELED)
            return FILCH_EINTR;
    return invocation->status;
}

filch_status filch_invoke_all(filch_pool *pool, const filch_task *tasks, size_t count,
                              int64_t timeout, filch_outcome *outcomes)
{
    return invoke(&(struct invocation){.pool = pool,
                                       .tasks = tasks,
                                       .outcomes = outcomes,
                                       .count = count,
                                       .deadline = deadline_after(timeout)});
}

filch_status filch_invoke_any(filch_pool *pool, const filch_task *tasks, size_t count,
                              int64_t timeout, filch_outcome *outcomes, size_t *winner)
{
    struct invocation race = {.pool = pool,
                              .tasks = tasks,
                              .outcomes = outcomes,
                              .count = count,
                              .deadline = deadline_after(timeout),
                              .is_race = true,
                              .winner = NO_WINNER};
    filch_status status = count > 0 ? invoke(&race) : FILCH_EINVAL;
    size_t first = LOAD(race.winner, relaxed); /* every task is done */
    if (first == NO_WINNER)
        return status ? status : FILCH_EFAILED;
    if (winner)
        *winner = first;
    return FILCH_OK;
}
