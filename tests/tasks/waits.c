/* Waits inside tasks: what the waiter runs, when a spare stands in, and waits that cannot end. */
#include "support/test.h"

TestSuite(waits, .timeout = KIT_TIMEOUT);

static int fibonacci(void *n, void **value)
{
    *value = n;
    if ((intptr_t)n < 2)
        return 0;
    filch_pool *pool = filch_current_pool();
    filch_future *a = SUBMIT(pool, .call = fibonacci, .arg = (void *)((intptr_t)n - 1));
    filch_future *b = SUBMIT(pool, .call = fibonacci, .arg = (void *)((intptr_t)n - 2));
    intptr_t sum = (intptr_t)outcome_of(a).value;
    *value = (void *)(sum + (intptr_t)outcome_of(b).value);
    return 0;
}

TEST_BACKLOGS(waits, recursion_completes_at_any_size)
{
    for (unsigned workers = 1; workers <= 4; workers *= 2) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = workers, .max_spares = 1);
        EQ(outcome_of(SUBMIT(pool, .call = fibonacci, .arg = (void *)17)).value, 1597);
        OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
        filch_stats stats = stats_of(pool);
        CHECK(stats.accepted == 5167 && stats.completed == 5167 && stats.queued == 0);
        OK(filch_pool_destroy(pool));
    }
}

Test(waits, recursion_completes_on_a_full_queue)
{
    const filch_reject policies[] = {FILCH_REJECT_BLOCK, FILCH_REJECT_CALLER_RUNS};
    for (unsigned i = 0; i < 4; i++) {
        filch_pool *pool =
            POOL(.core_workers = 1 + i / 2, .queue_capacity = 2, .reject = policies[i % 2]);
        EQ(outcome_of(SUBMIT(pool, .call = fibonacci, .arg = (void *)15)).value, 610);
        OK(filch_pool_destroy(pool));
    }
}

static struct probe unrelated[2];

static void wait_amid_unrelated_tasks(filch_pool *pool)
{
    struct probe wanted = {0};
    filch_future *own = filch_current_future();
    filch_future_release(PROBE(pool, &unrelated[0]));
    filch_future *future = SUBMIT(pool, .call = probe_call, .arg = &wanted);
    filch_future_release(PROBE(pool, &unrelated[1]));
    OK(filch_future_get(future, FILCH_FOREVER, NULL));
    filch_future_release(future);
    CHECK(pthread_equal(wanted.thread, pthread_self()));
    EQ(RUNS(&unrelated[0]) + RUNS(&unrelated[1]), 0);
    EQ(filch_current_future(), own);
    EQ(stats_of(pool).queued, 2);
}

TEST_BACKLOGS(waits, the_waiter_runs_that_task_and_no_other)
{
    unrelated[0] = unrelated[1] = (struct probe){0};
    on_only_worker(queue, wait_amid_unrelated_tasks);
    EQ(RUNS(&unrelated[0]) + RUNS(&unrelated[1]), 2);
}

static void wait_with_limits(filch_pool *pool)
{
    struct probe probe = {0};
    filch_group *group = create_group(pool, 0);
    filch_future *future = SUBMIT(pool, .call = probe_call, .arg = &probe, .group = group);
    EQ(filch_future_get(future, 0, NULL), FILCH_ETIMEDOUT);
    EQ(filch_future_get(future, KIT_MOMENT, NULL), FILCH_ETIMEDOUT);
    EQ(filch_group_wait(group, KIT_MOMENT, NULL), FILCH_ETIMEDOUT);
    filch_outcome outcome;
    EQ(filch_invoke_all(pool, &PROBE_TASK(&probe, ), 1, KIT_MOMENT, &outcome), FILCH_ETIMEDOUT);
    filch_block_begin();
    kit_sleep(KIT_MOMENT);
    filch_block_end();
    EQ(RUNS(&probe), 0);
    EQ(stats_of(pool).largest, 1);
    cancel_and_release(future);
    OK(filch_group_destroy(group));
}

Test(waits, a_timed_wait_runs_nothing_and_one_fifo_worker_has_no_spare)
{
    on_only_worker(FILCH_QUEUE_FIFO, wait_with_limits);
}

static void wait_for_oneself(filch_pool *pool)
{
    filch_future *own = filch_current_future();
    filch_outcome outcome = {.error = 77};
    EQ(filch_future_get(own, FILCH_FOREVER, &outcome), FILCH_EDEADLK);
    EQ(filch_future_join(filch_future_retain(own), &outcome), FILCH_EDEADLK);
    EQ(outcome.error, 77);
    EQ(filch_future_get(own, 0, NULL), FILCH_ETIMEDOUT);
    EQ(filch_pool_wait_idle(pool, FILCH_FOREVER), FILCH_EDEADLK);
}

TEST_QUEUES(waits, for_oneself_is_a_deadlock)
{
    on_only_worker(queue, wait_for_oneself);
}

static int get_other(void *future, void **value)
{
    (void)value;
    return filch_future_get(future, FILCH_FOREVER, NULL);
}

static void run_a_child_that_waits_for_us(filch_pool *pool)
{
    filch_future *child = SUBMIT(pool, .call = get_other, .arg = filch_current_future());
    EQ(outcome_of(child).error, FILCH_EDEADLK);
}

TEST_BACKLOGS(waits, for_a_task_further_up_the_stack_is_a_deadlock)
{
    on_only_worker(queue, run_a_child_that_waits_for_us);
}

static void wait_once_interrupted(filch_pool *pool)
{
    filch_completions *empty = create_completions();
    filch_future *done = SUBMIT(pool, .call = echo), *taken;
    filch_future *distant = SUBMIT(pool, .call = echo, .delay = HOUR);
    OK(filch_future_get(done, FILCH_FOREVER, NULL));
    EQ(filch_future_cancel(filch_current_future(), true), FILCH_CANCEL_RUNNING);

    EQ(filch_future_get(distant, FILCH_FOREVER, NULL), FILCH_EINTR);
    EQ(filch_future_get(distant, HOUR, NULL), FILCH_EINTR);
    EQ(filch_completions_take(empty, FILCH_FOREVER, &taken), FILCH_EINTR);
    OK(filch_future_get(done, FILCH_FOREVER, NULL));

    /* Join is not interruptible, and the task that it runs has a flag of its own. */
    struct probe child = {0};
    OK(JOIN(SUBMIT(pool, .call = probe_call, .arg = &child, .delay = FILCH_MS(1))));
    CHECK(!child.interrupted && filch_interrupted());

    cancel_and_release(distant);
    filch_future_release(done);
    filch_completions_destroy(empty);
}

TEST_BACKLOGS(waits, an_interrupt_ends_get_but_not_join)
{
    on_only_worker(queue, wait_once_interrupted);
}

TEST_QUEUES(waits, an_interrupt_wakes_a_sleeping_waiter)
{
    filch_pool *pool = roomy_pool(queue, 2), *other = roomy_pool(queue, 1);
    kit_gate gate = {0};
    filch_future *held = SUBMIT(other, .call = kit_pass_call, .arg = &gate);
    for (int stop = 0; stop < 2; stop++) {
        filch_future *waiter = SUBMIT(pool, .call = get_other, .arg = held);
        /* Only a task that has started has an error to tell. */
        KIT_AWAIT(stats_of(pool).active == 1 && stats_of(pool).queued == 0);
        kit_sleep(KIT_MOMENT);
        bool started = stop ? filch_pool_shutdown_now(pool) == 0
                            : filch_future_cancel(waiter, true) == FILCH_CANCEL_RUNNING;
        EQ(outcome_of(waiter).error, started ? FILCH_EINTR : 0);
    }
    kit_open(&gate);
    OK(JOIN(held));
    OK(filch_pool_destroy(pool));
    OK(filch_pool_destroy(other));
}

/* The value is the depth that was reached. */
static int descend(void *levels_left, void **value)
{
    if (!levels_left)
        return 0;
    filch_outcome below = {0};
    filch_status status = filch_future_join(
        SUBMIT(filch_current_pool(), .call = descend, .arg = (void *)((intptr_t)levels_left - 1)),
        &below);
    *value = (void *)((intptr_t)below.value + 1);
    return status == FILCH_EFAILED ? below.error : (int)status;
}

/* A sanitizer's thread-local storage takes most of a mebibyte. */
#define SMALL_STACK ((size_t)(KIT_SANITIZED ? 2 : 1) << 20)

TEST_BACKLOGS(waits, a_long_chain_goes_on_in_spares)
{
    const intptr_t depth = KIT_SANITIZED ? 10000 : 100000;
    /* Unoptimised, a level takes 2 KiB, and 256 small stacks could not hold the chain at all. */
    filch_pool *pool = POOL(.queue = queue, .core_workers = queue == FILCH_QUEUE_FIFO ? 2 : 1,
                            .stack_size = 2 * SMALL_STACK);
    filch_outcome outcome = outcome_of(SUBMIT(pool, .call = descend, .arg = (void *)depth));
    EQ(outcome.error, 0);
    EQ(outcome.value, depth);
    OK(filch_pool_destroy(pool));
}

/* Gives any free worker time to take the child, and so waits with a stack that is nearly empty. */
static int dawdle_then_descend(void *levels_left, void **value)
{
    filch_pool *pool = filch_current_pool();
    if (!levels_left)
        return descend((void *)5000, value);
    filch_future *child =
        SUBMIT(pool, .call = dawdle_then_descend, .arg = (void *)((intptr_t)levels_left - 1));
    kit_sleep(FILCH_MS(1));
    filch_outcome below = {0};
    filch_status status = filch_future_join(child, &below);
    *value = below.value;
    return status == FILCH_EFAILED ? below.error : (int)status;
}

TEST_BACKLOGS(waits, stolen_children_do_not_use_up_the_spares_that_a_long_chain_needs)
{
    filch_pool *pool =
        POOL(.queue = queue, .core_workers = 2, .max_spares = 64, .stack_size = SMALL_STACK);
    filch_outcome outcome =
        outcome_of(SUBMIT(pool, .call = dawdle_then_descend, .arg = (void *)100));
    EQ(outcome.error, 0);
    EQ(outcome.value, 5000);
    OK(filch_pool_destroy(pool));
}

TEST_BACKLOGS(waits, a_long_chain_without_spares_is_an_error)
{
    filch_pool *pool =
        POOL(.queue = queue, .core_workers = 1, .max_spares = 1, .stack_size = SMALL_STACK);
    filch_outcome outcome = outcome_of(SUBMIT(pool, .call = descend, .arg = (void *)1000000));
    EQ(outcome.error, FILCH_ENOMEM);
    LE(100, outcome.value);
    EQ(stats_of(pool).dropped, 1);
    OK(JOIN(SUBMIT(pool, .call = descend, .arg = (void *)50)));
    OK(filch_pool_destroy(pool));
}

static void wait_in_every_other_way(filch_pool *pool)
{
    struct probe probe = {0};
    filch_future *future = SUBMIT(pool, .call = probe_call, .arg = &probe);
    OK(filch_future_get(future, KIT_PATIENCE, NULL));
    CHECK(!pthread_equal(probe.thread, pthread_self()));
    filch_future_release(future);

    filch_completions *completions = create_completions();
    filch_future_release(SUBMIT(pool, .call = echo, .completions = completions));
    OK(filch_completions_take(completions, FILCH_FOREVER, &future));
    filch_future_release(future);
    filch_completions_destroy(completions);

    filch_group *group = create_group(pool, 0);
    filch_future_release(SUBMIT(pool, .call = echo, .group = group));
    OK(filch_group_wait(group, KIT_PATIENCE, NULL));
    OK(filch_group_destroy(group));

    filch_pool *other = POOL(.core_workers = 1);
    kit_gate gate = {0};
    OK(filch_execute(pool, open_gate, &gate));
    OK(JOIN(SUBMIT(other, .call = kit_pass_call, .arg = &gate)));
    OK(filch_pool_destroy(other));
}

Test(waits, a_spare_stands_in_during_any_other_wait)
{
    on_only_worker(FILCH_QUEUE_STEALING, wait_in_every_other_way);
}

TEST_BACKLOGS(waits, declared_blocks_get_spares_up_to_the_limit)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 2, .max_spares = 3);
    kit_gate gate = {0};
    for (int i = 0; i < 8; i++)
        OK(filch_execute(pool, pass_declared, &gate));
    kit_await(&gate.entered, 5);
    kit_sleep(KIT_MOMENT);
    EQ(kit_arrivals(&gate.entered), 5);
    kit_open(&gate);
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    EQ(kit_arrivals(&gate.left), 8);
    KIT_AWAIT(stats_of(pool).workers <= 2);

    /* With the blocks over, the limit holds again. */
    kit_gate plain = {0};
    for (int i = 0; i < 5; i++)
        OK(filch_execute(pool, kit_pass, &plain));
    kit_await(&plain.entered, 2);
    kit_sleep(KIT_MOMENT);
    EQ(kit_arrivals(&plain.entered), 2);
    kit_open(&plain);
    OK(filch_pool_destroy(pool));
}

TEST_BACKLOGS(waits, a_spare_comes_only_once_work_is_queued)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 2);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    OK(filch_execute(pool, pass_declared, &gate));
    kit_await(&gate.entered, 2);
    filch_block_begin(); /* No worker: nothing happens. */
    kit_sleep(KIT_MOMENT);
    filch_block_end();
    EQ(stats_of(pool).largest, 2);
    OK(JOIN(SUBMIT(pool, .call = echo)));
    OK(JOIN(SUBMIT(pool, .call = echo, .delay = FILCH_MS(1))));
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
}

static void sleep_with_work_queued(filch_pool *pool)
{
    atomic_size_t ran = 0;
    filch_future *future = SUBMIT(pool, .call = count_call, .arg = &ran);
    int64_t start = kit_now();
    OK(filch_sleep(KIT_MOMENT));
    LE(KIT_MOMENT, kit_now() - start);
    EQ(ran, 0);
    OK(JOIN(future));
}

Test(waits, sleep_gets_no_spare)
{
    on_only_worker(FILCH_QUEUE_STEALING, sleep_with_work_queued);
}

static int sleep_declared(void *probe, void **value)
{
    filch_block_begin();
    int error = probe_call(probe, value);
    filch_block_end();
    return error;
}

TEST_QUEUES(waits, shutdown_now_interrupts_a_declared_block)
{
    filch_pool *pool = roomy_pool(queue, 2);
    struct probe probe = {.until_interrupted = true};
    OK(filch_submit(pool, sleep_declared, &probe, NULL));
    kit_await(&probe.started, 1);
    filch_pool_shutdown_now(pool);
    OK(filch_pool_destroy(pool));
    CHECK(probe.interrupted);
}
