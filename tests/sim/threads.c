/* A simulation's threads and CPUs. */
#include "sim/simulated.h"

#include <sched.h>

TestSuite(threads, .timeout = KIT_TIMEOUT);

static atomic_size_t runs;

static void note_thread(void *thread)
{
    *(pthread_t *)thread = pthread_self();
}

static int usable_cpus(void)
{
    cpu_set_t set;
    EQ(sched_getaffinity(0, sizeof set, &set), 0);
    return CPU_COUNT(&set);
}

Test(threads, test_has_a_new_thread_and_caller_keeps_its_cpus)
{
    int cpus = usable_cpus();
    pthread_t thread = pthread_self();
    OK(filch_simulate(NULL, note_thread, &thread));
    CHECK(!pthread_equal(thread, pthread_self()));
    EQ(usable_cpus(), cpus);
}

static void be_alone(void *unused)
{
    (void)unused;
    size_t before = ++runs;
    sched_yield();
    EQ(usable_cpus(), 1);
    EQ(runs, before);
}

TEST_SEEDS(threads, run_one_at_a_time_on_one_cpu)
{
    filch_pool *pools[] = {POOL(0), POOL(0)};
    for (int i = 0; i < 10; i++) {
        OK(filch_execute(pools[i % 2], be_alone, NULL));
        be_alone(NULL);
    }
    OK(filch_pool_destroy(pools[0]));
    OK(filch_pool_destroy(pools[1]));
}

/* Twice as many one-hour tasks as CPUs take two hours. */
static void fill_cpus(void *wanted)
{
    filch_pool *pool = POOL(0);
    unsigned cpus = config_of(pool).core_workers;
    EQ(cpus, (uintptr_t)wanted);
    int64_t start = filch_now();
    for (unsigned i = 0; i < 2 * cpus; i++)
        DETACH(pool, .call = sleep_call, .arg = (void *)HOUR);
    OK(filch_pool_destroy(pool));
    EQ((filch_now() - start) / HOUR, 2);
}

Test(threads, pools_find_the_cpus_that_are_set)
{
    OK(filch_simulate(NULL, fill_cpus, (void *)4));
    pass_each_seed(fill_cpus, (void *)4);
    OK(SIMULATE(fill_cpus, (void *)1, .cpus = 1));
    OK(SIMULATE(fill_cpus, (void *)128, .cpus = 128));
}

static void expect_most_workers(void *unused)
{
    (void)unused;
    filch_pool *pool = POOL(0);
    EQ(config_of(pool).core_workers, FILCH_MAX_WORKERS);
    OK(JOIN(SUBMIT(pool, .call = return_code)));
    OK(filch_pool_destroy(pool));
}

Test(threads, more_cpus_than_a_pool_can_use)
{
    OK(SIMULATE(expect_most_workers, NULL, .cpus = ~0U));
}

TEST_SEEDS(threads, come_from_the_factory)
{
    threads_left = 2;
    filch_pool *pool = POOL(.core_workers = 1, .hooks.create_thread = rationed_thread);
    int64_t start = filch_now();
    OK(JOIN(SUBMIT(pool, .call = sleep_call, .arg = (void *)HOUR, .delay = HOUR)));
    EQ((filch_now() - start) / HOUR, 2);
    OK(filch_pool_destroy(pool));
    LE(threads_left, 1);

    threads_left = 0;
    pool = POOL(.hooks.create_thread = rationed_thread);
    GIVES(FILCH_ETHREAD, filch_execute(pool, do_nothing, NULL));
    OK(filch_pool_destroy(pool));
}

TEST_SEEDS(threads, task_may_end_its_thread)
{
    filch_pool *pool = POOL(.core_workers = 1);
    filch_outcome outcome;
    GIVES(FILCH_EFAILED, filch_future_join(SUBMIT(pool, .call = end_thread_call), &outcome));
    EQ(outcome.error, -1);
    OK(filch_execute(pool, end_thread, NULL));
    OK(JOIN(SUBMIT(pool, .call = sleep_call, .arg = (void *)HOUR)));
    OK(filch_pool_destroy(pool));
}

static void exit_early(void *destroys)
{
    filch_pool *pool = POOL(0);
    DETACH(pool, .call = count_call, .arg = &runs, .delay = HOUR);
    if (destroys)
        OK(filch_pool_destroy(pool));
    pthread_exit(NULL);
}

Test(threads, test_may_end_its_thread)
{
    pass_each_seed(exit_early, &runs);
    GIVES(FILCH_EINVAL, filch_simulate(NULL, exit_early, NULL));
    EQ(runs, SEEDS);
}

static pthread_key_t key;

static void sleep_and_count(void *counter)
{
    int64_t start = filch_now();
    OK(filch_sleep(HOUR));
    EQ((filch_now() - start) / HOUR, 1);
    count_run(counter);
}

static void set_key(void *counter)
{
    pthread_setspecific(key, counter);
}

Test(threads, destructors_of_thread_locals_are_inside)
{
    EQ(pthread_key_create(&key, sleep_and_count), 0);
    pass_each_seed(set_key, &runs);
    EQ(runs, SEEDS);
}

Test(threads, none_outlives_a_success)
{
    pass_each_seed(fill_cpus, (void *)4); /* a sanitizer starts its own with the first */
    unsigned before = kit_threads();
    pass_each_seed(fill_cpus, (void *)4);
    KIT_AWAIT(kit_threads() <= before);
}
