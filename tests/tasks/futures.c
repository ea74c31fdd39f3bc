/* Outcomes, references and cleanups. */
#include <sys/wait.h>
#include <unistd.h>

#include "support/test.h"

TestSuite(futures, .timeout = KIT_TIMEOUT);

TEST_QUEUES(futures, tell_success_from_failure)
{
    filch_pool *pool = roomy_pool(queue, 2);
    struct probe good = {0}, bad = {.error = -7};
    filch_outcome outcome = outcome_of(PROBE(pool, &good));
    OK(outcome.status);
    EQ(outcome.error, 0);
    EQ(outcome.value, &good);
    CHECK(!outcome.timed_out);

    outcome = outcome_of(PROBE(pool, &bad));
    EQ(outcome.status, FILCH_EFAILED);
    EQ(outcome.error, -7);
    EQ(outcome.value, &bad);

    atomic_size_t count = 0;
    EQ(outcome_of(SUBMIT(pool, .call = count_call, .arg = &count)).value, NULL);
    OK(filch_submit(pool, count_call, &count, NULL));
    OK(filch_pool_destroy(pool));
    EQ(count, 2);
    EQ(CLEANUPS(&good) + CLEANUPS(&bad), 2);
}

static int increment(void *number, void **value)
{
    (void)value;
    ++*(int *)number;
    return 0;
}

TEST_QUEUES(futures, carry_writes_both_ways)
{
    filch_pool *pool = roomy_pool(queue, 2);
    int number = 0;
    for (int round = 0; round < 1000; round++) {
        number++;
        filch_future *future;
        OK(filch_submit(pool, increment, &number, &future));
        if (round % 8 == 0)
            KIT_AWAIT(filch_future_done(future));
        else
            OK(filch_future_get(future, round % 2 ? FILCH_FOREVER : KIT_PATIENCE, NULL));
        EQ(number, 2 * (round + 1));
        filch_future_release(future);
    }
    OK(filch_pool_destroy(pool));
}

Test(futures, bad_arguments_call_nothing)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 1);
    filch_pool *other = roomy_pool(FILCH_QUEUE_STEALING, 1);
    filch_group *foreign = create_group(other, 0);
    struct probe probe = {0};
    filch_future *missing = NULL, *future;
    const filch_task invalid[] = {
        {.arg = &probe, .cleanup = probe_cleanup},
        PROBE_TASK(&probe, .repeat = FILCH_FIXED_RATE),
        PROBE_TASK(&probe, .repeat = FILCH_FIXED_RATE_SKIP, .period = -1),
        PROBE_TASK(&probe, .repeat = FILCH_FIXED_DELAY, .period = INT64_MIN),
        PROBE_TASK(&probe, .repeat = (filch_repeat)4, .period = 1),
        PROBE_TASK(&probe, .after_count = 1),
        PROBE_TASK(&probe, .after = &missing, .after_count = 1),
        PROBE_TASK(&probe, .group = foreign),
        PROBE_TASK(&probe, .reserved[0] = 1),
    };
    for (size_t i = 0; i < KIT_LENGTH(invalid); i++)
        EQ(filch_submit_task(pool, &invalid[i], &future), FILCH_EINVAL);
    EQ(filch_submit_task(pool, NULL, &future), FILCH_EINVAL);
    EQ(filch_submit_task(NULL, &PROBE_TASK(&probe, ), &future), FILCH_EINVAL);
    EQ(filch_submit(pool, NULL, NULL, &future), FILCH_EINVAL);
    EQ(filch_submit(NULL, echo, NULL, &future), FILCH_EINVAL);
    EQ(filch_schedule(pool, NULL, NULL, 1, &future), FILCH_EINVAL);
    EQ(filch_schedule(NULL, echo, NULL, 1, &future), FILCH_EINVAL);
    EQ(JOIN(NULL), FILCH_EINVAL);
    EQ(filch_future_get(NULL, 0, NULL), FILCH_EINVAL);

    EQ(stats_of(pool).accepted, 0);
    OK(filch_group_destroy(foreign));
    OK(filch_pool_destroy(other));
    OK(filch_pool_destroy(pool));
    EQ(RUNS(&probe) + CLEANUPS(&probe), 0);
}

TEST_QUEUES(futures, a_refused_task_is_never_heard_of)
{
    filch_pool *pool = roomy_pool(queue, 1);
    filch_group *group = create_group(pool, 1);
    filch_completions *completions = create_completions();
    filch_future *done = SUBMIT(pool, .call = echo), *future;
    filch_pool_shutdown(pool);

    struct probe probe = {0};
    filch_task tasks[] = {
        PROBE_TASK(&probe, ),
        PROBE_TASK(&probe, .delay = 1),
        PROBE_TASK(&probe, .timeout = 1),
        PROBE_TASK(&probe, .repeat = FILCH_FIXED_RATE, .period = 1),
        PROBE_TASK(&probe, .after = &done, .after_count = 1),
        PROBE_TASK(&probe, .group = group),
    };
    for (size_t i = 0; i < KIT_LENGTH(tasks); i++) {
        EQ(filch_submit_task(pool, &tasks[i], &future), FILCH_ESHUTDOWN);
        tasks[i].completions = completions;
        EQ(filch_submit_task(pool, &tasks[i], NULL), FILCH_ESHUTDOWN);
    }
    OK(JOIN(done));
    OK(filch_group_wait(group, 0, NULL));
    EQ(filch_completions_take(completions, 0, &future), FILCH_ETIMEDOUT);
    EQ(stats_of(pool).rejected, 2 * KIT_LENGTH(tasks));
    filch_completions_destroy(completions);
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(pool));
    EQ(RUNS(&probe) + CLEANUPS(&probe), 0);
}

Test(futures, timed_get_is_never_early_and_cancels_nothing)
{
    filch_pool *pool = POOL(.core_workers = 1);
    kit_gate gate = {0};
    filch_future *future = SUBMIT(pool, .call = kit_pass_call, .arg = &gate);
    const int64_t limits[] = {INT64_MIN, -1, 0, 1, FILCH_US(70), FILCH_MS(5), FILCH_MS(20)};
    for (size_t i = 0; i < KIT_LENGTH(limits); i++) {
        int64_t start = kit_now();
        EQ(filch_future_get(future, limits[i], NULL), FILCH_ETIMEDOUT);
        LE(limits[i], kit_now() - start);
    }
    CHECK(!filch_future_done(future));
    kit_open(&gate);
    OK(filch_future_get(future, FILCH_FOREVER - 1, NULL));
    OK(filch_future_get(future, INT64_MIN, NULL));
    OK(JOIN(future));
    OK(filch_pool_destroy(pool));
}

static void expect_error_five(void *future)
{
    filch_outcome outcome;
    EQ(filch_future_get(future, FILCH_FOREVER, &outcome), FILCH_EFAILED);
    EQ(outcome.error, 5);
    EQ(outcome_of(future).error, 5);
}

TEST_QUEUES(futures, every_waiter_sees_the_outcome)
{
    filch_pool *pool = roomy_pool(queue, 1);
    kit_gate gate = {0};
    struct probe probe = {.error = 5, .gate = &gate};
    filch_future *future = PROBE(pool, &probe);
    pthread_t waiters[8];
    for (size_t i = 0; i < KIT_LENGTH(waiters); i++)
        waiters[i] = kit_spawn(expect_error_five, filch_future_retain(future));
    kit_sleep(KIT_MOMENT);
    kit_open(&gate);
    for (size_t i = 0; i < KIT_LENGTH(waiters); i++)
        kit_join(waiters[i]);
    expect_error_five(future);
    OK(filch_pool_destroy(pool));
    EQ(RUNS(&probe), 1);
}

TEST_QUEUES(futures, outlive_their_pool_and_clean_up_with_the_last_reference)
{
    filch_pool *pool = roomy_pool(queue, 1);
    struct probe probe = {0};
    filch_future *future = PROBE(pool, &probe, .delay = 1, .timeout = HOUR);
    OK(filch_pool_destroy(pool));

    CHECK(filch_future_done(future));
    EQ(filch_future_arg(future), &probe);
    EQ(filch_future_cancel(future, true), FILCH_CANCEL_TOO_LATE);
    CHECK(!filch_future_reschedule(future, 1));
    LE(filch_future_delay(future), 0);
    EQ(filch_future_retain(future), future);
    EQ(outcome_of(future).value, &probe);
    EQ(CLEANUPS(&probe), 0);
    filch_future_release(future);
    EQ(CLEANUPS(&probe), 1);
}

TEST_QUEUES(futures, release_neither_cancels_nor_waits)
{
    filch_pool *pool = roomy_pool(queue, 1);
    kit_gate gate = {0};
    struct probe probe = {.gate = &gate};
    filch_future_release(PROBE(pool, &probe));
    kit_await(&gate.entered, 1);
    EQ(CLEANUPS(&probe), 0);
    kit_open(&gate);
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    EQ(CLEANUPS(&probe), 1);
    CHECK(!probe.interrupted);
    OK(filch_pool_destroy(pool));
}

static int compare_own_future(void *stored, void **value)
{
    (void)value;
    return filch_current_future() != *(filch_future **)stored;
}

static void expect_no_future(void *latch)
{
    EQ(filch_current_future(), NULL);
    kit_arrive(latch);
}

TEST_QUEUES(futures, the_handle_is_stored_before_the_task_starts)
{
    filch_pool *pool = roomy_pool(queue, 2);
    for (int round = 0; round < 500; round++) {
        filch_future *future = NULL;
        OK(filch_submit(pool, compare_own_future, &future, &future));
        OK(JOIN(future));
    }
    kit_latch checked = {0};
    expect_no_future(&checked);
    OK(filch_execute(pool, expect_no_future, &checked));
    kit_await(&checked, 2);
    OK(filch_pool_destroy(pool));
}

/* A hand-off pool of one worker would refuse the next task otherwise. */
TEST_QUEUES(futures, the_worker_is_free_and_counted_before_done)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1);
    for (size_t round = 1; round <= kit_scale(3000); round++) {
        struct probe probe = {.error = (int)(round % 2)};
        JOIN(SUBMIT(pool, .call = probe_call, .arg = &probe));
        filch_stats stats = stats_of(pool);
        EQ(stats.active, 0);
        EQ(stats.completed, round);
        EQ(stats.failed, (round + 1) / 2);
    }
    OK(filch_pool_destroy(pool));
}

TEST_QUEUES(futures, ending_the_thread_is_a_failure)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1);
    kit_latch cleaned = {0};
    filch_outcome outcome =
        outcome_of(SUBMIT(pool, .call = end_thread_call, .arg = &cleaned, .cleanup = kit_arrive));
    EQ(outcome.status, FILCH_EFAILED);
    EQ(outcome.error, -1);

    filch_group *serial = create_group(pool, 1);
    EQ(JOIN(SUBMIT(pool, .call = end_thread_call, .group = serial)), FILCH_EFAILED);
    OK(JOIN(SUBMIT(pool, .call = echo, .group = serial)));
    EQ(filch_group_wait(serial, FILCH_FOREVER, NULL), FILCH_EFAILED);
    EQ(JOIN(SUBMIT(pool, .call = end_thread_call, .repeat = FILCH_FIXED_RATE, .period = 1)),
       FILCH_EFAILED);
    EQ(stats_of(pool).failed, 3);
    OK(filch_group_destroy(serial));
    OK(filch_pool_destroy(pool));
    EQ(kit_arrivals(&cleaned), 1);
}

static void check_before(void *calls, const filch_task_info *task)
{
    CHECK(task->call == probe_call && !task->run);
    EQ(task->name[0], 'n');
    EQ(RUNS((struct probe *)task->arg), 0);
    kit_arrive(calls);
}

static void check_after(void *calls, const filch_task_info *task, int error)
{
    EQ(error, ((struct probe *)task->arg)->error);
    kit_arrive(calls);
}

TEST_QUEUES(futures, hooks_see_the_task_and_its_error_before_done)
{
    kit_latch calls = {0};
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1,
                            .hooks = {.ctx = &calls, .before = check_before, .after = check_after});
    struct probe probe = {.error = 9};
    EQ(JOIN(PROBE(pool, &probe, .name = "nine")), FILCH_EFAILED);
    EQ(kit_arrivals(&calls), 2);
    OK(filch_pool_destroy(pool));
}

struct relay {
    filch_pool *pool;
    int left;
    kit_latch ended;
};

static void submit_next(void *arg)
{
    struct relay *relay = arg;
    filch_task task = {.call = echo, .arg = relay, .cleanup = submit_next};
    if (relay->left-- > 0)
        OK(filch_submit_task(relay->pool, &task, NULL));
    else
        kit_arrive(&relay->ended);
}

TEST_QUEUES(futures, a_cleanup_may_submit)
{
    struct relay relay = {.pool = roomy_pool(queue, 1), .left = 200};
    submit_next(&relay);
    kit_await(&relay.ended, 1);
    OK(filch_pool_wait_idle(relay.pool, FILCH_FOREVER));
    EQ(stats_of(relay.pool).completed, 200);
    OK(filch_pool_destroy(relay.pool));
}

static void add_to_sum(void *sum, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    *(size_t *)sum += end - begin;
}

Test(futures, a_forked_child_is_refused_but_runs_its_own_loops)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    filch_group *group = create_group(pool, 0);
    filch_future *timer = SUBMIT(pool, .call = echo, .delay = HOUR, .group = group);
    pid_t child = fork();
    if (child == 0) {
        filch_outcome outcome = {.error = 77};
        filch_task task = {.call = echo};
        EQ(filch_submit(pool, echo, NULL, NULL), FILCH_EFORKED);
        EQ(filch_schedule(pool, echo, NULL, 1, NULL), FILCH_EFORKED);
        EQ(filch_future_get(timer, 0, &outcome), FILCH_EFORKED);
        EQ(filch_future_join(timer, &outcome), FILCH_EFORKED);
        EQ(outcome.error, 77);
        EQ(filch_invoke_all(pool, &task, 1, FILCH_FOREVER, &outcome), FILCH_EFORKED);
        EQ(filch_group_execute(group, count_run, NULL), FILCH_EFORKED);
        EQ(filch_group_wait(group, FILCH_FOREVER, NULL), FILCH_EFORKED);
        EQ(filch_group_destroy(group), FILCH_EFORKED);
        EQ(filch_group_create(pool, 0, &group), FILCH_EFORKED);
        atomic_size_t sides = 0;
        size_t sum = 0;
        filch_join(pool, count_run, &sides, count_run, &sides);
        OK(filch_parallel_for(pool, &(filch_loop){.count = 999, .body = add_to_sum, .arg = &sum}));
        _exit(sides == 2 && sum == 999 ? 0 : 1);
    }
    int status;
    EQ(waitpid(child, &status, 0), child);
    EQ(status, 0);
    cancel_and_release(timer);
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(pool));
}
