/* Shedding stale work, and outcome.started. */
#include "server/server.h"
#include "support/simulated.h"

TestSuite(start_within, .timeout = KIT_TIMEOUT);

static void expect_shed(filch_outcome outcome)
{
    CHECK(outcome.status == FILCH_ECANCELED && outcome.timed_out && !outcome.started);
}

TEST_QUEUES(start_within, sheds_wherever_the_task_waits)
{
    pool = roomy_pool(queue, 1);
    filch_group *serial = create_group(pool, 1);
    OK(filch_group_execute(serial, kit_pass, &gate));
    kit_await(&gate.entered, 1);
    struct promised never = make_promise(NULL, NULL);
    filch_task tasks[] = {
        {.group = serial},
        {.delay = HOUR},
        {AFTER(never.future)},
        {.delay = HOUR, .period = 1, .repeat = FILCH_FIXED_DELAY, .timeout = 2 * MINUTE},
        {.priority = FILCH_PRIORITY_LOW},
        {0}};
    size_t count = KIT_LENGTH(tasks) - (queue == FILCH_QUEUE_HANDOFF ? 2 : 0);
    for (size_t i = 0; i < count; i++) {
        tasks[i].call = echo;
        tasks[i].start_within = MINUTE;
        TAKES(MINUTE, expect_shed(outcome_of(submit_task(pool, &tasks[i]))));
    }
    filch_outcome outcomes[KIT_LENGTH(tasks)];
    TAKES(MINUTE, OK(filch_invoke_all(pool, tasks, count, FILCH_FOREVER, outcomes)));
    for (size_t i = 0; i < count; i++)
        expect_shed(outcomes[i]);
    drain();
    filch_stats stats = stats_of(pool);
    EQ(stats.dropped, 2 * count);
    EQ(stats.queued + stats.scheduled + stats.queued_low, 0);
    fulfil(never.promise);
    OK(JOIN(never.future));
    OK(filch_group_destroy(serial));
    finish();
}

TEST_QUEUES(start_within, leaves_a_started_task_to_its_timeout)
{
    pool = roomy_pool(queue, 1);
    struct probe probe = {.until_interrupted = true};
    filch_task tasks[] = {PROBE_TASK(&probe),
                          {.call = echo, .period = 7 * MINUTE, .repeat = FILCH_FIXED_RATE}};
    for (size_t i = 0; i < KIT_LENGTH(tasks); i++) {
        tasks[i].start_within = MINUTE;
        tasks[i].timeout = HOUR;
        filch_outcome outcome;
        TAKES(HOUR, outcome = outcome_of(submit_task(pool, &tasks[i])));
        CHECK(outcome.timed_out && outcome.started);
        drain();
    }
    finish();
}

TEST_QUEUES(start_within, survives_a_shutdown_and_ends_with_the_task)
{
    pool = roomy_pool(queue, 1);
    int64_t start = kit_now();
    filch_future *late = SUBMIT(pool, .call = echo, .delay = HOUR, .start_within = MINUTE);
    filch_future *cancelled = SUBMIT(pool, .call = echo, .delay = HOUR, .start_within = HOUR);
    OK(JOIN(SUBMIT(pool, .call = echo, .start_within = FILCH_FOREVER)));
    GIVES(FILCH_EINVAL,
          filch_submit_task(pool, &(filch_task){.call = echo, .start_within = -1}, NULL));
    filch_future_cancel(cancelled, true);
    filch_outcome outcome = outcome_of(cancelled);
    CHECK(!outcome.started && !outcome.timed_out);
    terminate();
    ON_TIME(kit_now(), start + MINUTE);
    expect_shed(outcome_of(late));
    finish();
}

TEST_QUEUES(start_within, a_task_that_races_with_it_is_shed_or_left_alone)
{
    pool = roomy_pool(queue, 1);
    for (int64_t i = 0; i < 12; i++) {
        struct probe probe = {0};
        filch_outcome outcome = outcome_of(PROBE(pool, &probe, .delay = i % 2 * MINUTE,
                                                 .start_within = i % 2 * MINUTE + 1 + i * 300));
        kit_await(&probe.cleaned, 1);
        EQ(outcome.started, RUNS(&probe));
        if (outcome.started)
            CHECK(outcome.status == FILCH_OK && !outcome.timed_out && !probe.interrupted);
        else
            expect_shed(outcome);
    }
    finish();
}
