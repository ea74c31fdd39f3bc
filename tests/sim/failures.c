/* Each status but FILCH_OK, and the report. */
#include "sim/simulated.h"

#include <string.h>

TestSuite(failures, .timeout = KIT_TIMEOUT);

static char report[4096];
static atomic_size_t runs;

static filch_status run_reporting(filch_simulation simulation, filch_run_fn *test, void *arg)
{
    memset(report, 0, sizeof report);
    simulation.report = fmemopen(report, sizeof report - 1, "w");
    filch_status status = filch_simulate(&simulation, test, arg);
    /* It is flushed, for the caller may well abort. */
    size_t length = strlen(report);
    fclose(simulation.report);
    EQ(strlen(report), length);
    return status;
}

#define REPORTED(text) cr_assert(strstr(report, text), "no \"%s\" in:\n%s", text, report)

static int await_other(void *other, void **value)
{
    (void)value;
    filch_sleep(FILCH_SEC(2));
    return filch_future_get(*(filch_future **)other, FILCH_FOREVER, NULL);
}

static void wait_in_a_circle(void *has_heartbeat)
{
    filch_pool *left = POOL(.name = "left"), *right = POOL(.name = "right");
    if (has_heartbeat)
        DETACH(left, .call = count_call, .arg = &runs, .period = FILCH_SEC(1),
               .repeat = FILCH_FIXED_RATE);
    filch_future *hen, *egg;
    hen = SUBMIT(left, .call = await_other, .arg = &egg, .name = "hen");
    egg = SUBMIT(right, .call = await_other, .arg = &hen, .name = "egg");
    filch_future_get(egg, FILCH_FOREVER, NULL);
    CHECK(false);
}

Test(failures, deadlock_is_reported_with_seed_and_every_pool)
{
    filch_pool *outside = POOL(.name = "outside");
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        GIVES(FILCH_EDEADLK,
              run_reporting((filch_simulation){.seed = seed, .cpus = 3}, wait_in_a_circle, NULL));
        char heading[64];
        snprintf(heading, sizeof heading, "seed %u and 3 CPUs", seed);
        REPORTED(heading);
        REPORTED("deadlock");
        REPORTED("pool \"left\"");
        REPORTED("pool \"right\"");
        REPORTED("task \"hen\"");
        REPORTED("task \"egg\"");
        CHECK(!strstr(report, "outside"));
    }
    OK(filch_pool_destroy(outside));
}

Test(failures, deadlock_needs_no_pool_and_no_report)
{
    GIVES(FILCH_EDEADLK, filch_simulate(NULL, sleep_for_good, NULL));
    GIVES(FILCH_EDEADLK, SIMULATE(sleep_for_good, NULL, .time_limit = HOUR));
}

Test(failures, time_limit_ends_a_deadlock_beside_a_periodic_task)
{
    filch_simulation simulation = {.seed = UINT64_MAX, .time_limit = FILCH_MS(60500)};
    GIVES(FILCH_ETIMEDOUT, run_reporting(simulation, wait_in_a_circle, &runs));
    EQ(runs, 61);
    REPORTED("seed 18446744073709551615 and 4 CPUs failed after 60.500000 s: the time limit");
    REPORTED("task \"hen\"");
    REPORTED("task \"egg\"");
}

static void churn(void *unused)
{
    (void)unused;
    for (;;) {
        filch_pool *pool = POOL(.name = "churn");
        for (int i = 0; i < 4; i++)
            DETACH(pool, .call = count_call, .arg = &runs, .name = "brief");
        OK(filch_pool_destroy(pool));
    }
}

/* Threads are stopped anywhere, perhaps with a lock that the report needs. */
Test(failures, time_limit_stops_busy_threads_for_good)
{
    for (unsigned seed = 0; seed < 3 * SEEDS; seed++) {
        filch_simulation simulation = {.seed = seed, .cpus = 2, .time_limit = FILCH_US(20)};
        GIVES(FILCH_ETIMEDOUT, run_reporting(simulation, churn, NULL));
        REPORTED("after 0.000020 s");
    }
    size_t ran = runs;
    kit_sleep(KIT_MOMENT);
    AT_LEAST(ran, 1);
    EQ(runs, ran);
}

static void nap(void *time)
{
    OK(filch_sleep((intptr_t)time));
}

Test(failures, success_within_the_limit_reports_nothing)
{
    OK(run_reporting((filch_simulation){.time_limit = HOUR + FILCH_US(1)}, nap, (void *)HOUR));
    EQ(strlen(report), 0);
    OK(SIMULATE(nap, (void *)HOUR, .time_limit = FILCH_FOREVER));
    GIVES(FILCH_ETIMEDOUT, SIMULATE(nap, (void *)HOUR, .time_limit = HOUR));
}

static void leave_a_timer(void *unused)
{
    (void)unused;
    DETACH(POOL(.name = "forgotten"), .call = count_call, .arg = &runs, .delay = FILCH_SEC(1));
}

static void leave_an_unused_pool(void *unused)
{
    (void)unused;
    POOL(0);
}

Test(failures, left_pool_is_reported_and_runs_no_more)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        GIVES(FILCH_EINVAL, run_reporting((filch_simulation){.seed = seed}, leave_a_timer, NULL));
        REPORTED("has left a pool");
        REPORTED("pool \"forgotten\"");
        REPORTED("1 scheduled");
    }
    EQ(runs, 0);
    GIVES(FILCH_EINVAL, filch_simulate(NULL, leave_an_unused_pool, NULL));
}

static atomic_bool has_returned;

static void keep_calling(void *unused)
{
    (void)unused;
    for (;;) {
        CHECK(!has_returned);
        filch_pool_stats(filch_current_pool(), &(filch_stats){0});
        filch_sleep(1);
    }
}

static void leave_busy_tasks(void *unused)
{
    (void)unused;
    has_returned = false;
    filch_pool *pool = POOL(0);
    for (int i = 0; i < 8; i++)
        OK(filch_execute(pool, keep_calling, NULL));
    has_returned = true;
}

Test(failures, no_task_goes_on_once_the_test_has_returned)
{
    for (unsigned seed = 0; seed < kit_scale(200); seed++)
        GIVES(FILCH_EINVAL,
              run_reporting((filch_simulation){.seed = seed}, leave_busy_tasks, NULL));
}

Test(failures, wrong_arguments_call_nothing)
{
    GIVES(FILCH_EINVAL, filch_simulate(NULL, NULL, NULL));
    GIVES(FILCH_EINVAL, SIMULATE(count_run, &runs, .time_limit = -1));
    for (size_t i = 0; i < 4; i++) {
        filch_simulation simulation = {0};
        simulation.reserved[i] = 1;
        GIVES(FILCH_EINVAL, filch_simulate(&simulation, count_run, &runs));
    }
    EQ(runs, 0);
}

static int try_to_nest(void *counter, void **value)
{
    (void)value;
    return filch_simulate(NULL, count_run, counter) != FILCH_EINVAL;
}

TEST_SEEDS(failures, nesting_is_refused)
{
    filch_pool *pool = POOL(0);
    EQ(try_to_nest(&runs, NULL), 0);
    OK(JOIN(SUBMIT(pool, .call = try_to_nest, .arg = &runs)));
    OK(filch_pool_destroy(pool));
    EQ(runs, 0);
}

Test(failures, without_a_thread_nothing_is_called)
{
    pthread_attr_t usual, vast;
    EQ(pthread_getattr_default_np(&usual), 0);
    EQ(pthread_attr_init(&vast), 0);
    EQ(pthread_attr_setstacksize(&vast, (size_t)1 << 60), 0);
    EQ(pthread_setattr_default_np(&vast), 0);
    filch_status status = filch_simulate(NULL, count_run, &runs);
    EQ(pthread_setattr_default_np(&usual), 0);
    pthread_attr_destroy(&usual);
    pthread_attr_destroy(&vast);
    GIVES(FILCH_ETHREAD, status);
    EQ(runs, 0);
}
