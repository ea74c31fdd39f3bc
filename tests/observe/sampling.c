#include "support/test.h"

TestSuite(sampling, .timeout = KIT_TIMEOUT);

static filch_percentiles waits, runs;

static void read_when_idle(filch_pool *pool)
{
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
    filch_pool_percentiles(pool, &waits, &runs);
}

static void nap(void *milliseconds)
{
    kit_sleep(FILCH_MS((intptr_t)milliseconds));
}

Test(sampling, switches_on_and_off_in_a_running_pool)
{
    filch_pool *pool = prestarted(POOL(.core_workers = 1));
    for (int step = 0; step < 3; step++) {
        if (step > 0)
            OK(filch_pool_set_sampling(pool, step == 1));
        OK(filch_execute(pool, nap, (void *)2));
        read_when_idle(pool);
        cr_assert_eq(waits.samples, step > 0);
        cr_assert_eq(runs.samples, step > 0);
    }
    cr_assert_geq(runs.max, FILCH_MS(2));
    cr_assert(runs.p50 == runs.max && runs.p999 == runs.max && runs.mean == runs.max);
    OK(filch_pool_set_sampling(pool, true));
    read_when_idle(pool);
    cr_assert_eq(runs.samples + runs.max + waits.samples, 0);
    OK(filch_pool_destroy(pool));
}

Test(sampling, a_stall_shows_in_the_queue_wait_of_every_way_in)
{
    for (int way = 0; way < 6; way++) {
        kit_gate gate = {0};
        filch_pool *pool = prestarted(
            POOL(.core_workers = 1, .queue = way % 2 ? FILCH_QUEUE_FIFO : FILCH_QUEUE_STEALING));
        OK(filch_execute(pool, kit_pass, &gate));
        kit_await(&gate.entered, 1);
        OK(filch_pool_set_sampling(pool, true));
        int64_t began = kit_now();
        OK(way / 2 == 0   ? filch_execute(pool, do_nothing, NULL)
           : way / 2 == 1 ? filch_submit(pool, return_code, NULL, NULL)
                          : filch_execute_many(pool, do_nothing, (void *[]){NULL}, 1, NULL));
        kit_sleep(FILCH_MS(5));
        kit_open(&gate);
        read_when_idle(pool);
        cr_assert_eq(waits.tasks, 1, "way %d", way);
        cr_assert(waits.p50 >= FILCH_MS(5) && waits.p50 <= kit_now() - began);
        OK(filch_pool_destroy(pool));
    }
}

/* Ticks come every second task here, so sampling in step with them would see one kind only. */
Test(sampling, alternating_tasks_are_both_seen)
{
    filch_pool *pool = prestarted(POOL(.core_workers = 1));
    OK(filch_pool_set_sampling(pool, true));
    for (int i = 0; i < 200; i++)
        OK(filch_execute(pool, i % 2 ? nap : do_nothing, (void *)1));
    read_when_idle(pool);
    cr_assert(runs.tasks >= 150 && runs.tasks <= 250, "%lu", runs.tasks);
    cr_assert_geq(runs.p90, FILCH_MS(1));
    cr_assert_lt(runs.mean, runs.p999);
    cr_assert(runs.p50 <= runs.p90 && runs.p90 <= runs.p99 && runs.p99 <= runs.max);
    OK(filch_pool_destroy(pool));
}

static void split(void *depth)
{
    for (int i = 0; depth && i < 2; i++)
        cr_expect_eq(filch_execute(filch_current_pool(), split, (char *)depth - 1), FILCH_OK);
}

Test(sampling, the_weights_add_up_to_the_tasks_of_a_tree)
{
    filch_pool *pool = prestarted(POOL(.core_workers = 2));
    OK(filch_pool_set_sampling(pool, true));
    intptr_t depth = kit_instrumented() ? 17 : 22;
    uint64_t tasks = UINT64_C(2) << depth;
    OK(filch_execute(pool, split, (void *)depth));
    read_when_idle(pool);
    cr_assert(runs.tasks > tasks / 2 && runs.tasks < tasks * 2, "%lu", runs.tasks);
    cr_assert(waits.tasks > tasks / 2 && waits.tasks < tasks * 2, "%lu", waits.tasks);
    OK(filch_pool_destroy(pool));
}

static void check_task(void *ctx, const filch_task_info *task)
{
    (void)ctx;
    if (task->run != kit_ran)
        cr_expect_fail("a hook saw a stand-in");
}

Test(sampling, a_sampled_task_meets_one_fate_as_itself)
{
    for (size_t capacity = 0; capacity <= 4; capacity += 4) {
        kit_ledger ledger = kit_ledger_create(kit_scale(100000));
        filch_pool *pool =
            prestarted(POOL(.core_workers = 2, .queue_capacity = capacity,
                            .reject = capacity ? FILCH_REJECT_DISCARD_OLDEST : FILCH_REJECT_ABORT,
                            .hooks = {.before = check_task, .dropped = kit_dropped}));
        for (size_t i = 0; i < ledger.size; i++) {
            if (i % 1000 == 0)
                OK(filch_pool_set_sampling(pool, i % 4000 != 3000));
            if (filch_execute(pool, kit_ran, &ledger.entries[i]))
                cr_assert_fail("refused");
        }
        filch_pool_shutdown_now(pool);
        OK(filch_pool_destroy(pool));
        kit_ledger_close(&ledger);
    }
}

Test(sampling, a_sampled_task_is_evicted_or_dropped_with_its_own_notice)
{
    kit_gate gate = {0};
    kit_ledger ledger = kit_ledger_create(2);
    filch_pool *pool =
        prestarted(POOL(.core_workers = 1, .queue_capacity = 1,
                        .reject = FILCH_REJECT_DISCARD_OLDEST, .hooks.dropped = kit_dropped));
    OK(filch_execute(pool, kit_pass, &gate));
    kit_await(&gate.entered, 1);
    OK(filch_pool_set_sampling(pool, true));
    for (size_t i = 0; i < ledger.size; i++) {
        OK(filch_execute(pool, kit_ran, &ledger.entries[i]));
        kit_sleep(FILCH_MS(15)); /* so far apart that each is a sample */
    }
    cr_assert_eq(filch_pool_shutdown_now(pool), 1);
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
    cr_assert_eq(kit_ledger_close(&ledger).dropped, 2);
}
