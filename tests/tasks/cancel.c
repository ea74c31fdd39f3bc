/* Cancelling, interrupting, and the other ways for a task with a future never to run. */
#include "support/test.h"

TestSuite(cancel, .timeout = KIT_TIMEOUT);

TEST_BACKLOGS(cancel, a_queued_task_is_over_at_once)
{
    filch_pool *pool = roomy_pool(queue, 1);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    struct probe ahead = {0}, probe = {0};
    filch_future_release(PROBE(pool, &ahead));
    filch_future *future = PROBE(pool, &probe);

    EQ(filch_future_cancel(future, false), FILCH_CANCEL_REMOVED);
    EQ(filch_future_cancel(future, true), FILCH_CANCEL_TOO_LATE);
    CHECK(filch_future_done(future));
    EQ(stats_of(pool).queued, 1);
    EQ(stats_of(pool).dropped, 1);
    CHECK(!outcome_of(future).timed_out);
    EQ(CLEANUPS(&probe), 1);

    kit_open(&gate);
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    filch_stats stats = stats_of(pool);
    CHECK(stats.accepted == 3 && stats.completed == 2 && stats.dropped == 1 && stats.queued == 0);
    OK(filch_pool_destroy(pool));
    EQ(RUNS(&probe), 0);
    EQ(RUNS(&ahead), 1);
}

TEST_QUEUES(cancel, a_running_task_is_over_only_when_it_returns)
{
    filch_pool *pool = roomy_pool(queue, 1);
    for (int interrupt = 0; interrupt < 2; interrupt++) {
        kit_gate gate = {0};
        struct probe probe = {.gate = &gate, .error = 3};
        filch_future *future = PROBE(pool, &probe);
        kit_await(&gate.entered, 1);
        EQ(filch_future_cancel(future, interrupt), FILCH_CANCEL_RUNNING);
        /* A plain cancel cannot be upgraded. */
        EQ(filch_future_cancel(future, true), FILCH_CANCEL_TOO_LATE);
        EQ(filch_future_get(future, KIT_MOMENT, NULL), FILCH_ETIMEDOUT);
        CHECK(!filch_future_done(future));

        kit_open(&gate);
        filch_outcome outcome = outcome_of(future);
        EQ(outcome.status, FILCH_ECANCELED);
        EQ(outcome.value, &probe);
        EQ(outcome.error, 3);
        EQ(probe.interrupted, interrupt);
        kit_await(&probe.cleaned, 1);
    }
    EQ(stats_of(pool).dropped, 0);
    OK(filch_pool_destroy(pool));
}

TEST_QUEUES(cancel, the_first_outcome_stands)
{
    filch_pool *pool = roomy_pool(queue, 1);
    filch_future *future = SUBMIT(pool, .call = echo);
    OK(filch_future_get(future, FILCH_FOREVER, NULL));
    EQ(filch_future_cancel(future, true), FILCH_CANCEL_TOO_LATE);
    OK(JOIN(future));
    OK(filch_pool_destroy(pool));
}

static int poll_interrupt_fd(void *polling, void **value)
{
    (void)value;
    int fd = filch_interrupt_fd();
    CHECK(fd >= 0 && !kit_readable(fd, 0));
    kit_arrive(polling);
    CHECK(kit_readable(fd, KIT_PATIENCE / FILCH_MS(1)));
    CHECK(filch_interrupted());
    EQ(filch_sleep(HOUR), FILCH_EINTR);
    CHECK(filch_interrupted() && kit_readable(fd, 0));
    return 0;
}

TEST_QUEUES(cancel, an_interrupt_reaches_its_own_task_only)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1);
    for (int round = 0; round < 3; round++) {
        kit_latch polling = {0};
        filch_future *future = SUBMIT(pool, .call = poll_interrupt_fd, .arg = &polling);
        kit_await(&polling, 1);
        EQ(filch_future_cancel(future, true), FILCH_CANCEL_RUNNING);
        EQ(JOIN(future), FILCH_ECANCELED);

        struct probe next = {0};
        OK(JOIN(SUBMIT(pool, .call = probe_call, .arg = &next)));
        CHECK(!next.interrupted);
    }
    OK(filch_pool_destroy(pool));
}

Test(cancel, frees_a_place_anywhere_in_a_full_queue)
{
    filch_pool *pool = POOL(.core_workers = 1, .queue_capacity = 3);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    atomic_size_t ran = 0;
    filch_future *queued[3];
    for (int i = 0; i < 3; i++)
        OK(filch_submit(pool, count_call, &ran, &queued[i]));
    for (int i = 0; i < 3000; i++) {
        filch_future **victim = &queued[i < 2000 ? 1 + i % 2 : i % 3];
        EQ(filch_submit(pool, count_call, &ran, NULL), FILCH_EFULL);
        cancel_and_release(*victim);
        OK(filch_submit(pool, count_call, &ran, victim));
    }
    kit_open(&gate);
    for (int i = 0; i < 3; i++)
        OK(JOIN(queued[i]));
    OK(filch_pool_destroy(pool));
    EQ(ran, 3);
}

static void submit_and_forget(void *pool)
{
    OK(filch_submit(pool, echo, NULL, NULL));
}

Test(cancel, lets_a_blocked_submitter_in)
{
    filch_pool *pool = POOL(.core_workers = 1, .queue_capacity = 1, .reject = FILCH_REJECT_BLOCK);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    filch_future *queued = SUBMIT(pool, .call = echo);
    pthread_t submitter = kit_spawn(submit_and_forget, pool);
    kit_sleep(KIT_MOMENT);
    EQ(stats_of(pool).accepted, 2);
    EQ(filch_future_cancel(queued, false), FILCH_CANCEL_REMOVED);
    kit_join(submitter);
    EQ(stats_of(pool).queued, 1);
    filch_future_release(queued);
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
}

static void forbid_notice(void *ctx, filch_run_fn *run, void *arg)
{
    (void)ctx, (void)run, (void)arg;
    check_fail(KIT_HERE, "was reached, but hooks.dropped is for plain tasks only");
}

TEST_BACKLOGS(cancel, shutdown_now_settles_every_waiting_task)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1, .hooks.dropped = forbid_notice);
    filch_group *serial = create_group(pool, 1);
    kit_gate gate = {0};
    struct probe running = {.until_interrupted = true, .gate = &gate}, probes[6] = {0};
    filch_future *first = PROBE(pool, &running, .group = serial);
    kit_await(&running.started, 1);
    filch_future *waiting[] = {
        PROBE(pool, &probes[0]),
        PROBE(pool, &probes[1], .timeout = HOUR),
        PROBE(pool, &probes[2], .delay = HOUR),
        PROBE(pool, &probes[3], .delay = HOUR, .repeat = FILCH_FIXED_RATE, .period = HOUR),
        PROBE(pool, &probes[4], .after = &first, .after_count = 1),
        PROBE(pool, &probes[5], .group = serial),
    };
    EQ(filch_pool_shutdown_now(pool), KIT_LENGTH(waiting));
    EQ(filch_pool_shutdown_now(pool), 0);
    for (size_t i = 0; i < KIT_LENGTH(waiting); i++)
        JOIN_DROPPED(waiting[i], &probes[i]);
    kit_open(&gate);
    /* It was interrupted, not cancelled. */
    OK(JOIN(first));
    OK(filch_pool_await_termination(pool, KIT_PATIENCE));
    EQ(stats_of(pool).dropped, KIT_LENGTH(waiting));
    OK(filch_group_destroy(serial));
    OK(filch_pool_destroy(pool));
}

struct saturated {
    filch_pool *pool;
    kit_gate gate;
    struct probe old, late;
    filch_future *queued;
};

static void saturate(struct saturated *state, filch_reject reject, filch_hooks hooks)
{
    hooks.dropped = forbid_notice;
    state->pool = POOL(.core_workers = 1, .queue_capacity = 1, .reject = reject, .hooks = hooks);
    occupy(state->pool, &state->gate, 1);
    state->queued = PROBE(state->pool, &state->old);
}

static void drain(struct saturated *state, filch_status of_queued, unsigned late_runs,
                  unsigned late_cleanups)
{
    kit_open(&state->gate);
    EQ(JOIN(state->queued), of_queued);
    EQ(stats_of(state->pool).rejected, 1);
    OK(filch_pool_destroy(state->pool));
    EQ(RUNS(&state->old), of_queued == FILCH_OK);
    EQ(CLEANUPS(&state->old), 1);
    EQ(RUNS(&state->late), late_runs);
    EQ(CLEANUPS(&state->late), late_cleanups);
}

Test(cancel, abort_leaves_the_arg_with_the_caller)
{
    struct saturated state = {0};
    saturate(&state, FILCH_REJECT_ABORT, (filch_hooks){0});
    filch_future *future;
    EQ(filch_submit_task(state.pool, &PROBE_TASK(&state.late, .timeout = HOUR), &future),
       FILCH_EFULL);
    drain(&state, FILCH_OK, 0, 0);
}

Test(cancel, discard_settles_the_new_future)
{
    struct saturated state = {0};
    saturate(&state, FILCH_REJECT_DISCARD, (filch_hooks){0});
    JOIN_DROPPED(PROBE(state.pool, &state.late), &state.late);
    EQ(stats_of(state.pool).accepted, 3);
    EQ(stats_of(state.pool).dropped, 1);
    drain(&state, FILCH_OK, 0, 1);
}

Test(cancel, eviction_settles_the_old_future)
{
    struct saturated state = {0};
    saturate(&state, FILCH_REJECT_DISCARD_OLDEST, (filch_hooks){0});
    filch_future_release(PROBE(state.pool, &state.late));
    CHECK(filch_future_done(state.queued));
    drain(&state, FILCH_ECANCELED, 1, 1);
}

Test(cancel, caller_runs_gives_a_done_future)
{
    struct saturated state = {.late.error = 4};
    saturate(&state, FILCH_REJECT_CALLER_RUNS, (filch_hooks){0});
    filch_future *future = PROBE(state.pool, &state.late);
    CHECK(filch_future_done(future) && pthread_equal(state.late.thread, pthread_self()));
    EQ(outcome_of(future).error, 4);
    EQ(stats_of(state.pool).completed, 0);
    drain(&state, FILCH_OK, 1, 1);
}

static filch_status pass_on(void *pool, filch_run_fn *run, void *arg)
{
    return filch_execute(pool, run, arg);
}

Test(cancel, a_task_passed_to_another_pool_shares_its_fate_there)
{
    enum fate {
        RUN,
        DROPPED,
        REFUSED
    };
    for (enum fate fate = RUN; fate <= REFUSED; fate++) {
        filch_pool *overflow = POOL(.core_workers = 1, .hooks.dropped = forbid_notice);
        kit_gate gate = {0};
        occupy(overflow, &gate, 1);
        struct saturated state = {0};
        saturate(&state, FILCH_REJECT_CUSTOM, (filch_hooks){.ctx = overflow, .reject = pass_on});
        if (fate == REFUSED)
            filch_pool_shutdown(overflow);

        filch_future *future;
        EQ(filch_submit_task(state.pool, &PROBE_TASK(&state.late, ), &future),
           fate == REFUSED ? FILCH_ESHUTDOWN : FILCH_OK);
        if (fate == DROPPED)
            EQ(filch_pool_shutdown_now(overflow), 1);
        kit_open(&gate);
        if (fate != REFUSED)
            EQ(JOIN(future), fate == RUN ? FILCH_OK : FILCH_ECANCELED);
        OK(filch_pool_destroy(overflow));
        drain(&state, FILCH_OK, fate == RUN, fate != REFUSED);
    }
}
