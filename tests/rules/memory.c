/*
 * Memory follows live tasks. Under a sanitizer or an emulator the resident size is mostly theirs,
 * so there the tests are short, and find only leaks and misuse.
 */
#include "support/scene.h"

#include <malloc.h>
#include <signal.h>

TestSuite(footprint, .timeout = KIT_TIMEOUT);

#define MIB ((int64_t)1 << 20)
/* Stacks, caches and the first blocks of queues: less than a pointer for each of 600,000 tasks. */
#define SLACK (4 * MIB)

static size_t many(size_t plain)
{
    return kit_instrumented() ? plain / 200 : plain;
}

static int64_t kept(void)
{
    if (kit_instrumented())
        return 0;
    /* What malloc keeps of freed memory is not filch's. */
    malloc_trim(0);
    return kit_rss_growth();
}

#define EXPECT_NOTHING_KEPT() KIT_AWAIT(kept() <= SLACK)

/* ---- Cancelled tasks ---- */

/* Cancels each once the next is in, so that it is at neither end of its queue. */
static void submit_and_cancel_many(const filch_task *task)
{
    kit_mark_rss();
    filch_future *previous = submit_task(pool, task);
    for (size_t i = 0; i < many(600000); i++) {
        filch_future *future = submit_task(pool, task);
        cancel_and_release(previous);
        previous = future;
    }
    cancel_and_release(previous);
    EXPECT_NOTHING_KEPT();
}

static void cancel_behind_a_live_head(filch_task task)
{
    OK(filch_submit_task(pool, &task, NULL));
    submit_and_cancel_many(&task);
}

static void start_with_no_free_worker(filch_queue queue)
{
    pool = POOL(.queue = queue, .core_workers = 2);
    occupy(pool, &gate, 2);
}

TEST_BACKLOGS(footprint, cancelled_tasks_behind_a_live_head)
{
    start_with_no_free_worker(queue);
    cancel_behind_a_live_head((filch_task){.call = echo});
    KIT_IN_TIME(finish());
}

Test(footprint, cancelled_tasks_in_a_bounded_queue)
{
    pool = POOL(.core_workers = 2, .queue_capacity = 16);
    occupy(pool, &gate, 2);
    cancel_behind_a_live_head((filch_task){.call = echo});
    KIT_IN_TIME(finish());
}

static void cancel_own_children(filch_pool *own)
{
    pool = own;
    cancel_behind_a_live_head((filch_task){.call = echo});
}

TEST_BACKLOGS(footprint, cancelled_children_of_a_worker)
{
    on_only_worker(queue, cancel_own_children);
}

TEST_BACKLOGS(footprint, cancelled_members_behind_a_live_one)
{
    start_with_no_free_worker(queue);
    for (unsigned max_running = 0; max_running <= 2; max_running++) {
        filch_group *group = create_group(pool, max_running);
        cancel_behind_a_live_head((filch_task){.call = echo, .group = group});
        filch_group_release(group, NULL, NULL);
    }
    KIT_IN_TIME(finish());
}

TEST_QUEUES(footprint, cancelled_members_behind_a_running_one)
{
    pool = roomy_pool(queue, 2);
    filch_group *group = create_group(pool, 1);
    OK(filch_group_execute(group, kit_pass, &gate));
    kit_await(&gate.entered, 1);
    cancel_behind_a_live_head((filch_task){.call = echo, .group = group});
    filch_group_release(group, NULL, NULL);
    KIT_IN_TIME(finish());
}

static void stop_and_finish(void)
{
    KIT_IN_TIME(filch_pool_shutdown_now(pool), finish());
}

TEST_QUEUES(footprint, cancelled_dependents_of_an_unfinished_task)
{
    pool = roomy_pool(queue, 2);
    filch_future *prerequisite = SUBMIT(pool, .call = echo, .delay = HOUR);
    cancel_behind_a_live_head((filch_task){.call = echo, AFTER(prerequisite)});
    filch_future_release(prerequisite);
    stop_and_finish();
}

TEST_QUEUES(footprint, dependents_that_lost_their_other_prerequisite)
{
    pool = roomy_pool(queue, 2);
    filch_future *after[2] = {SUBMIT(pool, .call = echo, .delay = HOUR)};
    kit_mark_rss();
    for (size_t i = 0; i < many(400000); i++) {
        after[1] = SUBMIT(pool, .call = echo, .delay = HOUR);
        DETACH(pool, .call = echo, .after = after, .after_count = 2);
        cancel_and_release(after[1]);
    }
    EXPECT_NOTHING_KEPT();
    filch_future_release(after[0]);
    stop_and_finish();
}

TEST_QUEUES(footprint, cancelled_timers_and_their_timeouts)
{
    pool = roomy_pool(queue, 2);
    cancel_behind_a_live_head((filch_task){.call = echo, .delay = HOUR, .timeout = 2 * HOUR});
    stop_and_finish();
}

Test(footprint, a_timer_that_is_moved_back_and_forth)
{
    pool = POOL(.core_workers = 2);
    filch_future *timer = SUBMIT(pool, .call = echo, .delay = HOUR);
    kit_mark_rss();
    for (size_t i = 0; i < many(1000000); i++)
        CHECK(filch_future_reschedule(timer, i % 2 ? HOUR : 100 * HOUR));
    EXPECT_NOTHING_KEPT();
    cancel_and_release(timer);
    KIT_IN_TIME(finish());
}

/* ---- Tasks that their waiter runs, while an unrelated task heads the queue ---- */

/* Joins each once the next is in, so that it is at neither end of its queue. */
static void submit_and_join_many(filch_pool *own, filch_task task)
{
    OK(filch_execute(own, do_nothing, NULL));
    kit_mark_rss();
    filch_future *previous = submit_task(own, &task);
    for (size_t i = 0; i < many(600000); i++) {
        filch_future *future = submit_task(own, &task);
        OK(JOIN(previous));
        previous = future;
    }
    OK(JOIN(previous));
    EXPECT_NOTHING_KEPT();
}

static void join_children(filch_pool *own)
{
    submit_and_join_many(own, (filch_task){.call = echo});
}

TEST_BACKLOGS(footprint, children_run_inline)
{
    on_only_worker(queue, join_children);
}

static void join_children_with_timeouts(filch_pool *own)
{
    submit_and_join_many(own, (filch_task){.call = echo, .timeout = HOUR});
}

TEST_BACKLOGS(footprint, the_timeouts_of_finished_tasks)
{
    on_only_worker(queue, join_children_with_timeouts);
}

static void join_members(filch_pool *own)
{
    for (unsigned max_running = 0; max_running <= 2; max_running++) {
        filch_group *group = create_group(own, max_running);
        submit_and_join_many(own, (filch_task){.call = echo, .group = group});
        OK(filch_group_destroy(group));
    }
}

TEST_BACKLOGS(footprint, members_run_inline)
{
    on_only_worker(queue, join_members);
}

static void invoke_again_and_again(filch_pool *own)
{
    filch_task tasks[] = {{.call = echo}, {.call = echo}, {.call = echo}};
    filch_outcome outcomes[3];
    size_t winner;
    OK(filch_execute(own, do_nothing, NULL));
    kit_mark_rss();
    for (size_t i = 0; i < many(200000); i++) {
        OK(filch_invoke_all(own, tasks, 3, FILCH_FOREVER, outcomes));
        OK(filch_invoke_any(own, tasks, 3, FILCH_FOREVER, outcomes, &winner));
    }
    EXPECT_NOTHING_KEPT();
}

TEST_BACKLOGS(footprint, invocations_run_inline)
{
    on_only_worker(queue, invoke_again_and_again);
}

static void extend_a_chain(filch_pool *own)
{
    OK(filch_execute(own, do_nothing, NULL));
    kit_mark_rss();
    filch_future *last = SUBMIT(own, .call = echo);
    for (size_t i = 0; i < many(500000); i++) {
        filch_future *future = SUBMIT(own, .call = echo, AFTER(last));
        OK(JOIN(last));
        last = future;
    }
    EXPECT_NOTHING_KEPT();
    OK(JOIN(last));
}

TEST_BACKLOGS(footprint, the_finished_part_of_a_chain)
{
    on_only_worker(queue, extend_a_chain);
}

/* ---- Groups ---- */

static void use_group_after_group(filch_pool *own)
{
    OK(filch_execute(own, do_nothing, NULL));
    kit_mark_rss();
    for (size_t i = 0; i < many(300000); i++) {
        filch_group *group = create_group(own, i % 3);
        OK(filch_group_execute(group, do_nothing, NULL));
        OK(filch_group_destroy(group));
    }
    EXPECT_NOTHING_KEPT();
}

TEST_BACKLOGS(footprint, groups_that_their_waiter_emptied)
{
    on_only_worker(queue, use_group_after_group);
}

TEST_BACKLOGS(footprint, groups_that_were_cancelled)
{
    start_with_no_free_worker(queue);
    submit(1, do_nothing, NULL);
    kit_mark_rss();
    for (size_t i = 0; i < many(300000); i++) {
        filch_group *group = create_group(pool, i % 3);
        OK(filch_group_execute(group, do_nothing, NULL));
        filch_group_cancel(group);
        filch_group_release(group, NULL, NULL);
    }
    EXPECT_NOTHING_KEPT();
    KIT_IN_TIME(finish());
}

TEST_BACKLOGS(footprint, a_group_that_is_cancelled_and_reset_again_and_again)
{
    start_with_no_free_worker(queue);
    submit(1, do_nothing, NULL);
    for (unsigned max_running = 0; max_running <= 1; max_running++) {
        filch_group *group = create_group(pool, max_running);
        kit_mark_rss();
        for (size_t i = 0; i < many(500000); i++) {
            OK(filch_group_execute(group, do_nothing, NULL));
            filch_group_cancel(group);
            filch_group_reset(group);
        }
        EXPECT_NOTHING_KEPT();
        filch_group_release(group, NULL, NULL);
    }
    KIT_IN_TIME(finish());
}

static unsigned cap_per_call;
static atomic_size_t leaves;

static void recurse_with_a_group(void *depth)
{
    if (!depth) {
        if (atomic_fetch_add(&leaves, 1) % 8192 == 0 && !kit_instrumented())
            LE(kit_rss_growth(), 4 * SLACK);
        return;
    }
    filch_group *group = create_group(pool, cap_per_call);
    for (int i = 0; i < 2; i++)
        OK(filch_group_execute(group, recurse_with_a_group, (char *)depth - 1));
    OK(filch_group_destroy(group));
}

TEST_BACKLOGS(footprint, recursion_with_a_group_per_call_stays_small)
{
    const uintptr_t depth = kit_instrumented() ? 11 : 17;
    for (cap_per_call = 0; cap_per_call <= 2; cap_per_call++) {
        pool = POOL(.queue = queue, .core_workers = 2);
        kit_mark_rss();
        submit(1, recurse_with_a_group, (void *)depth);
        KIT_IN_TIME(finish());
        EQ(atomic_exchange(&leaves, 0), (size_t)1 << depth);
    }
}

/* ---- Bursts ---- */

static void work_briefly(void *arg)
{
    (void)arg;
    kit_sleep(FILCH_MS(1));
}

static int64_t kept_after_a_few_more_tasks(void)
{
    submit(4, work_briefly, NULL);
    kit_sleep(FILCH_MS(50));
    return kept();
}

TEST_BACKLOGS(footprint, a_trickle_of_tasks_does_not_keep_a_burst_of_futures)
{
    start_with_no_free_worker(queue);
    kit_mark_rss();
    for (size_t i = 0; i < many(1000000); i++)
        DETACH(pool, .call = echo);
    drain();
    KIT_AWAIT(kept_after_a_few_more_tasks() <= 3 * SLACK);
    KIT_IN_TIME(finish());
}

TEST_BACKLOGS(footprint, a_periodic_task_does_not_keep_a_burst_of_tasks_and_members)
{
    start_with_no_free_worker(queue);
    filch_group *group = create_group(pool, 1);
    DETACH(pool, .call = echo, .period = FILCH_MS(20), .repeat = FILCH_FIXED_DELAY);
    kit_mark_rss();
    submit(many(2000000), do_nothing, NULL);
    for (size_t i = 0; i < many(1000000); i++)
        OK(filch_group_execute(group, do_nothing, NULL));
    drain();
    KIT_AWAIT(kept() <= 2 * SLACK);
    KIT_IN_TIME(OK(filch_group_destroy(group)), finish());
}

/* ---- Threads ---- */

static unsigned thread_count;
static kit_latch threads_inside;
static kit_gate threads_exit;

static void stay_for_the_others(unsigned number)
{
    (void)number;
    kit_arrive(&threads_inside);
    if (kit_arrivals(&threads_inside) == thread_count)
        kit_open(&threads_exit);
    kit_pass(&threads_exit);
}

static void submit_and_stay(unsigned number)
{
    submit(1, do_nothing, NULL);
    DETACH(pool, .call = echo);
    cancel_and_release(SUBMIT(pool, .call = echo, .delay = HOUR));
    stay_for_the_others(number);
}

TEST_BACKLOGS(footprint, submitters_that_were_all_alive_at_once_and_have_exited)
{
    thread_count = kit_instrumented() ? 50 : 2000;
    pool = prestarted(POOL(.queue = queue, .core_workers = 2));
    /* So that what the C library keeps of threads is there before the mark. */
    kit_in_threads(thread_count, stay_for_the_others);
    threads_inside = (kit_latch){0};
    threads_exit = (kit_gate){0};
    malloc_trim(0);
    kit_mark_rss();
    kit_in_threads(thread_count, submit_and_stay);
    drain();
    EXPECT_NOTHING_KEPT();
    KIT_IN_TIME(finish());
}

static kit_gate stopped;

static void stop_here(int signal)
{
    (void)signal;
    kit_pass(&stopped);
}

static void keep_moving(void *timer)
{
    kit_arrive(&ran);
    for (int64_t delay = 100000 * HOUR; !kit_arrivals(&stopped.opened); delay -= FILCH_MS(10))
        filch_future_reschedule(timer, delay);
}

/* Giving memory back must not wait for threads that a signal has stopped in another pool's calls.
 */
static void release_while_threads_are_stopped(bool outlive_their_pool)
{
    if (kit_instrumented())
        cr_skip_test("sanitizers defer signals");
    static filch_future *futures[100000], *timers[16];
    pthread_t threads[KIT_LENGTH(timers)];
    filch_pool *other = POOL(.core_workers = 1);
    pool = POOL(.core_workers = 2);
    for (size_t i = 0; i < KIT_LENGTH(timers); i++)
        timers[i] = SUBMIT(other, .call = echo, .delay = 100000 * HOUR);
    for (size_t i = 0; i < KIT_LENGTH(futures); i++)
        futures[i] = SUBMIT(pool, .call = echo);
    drain();
    /* Either way, no worker is left with memory to give back, so it falls to the releases. */
    if (outlive_their_pool)
        KIT_IN_TIME(finish());
    else
        kit_sleep(FILCH_MS(1500));

    EQ(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stop_here}, NULL), 0);
    for (unsigned i = 0; i < KIT_LENGTH(threads); i++) {
        threads[i] = kit_spawn(keep_moving, timers[i]);
        kit_await(&ran, i + 1);
        kit_sleep(FILCH_MS(1));
        EQ(pthread_kill(threads[i], SIGUSR1), 0);
        kit_await(&stopped.entered, i + 1);
    }
    /* If a release waits, the stopped threads run out of patience. */
    for (size_t i = 0; i < KIT_LENGTH(futures); i++)
        filch_future_release(futures[i]);

    kit_open(&stopped);
    for (size_t i = 0; i < KIT_LENGTH(threads); i++)
        KIT_IN_TIME(kit_join(threads[i]), cancel_and_release(timers[i]));
    KIT_IN_TIME(OK(filch_pool_destroy(other)));
    if (pool)
        KIT_IN_TIME(finish());
}

Test(footprint, a_release_waits_for_no_stopped_thread)
{
    release_while_threads_are_stopped(false);
}

Test(footprint, nor_does_one_after_the_pool_is_gone)
{
    release_while_threads_are_stopped(true);
}
