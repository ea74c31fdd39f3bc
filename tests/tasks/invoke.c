#include "support/test.h"

TestSuite(invoke, .timeout = KIT_TIMEOUT);

#define COUNT 4

struct batch {
    struct probe probes[COUNT];
    filch_task tasks[COUNT];
    filch_outcome outcomes[COUNT];
    size_t winner;
};

static void prepare(struct batch *batch)
{
    for (int i = 0; i < COUNT; i++) {
        if (!batch->tasks[i].call)
            batch->tasks[i].call = probe_call;
        batch->tasks[i].arg = &batch->probes[i];
        batch->tasks[i].cleanup = probe_cleanup;
        batch->outcomes[i].status = FILCH_EINVAL;
    }
}

static filch_status check_all_over(struct batch *batch, filch_status status)
{
    for (int i = 0; i < COUNT; i++) {
        struct probe *probe = &batch->probes[i];
        filch_status ending = batch->outcomes[i].status;
        EQ(CLEANUPS(probe), 1);
        EQ(batch->outcomes[i].value, RUNS(probe) ? probe : NULL);
        if (ending != FILCH_ECANCELED) {
            EQ(RUNS(probe), 1);
            EQ(ending, probe->error ? FILCH_EFAILED : FILCH_OK);
            EQ(batch->outcomes[i].error, probe->error);
        }
    }
    return status;
}

static filch_status all(filch_pool *pool, struct batch *batch, int64_t timeout)
{
    prepare(batch);
    return check_all_over(batch,
                          filch_invoke_all(pool, batch->tasks, COUNT, timeout, batch->outcomes));
}

static filch_status any(filch_pool *pool, struct batch *batch, int64_t timeout)
{
    prepare(batch);
    return check_all_over(batch, filch_invoke_any(pool, batch->tasks, COUNT, timeout,
                                                  batch->outcomes, &batch->winner));
}

static int count_of(const struct batch *batch, filch_status status)
{
    int count = 0;
    for (int i = 0; i < COUNT; i++)
        count += batch->outcomes[i].status == status;
    return count;
}

static struct batch stalled(void)
{
    struct batch batch = {0};
    for (int i = 0; i < COUNT; i++)
        batch.probes[i].until_interrupted = true;
    return batch;
}

static void run_mixed_batches(filch_pool *pool)
{
    struct batch one_fails = {.probes[1].error = 6, .tasks[2].delay = FILCH_MS(1)};
    OK(all(pool, &one_fails, FILCH_FOREVER));
    EQ(count_of(&one_fails, FILCH_OK), COUNT - 1);
    EQ(one_fails.outcomes[1].status, FILCH_EFAILED);

    struct batch one_succeeds = {.probes = {{.error = 1}, {.error = 2}, {0}, {.error = 4}}};
    OK(any(pool, &one_succeeds, FILCH_FOREVER));
    EQ(one_succeeds.winner, 2);
    OK(one_succeeds.outcomes[2].status);

    struct batch all_fail = {.probes = {{.error = 1}, {.error = 2}, {.error = 3}, {.error = 4}}};
    EQ(any(pool, &all_fail, FILCH_FOREVER), FILCH_EFAILED);
    EQ(count_of(&all_fail, FILCH_EFAILED), COUNT);
}

TEST_QUEUES(invoke, outcomes_come_in_input_order)
{
    filch_pool *pool = roomy_pool(queue, 2);
    for (int round = 0; round < 30; round++) {
        run_mixed_batches(pool);
        on_worker(pool, run_mixed_batches);
    }
    OK(filch_pool_destroy(pool));
}

TEST_BACKLOGS(invoke, completes_on_the_only_worker)
{
    on_only_worker(queue, run_mixed_batches);
}

TEST_QUEUES(invoke, any_interrupts_the_losers)
{
    filch_pool *pool = roomy_pool(queue, COUNT);
    struct batch batch = stalled();
    batch.probes[COUNT - 1].until_interrupted = false;
    OK(any(pool, &batch, FILCH_FOREVER));
    EQ(batch.winner, COUNT - 1);
    EQ(count_of(&batch, FILCH_ECANCELED), COUNT - 1);
    OK(filch_pool_destroy(pool));
}

static kit_gate keeps_other_worker;

static int free_other_worker_and_stall(void *probe, void **value)
{
    kit_open(&keeps_other_worker);
    return probe_call(probe, value);
}

static void run_a_loser_ourselves(filch_pool *pool)
{
    struct batch batch = {.probes[0].until_interrupted = true,
                          .tasks[0].call = free_other_worker_and_stall};
    for (int i = 1; i < COUNT; i++)
        batch.tasks[i].delay = KIT_MOMENT;
    OK(any(pool, &batch, FILCH_FOREVER));
    EQ(batch.outcomes[0].status, FILCH_ECANCELED);
    CHECK(batch.probes[0].interrupted && pthread_equal(batch.probes[0].thread, pthread_self()));
    CHECK(!filch_interrupted());
}

TEST_BACKLOGS(invoke, any_interrupts_a_loser_that_the_waiter_runs)
{
    filch_pool *pool = roomy_pool(queue, 2);
    keeps_other_worker = (kit_gate){0};
    occupy(pool, &keeps_other_worker, 1);
    on_worker(pool, run_a_loser_ourselves);
    OK(filch_pool_destroy(pool));
}

TEST_QUEUES(invoke, a_timeout_cancels_and_outlasts_the_unfinished)
{
    filch_pool *pool = roomy_pool(queue, 2);
    const int64_t limits[] = {INT64_MIN, 0, KIT_MOMENT};
    for (size_t i = 0; i < 2 * KIT_LENGTH(limits); i++) {
        struct batch batch = stalled();
        int64_t start = kit_now();
        EQ((i % 2 ? any : all)(pool, &batch, limits[i / 2]), FILCH_ETIMEDOUT);
        LE(limits[i / 2], kit_now() - start);
        EQ(count_of(&batch, FILCH_ECANCELED), COUNT);
    }
    OK(filch_pool_destroy(pool));
}

Test(invoke, a_refusal_cancels_what_was_submitted)
{
    filch_pool *pool = POOL(.core_workers = 1, .queue_capacity = 2);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    for (int i = 0; i < 4; i++) {
        if (i == 2)
            filch_pool_shutdown(pool);
        struct batch batch = {0};
        EQ((i % 2 ? any : all)(pool, &batch, FILCH_FOREVER), i < 2 ? FILCH_EFULL : FILCH_ESHUTDOWN);
        EQ(count_of(&batch, FILCH_ECANCELED), COUNT);
        EQ(stats_of(pool).queued, 0);
    }
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
}

static void invoke_once_interrupted(filch_pool *pool)
{
    filch_future_cancel(filch_current_future(), true);
    for (int i = 0; i < 2; i++) {
        struct batch batch = stalled();
        EQ((i ? any : all)(pool, &batch, FILCH_FOREVER), FILCH_EINTR);
        EQ(count_of(&batch, FILCH_ECANCELED), COUNT);
    }
}

TEST_BACKLOGS(invoke, an_interrupt_cancels_the_rest)
{
    on_only_worker(queue, invoke_once_interrupted);
}

static void stop_once_queued(void *pool)
{
    KIT_AWAIT(stats_of(pool).queued == COUNT);
    filch_pool_shutdown_now(pool);
}

TEST_BACKLOGS(invoke, shutdown_now_ends_the_wait)
{
    for (int i = 0; i < 2; i++) {
        filch_pool *pool = roomy_pool(queue, 1);
        kit_gate gate = {0};
        occupy(pool, &gate, 1);
        pthread_t stopper = kit_spawn(stop_once_queued, pool);
        struct batch batch = {0};
        EQ((i ? any : all)(pool, &batch, FILCH_FOREVER), i ? FILCH_EFAILED : FILCH_OK);
        EQ(count_of(&batch, FILCH_ECANCELED), COUNT);
        kit_join(stopper);
        kit_open(&gate);
        OK(filch_pool_destroy(pool));
    }
}

Test(invoke, any_stops_submitting_after_a_success)
{
    filch_pool *pool =
        POOL(.queue = FILCH_QUEUE_HANDOFF, .core_workers = 1, .reject = FILCH_REJECT_CALLER_RUNS);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    struct batch batch = {.probes[0].error = 1};
    OK(any(pool, &batch, FILCH_FOREVER));
    EQ(batch.winner, 1);
    EQ(RUNS(&batch.probes[2]) + RUNS(&batch.probes[3]), 0);
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
}

Test(invoke, bad_and_empty_input_runs_nothing)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    struct batch batch = {0};
    prepare(&batch);
    filch_task *tasks = batch.tasks;
    filch_outcome *outcomes = batch.outcomes;
    EQ(filch_invoke_all(NULL, tasks, 1, HOUR, outcomes), FILCH_EINVAL);
    EQ(filch_invoke_all(pool, NULL, 1, HOUR, outcomes), FILCH_EINVAL);
    EQ(filch_invoke_all(pool, tasks, 1, HOUR, NULL), FILCH_EINVAL);
    EQ(filch_invoke_any(pool, tasks, 0, HOUR, outcomes, &batch.winner), FILCH_EINVAL);
    tasks[COUNT - 1].call = NULL;
    EQ(filch_invoke_all(pool, tasks, COUNT, HOUR, outcomes), FILCH_EINVAL);
    EQ(filch_invoke_any(pool, tasks, COUNT, HOUR, outcomes, &batch.winner), FILCH_EINVAL);
    filch_pool_shutdown(pool);
    OK(filch_invoke_all(pool, tasks, 0, HOUR, outcomes));
    OK(filch_pool_destroy(pool));
    for (int i = 0; i < COUNT; i++)
        EQ(RUNS(&batch.probes[i]) + CLEANUPS(&batch.probes[i]), 0);
}

static void invoke_many(filch_pool *pool)
{
    const size_t count = kit_scale(50000);
    filch_task *tasks = kit_allocate(count, sizeof *tasks);
    filch_outcome *outcomes = kit_allocate(count, sizeof *outcomes);
    for (size_t i = 0; i < count; i++)
        tasks[i] = (filch_task){.call = echo, .arg = &tasks[i]};
    OK(filch_invoke_all(pool, tasks, count, FILCH_FOREVER, outcomes));
    for (size_t i = 0; i < count; i++)
        CHECK(outcomes[i].status == FILCH_OK && outcomes[i].value == &tasks[i]);
    free(tasks);
    free(outcomes);
}

TEST_BACKLOGS(invoke, all_takes_a_large_batch)
{
    filch_pool *pool = roomy_pool(queue, 2);
    invoke_many(pool);
    OK(filch_pool_destroy(pool));
    on_only_worker(queue, invoke_many);
}

static void race_against_itself(filch_pool *pool)
{
    filch_future *self = filch_current_future();
    filch_task tasks[] = {{.call = echo, .after = &self, .after_count = 1}, {.call = echo}};
    filch_outcome outcomes[2];
    size_t winner = 0;
    EQ(filch_invoke_any(pool, tasks, 1, FILCH_FOREVER, outcomes, &winner), FILCH_EDEADLK);
    EQ(outcomes[0].status, FILCH_ECANCELED);
    OK(filch_invoke_any(pool, tasks, 2, FILCH_FOREVER, outcomes, &winner));
    EQ(winner, 1);
}

TEST_BACKLOGS(invoke, any_is_a_deadlock_only_if_every_task_waits_for_the_caller)
{
    on_only_worker(queue, race_against_itself);
}
