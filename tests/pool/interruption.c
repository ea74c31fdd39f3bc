/* The flag that asks a running task to stop, and the waits that heed it. */
#include "support/scene.h"
#include "support/trail.h"

#include <poll.h>

TestSuite(interruption, .timeout = KIT_TIMEOUT);

static void expect_no_flag(void *arg)
{
    CHECK(!filch_interrupted());
    CHECK(!kit_readable(filch_interrupt_fd(), 0));
    OK(filch_sleep(FILCH_US(1)));
    kit_arrive(arg);
}

Test(interruption, outside_a_task_there_is_no_flag_and_sleep_is_plain)
{
    pool = POOL(0);
    filch_pool_shutdown_now(pool);
    CHECK(!filch_interrupted());
    EQ(filch_interrupt_fd(), -1);
    OK(filch_sleep(INT64_MIN));
    int64_t start = kit_now();
    OK(filch_sleep(FILCH_MS(5)));
    AT_LEAST(kit_now() - start, FILCH_MS(5));
    finish();
}

static void resize_and_shut_down(void *arg)
{
    OK(filch_pool_resize(pool, 0, 1));
    OK(filch_pool_set_keep_alive(pool, 1, true));
    filch_pool_shutdown(pool);
    expect_no_flag(arg);
    kit_open(&gate);
}

static void pass_then_expect_no_flag(void *arg)
{
    kit_pass(&gate);
    expect_no_flag(arg);
}

Test(interruption, shutdown_and_resizing_flag_nobody)
{
    pool = POOL(.core_workers = 2);
    submit(1, pass_then_expect_no_flag, &ran);
    kit_await(&gate.entered, 1);
    submit(1, resize_and_shut_down, &ran);
    kit_await(&ran, 2);
    finish();
}

static void expect_flag_for_good(void)
{
    CHECK(filch_interrupted());
    GIVES(FILCH_EINTR, filch_sleep(FILCH_FOREVER));
    CHECK(kit_readable(filch_interrupt_fd(), 0));
    CHECK(filch_interrupted());
    kit_arrive(&ran);
}

static void poll_the_flag(void *ready)
{
    kit_arrive(ready);
    KIT_AWAIT(filch_interrupted());
    expect_flag_for_good();
}

static void sleep_for_ever(void *ready)
{
    kit_arrive(ready);
    GIVES(FILCH_EINTR, filch_sleep(FILCH_FOREVER));
    expect_flag_for_good();
}

static void poll_the_descriptor(void *ready)
{
    int fd = filch_interrupt_fd();
    CHECK(!kit_readable(fd, 0));
    kit_arrive(ready);
    CHECK(kit_readable(fd, KIT_PATIENCE / FILCH_MS(1)));
    EQ(filch_interrupt_fd(), fd);
    expect_flag_for_good();
}

static void stop_own_pool(void *arg)
{
    (void)arg;
    filch_pool_shutdown_now(pool);
    expect_flag_for_good();
}

TEST_QUEUES(interruption, stopping_flags_every_running_task_and_its_own_caller)
{
    kit_latch ready = {0};
    pool = POOL(.core_workers = 4, .queue = queue);
    submit(1, poll_the_flag, &ready);
    submit(1, sleep_for_ever, &ready);
    submit(1, poll_the_descriptor, &ready);
    kit_await(&ready, 3);
    kit_sleep(KIT_MOMENT);
    submit(1, stop_own_pool, NULL);
    kit_await(&ran, 4);
    finish();
}

static int poll_in_call(void *ready, void **value)
{
    (void)value;
    poll_the_descriptor(ready);
    return 0;
}

TEST_BACKLOGS(interruption, a_flag_never_reaches_the_next_task)
{
    kit_latch ready = {0}, clean = {0};
    filch_future *future;
    pool = POOL(.core_workers = 1, .queue = queue);
    OK(filch_submit(pool, poll_in_call, &ready, &future));
    submit(1, expect_no_flag, &clean);
    kit_await(&ready, 1);
    EQ(filch_future_cancel(future, true), FILCH_CANCEL_RUNNING);
    GIVES(FILCH_ECANCELED, filch_future_join(future, NULL));
    kit_await(&clean, 1);
    finish();
}

static int take_descriptor(void *arg, void **value)
{
    (void)arg;
    (void)value;
    return filch_interrupt_fd() < 0;
}

Test(interruption, a_racing_cancel_never_lands_on_the_next_task_or_ends_the_worker)
{
    kit_rng rng = kit_rng_stream(0);
    unsigned rounds = kit_scale(3000);
    atomic_store(&threads_left, 1);
    pool = POOL(.core_workers = 1, .hooks.create_thread = rationed_thread);
    for (unsigned round = 1; round <= rounds; round++) {
        filch_future *future;
        OK(filch_submit(pool, take_descriptor, NULL, &future));
        submit(1, expect_no_flag, &ran);
        kit_jitter(&rng);
        filch_future_cancel(future, true);
        filch_future_release(future);
        kit_await(&ran, round);
    }
    EQ(stats_of(pool).failed, 0);
    EQ(stats_of(pool).workers, 1);
    finish();
}

static filch_pool *other;
static filch_future *held;

static void wait_on_other_pool(void *which)
{
    kit_arrive(&ran);
    switch (*(char *)which) {
    case 'g':
        GIVES(FILCH_EINTR, filch_future_get(held, FILCH_FOREVER, NULL));
        break;
    case 'i':
        GIVES(FILCH_EINTR, filch_pool_wait_idle(other, FILCH_FOREVER));
        break;
    default:
        GIVES(FILCH_EINTR, filch_pool_await_termination(other, FILCH_FOREVER));
    }
    CHECK(filch_interrupted());
    kit_arrive(&ran);
}

static void start_with_other_pool_busy(void)
{
    pool = POOL(.core_workers = 3);
    OK(filch_pool_create(
        &(filch_config){.core_workers = 1, .queue_capacity = 1, .reject = FILCH_REJECT_BLOCK},
        &other));
    OK(filch_submit(other, kit_pass_call, &gate, &held));
    kit_await(&gate.entered, 1);
}

Test(interruption, it_ends_a_wait_and_nothing_else_and_the_flag_stays)
{
    start_with_other_pool_busy();
    submit(1, wait_on_other_pool, "get");
    submit(1, wait_on_other_pool, "idle");
    submit(1, wait_on_other_pool, "termination");
    kit_await(&ran, 3);
    kit_sleep(KIT_MOMENT);
    filch_pool_shutdown_now(pool);
    kit_await(&ran, 6);
    finish();
    EQ(filch_pool_state(other), FILCH_RUNNING);
    OK(filch_future_join(held, NULL));
    OK(filch_pool_destroy(other));
}

static void outlast_other_pool(void *arg)
{
    filch_pool_shutdown_now(pool);
    OK(filch_execute(other, note, "a"));
    kit_arrive(arg);
    OK(filch_execute(other, note, "b"));
    OK(filch_offer(other, note, "c", FILCH_FOREVER));
    OK(filch_pool_destroy(other));
    TRAIL("abc");
    expect_flag_for_good();
}

Test(interruption, block_offer_and_destroy_ignore_it)
{
    start_with_other_pool_busy();
    submit(1, outlast_other_pool, &ran);
    kit_await(&ran, 1);
    kit_sleep(KIT_MOMENT);
    finish();
    EQ(kit_arrivals(&ran), 2);
    OK(filch_future_join(held, NULL));
}

static void wait_for_what_is_over(void *arg)
{
    (void)arg;
    filch_pool_shutdown_now(pool);
    OK(filch_future_get(held, FILCH_FOREVER, NULL));
    OK(filch_pool_wait_idle(other, FILCH_FOREVER));
    OK(filch_pool_await_termination(other, FILCH_FOREVER));
    expect_flag_for_good();
}

Test(interruption, a_wait_for_what_is_already_over_succeeds)
{
    start_with_other_pool_busy();
    kit_open(&gate);
    filch_pool_shutdown(other);
    OK(filch_pool_await_termination(other, KIT_PATIENCE));
    submit(1, wait_for_what_is_over, NULL);
    kit_await(&ran, 1);
    finish();
    filch_future_release(held);
    OK(filch_pool_destroy(other));
}
