/* Every task starts when a worker is free, none starves, and no more than max run at once. */
#include "support/scene.h"

#include <stdlib.h>

TestSuite(scheduling, .timeout = KIT_TIMEOUT);

/* Makes the pool believe that tasks are short, so that it claims them in batches. */
#define WARM_UP 4001

static void wait_for_children(void *done)
{
    submit(100, kit_arrive, &ran);
    kit_await(&ran, 100);
    kit_arrive(done);
}

TEST_BACKLOGS(scheduling, the_children_of_a_blocked_task_start_elsewhere)
{
    kit_latch done = {0};
    pool = POOL(.core_workers = 2, .queue = queue);
    EQ(filch_pool_prestart(pool, 2), 2);
    KIT_AWAIT(stats_of(pool).parks >= 2);
    submit(1, wait_for_children, &done);
    kit_await(&done, 1);
    if (queue == FILCH_QUEUE_STEALING)
        AT_LEAST(stats_of(pool).steals, 1);
    finish();
}

Test(scheduling, no_task_hides_in_the_batch_of_a_blocked_worker)
{
    kit_gate first = {0}, middle = {0};
    pool = POOL(.core_workers = 2);
    occupy(pool, &gate, 1);
    submit(1, kit_pass, &first);
    kit_await(&first.entered, 1);
    submit(WARM_UP, do_nothing, NULL);
    submit(1, kit_pass, &middle);
    submit(1000, kit_arrive, &ran);
    kit_open(&first);
    kit_await(&middle.entered, 1);
    kit_open(&gate);
    kit_await(&ran, 1000);
    kit_open(&middle);
    finish();
}

static void meet(void *latch)
{
    kit_arrive(latch);
    kit_await(latch, 8);
}

static void submit_seven_and_meet(void *latch)
{
    submit(7, meet, latch);
    meet(latch);
}

TEST_QUEUES(scheduling, eight_blocking_tasks_get_eight_workers_though_all_saw_one_searcher)
{
    kit_rng rng = kit_rng_stream(0);
    for (size_t round = kit_scale(60); round > 0; round--) {
        pool = POOL(.core_workers = kit_random(&rng, 9), .max_workers = 8, .queue = queue);
        filch_pool_prestart(pool, kit_random(&rng, 9));
        for (int meeting = 0; meeting < 3; meeting++) {
            kit_latch latch = {0};
            submit(queue == FILCH_QUEUE_HANDOFF ? 0 : kit_random(&rng, 300), do_nothing, NULL);
            kit_jitter(&rng);
            if (kit_random(&rng, 2))
                submit(8, meet, &latch);
            else
                submit(1, submit_seven_and_meet, &latch);
            kit_await(&latch, 8);
            drain();
        }
        finish();
    }
}

static void wait_for_predecessor(void *stage)
{
    kit_await((kit_latch *)stage - 1, 1);
    kit_arrive(stage);
}

TEST_BACKLOGS(scheduling, tasks_that_each_wait_for_the_one_before_all_finish)
{
    size_t length = kit_scale(8000);
    for (unsigned workers = 1; workers <= 8; workers *= 2) {
        kit_latch *stages = calloc(length + 1, sizeof *stages);
        CHECK(stages);
        pool = POOL(.core_workers = workers, .queue = queue);
        filch_pool_prestart(pool, workers / 2);
        submit(WARM_UP, do_nothing, NULL);
        for (size_t i = 1; i <= length; i++) {
            submit(1, wait_for_predecessor, &stages[i]);
            if (i == length / 2)
                kit_arrive(&stages[0]);
        }
        kit_await(&stages[length], 1);
        finish();
        free(stages);
    }
}

static atomic_bool stop;
static atomic_ulong laps;

static void resubmit(void *arg)
{
    atomic_fetch_add(&laps, 1);
    if (!atomic_load(&stop))
        submit(1, resubmit, arg);
}

static void start_resubmitting(filch_queue queue, unsigned workers)
{
    pool = POOL(.core_workers = workers, .queue = queue);
    submit(workers, resubmit, NULL);
    KIT_AWAIT(atomic_load(&laps) > 1000);
}

static void expect_start_then_finish(void)
{
    kit_await(&ran, 1);
    atomic_store(&stop, true);
    finish();
}

static void read_laps(void *laps_at_start)
{
    *(unsigned long *)laps_at_start = atomic_load(&laps);
    kit_arrive(&ran);
}

TEST_BACKLOGS(scheduling, an_outside_task_starts_within_256_of_a_workers_own)
{
    start_resubmitting(queue, 1);
    for (unsigned round = 1; round <= 20; round++) {
        unsigned long at_start;
        submit(1, read_laps, &at_start);
        unsigned long at_submission = atomic_load(&laps);
        kit_await(&ran, round);
        WITHIN((int64_t)(at_start - at_submission), INT64_MIN, 256);
    }
    expect_start_then_finish();
}

TEST_BACKLOGS(scheduling, a_due_timer_starts_among_tasks_that_resubmit_for_ever)
{
    start_resubmitting(queue, 2);
    OK(filch_schedule(pool, arrive_call, &ran, FILCH_MS(2), NULL));
    expect_start_then_finish();
}

static void bury_a_sibling(void *arg)
{
    submit(1, kit_arrive, &ran);
    submit(1, resubmit, arg);
}

TEST_BACKLOGS(scheduling, an_older_sibling_starts_under_a_task_that_resubmits_for_ever)
{
    pool = POOL(.core_workers = 1, .queue = queue);
    submit(1, bury_a_sibling, NULL);
    expect_start_then_finish();
}

static void submit_child_and_block(void *arg)
{
    submit(1, kit_arrive, &ran);
    kit_pass(arg);
}

Test(scheduling, a_blocked_workers_child_starts_though_the_other_never_runs_dry)
{
    start_resubmitting(FILCH_QUEUE_STEALING, 2);
    submit(1, submit_child_and_block, &gate);
    expect_start_then_finish();
}

static void submit_one_that_blocks(unsigned number)
{
    (void)number;
    submit(1, kit_pass, &gate);
}

Test(scheduling, one_threads_flood_does_not_hold_back_anothers_task)
{
    kit_gate first = {0};
    pool = POOL(.core_workers = 1, .queue = FILCH_QUEUE_STEALING);
    submit(1, kit_pass, &first);
    submit(50000, kit_arrive, &ran);
    kit_in_threads(1, submit_one_that_blocks);
    kit_open(&first);
    kit_await(&gate.entered, 1);
    WITHIN(kit_arrivals(&ran), 0, 5000);
    finish();
}

static void submit_and_exit(unsigned number)
{
    (void)number;
    submit(50, kit_arrive, &ran);
}

TEST_BACKLOGS(scheduling, tasks_outlive_the_thread_that_submitted_them)
{
    pool = POOL(.core_workers = 1, .queue = queue);
    occupy(pool, &gate, 1);
    for (int i = 0; i < 20; i++)
        kit_in_threads(3, submit_and_exit);
    kit_open(&gate);
    kit_await(&ran, 3000);
    finish();
}

static void submit_while_exiting(void *key)
{
    submit(1, kit_arrive, &ran);
    if (kit_arrivals(&gate.left) < 2)
        pthread_setspecific(*(pthread_key_t *)key, key);
    kit_arrive(&gate.left);
}

Test(scheduling, a_thread_may_submit_from_its_own_destructors)
{
    pthread_key_t key;
    pool = POOL(.core_workers = 1, .queue = FILCH_QUEUE_STEALING);
    submit(1, do_nothing, NULL);
    submit(1, do_nothing, NULL);
    EQ(pthread_key_create(&key, submit_while_exiting), 0);
    kit_join(kit_spawn(submit_while_exiting, &key));
    finish();
    EQ(kit_arrivals(&ran), 3);
}

static void expect_pool(void *wanted)
{
    CHECK(filch_current_pool() == wanted);
    kit_arrive(&ran);
}

Test(scheduling, a_new_pool_at_an_old_ones_address_gets_a_lane_of_its_own)
{
    for (unsigned round = 1; round <= 100; round++) {
        pool = POOL(.core_workers = 1, .queue = FILCH_QUEUE_STEALING);
        submit(3, expect_pool, pool);
        kit_await(&ran, 3 * round);
        finish();
    }
}

static filch_pool *pools[20];

static void submit_to_every_pool(void *arg)
{
    (void)arg;
    for (size_t i = 0; i < 10 * KIT_LENGTH(pools); i++) {
        filch_pool *target = pools[i % KIT_LENGTH(pools)];
        OK(filch_execute(target, expect_pool, target));
    }
}

Test(scheduling, pools_are_independent_whoever_submits_to_them)
{
    pool = POOL(.core_workers = 2);
    occupy(pool, &gate, 2);
    for (size_t i = 0; i < KIT_LENGTH(pools); i++)
        OK(filch_pool_create_fixed(2, &pools[i]));
    submit_to_every_pool(NULL);
    filch_pool_shutdown_now(pool);
    OK(filch_execute(pools[0], submit_to_every_pool, NULL));
    kit_await(&ran, 400);
    finish();
    for (size_t i = 0; i < KIT_LENGTH(pools); i++)
        OK(filch_pool_destroy(pools[i]));
}
