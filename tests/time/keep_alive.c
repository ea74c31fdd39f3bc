/* When idle workers leave. */
#include "support/simulated.h"

TestSuite(keep_alive, .timeout = KIT_TIMEOUT);

TEST_QUEUES(keep_alive, extras_leave_together_after_a_minute_and_stop_at_core)
{
    pool = POOL(.core_workers = 2, .max_workers = 8, .queue = queue);
    occupy(pool, &gate, 8);
    kit_sleep(HOUR);
    kit_open(&gate);
    WORKERS_GO(8, 2, kit_now() + MINUTE);
    kit_sleep(24 * HOUR);
    EQ(stats_of(pool).workers, 2);
    finish();
}

TEST_QUEUES(keep_alive, core_timeout_empties_the_pool_and_new_work_restarts_it)
{
    pool = POOL(.core_workers = 3, .queue = queue, .keep_alive = HOUR, .core_timeout = true);
    for (int round = 0; round < 5; round++) {
        kit_gate held = {0};
        TAKES(0, occupy(pool, &held, 3));
        kit_open(&held);
        WORKERS_GO(3, 0, kit_now() + HOUR);
    }
    finish();
}

/* Returns when they became idle, from which time a keep-alive counts. */
static int64_t start_asleep(filch_queue queue, unsigned workers)
{
    pool = POOL(.core_workers = workers, .queue = queue, .keep_alive = HOUR);
    EQ(filch_pool_prestart(pool, workers), workers);
    int64_t idle_since = kit_now();
    kit_sleep(MINUTE);
    return idle_since;
}

TEST_QUEUES(keep_alive, core_timeout_reaches_workers_that_already_sleep)
{
    int64_t idle_since = start_asleep(queue, 3);
    OK(filch_pool_set_keep_alive(pool, 2 * MINUTE, true));
    WORKERS_GO(3, 0, idle_since + 2 * MINUTE);
    finish();
}

TEST_QUEUES(keep_alive, lowering_core_reaches_them_too)
{
    int64_t idle_since = start_asleep(queue, 4);
    OK(filch_pool_resize(pool, 1, 4));
    WORKERS_GO(4, 1, idle_since + HOUR);
    finish();
}

TEST_QUEUES(keep_alive, lowering_max_retires_idle_extras_at_once)
{
    start_asleep(queue, 6);
    OK(filch_pool_resize(pool, 2, 2));
    kit_sleep(LEEWAY);
    EQ(stats_of(pool).workers, 2);
    kit_sleep(24 * HOUR);
    EQ(stats_of(pool).workers, 2);
    finish();
}

TEST_QUEUES(keep_alive, after_lowering_core_extras_stay_until_a_shorter_one_reaches_them)
{
    pool = POOL(.core_workers = 4, .queue = queue, .keep_alive = HOUR);
    occupy(pool, &gate, 4);
    OK(filch_pool_resize(pool, 1, 4));
    drain();
    int64_t idle_since = kit_now();
    kit_sleep(MINUTE);
    OK(filch_pool_set_keep_alive(pool, 2 * MINUTE, false));
    WORKERS_GO(4, 1, idle_since + 2 * MINUTE);
    finish();
}

TEST_QUEUES(keep_alive, at_zero_extras_leave_as_soon_as_they_idle)
{
    pool = POOL(.core_workers = 1, .max_workers = 4, .queue = queue);
    OK(filch_pool_set_keep_alive(pool, 0, false));
    occupy(pool, &gate, 4);
    kit_open(&gate);
    kit_sleep(LEEWAY);
    EQ(stats_of(pool).workers, 1);
    finish();
}

TEST_QUEUES(keep_alive, a_trickle_keeps_one_worker_and_lets_the_others_expire)
{
    pool = POOL(.max_workers = 4, .queue = queue, .keep_alive = MINUTE);
    occupy(pool, &gate, 4);
    drain();
    int64_t idle_since = kit_now();
    for (int second = 1; second < 60; second++) {
        kit_sleep(FILCH_SEC(1));
        submit(1, do_nothing, NULL);
    }
    WORKERS_GO(4, 1, idle_since + MINUTE);
    finish();
}
