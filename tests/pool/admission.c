/* Where a new task goes: to a new worker, an idle one or the queue, and in what order it starts. */
#include "support/scene.h"
#include "support/trail.h"

TestSuite(admission, .timeout = KIT_TIMEOUT);

TEST_QUEUES(admission, below_core_each_task_starts_a_worker_though_others_idle)
{
    pool = POOL(.core_workers = 4, .queue = queue);
    for (unsigned tasks = 1; tasks <= 6; tasks++) {
        submit(1, do_nothing, NULL);
        drain();
        EQ(stats_of(pool).workers, tasks < 4 ? tasks : 4);
    }
    finish();
}

Test(admission, javas_order_is_core_then_queue_then_max_then_reject)
{
    pool = POOL(.core_workers = 2, .max_workers = 4, .queue_capacity = 3);
    occupy(pool, &gate, 2);
    submit(3, kit_arrive, &ran);
    kit_sleep(KIT_MOMENT);
    EQ(stats_of(pool).workers, 2);
    EQ(stats_of(pool).queued, 3);
    occupy(pool, &gate, 2);
    EQ(stats_of(pool).workers, 4);
    GIVES(FILCH_EFULL, filch_execute(pool, kit_arrive, &ran));
    EQ(kit_arrivals(&ran), 0);
    finish();
    EQ(kit_arrivals(&ran), 3);
}

Test(admission, tomcats_order_is_core_then_max_then_queue_then_reject)
{
    pool = POOL(.core_workers = 2, .max_workers = 4, .queue_capacity = 3,
                .growth = FILCH_GROW_WHEN_BUSY);
    occupy(pool, &gate, 4);
    submit(3, kit_arrive, &ran);
    GIVES(FILCH_EFULL, filch_execute(pool, kit_arrive, &ran));
    EQ(stats_of(pool).workers, 4);
    EQ(stats_of(pool).queued, 3);
    finish();
    EQ(kit_arrivals(&ran), 3);
}

TEST_QUEUES(admission, an_idle_worker_is_used_before_the_pool_grows)
{
    pool =
        POOL(.core_workers = 1, .max_workers = 8, .queue = queue, .growth = FILCH_GROW_WHEN_BUSY);
    for (int i = 0; i < 200; i++)
        submit_and_join();
    EQ(stats_of(pool).largest, 1);
    finish();
}

Test(admission, a_task_that_starts_a_worker_overtakes_the_queue)
{
    pool = POOL(.core_workers = 1, .max_workers = 2, .queue_capacity = 2);
    occupy(pool, &gate, 1);
    submit_notes(pool, "abc");
    KIT_AWAIT(stats_of(pool).completed == 3);
    TRAIL("cab");
    finish();
}

TEST_QUEUES(admission, a_pool_without_core_workers_starts_one)
{
    pool = POOL(.max_workers = 4, .queue = queue, .growth = FILCH_GROW_WHEN_FULL);
    occupy(pool, &gate, 1);
    EQ(stats_of(pool).workers, 1);
    finish();
}

Test(admission, with_core_0_max_8_capacity_256_task_258_starts_worker_two_and_265_is_refused)
{
    pool = POOL(.max_workers = 8, .queue_capacity = 256);
    occupy(pool, &gate, 1);
    submit(256, kit_pass, &gate);
    EQ(stats_of(pool).workers, 1);
    for (unsigned task = 258; task <= 264; task++) {
        occupy(pool, &gate, 1);
        EQ(stats_of(pool).workers, task - 256);
    }
    GIVES(FILCH_EFULL, filch_execute(pool, kit_pass, &gate));
    finish();
    EQ(kit_arrivals(&gate.left), 264);
}

Test(admission, one_task_runs_once_per_acceptance_also_after_a_refusal)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 2);
    occupy(pool, &gate, 1);
    submit(2, kit_arrive, &ran);
    GIVES(FILCH_EFULL, filch_execute(pool, kit_arrive, &ran));
    drain();
    submit(1, kit_arrive, &ran);
    finish();
    EQ(kit_arrivals(&ran), 3);
}

static void submit_past_capacity(void *arg)
{
    kit_pass(arg);
    submit_notes(pool, "bc");
    GIVES(FILCH_EFULL, filch_execute(pool, note, "d"));
}

Test(admission, a_workers_submissions_obey_the_same_capacity_and_order)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 3);
    submit(1, submit_past_capacity, &gate);
    kit_await(&gate.entered, 1);
    submit_notes(pool, "a");
    finish();
    TRAIL("abc");
}

static void double_it(void *number)
{
    *(int *)number *= 2;
}

TEST_QUEUES(admission, writes_reach_the_task_and_its_writes_reach_the_waiter)
{
    pool = POOL(.core_workers = 2, .queue = queue);
    for (int i = 0; i < 500; i++) {
        int number = i;
        submit(1, double_it, &number);
        OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
        EQ(number, 2 * i);
    }
    finish();
}

TEST_BACKLOGS(admission, an_unbounded_pool_grows_to_max_when_all_are_busy)
{
    pool = POOL(.core_workers = 1, .max_workers = 8, .queue = queue);
    occupy(pool, &gate, 8);
    submit(8, kit_pass, &gate);
    kit_sleep(KIT_MOMENT);
    EQ(stats_of(pool).largest, 8);
    EQ(kit_arrivals(&gate.entered), 8);
    finish();
}

TEST_BACKLOGS(admission, under_javas_rule_an_unbounded_pool_stops_at_core_or_at_one)
{
    static const unsigned cores[] = {0, 2};
    for (size_t i = 0; i < KIT_LENGTH(cores); i++) {
        kit_gate held = {0};
        unsigned wanted = cores[i] ? cores[i] : 1;
        pool = POOL(.core_workers = cores[i], .max_workers = 8, .queue = queue,
                    .growth = FILCH_GROW_WHEN_FULL);
        submit(20, kit_pass, &held);
        kit_await(&held.entered, wanted);
        kit_sleep(KIT_MOMENT);
        EQ(stats_of(pool).largest, wanted);
        kit_open(&held);
        finish();
    }
}

static void try_1000_times(unsigned number)
{
    (void)number;
    for (int i = 0; i < 1000; i++)
        filch_execute(pool, kit_arrive, &ran);
}

Test(admission, capacity_is_exact_among_racing_producers_and_leaves_out_running_tasks)
{
    pool = POOL(.core_workers = 2, .queue_capacity = 2501);
    occupy(pool, &gate, 2);
    kit_in_threads(4, try_1000_times);
    EQ(stats_of(pool).queued, 2501);
    EQ(stats_of(pool).rejected, 1499);
    finish();
    EQ(kit_arrivals(&ran), 2501);
}

static void expect_turn(void *turn)
{
    static uintptr_t next;
    EQ((uintptr_t)turn, next++);
    kit_arrive(&ran);
}

static void submit_turns(unsigned number)
{
    (void)number;
    static uintptr_t turn;
    for (int i = 0; i < 1000; i++)
        submit(1, expect_turn, (void *)turn++);
}

Test(admission, a_fifo_has_one_order_for_all_submitters)
{
    OK(filch_pool_create_single(&pool));
    occupy(pool, &gate, 1);
    for (int i = 0; i < 10; i++) {
        submit_turns(0);
        kit_in_threads(1, submit_turns);
        if (i == 5)
            kit_open(&gate);
    }
    finish();
    EQ(kit_arrivals(&ran), 20000);
}

Test(admission, fifo_workers_claim_one_task_at_a_time)
{
    kit_gate second = {0};
    pool = POOL(.core_workers = 3, .queue = FILCH_QUEUE_FIFO);
    occupy(pool, &gate, 3);
    /* Short tasks first, which would tempt a worker to claim many. */
    submit(5000, do_nothing, NULL);
    submit(2, kit_pass, &second);
    submit_notes(pool, "abcdefghijklmnopqrstuvwxyz");
    kit_open(&gate);
    KIT_AWAIT(stats_of(pool).completed == 3 + 5000 + 26);
    TRAIL("abcdefghijklmnopqrstuvwxyz");
    kit_open(&second);
    finish();
}

Test(admission, handoff_stores_nothing_and_refuses_at_max)
{
    pool = POOL(.max_workers = 3, .queue = FILCH_QUEUE_HANDOFF);
    occupy(pool, &gate, 3);
    GIVES(FILCH_EFULL, filch_execute(pool, kit_arrive, &ran));
    EQ(stats_of(pool).queued, 0);
    finish();
    EQ(kit_arrivals(&ran), 0);
}

Test(admission, handoff_never_refuses_once_a_future_reads_done)
{
    pool = POOL(.max_workers = 1, .queue = FILCH_QUEUE_HANDOFF);
    for (int i = 0; i < 2000; i++)
        submit_and_join();
    EQ(stats_of(pool).largest, 1);
    finish();
}

Test(admission, handoff_takes_a_burst_of_max_tasks_while_idle_workers_wake)
{
    pool = POOL(.max_workers = 6, .queue = FILCH_QUEUE_HANDOFF);
    for (int i = 0; i < 100; i++) {
        submit(6, kit_arrive, &ran);
        drain();
    }
    EQ(kit_arrivals(&ran), 600);
    finish();
}

TEST_BACKLOGS(admission, execute_many_runs_each_argument_once)
{
    static void *args[5000];
    size_t accepted = 9;
    kit_ledger ledger = kit_ledger_create(KIT_LENGTH(args));
    for (size_t i = 0; i < KIT_LENGTH(args); i++)
        args[i] = &ledger.entries[i];
    pool = POOL(.core_workers = 3, .queue = queue);
    OK(filch_execute_many(pool, kit_ran, NULL, 0, &accepted));
    EQ(accepted, 0);
    OK(filch_execute_many(pool, kit_ran, args, 1, NULL));
    OK(filch_execute_many(pool, kit_ran, args + 1, 4999, &accepted));
    EQ(accepted, 4999);
    finish();
    EQ(kit_ledger_close(&ledger).ran, 5000);
}

TEST_QUEUES(admission, execute_many_finds_a_worker_for_each_task)
{
    void *args[] = {&gate, &gate, &gate, &gate, &gate, &gate};
    pool = POOL(.core_workers = 3, .max_workers = 6, .queue = queue);
    EQ(filch_pool_prestart(pool, 3), 3);
    OK(filch_execute_many(pool, kit_pass, args, 6, NULL));
    kit_await(&gate.entered, 6);
    finish();
}

Test(admission, execute_many_stops_at_the_first_refusal)
{
    void *letters[] = {"a", "b", "c", "d", "e"};
    size_t accepted;
    pool = POOL(.core_workers = 1, .queue_capacity = 3);
    occupy(pool, &gate, 1);
    GIVES(FILCH_EFULL, filch_execute_many(pool, note, letters, 5, &accepted));
    EQ(accepted, 3);
    finish();
    TRAIL("abc");
}
