/* The counts, which are exact at rest. */
#include "support/scene.h"

TestSuite(stats, .timeout = KIT_TIMEOUT);

static void expect_tasks(uint64_t completed, uint64_t active, uint64_t queued, uint64_t dropped)
{
    filch_stats counts = stats_of(pool);
    EQ(counts.completed, completed);
    EQ(counts.active, active);
    EQ(counts.queued, queued);
    EQ(counts.dropped, dropped);
    EQ(counts.accepted, completed + active + queued + dropped);
}

static void submit_100(unsigned number)
{
    (void)number;
    submit(100, do_nothing, NULL);
}

static void submit_100_and_wait(void *arg)
{
    kit_pass(arg);
    submit_100(0);
    kit_pass(&gate);
}

TEST_BACKLOGS(stats, accepted_is_completed_plus_active_plus_queued_plus_dropped)
{
    kit_gate parent = {0};
    pool = POOL(.core_workers = 2, .queue = queue);
    expect_tasks(0, 0, 0, 0);
    submit_100(0);
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
    expect_tasks(100, 0, 0, 0);
    submit(1, submit_100_and_wait, &parent);
    occupy(pool, &gate, 1);
    kit_open(&parent);
    kit_await(&gate.entered, 2);
    kit_in_threads(3, submit_100);
    expect_tasks(100, 2, 400, 0);
    EQ(filch_pool_shutdown_now(pool), 400);
    expect_tasks(100, 2, 0, 400);
    terminate();
    expect_tasks(102, 0, 0, 400);
    EQ(stats_of(pool).workers, 0);
    EQ(stats_of(pool).largest, 2);
    finish();
}

TEST_BACKLOGS(stats, a_failed_task_is_completed_and_a_cancelled_one_is_dropped_at_once)
{
    static int error = 1;
    filch_future *future;
    pool = POOL(.core_workers = 1, .queue = queue);
    occupy(pool, &gate, 1);
    OK(filch_submit(pool, return_code, &error, NULL));
    OK(filch_submit(pool, return_code, NULL, &future));
    EQ(filch_future_cancel(future, false), FILCH_CANCEL_REMOVED);
    filch_future_release(future);
    expect_tasks(0, 1, 1, 1);
    drain();
    expect_tasks(2, 0, 0, 1);
    EQ(stats_of(pool).failed, 1);
    finish();
}

TEST_QUEUES(stats, a_task_is_counted_and_its_worker_free_before_its_future_reads_done)
{
    pool = POOL(.core_workers = 2, .queue = queue);
    for (unsigned tasks = 1; tasks <= kit_scale(2000); tasks++) {
        submit_and_join();
        filch_stats counts = stats_of(pool);
        EQ(counts.completed, tasks);
        EQ(counts.active, 0);
    }
    finish();
}

TEST_QUEUES(stats, counts_and_the_largest_size_outlive_the_workers)
{
    pool = POOL(.max_workers = 5, .queue = queue, .keep_alive = FILCH_MS(1));
    occupy(pool, &gate, 5);
    expect_tasks(0, 5, 0, 0);
    drain();
    KIT_AWAIT(stats_of(pool).workers == 0);
    expect_tasks(5, 0, 0, 0);
    submit(1, do_nothing, NULL);
    drain();
    expect_tasks(6, 0, 0, 0);
    EQ(stats_of(pool).largest, 5);
    finish();
}
