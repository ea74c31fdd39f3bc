/* invoke_all and invoke_any. */
#include "base/memory.h"
#include "pool/run.h"
#include "tasks/await.h"

/* Until it is over, each task's outcome holds its future, or NULL if it was never submitted. */
struct invocation {
    filch_pool *pool;
    const filch_task *tasks;
    filch_outcome *outcomes;
    size_t count;
    int64_t deadline;
};

static filch_future *future_at(const struct invocation *invocation, size_t index)
{
    return invocation->outcomes[index].value;
}

static filch_status begin(const struct invocation *invocation)
{
    if (!invocation->pool ||
        (invocation->count > 0 && (!invocation->tasks || !invocation->outcomes)))
        return FILCH_EINVAL;
    for (size_t i = 0; i < invocation->count; i++)
        if (!filch_task_is_valid(invocation->pool, &invocation->tasks[i]))
            return FILCH_EINVAL;
    for (size_t i = 0; i < invocation->count; i++)
        invocation->outcomes[i].value = NULL;
    return FILCH_OK;
}

static bool is_late(const struct invocation *invocation)
{
    return invocation->deadline != NEVER && invocation->deadline <= clock_now();
}

static filch_status submit(const struct invocation *invocation, size_t index)
{
    filch_future *future = NULL;
    filch_status status = filch_submit_valid(invocation->pool, &invocation->tasks[index],
                                             invocation->deadline, &future);
    invocation->outcomes[index].value = future;
    bool waited = LOAD(invocation->pool->reject, relaxed) == FILCH_REJECT_BLOCK;
    return status == FILCH_EFULL && waited && is_late(invocation) ? FILCH_ETIMEDOUT : status;
}

/* Newest first, so that a cancelled task's place is not taken by one that is about to be. */
static void cancel_first(const struct invocation *invocation, size_t count)
{
    while (count-- > 0)
        if (future_at(invocation, count))
            filch_future_cancel_with(future_at(invocation, count), STATE_INTERRUPTED);
}

/* Every task is over or cancelled. Waits for those that still run. */
static void finish(const struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->count; i++) {
        const filch_task *task = &invocation->tasks[i];
        if (future_at(invocation, i)) {
            filch_future_join(future_at(invocation, i), &invocation->outcomes[i]);
            continue;
        }
        invocation->outcomes[i] = (filch_outcome){.status = FILCH_ECANCELED};
        if (task->cleanup)
            filch_call_back(NULL, NULL, task->cleanup, task->arg);
    }
}

/* One pass over the tasks, which ends early at an interruption or when stop() says so. */
static enum help help_each(const struct invocation *invocation, enum helping helping,
                           bool (*stop)(void *context, bool sleepy), void *context)
{
    enum help help = CANNOT_HELP;
    uint32_t walk_number = 0;
    for (size_t i = 0; i < invocation->count && future_at(invocation, i); i++) {
        if (helping == RUN_IT && (filch_interrupted() || (stop && stop(context, false))))
            return help_max(help, CAN_HELP);
        help = help_max(help, filch_future_help(future_at(invocation, i), helping, &walk_number));
    }
    return help;
}

filch_status filch_invoke_all(filch_pool *pool, const filch_task *tasks, size_t count,
                              int64_t timeout, filch_outcome *outcomes)
{
    struct invocation invocation = {pool, tasks, outcomes, count, deadline_after(timeout)};
    filch_status status = begin(&invocation);
    if (status)
        return status;

    for (size_t i = 0; !status && i < count; i++)
        status = is_late(&invocation) ? FILCH_ETIMEDOUT : submit(&invocation, i);
    /* All that it can run, before it sleeps on one that another worker has. */
    if (!status && timeout == NEVER && filch_here.pool == pool && !filch_thread_stack_is_low())
        help_each(&invocation, RUN_IT, NULL, NULL);
    for (size_t i = 0; !status && i < count; i++)
        status = filch_future_await(future_at(&invocation, i), invocation.deadline, true);

    if (status)
        cancel_first(&invocation, count);
    finish(&invocation);
    return status;
}

/* The winner's thread cancels the losers, because the waiter may be busy running one. */
struct race {
    struct observer observer;
    struct invocation invocation;
    struct listener *listeners;
    ATOMIC(size_t) entered;   /* futures that a winner may cancel */
    ATOMIC(size_t) unsettled; /* listeners yet to finish: their last access to the race */
    ATOMIC(size_t) winner;
};

#define NO_WINNER SIZE_MAX

static void entrant_settled(struct observer *observer, struct listener *listener, bool succeeded,
                            struct chain *chain)
{
    (void)chain;
    struct race *race = CONTAINER_OF(observer, struct race, observer);
    size_t nobody = NO_WINNER;
    /* [race] Sequentially consistent, with enter(): one of us cancels a task that enters now. */
    if (succeeded &&
        CAS(race->winner, &nobody, (size_t)(listener - race->listeners), seq_cst, seq_cst))
        cancel_first(&race->invocation, LOAD(race->entered, seq_cst));
    annotate_release(race);
    FETCH_SUB(race->unsettled, 1, release); /* [race-over] */
    filch_wake_all(race);
}

static bool has_winner(struct race *race)
{
    return LOAD(race->winner, seq_cst) != NO_WINNER; /* [race] */
}

static bool race_is_over(void *context, bool sleepy)
{
    (void)sleepy;
    return LOAD(((struct race *)context)->unsettled, acquire) == 0; /* [race-over] */
}

static bool race_is_decided(void *race, bool sleepy)
{
    return has_winner(race) || race_is_over(race, sleepy);
}

static enum help help_race(void *race, enum helping helping)
{
    const struct invocation *invocation = &((struct race *)race)->invocation;
    enum help help = help_each(invocation, helping, race_is_decided, race);
    if (help != WOULD_DEADLOCK)
        return help;

    /* The wait is endless only if no other entrant can end it. */
    help = WOULD_DEADLOCK;
    for (size_t i = 0; i < invocation->count && future_at(invocation, i); i++) {
        filch_future *future = future_at(invocation, i);
        enum help own = filch_future_help(future, ONLY_ASK, &(uint32_t){0});
        if (own == CAN_HELP || has_winner(race))
            return CAN_HELP;
        if (own == CANNOT_HELP && !future_is_done(future))
            help = CANNOT_HELP;
    }
    return help;
}

static filch_status enter(struct race *race, size_t index)
{
    filch_status status = submit(&race->invocation, index);
    if (status)
        return status;
    filch_future *future = future_at(&race->invocation, index);
    struct listener *listener = &race->listeners[index];
    listener->observer = &race->observer;
    FETCH_ADD(race->unsettled, 1, relaxed);   /* listening publishes it */
    STORE(race->entered, index + 1, seq_cst); /* [race] */
    if (!filch_future_listen(future, listener))
        entrant_settled(&race->observer, listener, state_succeeded(state_load(&future->state)),
                        NULL);
    return FILCH_OK;
}

static enum help no_help(void *context, enum helping helping)
{
    (void)context;
    (void)helping;
    return CANNOT_HELP;
}

filch_status filch_invoke_any(filch_pool *pool, const filch_task *tasks, size_t count,
                              int64_t timeout, filch_outcome *outcomes, size_t *winner)
{
    struct race race = {.observer = {entrant_settled},
                        .invocation = {pool, tasks, outcomes, count, deadline_after(timeout)},
                        .winner = NO_WINNER};
    filch_status status = count > 0 ? begin(&race.invocation) : FILCH_EINVAL;
    if (status)
        return status;
    if (!(race.listeners = memory_uninitialised(count * sizeof *race.listeners)))
        status = FILCH_ENOMEM;
    for (size_t i = 0; !status && i < count && !has_winner(&race); i++)
        status = enter(&race, i);

    struct awaited awaited = {.is_over = race_is_decided,
                              .shown.kind = FILCH_WAITING_ANY,
                              .help = help_race,
                              .context = &race,
                              .key = &race,
                              .owner = pool,
                              .deadline = race.invocation.deadline,
                              .spin_limit = pool->spin_limit,
                              .interruptible = true};
    if (!status)
        status = filch_await(&awaited);
    cancel_first(&race.invocation, count);

    awaited.is_over = race_is_over;
    awaited.help = no_help;
    awaited.deadline = NEVER;
    awaited.interruptible = false;
    filch_await(&awaited);
    annotate_acquire(&race);
    memory_free(race.listeners);
    finish(&race.invocation);

    if (!has_winner(&race))
        return status ? status : FILCH_EFAILED;
    if (winner)
        *winner = LOAD(race.winner, relaxed); /* [race-over] has ordered it */
    return FILCH_OK;
}
