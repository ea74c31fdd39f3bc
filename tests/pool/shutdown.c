/* The run states, the waits for idleness and termination, and destroy. */
#include "support/scene.h"
#include "support/trail.h"

TestSuite(shutdown, .timeout = KIT_TIMEOUT);

static void hold_termination(void *held)
{
    EQ(filch_pool_state(pool), FILCH_TIDYING);
    EQ(stats_of(pool).workers, 0);
    kit_pass(held);
}

TEST_QUEUES(shutdown, states_only_advance_and_the_terminated_hook_runs_once_before_the_last)
{
    kit_gate tidying = {0};
    pool = POOL(.core_workers = 2, .queue = queue,
                .hooks = {.ctx = &tidying, .terminated = hold_termination});
    occupy(pool, &gate, 2);
    EQ(filch_pool_state(pool), FILCH_RUNNING);
    filch_pool_shutdown(pool);
    filch_pool_shutdown(pool);
    EQ(filch_pool_state(pool), FILCH_SHUTDOWN);
    EQ(filch_pool_shutdown_now(pool), 0);
    filch_pool_shutdown(pool);
    EQ(filch_pool_state(pool), FILCH_STOP);
    kit_open(&gate);
    kit_await(&tidying.entered, 1);
    GIVES(FILCH_ETIMEDOUT, filch_pool_await_termination(pool, FILCH_MS(1)));
    kit_open(&tidying);
    terminate();
    EQ(filch_pool_shutdown_now(pool), 0);
    EQ(filch_pool_state(pool), FILCH_TERMINATED);
    GIVES(FILCH_ESHUTDOWN, filch_execute(pool, do_nothing, NULL));
    finish();
    EQ(kit_arrivals(&tidying.entered), 1);
}

TEST_BACKLOGS(shutdown, running_and_queued_tasks_finish)
{
    pool = POOL(.core_workers = 2, .queue = queue);
    occupy(pool, &gate, 2);
    submit(1000, kit_arrive, &ran);
    filch_pool_shutdown(pool);
    GIVES(FILCH_ESHUTDOWN, filch_execute(pool, kit_arrive, &ran));
    GIVES(FILCH_ESHUTDOWN, filch_execute_many(pool, kit_arrive, (void *[]){&ran}, 1, NULL));
    terminate();
    EQ(kit_arrivals(&ran), 1000);
    finish();
}

TEST_QUEUES(shutdown, idle_workers_retire_while_another_still_runs)
{
    pool = POOL(.core_workers = 4, .queue = queue);
    EQ(filch_pool_prestart(pool, 4), 4);
    occupy(pool, &gate, 1);
    filch_pool_shutdown(pool);
    KIT_AWAIT(stats_of(pool).workers == 1);
    finish();
}

static void submit_too_late(void *arg)
{
    kit_pass(arg);
    GIVES(FILCH_ESHUTDOWN, filch_execute(pool, note, "x"));
    note("a");
}

TEST_QUEUES(shutdown, a_running_tasks_own_submissions_are_refused)
{
    pool = POOL(.core_workers = 2, .queue = queue);
    submit(1, submit_too_late, &gate);
    terminate();
    TRAIL("a");
    finish();
}

TEST_BACKLOGS(shutdown, stopping_gives_notice_of_queued_tasks_in_order_and_once)
{
    pool = POOL(.core_workers = 1, .queue = queue, .hooks.dropped = note_dropped);
    occupy(pool, &gate, 1);
    submit_notes(pool, "abcde");
    EQ(filch_pool_shutdown_now(pool), 5);
    TRAIL("ABCDE");
    EQ(filch_pool_shutdown_now(pool), 0);
    terminate();
    EQ(stats_of(pool).dropped, 5);
    finish();
    TRAIL("ABCDE");
}

TEST_BACKLOGS(shutdown, stopping_cancels_queued_futures_and_counts_no_cancelled_one_again)
{
    filch_future *waiting, *cancelled;
    pool = POOL(.core_workers = 1, .queue = queue, .hooks.dropped = note_dropped);
    occupy(pool, &gate, 1);
    OK(filch_submit(pool, return_code, NULL, &waiting));
    OK(filch_submit(pool, return_code, NULL, &cancelled));
    EQ(filch_future_cancel(cancelled, false), FILCH_CANCEL_REMOVED);
    EQ(filch_pool_shutdown_now(pool), 1);
    GIVES(FILCH_ECANCELED, filch_future_join(waiting, NULL));
    GIVES(FILCH_ECANCELED, filch_future_join(cancelled, NULL));
    terminate();
    EQ(stats_of(pool).dropped, 2);
    finish();
}

static void submit_children_and_wait(void *arg)
{
    submit_notes(pool, "aaa");
    kit_pass(arg);
}

Test(shutdown, stopping_drops_what_a_busy_worker_submitted)
{
    pool = POOL(.core_workers = 1, .queue = FILCH_QUEUE_STEALING, .hooks.dropped = note_dropped);
    submit(1, submit_children_and_wait, &gate);
    kit_await(&gate.entered, 1);
    EQ(filch_pool_shutdown_now(pool), 3);
    finish();
    TRAIL("AAA");
}

Test(shutdown, stopping_drops_the_rest_of_a_claimed_batch)
{
    kit_gate middle = {0};
    pool = POOL(.core_workers = 1, .queue = FILCH_QUEUE_STEALING);
    occupy(pool, &gate, 1);
    submit(5003, do_nothing, NULL);
    submit(1, kit_pass, &middle);
    submit(500, kit_arrive, &ran);
    kit_open(&gate);
    kit_await(&middle.entered, 1);
    EQ(stats_of(pool).queued, 500);
    EQ(filch_pool_shutdown_now(pool), 500);
    kit_open(&middle);
    finish();
    EQ(kit_arrivals(&ran), 0);
}

static void hold_worker(void *held, unsigned index)
{
    (void)index;
    kit_pass(held);
}

static void note_if_interrupted(void *letter)
{
    CHECK(filch_interrupted());
    note(letter);
}

TEST_QUEUES(shutdown, a_new_workers_first_task_is_not_dropped_but_runs_interrupted)
{
    pool = POOL(.core_workers = 2, .queue = queue,
                .hooks = {.ctx = &gate, .worker_start = hold_worker});
    submit(1, note_if_interrupted, "a");
    kit_await(&gate.entered, 1);
    EQ(filch_pool_shutdown_now(pool), 0);
    finish();
    TRAIL("a");
}

Test(shutdown, a_task_that_ignores_its_interruption_delays_termination)
{
    pool = POOL(.core_workers = 2);
    occupy(pool, &gate, 1);
    filch_pool_shutdown_now(pool);
    GIVES(FILCH_ETIMEDOUT, filch_pool_await_termination(pool, FILCH_MS(15)));
    terminate();
    EQ(kit_arrivals(&gate.left), 1);
    finish();
}

static filch_status (*const waits[])(filch_pool *, int64_t) = {filch_pool_await_termination,
                                                               filch_pool_wait_idle};

Test(shutdown, waits_start_no_shutdown_never_end_early_and_poll_at_zero_or_less)
{
    pool = POOL(.core_workers = 2);
    OK(filch_pool_wait_idle(pool, 0));
    occupy(pool, &gate, 1);
    for (size_t i = 0; i < KIT_LENGTH(waits); i++) {
        GIVES(FILCH_ETIMEDOUT, waits[i](pool, 0));
        GIVES(FILCH_ETIMEDOUT, waits[i](pool, INT64_MIN));
        int64_t start = kit_now();
        GIVES(FILCH_ETIMEDOUT, waits[i](pool, FILCH_MS(15)));
        AT_LEAST(kit_now() - start, FILCH_MS(15));
    }
    EQ(filch_pool_state(pool), FILCH_RUNNING);
    terminate();
    OK(filch_pool_await_termination(pool, INT64_MIN));
    OK(filch_pool_wait_idle(pool, INT64_MIN));
    finish();
}

static void wait_or_release(unsigned number)
{
    if (number < 6) {
        OK(waits[number % 2](pool, FILCH_FOREVER - number / 2));
        EQ(kit_arrivals(&gate.left), 1);
    } else {
        kit_sleep(KIT_MOMENT);
        terminate();
    }
}

Test(shutdown, every_waiter_wakes_and_the_longest_timeouts_do_not_overflow)
{
    pool = POOL(.core_workers = 2);
    occupy(pool, &gate, 1);
    kit_in_threads(7, wait_or_release);
    finish();
}

TEST_QUEUES(shutdown, an_empty_pool_terminates_inside_the_call)
{
    pool = POOL(.queue = queue, .hooks = {.ctx = &ran, .terminated = kit_arrive});
    filch_pool_shutdown(pool);
    EQ(filch_pool_state(pool), FILCH_TERMINATED);
    EQ(kit_arrivals(&ran), 1);
    finish();
    EQ(kit_arrivals(&ran), 1);
}

static void branch(void *depth)
{
    if (depth)
        submit(2, branch, (void *)((uintptr_t)depth - 1));
    else
        kit_arrive(&ran);
}

TEST_BACKLOGS(shutdown, wait_idle_and_destroy_wait_for_the_children_of_tasks)
{
    pool = POOL(.core_workers = 3, .queue = queue);
    submit(1, branch, (void *)12);
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    EQ(kit_arrivals(&ran), 4096);
    submit(1, branch, (void *)12);
    finish();
    EQ(kit_arrivals(&ran), 8192);
}

static void wait_for_own_pool(void *arg)
{
    GIVES(FILCH_EDEADLK, filch_pool_destroy(pool));
    for (size_t i = 0; i < KIT_LENGTH(waits); i++) {
        GIVES(FILCH_EDEADLK, waits[i](pool, FILCH_FOREVER));
        GIVES(FILCH_ETIMEDOUT, waits[i](pool, FILCH_MS(1)));
    }
    kit_arrive(arg);
}

TEST_QUEUES(shutdown, a_task_cannot_destroy_or_outwait_its_own_pool)
{
    pool = POOL(.core_workers = 2, .queue = queue);
    submit(1, wait_for_own_pool, &ran);
    kit_await(&ran, 1);
    EQ(filch_pool_state(pool), FILCH_RUNNING);
    submit(1, kit_arrive, &ran);
    finish();
    EQ(kit_arrivals(&ran), 2);
}

static void stop_from_outside(void *arg)
{
    (void)arg;
    EQ(filch_pool_shutdown_now(pool), 1);
}

static void hold_notice(void *held, filch_run_fn *run, void *arg)
{
    (void)run;
    (void)arg;
    kit_pass(held);
}

TEST_BACKLOGS(shutdown, idleness_and_termination_wait_for_a_notice_in_progress)
{
    kit_gate notice = {0};
    pool =
        POOL(.core_workers = 1, .queue = queue, .hooks = {.ctx = &notice, .dropped = hold_notice});
    occupy(pool, &gate, 1);
    submit(1, do_nothing, NULL);
    pthread_t stopper = kit_spawn(stop_from_outside, NULL);
    kit_await(&notice.entered, 1);
    kit_open(&gate);
    for (size_t i = 0; i < KIT_LENGTH(waits); i++)
        GIVES(FILCH_ETIMEDOUT, waits[i](pool, FILCH_MS(15)));
    kit_open(&notice);
    terminate();
    kit_join(stopper);
    finish();
}
