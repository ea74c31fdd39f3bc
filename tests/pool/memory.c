/* How much memory a pool takes, when it gives it back, and what happens when there is none. */
#include "support/scene.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>

TestSuite(memory, .timeout = KIT_TIMEOUT);

#define MIB ((int64_t)1 << 20)

/* The linker sends the library's requests for memory here. Each takes one of the allowance. */
static atomic_long allowance = LONG_MAX;

static bool granted(void)
{
    if (atomic_fetch_sub_explicit(&allowance, 1, memory_order_relaxed) > 0)
        return true;
    errno = ENOMEM;
    return false;
}

#define RATION(name, refusal, parameters, arguments)                                               \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return granted() ? __real_##name arguments : (refusal);                                    \
    }
RATION(malloc, NULL, (size_t size), (size))
RATION(calloc, NULL, (size_t count, size_t size), (count, size))
RATION(aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
RATION(mmap64, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off64_t offset),
       (at, size, access, flags, fd, offset))

static void submit_1000(void *arg)
{
    submit(1000, do_nothing, arg);
}

static void run_200000_tasks(void)
{
    for (int i = 0; i < 100; i++) {
        submit_1000(NULL);
        submit(1, submit_1000, NULL);
        drain();
    }
}

TEST_BACKLOGS(memory, nothing_is_allocated_per_task)
{
    pool = POOL(.core_workers = 2, .queue = queue);
    run_200000_tasks();
    long before = atomic_load(&allowance);
    AT_LEAST(LONG_MAX - before, 1);
    run_200000_tasks();
    WITHIN(before - atomic_load(&allowance), 0, 20);
    finish();
}

Test(memory, creation_fails_cleanly_at_each_allocation)
{
    for (int queue = FILCH_QUEUE_STEALING; queue <= FILCH_QUEUE_HANDOFF; queue++) {
        filch_config config = {.name = "short", .core_workers = 2, .queue = queue};
        filch_status status = FILCH_ENOMEM;
        long allowed = 0;
        for (; status == FILCH_ENOMEM; allowed++) {
            atomic_store(&allowance, allowed);
            status = filch_pool_create(&config, &pool);
            atomic_store(&allowance, LONG_MAX);
        }
        OK(status);
        AT_LEAST(allowed, 2);
        submit(1, kit_arrive, &ran);
        finish();
    }
    EQ(kit_arrivals(&ran), 3);
}

TEST_QUEUES(memory, a_first_task_is_run_or_refused_whichever_allocation_fails)
{
    unsigned accepted = 0, refused = 0;
    for (long allowed = 0; allowed < 40; allowed++) {
        pool = POOL(.core_workers = allowed % 2, .max_workers = 2, .queue = queue);
        atomic_store(&allowance, allowed / 2);
        for (int i = 0; i < 4; i++) {
            filch_status status = filch_execute(pool, kit_arrive, &ran);
            accepted += status == FILCH_OK;
            refused += status == FILCH_ENOMEM || status == FILCH_ETHREAD;
            CHECK(status == FILCH_OK || status == FILCH_ENOMEM || status == FILCH_ETHREAD ||
                  (status == FILCH_EFULL && queue == FILCH_QUEUE_HANDOFF));
        }
        finish();
        atomic_store(&allowance, LONG_MAX);
        EQ(kit_arrivals(&ran), accepted);
    }
    AT_LEAST(refused, 1);
    AT_LEAST(accepted, 1);
}

static unsigned queued;

static void fill_until_memory_runs_out(void *done)
{
    filch_status status;
    atomic_store(&allowance, 2);
    while ((status = filch_execute(pool, kit_arrive, &ran)) == FILCH_OK)
        WITHIN(++queued, 0, 10000000);
    GIVES(FILCH_ENOMEM, status);
    atomic_store(&allowance, LONG_MAX);
    submit(1, kit_arrive, &ran);
    queued++;
    kit_arrive(done);
}

TEST_BACKLOGS(memory, a_queue_that_cannot_grow_refuses_and_loses_nothing)
{
    kit_latch done = {0};
    pool = POOL(.core_workers = 1, .queue = queue);
    occupy(pool, &gate, 1);
    fill_until_memory_runs_out(&done);
    EQ(stats_of(pool).queued, queued);
    drain();
    submit(1, fill_until_memory_runs_out, &done);
    kit_await(&done, 2);
    drain();
    EQ(kit_arrivals(&ran), queued);
    EQ(stats_of(pool).accepted, queued + 2);
    finish();
}

Test(memory, a_refusal_for_want_of_memory_takes_no_capacity)
{
    kit_latch done = {0};
    pool = POOL(.core_workers = 1, .queue_capacity = 1000000000);
    occupy(pool, &gate, 1);
    fill_until_memory_runs_out(&done);
    OK(filch_pool_set_capacity(pool, queued + 1));
    submit(1, do_nothing, NULL);
    GIVES(FILCH_EFULL, filch_execute(pool, do_nothing, NULL));
    finish();
}

/* Under a sanitizer or an emulator the resident size is mostly theirs, so these are not built. */
#ifdef MEASURE_RESIDENT_SIZE

#define BURST 10000000

static void submit_burst(void *done)
{
    submit(BURST, do_nothing, NULL);
    WITHIN(kit_rss_growth(), BURST, 24 * (int64_t)BURST);
    kit_arrive(done);
}

static void expect_memory_back(void)
{
    drain();
    AT_LEAST(stats_of(pool).completed, BURST);
    int64_t idle_since = kit_now();
    KIT_AWAIT(kit_rss_growth() < 4 * MIB);
    WITHIN(kit_now() - idle_since, 0, FILCH_SEC(5));
    finish();
}

TEST_BACKLOGS(memory, ten_million_queued_tasks_take_24_bytes_each_and_give_them_back)
{
    pool = POOL(.core_workers = 2, .queue = queue);
    occupy(pool, &gate, 2);
    kit_mark_rss();
    submit_burst(&ran);
    expect_memory_back();
}

Test(memory, so_do_ten_million_from_a_worker_that_then_retires)
{
    pool = POOL(.max_workers = 1, .queue = FILCH_QUEUE_STEALING, .keep_alive = FILCH_MS(1));
    kit_mark_rss();
    submit(1, submit_burst, &ran);
    kit_await(&ran, 1);
    expect_memory_back();
}

Test(memory, a_capacity_of_a_billion_takes_only_what_is_queued)
{
    kit_mark_rss();
    pool = POOL(.core_workers = 1, .queue_capacity = 1000000000);
    occupy(pool, &gate, 1);
    submit(10000, kit_arrive, &ran);
    WITHIN(kit_rss_growth(), INT64_MIN, 4 * MIB);
    finish();
    EQ(kit_arrivals(&ran), 10000);
}

static void submit_ten(unsigned number)
{
    (void)number;
    submit(10, do_nothing, NULL);
}

Test(memory, the_lanes_of_threads_that_exited_are_used_again)
{
    pool = POOL(.core_workers = 2);
    kit_in_threads(4, submit_ten);
    kit_mark_rss();
    for (int i = 0; i < 1000; i++)
        kit_in_threads(4, submit_ten);
    WITHIN(kit_rss_growth(), INT64_MIN, 2 * MIB);
    finish();
}

TEST_QUEUES(memory, destroy_unmaps_what_the_pool_mapped)
{
    for (int i = 0; i < 1100; i++) {
        if (i == 100)
            kit_mark_rss();
        pool = POOL(.core_workers = 2, .queue = queue, .reject = FILCH_REJECT_BLOCK);
        submit_ten(0);
        finish();
    }
    WITHIN(kit_rss_growth(), INT64_MIN, 2 * MIB);
}

#endif
