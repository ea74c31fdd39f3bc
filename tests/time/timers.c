/* When delayed tasks start. */
#include "support/simulated.h"

TestSuite(delays, .timeout = KIT_TIMEOUT);

TEST_QUEUES(delays, from_a_nanosecond_to_days_end_on_time)
{
    pool = POOL(.queue = queue, .core_workers = 2);
    kit_rng rng = {simulated_seed};
    struct probe probes[300] = {0};
    int64_t due[KIT_LENGTH(probes)];
    for (size_t i = 0; i < KIT_LENGTH(probes); i++) {
        int64_t delay = 1 + (int64_t)kit_random(&rng, UINT64_C(1) << kit_random(&rng, 50));
        due[i] = kit_now() + delay;
        OK(filch_schedule(pool, probe_call, &probes[i], delay, NULL));
    }
    finish();
    for (size_t i = 0; i < KIT_LENGTH(probes); i++) {
        EQ(RUNS(&probes[i]), 1);
        ON_TIME(probes[i].started_at, due[i]);
    }
}

TEST_BACKLOGS(delays, one_worker_runs_them_by_deadline_then_by_submission)
{
    for (int busy = 0; busy < 2; busy++) {
        pool = roomy_pool(queue, 1);
        kit_gate held = {0};
        occupy(pool, &held, busy);
        kit_rng rng = {simulated_seed};
        struct probe probes[300] = {0};
        int64_t delays[KIT_LENGTH(probes)];
        for (size_t i = 0; i < KIT_LENGTH(probes); i++) {
            delays[i] = FILCH_SEC(1 + kit_random(&rng, 8));
            OK(filch_schedule(pool, probe_call, &probes[i], delays[i], NULL));
        }
        kit_sleep(MINUTE);
        EQ(stats_of(pool).scheduled, 0);
        kit_open(&held);
        finish();
        for (size_t b = 0; b < KIT_LENGTH(probes); b++)
            for (size_t a = 0; a < b; a++)
                EQ(probes[a].order < probes[b].order, delays[a] <= delays[b]);
    }
}

TEST_QUEUES(delays, distant_ones_hold_up_no_other)
{
    pool = roomy_pool(queue, 1);
    const int64_t delays[] = {FILCH_FOREVER, FILCH_FOREVER - 1, FILCH_FOREVER / 2, 24 * HOUR, HOUR};
    filch_future *distant[KIT_LENGTH(delays)];
    for (size_t i = 0; i < KIT_LENGTH(delays); i++) {
        distant[i] = SUBMIT(pool, .call = echo, .delay = delays[i], .timeout = FILCH_FOREVER);
        if (delays[i] <= 24 * HOUR)
            ON_TIME(delays[i], filch_future_delay(distant[i]));
        else
            AT_LEAST(filch_future_delay(distant[i]), 30 * 365 * 24 * HOUR);
        kit_sleep(MINUTE);
        int64_t delay = i % 2 ? 1 : MINUTE;
        TAKES(delay, OK(JOIN(SUBMIT(pool, .call = echo, .delay = delay))));
    }
    TAKES(0, drain());
    EQ(stats_of(pool).scheduled, KIT_LENGTH(delays));
    EQ(stats_of(pool).queued, 0);
    for (size_t i = 0; i < KIT_LENGTH(delays); i++)
        cancel_and_release(distant[i]);
    EQ(stats_of(pool).scheduled, 0);
    EQ(stats_of(pool).dropped, KIT_LENGTH(delays));
    finish();
}

TEST_QUEUES(delays, reschedule_moves_a_deadline_either_way)
{
    pool = roomy_pool(queue, 1);
    struct probe probe = {0};
    filch_future *future = PROBE(pool, &probe, .delay = HOUR);
    CHECK(filch_future_reschedule(future, FILCH_FOREVER));
    kit_sleep(2 * HOUR);
    AT_LEAST(filch_future_delay(future), 2 * HOUR);

    int64_t due = 0;
    for (int move = 0; move < 20; move++) {
        due = kit_now() + MINUTE;
        CHECK(filch_future_reschedule(future, MINUTE));
        ON_TIME(MINUTE, filch_future_delay(future));
        kit_sleep(MINUTE - LEEWAY);
    }
    OK(filch_future_get(future, KIT_PATIENCE, NULL));
    ON_TIME(probe.started_at, due);
    CHECK(!filch_future_reschedule(future, 1));
    OK(JOIN(future));

    future = SUBMIT(pool, .call = echo, .delay = HOUR);
    CHECK(filch_future_reschedule(future, INT64_MIN));
    TAKES(0, OK(JOIN(future)));
    finish();
    EQ(RUNS(&probe), 1);
}

TEST_QUEUES(delays, count_from_the_last_prerequisite)
{
    pool = roomy_pool(queue, 2);
    struct probe probe = {0};
    filch_future *need = SUBMIT(pool, .call = kit_pass_call, .arg = &gate);
    filch_future *future = PROBE(pool, &probe, AFTER(need), .delay = MINUTE);
    kit_sleep(HOUR);
    int64_t opened_at = kit_now();
    kit_open(&gate);
    OK(JOIN(future));
    ON_TIME(probe.started_at, opened_at + MINUTE);
    OK(JOIN(need));
    finish();
}

TEST_QUEUES(delays, one_that_finds_no_thread_is_retried)
{
    /* The timer thread comes first. */
    threads_left = 1;
    pool = POOL(.queue = queue, .max_workers = 1, .keep_alive = MINUTE,
                .hooks.create_thread = rationed_thread);
    filch_future *future = SUBMIT(pool, .call = echo, .delay = 1);
    GIVES(FILCH_ETIMEDOUT, filch_future_get(future, FILCH_SEC(10), NULL));
    threads_left = 100;
    OK(filch_future_get(future, LONGEST_RETRY + LEEWAY, NULL));
    filch_future_release(future);
    WORKERS_GO(1, 0, kit_now() + MINUTE);
    finish();
}

/* The worker that runs the first may have been the one that watched the clock. */
TEST_QUEUES(delays, a_blocked_one_delays_no_other)
{
    pool = prestarted(roomy_pool(queue, 4));
    for (int round = 0; round < 20; round++) {
        kit_gate held = {0};
        struct probe probes[4] = {0};
        int64_t start = kit_now(), gap = round ? FILCH_US(1) << round : 0;
        for (int i = 0; i < 4; i++) {
            probes[i].gate = &held;
            OK(filch_schedule(pool, probe_call, &probes[i], FILCH_SEC(1) + i * gap, NULL));
        }
        kit_await(&held.entered, 4);
        for (int i = 0; i < 4; i++)
            ON_TIME(probes[i].started_at, start + FILCH_SEC(1) + i * gap);
        kit_open(&held);
        drain();
    }
    finish();
}

static void wait_for_timers(filch_pool *own)
{
    TAKES(HOUR, OK(JOIN(SUBMIT(own, .call = echo, .delay = HOUR))));

    filch_group *group = create_group(own, 1);
    TAKES(HOUR, DETACH(own, .call = echo, .delay = HOUR, .group = group);
          OK(filch_group_wait(group, FILCH_FOREVER, NULL)));
    OK(filch_group_destroy(group));

    filch_task endless = {
        .call = echo, .repeat = FILCH_FIXED_RATE, .period = MINUTE, .timeout = HOUR};
    TAKES(HOUR, CHECK(outcome_of(submit_task(own, &endless)).timed_out));
}

TEST_BACKLOGS(delays, the_only_worker_can_wait_for_one)
{
    on_only_worker(queue, wait_for_timers);
}
