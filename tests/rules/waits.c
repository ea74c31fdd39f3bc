/* Awaited work goes first: its waiter runs it, or else the waiter's stand-in does. */
#include "support/scene.h"
#include "ways.h"

TestSuite(awaited, .timeout = KIT_TIMEOUT);

static struct {
    way_fn *way;
    filch_task child;
    int64_t timeout;
} plan;

static void request(void *served)
{
    plan.way(pool, plan.child, plan.timeout);
    kit_arrive(served);
}

/* Two workers, one of them held at the gate, for a FIFO of one would get no spare. */
static void start_with_one_free_worker(filch_queue queue, unsigned max_spares)
{
    pool = POOL(.queue = queue, .core_workers = 2, .max_spares = max_spares);
    occupy(pool, &gate, 1);
}

/* ---- Many requests ---- */

static void serve_a_thousand(filch_queue queue, way_fn *way, int64_t timeout)
{
    plan.way = way;
    plan.child = (filch_task){.call = echo};
    plan.timeout = timeout;
    pool = POOL(.queue = queue, .core_workers = 2);
    occupy(pool, &gate, 2);
    submit(1000, request, &ran);
    kit_open(&gate);
    kit_await(&ran, 1000);
    /* If spares took requests first, there would be 258. */
    LE(stats_of(pool).largest, kit_instrumented() ? 128 : 50);
    KIT_IN_TIME(finish());
}

TEST_WAYS(awaited, untimed_requests_need_few_threads)
{
    serve_a_thousand(queue, way, FILCH_FOREVER);
}

TEST_WAYS(awaited, timed_requests_need_few_threads)
{
    serve_a_thousand(queue, way, HOUR);
}

TEST_BACKLOGS(awaited, untimed_takers_of_completions_need_few_threads)
{
    serve_a_thousand(queue, by_completions, FILCH_FOREVER);
}

TEST_BACKLOGS(awaited, timed_takers_of_completions_need_few_threads)
{
    serve_a_thousand(queue, by_completions, HOUR);
}

/* ---- Who runs the child, and when ---- */

static struct probe child, unrelated[4];
static kit_gate before_request;
static pthread_t waiter;

static void request_behind_unrelated_tasks(void *served)
{
    waiter = pthread_self();
    kit_pass(&before_request);
    for (int i = 2; i < 4; i++)
        DETACH(pool, .call = probe_call, .arg = &unrelated[i]);
    request(served);
}

/* Returns whether the waiter ran the child itself. */
static bool expect_child_first(filch_queue queue, way_fn *way, int64_t timeout)
{
    plan.way = way;
    plan.child = (filch_task){.call = probe_call, .arg = &child};
    plan.timeout = timeout;
    /* With one spare, the order of starts is the order of its choices. */
    start_with_one_free_worker(queue, 1);
    submit(1, request_behind_unrelated_tasks, &ran);
    kit_await(&before_request.entered, 1);
    for (int i = 0; i < 2; i++)
        DETACH(pool, .call = probe_call, .arg = &unrelated[i]);
    kit_open(&before_request);
    kit_await(&ran, 1);
    bool by_waiter = pthread_equal(child.thread, waiter);
    KIT_IN_TIME(finish());
    for (int i = 0; i < 4; i++)
        LE(child.order + 1, unrelated[i].order);
    return by_waiter;
}

TEST_WAYS(awaited, an_untimed_waiter_runs_its_child_first)
{
    CHECK(expect_child_first(queue, way, FILCH_FOREVER));
}

TEST_WAYS(awaited, a_timed_waiters_stand_in_runs_the_child_first)
{
    CHECK(!expect_child_first(queue, way, HOUR));
}

TEST_BACKLOGS(awaited, a_takers_stand_in_runs_the_child_first)
{
    CHECK(!expect_child_first(queue, by_completions, FILCH_FOREVER));
}

static void wait_in_vain(filch_pool *own)
{
    filch_future *future;
    filch_completions *completions = create_completions();
    filch_future *queued = SUBMIT(own, .call = echo, .completions = completions);
    GIVES(FILCH_ETIMEDOUT, filch_future_get(queued, 2 * KIT_MOMENT, NULL));
    GIVES(FILCH_ETIMEDOUT, filch_completions_take(completions, 2 * KIT_MOMENT, &future));
    EQ(stats_of(own).largest, 1);
    OK(JOIN(queued));
    filch_completions_destroy(completions);
}

Test(awaited, a_fifo_of_one_has_no_stand_in)
{
    on_only_worker(FILCH_QUEUE_FIFO, wait_in_vain);
}

/* ---- Work that becomes runnable while its waiter sleeps ---- */

/* Leaves the request asleep, and every other thread that the pool may have at the gate. */
static void strand_a_request(filch_queue queue, way_fn *way, filch_task late_child)
{
    plan.way = way;
    plan.child = late_child;
    plan.timeout = FILCH_FOREVER;
    start_with_one_free_worker(queue, 1);
    submit(1, request, &ran);
    KIT_AWAIT(waiting_workers(pool) == 1);
    occupy(pool, &gate, 1);
}

static void release_prerequisite_of_stranded(filch_queue queue, way_fn *way, int64_t delay)
{
    kit_gate held = {0};
    filch_pool *other = POOL(.core_workers = 1);
    filch_future *prerequisite = SUBMIT(other, .call = kit_pass_call, .arg = &held);
    strand_a_request(queue, way, (filch_task){.call = echo, AFTER(prerequisite), .delay = delay});
    kit_open(&held);
    kit_await(&ran, 1);
    KIT_IN_TIME(finish());
    OK(JOIN(prerequisite));
    OK(filch_pool_destroy(other));
}

TEST_WAYS(awaited, a_waiter_wakes_when_a_prerequisite_ends)
{
    release_prerequisite_of_stranded(queue, way, 0);
}

/* The prerequisite keeps the delay from starting until the waiter is stranded. */
TEST_WAYS(awaited, a_waiter_wakes_when_a_delay_ends)
{
    release_prerequisite_of_stranded(queue, way, FILCH_MS(2));
}

static void join_future(void *future)
{
    OK(JOIN(future));
    kit_arrive(&ran);
}

TEST_BACKLOGS(awaited, a_waiter_wakes_when_its_timer_is_brought_forward)
{
    start_with_one_free_worker(queue, 1);
    filch_future *timer = SUBMIT(pool, .call = echo, .delay = HOUR);
    submit(1, join_future, filch_future_retain(timer));
    KIT_AWAIT(waiting_workers(pool) == 1);
    occupy(pool, &gate, 1);
    CHECK(filch_future_reschedule(timer, 0));
    kit_await(&ran, 1);
    filch_future_release(timer);
    KIT_IN_TIME(finish());
}

static void wait_for_cancelled_group(void *group)
{
    GIVES(FILCH_ECANCELED, filch_group_wait(group, FILCH_FOREVER, NULL));
}

static void feed_a_sleeping_waiter(unsigned max_running, unsigned spares)
{
    filch_group *group = create_group(pool, max_running);
    filch_future *keeps_it_waiting = SUBMIT(pool, .call = echo, .group = group, .delay = HOUR);
    kit_latch members = {0};
    submit(1, wait_for_cancelled_group, group);
    KIT_AWAIT(waiting_workers(pool) == 1);
    occupy(pool, &gate, spares);

    OK(filch_group_execute(group, kit_arrive, &members));
    kit_await(&members, 1);

    KIT_AWAIT(waiting_workers(pool) == 1);
    DETACH(pool, .call = arrive_call, .arg = &members, .group = group, .delay = FILCH_MS(1));
    kit_await(&members, 2);

    KIT_AWAIT(waiting_workers(pool) == 1);
    filch_future *queued = SUBMIT(pool, .call = echo);
    kit_sleep(KIT_MOMENT);
    CHECK(!filch_future_done(queued));
    DETACH(pool, .call = arrive_call, .arg = &members, .group = group, AFTER(queued));
    kit_await(&members, 3);

    OK(JOIN(queued));
    cancel_and_release(keeps_it_waiting);
    drain();
    OK(filch_group_destroy(group));
    KIT_IN_TIME(finish());
}

TEST_BACKLOGS(awaited, a_groups_waiter_wakes_for_new_members_and_their_prerequisites)
{
    start_with_one_free_worker(queue, 1);
    feed_a_sleeping_waiter(0, 1);
}

TEST_BACKLOGS(awaited, so_does_a_serial_groups_waiter)
{
    start_with_one_free_worker(queue, 1);
    feed_a_sleeping_waiter(1, 1);
}

Test(awaited, so_does_the_only_worker_of_a_fifo)
{
    OK(filch_pool_create_single(&pool));
    feed_a_sleeping_waiter(0, 0);
}

static void request_once_under_a_lock(void *served)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool has_asked;
    pthread_mutex_lock(&lock);
    if (!has_asked)
        OK(JOIN(SUBMIT(pool, .call = echo, .delay = 2 * KIT_MOMENT)));
    has_asked = true;
    pthread_mutex_unlock(&lock);
    kit_arrive(served);
}

TEST_BACKLOGS(awaited, a_lock_holder_gets_its_timer_though_the_spares_want_the_lock)
{
    pool = POOL(.queue = queue, .core_workers = 2);
    submit(300, request_once_under_a_lock, &ran);
    kit_await(&ran, 300);
    KIT_IN_TIME(finish());
}

/* ---- Waits that meet other features ---- */

static void join_a_task(void *arg)
{
    OK(JOIN(SUBMIT(pool, .call = echo, .arg = arg)));
}

static void join_a_task_per_index(void *count, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    for (; begin < end; begin++)
        OK(JOIN(SUBMIT(pool, .call = count_call, .arg = count)));
}

static void count_through_tasks(void *arg, size_t begin, size_t end, void *count)
{
    join_a_task(arg);
    *(size_t *)count += end - begin;
}

static void add_counts(void *arg, void *left, const void *right)
{
    (void)arg;
    *(size_t *)left += *(const size_t *)right;
}

TEST_BACKLOGS(awaited, an_outside_reduction_can_join_tasks_of_the_only_worker)
{
    pool = POOL(.queue = queue, .core_workers = 1);
    filch_reduction reduction = {.count = 64,
                                 .grain = 1,
                                 .size = sizeof(size_t),
                                 .body = count_through_tasks,
                                 .combine = add_counts};
    for (size_t round = 0; round < kit_scale(500); round++) {
        size_t count;
        KIT_IN_TIME(OK(filch_parallel_reduce(pool, &reduction, &count)));
        EQ(count, 64);
    }
    KIT_IN_TIME(finish());
}

static void fork_down_to_tasks(void *depth)
{
    if (depth)
        filch_join(pool, fork_down_to_tasks, (char *)depth - 1, fork_down_to_tasks,
                   (char *)depth - 1);
    else
        join_a_task(NULL);
}

TEST_BACKLOGS(awaited, so_can_an_outside_loop_and_an_outside_join)
{
    pool = POOL(.queue = queue, .core_workers = 1);
    for (size_t round = 0; round < kit_scale(250); round++) {
        atomic_size_t count = 0;
        filch_loop loop = {.count = 32, .grain = 1, .body = join_a_task_per_index, .arg = &count};
        KIT_IN_TIME(OK(filch_parallel_for(pool, &loop)), fork_down_to_tasks((void *)5));
        EQ(count, 32);
    }
    KIT_IN_TIME(finish());
}

static void add_members_until_refused(void *group)
{
    filch_task member = {.call = echo, .group = group};
    filch_status status;
    kit_arrive(&ran);
    /* A hand-off pool may fill up. */
    while ((status = filch_submit_task(pool, &member, NULL)) == FILCH_OK || status == FILCH_EFULL)
        continue;
    GIVES(FILCH_ESHUTDOWN, status);
}

TEST_QUEUES(awaited, shutdown_now_frees_a_waiter_whose_group_is_gaining_members)
{
    kit_rng rng = kit_rng_stream(0);
    for (unsigned round = 0; round < kit_scale(queue == FILCH_QUEUE_HANDOFF ? 50 : 300); round++) {
        pool = roomy_pool(queue, 2);
        filch_group *group = create_group(pool, round % 3);
        DETACH(pool, .call = echo, .group = group, .delay = HOUR);
        submit(1, wait_for_cancelled_group, group);
        KIT_AWAIT(waiting_workers(pool) == 1);
        pthread_t producer = kit_spawn(add_members_until_refused, group);
        kit_await(&ran, round + 1);
        kit_sleep(FILCH_US(kit_random(&rng, 500)));
        KIT_IN_TIME(filch_pool_shutdown_now(pool), kit_join(producer));
        OK(filch_pool_await_termination(pool, KIT_PATIENCE));
        OK(filch_group_destroy(group));
        OK(filch_pool_destroy(pool));
    }
}

static struct {
    filch_pool *pool;
    kit_gate gate;
    filch_run_fn *run;
} overflow;

static void forward_after_the_gate(void *arg)
{
    kit_pass(&overflow.gate);
    OK(filch_execute(overflow.pool, overflow.run, arg));
}

static filch_status forward_late(void *ctx, filch_run_fn *run, void *arg)
{
    (void)ctx;
    overflow.run = run;
    return filch_execute(overflow.pool, forward_after_the_gate, arg);
}

static void end_a_task_before_it_is_forwarded(filch_config config, int64_t timeout)
{
    config.reject = FILCH_REJECT_CUSTOM;
    config.hooks.reject = forward_late;
    pool = create_pool(&config);
    overflow.pool = POOL(.core_workers = 2);
    occupy(pool, &gate, 1);
    submit(config.queue_capacity, do_nothing, NULL);

    filch_future *future;
    KIT_IN_TIME(future = PROBE(pool, &child, .timeout = timeout));
    if (!timeout)
        EQ(filch_future_cancel(future, false), FILCH_CANCEL_REMOVED);
    KIT_IN_TIME(JOIN_DROPPED(future, &child));
    kit_open(&overflow.gate);
    KIT_IN_TIME(OK(filch_pool_destroy(overflow.pool)));
    KIT_IN_TIME(finish());
    EQ(RUNS(&child), 0);
}

Test(awaited, a_rejected_task_may_time_out_before_the_hook_forwards_it)
{
    end_a_task_before_it_is_forwarded(
        (filch_config){.max_workers = 1, .queue = FILCH_QUEUE_HANDOFF}, FILCH_MS(1));
}

Test(awaited, a_rejected_task_may_be_cancelled_before_the_hook_forwards_it)
{
    end_a_task_before_it_is_forwarded((filch_config){.core_workers = 1, .queue_capacity = 1}, 0);
}

/* ---- A call back across two pools ---- */

static struct round_trips {
    filch_pool *back_end;
    way_fn *way;
    kit_latch served;
} trips;

static int call_front_end(void *arg, void **value)
{
    (void)arg, (void)value;
    trips.way(pool, (filch_task){.call = echo}, FILCH_FOREVER);
    return 0;
}

static void call_back_end(void *arg)
{
    (void)arg;
    OK(JOIN(SUBMIT(trips.back_end, .call = call_front_end)));
    kit_arrive(&trips.served);
}

TEST_WAYS(awaited, work_that_another_pool_waits_for_goes_first_too)
{
    const unsigned requests = 1000;
    pool = POOL(.queue = queue, .core_workers = 2);
    trips = (struct round_trips){POOL(.queue = queue, .core_workers = 2), way, {0}};
    occupy(pool, &gate, 2);
    submit(requests, call_back_end, NULL);
    kit_open(&gate);
    kit_await(&trips.served, requests);
    KIT_IN_TIME(finish(), OK(filch_pool_destroy(trips.back_end)));
}
