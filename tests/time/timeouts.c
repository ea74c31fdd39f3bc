/* When timeouts strike, and what they cannot be held up by. */
#include "support/simulated.h"

TestSuite(timeouts, .timeout = KIT_TIMEOUT);

TEST_QUEUES(timeouts, interrupt_while_every_worker_is_busy)
{
    pool = POOL(.queue = queue, .core_workers = 1);
    struct probe probe = {.until_interrupted = true};
    filch_outcome outcome;
    TAKES(HOUR, outcome = outcome_of(PROBE(pool, &probe, .timeout = HOUR)));
    CHECK(outcome.status == FILCH_ECANCELED && outcome.timed_out && probe.interrupted);
    finish();
}

TEST_BACKLOGS(timeouts, drop_a_waiting_task_even_after_shutdown)
{
    for (int rule = FILCH_TIMERS_KEEP_DELAYED; rule <= FILCH_TIMERS_KEEP_ALL; rule++) {
        pool = POOL(.queue = queue, .core_workers = 1, .timers_on_shutdown = rule);
        kit_gate held = {0};
        occupy(pool, &held, 1);
        struct probe probe = {0};
        int64_t start = kit_now();
        filch_future *future = PROBE(pool, &probe, .timeout = HOUR);
        filch_pool_shutdown(pool);
        CHECK(outcome_of(filch_future_retain(future)).timed_out);
        ON_TIME(kit_now(), start + HOUR);
        JOIN_DROPPED(future, &probe);
        kit_open(&held);
        finish();
    }
}

/* ---- A task with a timeout that waits for another ---- */

static struct probe child;
static struct {
    bool through_a_dependent;
    pthread_t thread;
    filch_status status;
} getter;

static int get_child(void *arg, void **value)
{
    (void)arg, (void)value;
    getter.thread = pthread_self();
    filch_future *future = SUBMIT(pool, .call = probe_call, .arg = &child);
    filch_future *awaited = getter.through_a_dependent ? SUBMIT(pool, .call = echo, AFTER(future))
                                                       : filch_future_retain(future);
    getter.status = filch_future_get(awaited, FILCH_FOREVER, NULL);
    filch_future_release(awaited);
    filch_future_release(future);
    kit_arrive(&ran);
    return 0;
}

static void expect_timeout_to_end_the_get(filch_queue queue)
{
    kit_gate held = {0};
    child = (struct probe){.gate = &held};
    pool = roomy_pool(queue, 2);
    occupy(pool, &gate, 1);
    TAKES(HOUR, CHECK(outcome_of(SUBMIT(pool, .call = get_child, .timeout = HOUR)).timed_out));
    GIVES(FILCH_EINTR, getter.status);
    kit_open(&held);
    finish();
    EQ(RUNS(&child), 1);
    CHECK(!child.interrupted);
}

TEST_QUEUES(timeouts, end_an_untimed_get)
{
    expect_timeout_to_end_the_get(queue);
}

TEST_QUEUES(timeouts, end_an_untimed_get_of_a_dependent)
{
    getter.through_a_dependent = true;
    expect_timeout_to_end_the_get(queue);
}

static void expect_child_to_run_inline(void)
{
    child = (struct probe){0};
    DETACH(pool, .call = get_child, .timeout = HOUR);
    TAKES(0, kit_await(&ran, 1));
    OK(getter.status);
    CHECK(pthread_equal(child.thread, getter.thread));
    finish();
}

TEST_SIMULATED(timeouts, a_task_with_one_runs_its_child_on_a_fifo_of_one)
{
    OK(filch_pool_create_single(&pool));
    expect_child_to_run_inline();
}

TEST_BACKLOGS(timeouts, a_task_with_one_runs_its_child_once_the_spares_are_used_up)
{
    pool = POOL(.queue = queue, .core_workers = 2, .max_spares = 1);
    submit(2, pass_declared, &gate);
    kit_await(&gate.entered, 2);
    expect_child_to_run_inline();
}

/* ---- Cancels and reschedules that must hold ---- */

static void pass_and_expect_interruption(void *held)
{
    kit_pass(held);
    CHECK(filch_interrupted());
}

/* The counts are where a narrow counter of cancels would wrap. */
TEST_QUEUES(timeouts, stays_set_however_often_the_group_is_cancelled_or_reset)
{
    pool = roomy_pool(queue, 2);
    for (int round = 0; round < 6; round++) {
        const int cancels[] = {1 << 8, 1 << 15, 1 << 16};
        kit_gate held = {0};
        filch_group *group = create_group(pool, 0);
        OK(filch_group_execute(group, pass_and_expect_interruption, &held));
        kit_await(&held.entered, 1);
        for (int i = 0; i < cancels[round / 2]; i++) {
            filch_group_cancel(group);
            if (round % 2)
                filch_group_reset(group);
        }
        kit_open(&held);
        KIT_IN_TIME(OK(filch_group_destroy(group)));
    }
    finish();
}

/* ---- Callbacks that block ---- */

#define BRIEF FILCH_MS(10)

static void time_out_into_blocked_cleanups(unsigned count)
{
    while (count--)
        DETACH(pool, .call = echo, .arg = &gate, .cleanup = kit_pass, .delay = HOUR,
               .timeout = BRIEF);
}

static void time_out_into_blocked_done(unsigned count)
{
    while (count--) {
        filch_group *group = create_group(pool, 0);
        DETACH(pool, .call = echo, .group = group, .delay = HOUR, .timeout = BRIEF);
        filch_group_release(group, kit_pass, &gate);
    }
}

/* Short times, because blocked callbacks bring a thread every 10 ms. */
static void expect_timeouts_despite(filch_queue queue, void (*block)(unsigned count),
                                    unsigned count)
{
    struct probe sleeper = {.until_interrupted = true};
    pool = roomy_pool(queue, 1);
    int64_t start = kit_now();
    filch_future *running = SUBMIT(pool, .call = probe_call, .arg = &sleeper, .timeout = 5 * BRIEF);
    block(count);
    kit_await(&sleeper.returned, 1);
    ON_TIME(kit_now(), start + 5 * BRIEF);
    AT_LEAST(kit_arrivals(&gate.entered), 1);

    filch_task unstarted = {.call = echo, .delay = HOUR, .timeout = BRIEF};
    TAKES(BRIEF, CHECK(outcome_of(submit_task(pool, &unstarted)).timed_out));
    finish();
    CHECK(outcome_of(running).timed_out);
}

TEST_QUEUES(timeouts, a_blocked_cleanup_holds_up_none)
{
    expect_timeouts_despite(queue, time_out_into_blocked_cleanups, 1);
}

/* More than a pool has spares. */
TEST_QUEUES(timeouts, nor_do_hundreds_of_them)
{
    expect_timeouts_despite(queue, time_out_into_blocked_cleanups, 300);
}

TEST_QUEUES(timeouts, nor_does_a_blocked_done)
{
    expect_timeouts_despite(queue, time_out_into_blocked_done, 1);
}

TEST_QUEUES(timeouts, a_blocked_cleanup_holds_up_no_delayed_task)
{
    pool = roomy_pool(queue, 2);
    filch_future *timer = SUBMIT(pool, .call = echo, .delay = HOUR);
    TAKES(BRIEF, time_out_into_blocked_cleanups(1); kit_await(&gate.entered, 1));
    TAKES(MINUTE, CHECK(filch_future_reschedule(timer, MINUTE)); OK(JOIN(timer)));
    finish();
}
