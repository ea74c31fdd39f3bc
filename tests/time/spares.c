/* Spares do not defeat back-pressure, but come when a pool would otherwise stall. */
#include "rules/ways.h"
#include "support/simulated.h"

TestSuite(spares, .timeout = KIT_TIMEOUT);

enum {
    ITEMS = 120,
    MANY = 26
};

#define STALL FILCH_MS(10)

/* The next stage of a pipeline, which `pool` feeds. */
static filch_pool *next;
static filch_group *next_group;
static way_fn *hand_over;
static kit_latch started;

static void finish_both(void)
{
    finish();
    if (next_group)
        OK(filch_group_destroy(next_group));
    OK(filch_pool_destroy(next));
    next_group = NULL;
    started = (kit_latch){0};
}

/* ---- A pipeline that flows ---- */

static struct crowd items_alive;

static void consume(void *arg)
{
    (void)arg;
    kit_sleep(STALL / 4);
    crowd_leave(&items_alive);
}

static int consume_call(void *arg, void **value)
{
    (void)value;
    consume(arg);
    return 0;
}

static void run_pipeline(filch_queue queue, filch_run_fn *produce)
{
    items_alive = (struct crowd){0};
    pool = POOL(.queue = queue, .core_workers = 2);
    for (uintptr_t item = 0; item < ITEMS; item++)
        submit(1, produce, (void *)item);
    drain();
    EQ(stats_of(pool).largest, 2);
    finish_both();
    EQ(items_alive.inside, 0);
    /* One in each producer, and three in the next stage. */
    LE(items_alive.most, 5);
}

static void produce_and_wait_for_room(void *item)
{
    crowd_enter(&items_alive);
    if (next_group)
        OK(filch_group_execute(next_group, consume, NULL));
    else if ((uintptr_t)item % 3 == 0)
        OK(filch_execute(next, consume, NULL));
    else if ((uintptr_t)item % 3 == 1)
        OK(filch_offer(next, consume, NULL, HOUR));
    else
        DETACH(next, .call = consume_call);
}

static void start_bounded_stage(void)
{
    next = POOL(.core_workers = 1, .queue_capacity = 2, .reject = FILCH_REJECT_BLOCK);
}

TEST_BACKLOGS(spares, a_full_queue_holds_back_the_stage_before)
{
    start_bounded_stage();
    run_pipeline(queue, produce_and_wait_for_room);
}

TEST_BACKLOGS(spares, so_does_a_queue_that_is_full_of_members)
{
    start_bounded_stage();
    next_group = create_group(next, 1);
    run_pipeline(queue, produce_and_wait_for_room);
}

TEST_BACKLOGS(spares, so_does_a_busy_hand_off_pool)
{
    next = POOL(.queue = FILCH_QUEUE_HANDOFF, .max_workers = 1, .reject = FILCH_REJECT_BLOCK);
    run_pipeline(queue, produce_and_wait_for_room);
}

static void produce_and_wait(void *item)
{
    crowd_enter(&items_alive);
    hand_over(next, (filch_task){.call = consume_call}, (uintptr_t)item % 2 ? HOUR : FILCH_FOREVER);
}

TEST_WAYS(spares, a_given_size_is_kept_while_waiting_for_another_pool)
{
    next = POOL(.core_workers = 1);
    hand_over = way;
    run_pipeline(queue, produce_and_wait);
}

static void by_idleness(filch_pool *other, filch_task child, int64_t timeout)
{
    OK(filch_submit_task(other, &child, NULL));
    OK(filch_pool_wait_idle(other, timeout));
}

TEST_WAY(spares, a_given_size_is_kept_while_waiting_for_another_pool, by_idleness)

/* ---- A pipeline that has stalled ---- */

static void wait_for_room(void *arg)
{
    kit_arrive(&started);
    OK(filch_execute(next, do_nothing, arg));
}

static void wait_for_next_stage(void *arg)
{
    kit_arrive(&started);
    OK(JOIN(SUBMIT(next, .call = echo, .arg = arg)));
}

static void stall_next_stage(void)
{
    start_bounded_stage();
    occupy(next, &gate, 1);
    for (int i = 0; i < 2; i++)
        OK(filch_execute(next, do_nothing, NULL));
}

static void expect_spares_ever_more_slowly(filch_queue queue, filch_run_fn *wait)
{
    pool = POOL(.queue = queue, .core_workers = 2);
    submit(2, wait, NULL);
    kit_await(&started, 2);
    kit_sleep(HOUR);
    /* Nothing is queued for a spare to do. */
    EQ(stats_of(pool).largest, 2);

    int64_t last_at = kit_now();
    submit(MANY / 2, wait, NULL);
    for (unsigned spares = 0; spares < MANY / 2; spares++) {
        kit_await(&started, 3 + spares);
        /* The first may come at once. A waiter looks less often the longer it has waited. */
        int64_t stall = STALL << spares;
        WITHIN(kit_now() - last_at, spares ? stall - LEEWAY : 0, stall * 3 / 2 + LEEWAY);
        last_at = kit_now();
    }
    finish_both();
}

TEST_BACKLOGS(spares, a_stalled_wait_for_room_gets_them_ever_more_slowly)
{
    stall_next_stage();
    expect_spares_ever_more_slowly(queue, wait_for_room);
}

TEST_BACKLOGS(spares, so_does_a_stalled_wait_for_another_pool)
{
    next = POOL(.core_workers = 1);
    occupy(next, &gate, 1);
    expect_spares_ever_more_slowly(queue, wait_for_next_stage);
}

TEST_SIMULATED(spares, a_wait_for_room_is_slow_to_get_them_at_the_default_size_too)
{
    stall_next_stage();
    pool = POOL(.queue = FILCH_QUEUE_STEALING);
    unsigned size = config_of(pool).max_workers;
    submit(size + 2 * MANY, wait_for_room, NULL);
    /* Five take 31 stall times, or half as long again; six take 63. */
    kit_sleep(60 * STALL);
    EQ(kit_arrivals(&started), size + 5);
    finish_both();
}

/* ---- Spares that come at once ---- */

static void expect_many_spares(filch_run_fn *wait, void *arg)
{
    unsigned count = config_of(pool).max_workers + MANY;
    started = (kit_latch){0};
    TAKES(0, submit(count, wait, arg); kit_await(&started, count));
}

TEST_SIMULATED(spares, a_pool_of_the_default_size_gets_them_at_once_for_another_pool)
{
    next = POOL(.core_workers = 1);
    occupy(next, &gate, 1);
    pool = POOL(.queue = FILCH_QUEUE_STEALING);
    expect_many_spares(wait_for_next_stage, NULL);
    finish_both();
}

static void wait_for_timer(void *timer)
{
    kit_arrive(&started);
    OK(filch_future_get(timer, HOUR, NULL));
}

static void get_timer(void *timer)
{
    OK(filch_future_get(timer, FILCH_FOREVER, NULL));
}

TEST_BACKLOGS(spares, they_come_at_once_if_the_other_pool_is_all_waiting_too)
{
    next = POOL(.core_workers = 1);
    filch_future *timer = SUBMIT(next, .call = echo, .delay = HOUR);
    OK(filch_execute(next, get_timer, timer));
    KIT_AWAIT(waiting_workers(next) == 1);
    pool = POOL(.queue = queue, .core_workers = 2);
    expect_many_spares(wait_for_next_stage, NULL);
    CHECK(filch_future_reschedule(timer, 0));
    finish_both();
    filch_future_release(timer);
}

TEST_BACKLOGS(spares, they_come_at_once_for_a_wait_for_the_pools_own_work)
{
    pool = POOL(.queue = queue, .core_workers = 2);
    filch_future *timer = SUBMIT(pool, .call = echo, .delay = HOUR);
    expect_many_spares(wait_for_timer, timer);
    CHECK(filch_future_reschedule(timer, 0));
    finish();
    filch_future_release(timer);
}

static void start_and_block(void *held)
{
    kit_arrive(&started);
    pass_declared(held);
}

TEST_BACKLOGS(spares, they_come_at_once_for_a_declared_block)
{
    pool = POOL(.queue = queue, .core_workers = 2);
    expect_many_spares(start_and_block, &gate);
    finish();
}

/* ---- Spares that never come ---- */

TEST_BACKLOGS(spares, only_declared_blocks_bring_them_and_only_up_to_max_spares)
{
    pool = POOL(.core_workers = 2, .max_spares = 3, .queue = queue);
    submit(10, pass_declared, &gate);
    kit_await(&gate.entered, 5);
    kit_sleep(HOUR);
    EQ(kit_arrivals(&gate.entered), 5);
    drain();
    KIT_AWAIT(stats_of(pool).workers == 2);

    kit_gate undeclared = {0};
    submit(10, kit_pass, &undeclared);
    kit_await(&undeclared.entered, 2);
    kit_sleep(HOUR);
    EQ(kit_arrivals(&undeclared.entered), 2);
    kit_open(&undeclared);
    finish();
}

TEST_SIMULATED(spares, a_one_worker_fifo_has_none)
{
    OK(filch_pool_create_single(&pool));
    submit(2, pass_declared, &gate);
    kit_await(&gate.entered, 1);
    kit_sleep(HOUR);
    EQ(stats_of(pool).largest, 1);
    finish();
}

static void sleep_until_stopped(void *started)
{
    kit_arrive(started);
    GIVES(FILCH_EINTR, filch_sleep(FILCH_FOREVER));
}

TEST_SIMULATED(spares, a_sleeping_task_gets_none)
{
    pool = POOL(.core_workers = 2);
    submit(3, sleep_until_stopped, &ran);
    kit_await(&ran, 2);
    kit_sleep(HOUR);
    EQ(filch_pool_shutdown_now(pool), 1);
    finish();
}

/* ---- Threads that fail to start ---- */

/* No later call gives the pool a reason to try again. */
static void expect_task_to_run_after_refusals(int refusals, int64_t delay)
{
    filch_future *task =
        delay ? SUBMIT(pool, .call = arrive_call, .arg = &ran, .delay = HOUR) : NULL;
    refusals_left = refusals;
    if (task)
        CHECK(filch_future_reschedule(task, delay));
    else
        task = SUBMIT(pool, .call = arrive_call, .arg = &ran);
    int64_t start = kit_now();
    kit_await(&ran, 1);
    LE(kit_now() - start, delay + refusals * LONGEST_RETRY);
    LE(refusals_left, 0);
    filch_future_release(task);
    finish();
}

static void start_with_a_worker_blocked(filch_queue queue)
{
    pool = POOL(.queue = queue, .core_workers = 2, .hooks.create_thread = refuse_some);
    occupy(pool, &gate, 1);
    submit(1, pass_declared, &gate);
    kit_await(&gate.entered, 2);
}

TEST_BACKLOGS(spares, one_that_fails_to_start_for_a_task_is_retried)
{
    start_with_a_worker_blocked(queue);
    expect_task_to_run_after_refusals(1, 0);
}

TEST_BACKLOGS(spares, one_is_retried_though_the_timer_thread_fails_to_start_too)
{
    pool = POOL(.queue = queue, .core_workers = 2, .hooks.create_thread = refuse_some);
    submit(2, pass_declared, &gate);
    kit_await(&gate.entered, 2);
    expect_task_to_run_after_refusals(6, 0);
}

TEST_BACKLOGS(spares, one_that_fails_to_start_for_a_timer_is_retried_again_and_again)
{
    start_with_a_worker_blocked(queue);
    expect_task_to_run_after_refusals(30, MINUTE);
}

TEST_BACKLOGS(spares, a_core_worker_that_fails_to_start_is_retried)
{
    pool = POOL(.queue = queue, .core_workers = 2, .hooks.create_thread = refuse_some);
    occupy(pool, &gate, 1);
    expect_task_to_run_after_refusals(1, 0);
}

static void wait_while_a_start_fails(filch_pool *own)
{
    refusals_left = 1;
    by_future(own, (filch_task){.call = echo}, HOUR);
    LE(refusals_left, 0);
}

TEST_BACKLOGS(spares, a_stand_in_that_fails_to_start_is_retried)
{
    pool = POOL(.queue = queue, .core_workers = 2, .hooks.create_thread = refuse_some);
    occupy(pool, &gate, 1);
    on_worker(pool, wait_while_a_start_fails);
    finish();
}

/* ---- A waiter whose stand-in is busy ---- */

static int get_child(void *arg, void **value)
{
    (void)arg, (void)value;
    kit_await(&ran, 1);
    filch_future *child = SUBMIT(pool, .call = echo);
    filch_status status = filch_future_get(child, FILCH_FOREVER, NULL);
    filch_future_release(child);
    return (int)status;
}

/* If it kept waking itself, the clock would never move. */
TEST_SIMULATED(spares, a_waiter_with_a_timeout_sleeps_while_its_stand_in_is_busy)
{
    pool = POOL(.queue = FILCH_QUEUE_STEALING, .core_workers = 2);
    occupy(pool, &gate, 1);
    filch_future *parent = SUBMIT(pool, .call = get_child, .timeout = HOUR);
    KIT_AWAIT(stats_of(pool).active == 2);
    OK(filch_pool_resize(pool, 1, 1));
    kit_arrive(&ran);
    GIVES(filch_future_get(parent, MINUTE, NULL), FILCH_ETIMEDOUT);
    kit_open(&gate);
    OK(filch_future_join(parent, NULL));
    finish();
}
