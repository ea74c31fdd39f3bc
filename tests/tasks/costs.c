/* What tasks cost in memory and wake-ups. Built only without sanitizers and emulators. */
#include <malloc.h>
#include <string.h>

#include "support/test.h"

TestSuite(costs, .timeout = KIT_TIMEOUT);

#define MILLION 1000000
/* Stacks, caches and the first blocks of queues. */
#define SLACK (4 << 20)

/* Resident before the baseline is taken, so that it is not charged to filch. */
static void *resident_array(size_t count)
{
    void **array = kit_allocate(count, sizeof *array);
    memset(array, 1, count * sizeof *array);
    return array;
}

static void await_return(int64_t most_kept)
{
    int64_t idle_since = kit_now();
    while (kit_rss_growth() > most_kept && kit_now() - idle_since < FILCH_SEC(5))
        kit_sleep(KIT_MOMENT);
    LE(kit_rss_growth(), most_kept);
}

static void submit_and_cancel(filch_pool *pool, const filch_task *task)
{
    kit_mark_rss();
    for (int i = 0; i < MILLION; i++) {
        filch_future *future = submit_task(pool, task);
        cancel_and_release(future);
    }
}

TEST_BACKLOGS(costs, cancelled_tasks_behind_a_blocked_worker)
{
    filch_pool *pool = roomy_pool(queue, 1);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    submit_and_cancel(pool, &(filch_task){.call = echo});
    LE(kit_rss_growth(), SLACK);

    OK(filch_submit(pool, echo, NULL, NULL));
    submit_and_cancel(pool, &(filch_task){.call = echo});
    LE(kit_rss_growth(), SLACK);
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
}

Test(costs, cancelled_members_behind_a_blocked_worker)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 1);
    filch_group *group = create_group(pool, 0);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    submit_and_cancel(pool, &(filch_task){.call = echo, .group = group});
    LE(kit_rss_growth(), SLACK);
    kit_open(&gate);
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(pool));
}

static filch_future **mark_and_submit_a_million(filch_pool *pool)
{
    filch_future **futures = resident_array(MILLION);
    kit_mark_rss();
    for (int i = 0; i < MILLION; i++)
        futures[i] = SUBMIT(pool, .call = echo);
    return futures;
}

Test(costs, futures_go_back_after_a_burst)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    filch_future **futures = mark_and_submit_a_million(pool);
    /* The workers are asleep by the time that the futures are released. */
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    kit_sleep(KIT_MOMENT);
    LE(4 * SLACK, kit_rss_growth());
    for (int i = 0; i < MILLION; i++)
        OK(JOIN(futures[i]));
    await_return(SLACK);
    OK(filch_pool_destroy(pool));
    free(futures);
}

Test(costs, futures_that_outlive_their_pool_go_back_too)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    filch_future **futures = mark_and_submit_a_million(pool);
    OK(filch_pool_destroy(pool));
    for (int i = 0; i < MILLION; i++)
        OK(JOIN(futures[i]));
    await_return(SLACK);
    free(futures);
}

Test(costs, most_futures_go_back_while_a_few_are_still_held)
{
    const int held = MILLION / 100;
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    filch_future **futures = mark_and_submit_a_million(pool);
    OK(filch_pool_destroy(pool));
    for (int i = 0; i < MILLION; i++) {
        if (i == MILLION - held)
            await_return(SLACK);
        OK(JOIN(futures[i]));
    }
    free(futures);
}

Test(costs, a_timer_is_small_and_goes_back_whatever_its_deadline)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    const size_t count = kit_scale(MILLION);
    filch_future **timers = resident_array(count);
    kit_mark_rss();
    for (size_t i = 0; i < count; i++)
        OK(filch_schedule(pool, echo, NULL, i % 2 ? FILCH_FOREVER : HOUR + FILCH_MS(i),
                          &timers[i]));
    kit_sleep(KIT_MOMENT);
    LE(kit_rss_growth() / count, 159);
    for (size_t i = 0; i < count; i++) {
        cancel_and_release(timers[i]);
    }
    await_return(SLACK);
    OK(filch_pool_destroy(pool));
    free(timers);
}

Test(costs, timeouts_and_dependencies_go_back)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    kit_mark_rss();
    filch_future *root = SUBMIT(pool, .call = echo, .delay = HOUR);
    for (int i = 0; i < MILLION / 5; i++)
        filch_future_release(
            SUBMIT(pool, .call = echo, .timeout = HOUR, .after = &root, .after_count = 1));
    CHECK(filch_future_reschedule(root, 0));
    OK(JOIN(root));
    KIT_AWAIT(stats_of(pool).completed == MILLION / 5 + 1);
    await_return(SLACK);
    OK(filch_pool_destroy(pool));
}

Test(costs, a_hundred_thousand_serial_groups_are_small_at_rest)
{
    const size_t count = 100000;
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    filch_group **groups = resident_array(count);
    atomic_size_t ran = 0;
    kit_mark_rss();
    for (size_t i = 0; i < count; i++)
        groups[i] = create_group(pool, 1);
    for (size_t i = 0; i < 4 * count; i++)
        OK(filch_group_execute(groups[i % count], count_run, &ran));
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    EQ(ran, 4 * count);
    await_return((int64_t)count * 255);
    for (size_t i = 0; i < count; i++)
        OK(filch_group_destroy(groups[i]));
    OK(filch_pool_destroy(pool));
    free(groups);
}

/* This program's malloc and calloc count the library's calls too. */
static atomic_size_t allocations;
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

void *malloc(size_t size)
{
    count_run(&allocations);
    return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    count_run(&allocations);
    return __libc_calloc(nmemb, size);
}

static void use_futures_and_forks(filch_pool *pool)
{
    atomic_size_t sides = 0;
    for (int i = 0; i < 20000; i++) {
        OK(JOIN(SUBMIT(pool, .call = echo)));
        filch_join(pool, count_run, &sides, count_run, &sides);
    }
}

TEST_BACKLOGS(costs, futures_and_forks_need_no_malloc_once_warm)
{
    filch_pool *pool = roomy_pool(queue, 1);
    for (int warm = 0; warm < 2; warm++) {
        size_t before = allocations;
        use_futures_and_forks(pool);
        on_worker(pool, use_futures_and_forks);
        if (warm)
            EQ(allocations - before, 0);
    }
    OK(filch_pool_destroy(pool));
}

Test(costs, a_distant_deadline_and_cancels_wake_almost_nobody)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    OK(JOIN(SUBMIT(pool, .call = echo, .delay = 1)));
    filch_future *distant = SUBMIT(pool, .call = echo, .delay = HOUR);
    long before = kit_sleeps();
    kit_sleep(FILCH_MS(300));
    LE(kit_sleeps() - before, 10);

    const long pairs = 200000;
    int64_t start = kit_now();
    before = kit_sleeps();
    for (long i = 0; i < pairs; i++) {
        cancel_and_release(SUBMIT(pool, .call = echo, .delay = FILCH_SEC(600)));
        CHECK(filch_future_reschedule(distant, HOUR));
    }
    /* Twice the promised wake-ups, for a woken thread may sleep again in the kernel. */
    LE(kit_sleeps() - before, 2 * (pairs / 1024 + (kit_now() - start) / FILCH_SEC(1)) + 10);
    cancel_and_release(distant);
    OK(filch_pool_destroy(pool));
}
