/* Spares do not defeat back-pressure, but come when a pool would otherwise stall. */
#include "support/scene.h"
#include "ways.h"

TestSuite(spares, .timeout = KIT_TIMEOUT);

enum {
    ITEMS = 120,
    /* So many spares would take days if each waited twice as long as the one before. */
    MANY = 26
};

/* The next stage of a pipeline, which `pool` feeds. */
static filch_pool *next;
static filch_group *next_group;
static way_fn *hand_over;
static kit_latch started;

static void finish_both(void)
{
    KIT_IN_TIME(finish());
    if (next_group)
        KIT_IN_TIME(OK(filch_group_destroy(next_group)));
    KIT_IN_TIME(OK(filch_pool_destroy(next)));
}

/* ---- A pipeline that flows ---- */

static struct crowd items_alive;

static void consume(void *arg)
{
    (void)arg;
    kit_sleep(FILCH_US(300));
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
    pool = POOL(.queue = queue, .core_workers = 2);
    for (uintptr_t item = 0; item < ITEMS; item++)
        submit(1, produce, (void *)item);
    finish_both();
    EQ(items_alive.inside, 0);
    LE(items_alive.most, MANY);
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
    kit_sleep(3 * KIT_MOMENT);
    /* Nothing is queued for a spare to do. */
    EQ(stats_of(pool).largest, 2);

    int64_t queued_at = kit_now();
    submit(4, wait, NULL);
    kit_await(&started, 6);
    /* The first may come at once, the others after 20, 40 and 80 ms. Half allows for clock ticks.
     */
    AT_LEAST(kit_now() - queued_at, FILCH_MS(70));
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

Test(spares, a_wait_for_room_is_slow_to_get_them_at_the_default_size_too)
{
    stall_next_stage();
    pool = POOL(.queue = FILCH_QUEUE_STEALING);
    unsigned size = config_of(pool).max_workers;
    submit(size + 2 * MANY, wait_for_room, NULL);
    kit_await(&started, size + 2);
    kit_sleep(KIT_MOMENT);
    LE(kit_arrivals(&started), size + MANY);
    finish_both();
}

/* ---- Spares that come at once ---- */

static void expect_many_spares(filch_run_fn *wait, void *arg)
{
    unsigned count = config_of(pool).max_workers + MANY;
    submit(count, wait, arg);
    kit_await(&started, count);
}

Test(spares, a_pool_of_the_default_size_gets_them_at_once_for_another_pool)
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
    KIT_IN_TIME(finish());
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
    KIT_IN_TIME(finish());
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
    kit_await(&ran, 1);
    LE(refusals_left, 0);
    filch_future_release(task);
    KIT_IN_TIME(finish());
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

TEST_BACKLOGS(spares, one_that_fails_to_start_for_a_timer_is_retried_again_and_again)
{
    start_with_a_worker_blocked(queue);
    expect_task_to_run_after_refusals(3, FILCH_MS(1));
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
    KIT_IN_TIME(finish());
}

TEST_BACKLOGS(spares, at_a_thread_limit_the_pool_backs_off_and_later_recovers)
{
    const int tasks = 100000, plenty = 10 * tasks;
    pool = POOL(.queue = queue, .core_workers = 4, .hooks.create_thread = refuse_some);
    EQ(filch_pool_prestart(pool, 2), 2);
    refusals_left = plenty;
    submit(tasks, do_nothing, NULL);
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
    int attempts = plenty - atomic_exchange(&refusals_left, 0);
    LE(attempts, tasks / 50);
    /* No thread could be had for retrying either, so it takes a submission after the pause. */
    submit(4, kit_pass, &gate);
    KIT_AWAIT((submit(1, do_nothing, NULL), kit_arrivals(&gate.entered) == 4));
    KIT_IN_TIME(finish());
}
