/* Each timed wait lasts as long as its limit, or as what it waits for. */
#include "support/simulated.h"

TestSuite(timed_waits, .timeout = KIT_TIMEOUT);

/* `pool` is saturated by one member at the gate, which each wait is in some way for. */
static struct {
    filch_future *future;
    filch_group *group;
    filch_completions *ready;
    filch_status (*wait)(int64_t limit);
} busy;

static filch_status get(int64_t limit)
{
    return filch_future_get(busy.future, limit, NULL);
}

static filch_status group_wait(int64_t limit)
{
    return filch_group_wait(busy.group, limit, NULL);
}

static filch_status take(int64_t limit)
{
    filch_future *future;
    filch_status status = filch_completions_take(busy.ready, limit, &future);
    if (status == FILCH_OK)
        filch_future_release(future);
    return status;
}

static filch_status invoke_all(int64_t limit)
{
    filch_outcome outcome;
    return filch_invoke_all(pool, &(filch_task){.call = echo, AFTER(busy.future)}, 1, limit,
                            &outcome);
}

static filch_status invoke_any(int64_t limit)
{
    filch_outcome outcome;
    size_t winner;
    return filch_invoke_any(pool, &(filch_task){.call = echo, AFTER(busy.future)}, 1, limit,
                            &outcome, &winner);
}

static filch_status offer(int64_t limit)
{
    filch_status status = filch_offer(pool, do_nothing, NULL, limit);
    return status == FILCH_EFULL ? FILCH_ETIMEDOUT : status;
}

static filch_status wait_idle(int64_t limit)
{
    return filch_pool_wait_idle(pool, limit);
}

static filch_status await_termination(int64_t limit)
{
    filch_pool_shutdown(pool);
    return filch_pool_await_termination(pool, limit);
}

static const int64_t limits[] = {INT64_MIN, -1, 0, 1, FILCH_US(70), FILCH_MS(5), MINUTE, 24 * HOUR};

static void open_in_a_minute(void *held)
{
    kit_sleep(MINUTE);
    kit_open(held);
}

static void time_the_wait(filch_pool *own)
{
    (void)own;
    kit_gate held = {0};
    pool = POOL(.core_workers = 1, .queue_capacity = 1);
    busy.group = create_group(pool, 0);
    busy.ready = create_completions();
    busy.future = SUBMIT(pool, .call = kit_pass_call, .arg = &held, .group = busy.group,
                         .completions = busy.ready);
    kit_await(&held.entered, 1);
    submit(1, do_nothing, NULL);

    for (size_t i = 0; i < KIT_LENGTH(limits); i++)
        TAKES(limits[i] > 0 ? limits[i] : 0, GIVES(FILCH_ETIMEDOUT, busy.wait(limits[i])));
    pthread_t opener;
    TAKES(MINUTE, opener = kit_spawn(open_in_a_minute, &held); OK(busy.wait(HOUR)));

    kit_join(opener);
    OK(JOIN(busy.future));
    OK(filch_group_destroy(busy.group));
    finish();
    filch_completions_destroy(busy.ready);
}

/* From outside any pool, and then from another pool's worker. */
#define TEST_WAIT(call)                                                                            \
    TEST_SIMULATED(timed_waits, call##_is_on_time)                                                 \
    {                                                                                              \
        busy.wait = call;                                                                          \
        time_the_wait(NULL);                                                                       \
        on_only_worker(FILCH_QUEUE_STEALING, time_the_wait);                                       \
    }

TEST_WAIT(get)
TEST_WAIT(group_wait)
TEST_WAIT(take)
TEST_WAIT(invoke_all)
TEST_WAIT(invoke_any)
TEST_WAIT(offer)
TEST_WAIT(wait_idle)
TEST_WAIT(await_termination)

static void time_sleeps(filch_pool *own)
{
    (void)own;
    for (size_t i = 0; i < KIT_LENGTH(limits); i++)
        TAKES(limits[i] > 0 ? limits[i] : 0, OK(filch_sleep(limits[i])));
}

TEST_SIMULATED(timed_waits, sleep_is_on_time)
{
    time_sleeps(NULL);
    on_only_worker(FILCH_QUEUE_STEALING, time_sleeps);
}
