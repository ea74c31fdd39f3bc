/* One test for each bad interleaving that the pool has had. Each hangs or fails if it comes back.
 */
#include "support/scene.h"

TestSuite(races, .timeout = KIT_TIMEOUT);

static filch_group *group;
static kit_gate second_gate;
static kit_latch finished;

static filch_future *hold_in_other_pool(filch_pool **other)
{
    *other = POOL(.core_workers = 1);
    return SUBMIT(*other, .call = kit_pass_call, .arg = &gate);
}

static void destroy_group(void *arg)
{
    (void)arg;
    OK(filch_group_destroy(group));
    kit_arrive(&finished);
}

/* ---- A thread that waits for itself ---- */

static void cancel_some_and_advance_others(void *arg)
{
    (void)arg;
    enum {
        HALF = 8192
    };
    filch_future **timers = kit_allocate(2 * (size_t)HALF, sizeof(filch_future *));
    for (size_t i = 0; i < 2 * (size_t)HALF; i++)
        timers[i] = SUBMIT(pool, .call = echo, .delay = 2 * HOUR);
    kit_sleep(FILCH_MS(800)); /* from then on, whoever frees futures also gives memory back */
    for (size_t i = 0; i < HALF; i++) {
        cancel_and_release(timers[i]);
        CHECK(filch_future_reschedule(timers[HALF + i], HOUR));
    }
    for (size_t i = 0; i < HALF; i++)
        cancel_and_release(timers[HALF + i]);
    free(timers);
    kit_arrive(&finished);
}

Test(races, advancing_a_timer_may_free_cancelled_ones)
{
    pool = POOL(.core_workers = 1);
    pthread_t thread = kit_spawn(cancel_some_and_advance_others, NULL);
    kit_await(&finished, 1);
    kit_join(thread);
    OK(filch_pool_destroy(pool));
}

static void stop_pool(void *arg)
{
    (void)arg;
    filch_pool_shutdown_now(pool);
}

Test(races, cleanup_in_shutdown_now_may_wait_for_tasks_queued_behind_it)
{
    pool = POOL(.core_workers = 1);
    group = create_group(pool, 0);
    occupy(pool, &gate, 1);
    filch_future_release(SUBMIT(pool, .call = echo, .cleanup = destroy_group));
    OK(filch_group_execute(group, kit_arrive, &ran));

    pthread_t thread = kit_spawn(stop_pool, NULL);
    KIT_AWAIT(stats_of(pool).dropped > 0);
    kit_open(&gate);
    kit_await(&finished, 1);
    kit_join(thread);
    EQ(kit_arrivals(&ran), 0);
    OK(filch_pool_destroy(pool));
}

static void join_sibling(void *sibling)
{
    EQ(JOIN(*(filch_future **)sibling), FILCH_ECANCELED);
    kit_arrive(&finished);
}

static void cancel_group(void *arg)
{
    (void)arg;
    filch_group_cancel(group);
}

Test(races, cleanup_may_wait_for_a_task_that_the_same_call_cancels)
{
    pool = POOL(.core_workers = 1);
    group = create_group(pool, 0);
    filch_future *sibling = NULL;
    filch_future_release(SUBMIT(pool, .call = echo, .arg = &sibling, .cleanup = join_sibling,
                                .group = group, .delay = HOUR));
    sibling = SUBMIT(pool, .call = echo, .group = group, .delay = HOUR);

    pthread_t thread = kit_spawn(cancel_group, NULL);
    kit_await(&finished, 1);
    kit_join(thread);
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(pool));
}

Test(races, cleanup_in_shutdown_now_may_wait_for_a_distant_timer)
{
    pool = POOL(.core_workers = 1);
    filch_future *sibling = NULL;
    filch_future_release(
        SUBMIT(pool, .call = echo, .arg = &sibling, .cleanup = join_sibling, .delay = HOUR));
    sibling = SUBMIT(pool, .call = echo, .delay = 2 * HOUR);
    filch_future *earlier = SUBMIT(pool, .call = echo, .delay = HOUR / 2);
    filch_future_release(
        SUBMIT(pool, .call = echo, .arg = &earlier, .cleanup = join_sibling, .delay = HOUR));

    pthread_t thread = kit_spawn(stop_pool, NULL);
    kit_await(&finished, 2); /* in whichever order it sweeps, one of them has to wait */
    kit_join(thread);
    OK(filch_pool_destroy(pool));
}

static void wait_for_idleness(void *arg)
{
    (void)arg;
    EQ(filch_pool_wait_idle(pool, FILCH_FOREVER), FILCH_EDEADLK);
    kit_arrive(&finished);
}

static void cancel_future(void *future)
{
    cancel_and_release(future);
}

Test(races, groups_done_on_a_cancelling_thread_cannot_wait_for_the_pool)
{
    pool = POOL(.core_workers = 1);
    group = create_group(pool, 0);
    filch_future *member = SUBMIT(pool, .call = echo, .group = group, .delay = HOUR);
    filch_group_release(group, wait_for_idleness, NULL);

    pthread_t thread = kit_spawn(cancel_future, member);
    kit_await(&finished, 1);
    kit_join(thread);
    OK(filch_pool_destroy(pool));
}

/* ---- Lost wake-ups ---- */

static void add_member(void *arg)
{
    (void)arg;
    OK(filch_group_execute(group, kit_arrive, &ran));
}

static void add_task(void *arg)
{
    (void)arg;
    OK(filch_execute(pool, kit_arrive, &finished));
}

Test(races, producer_blocked_by_its_group_does_not_take_anothers_turn)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 1, .reject = FILCH_REJECT_BLOCK);
    group = create_group(pool, 0);
    filch_group_set_capacity(group, 1);
    filch_future *distant = SUBMIT(pool, .call = echo, .group = group, .delay = HOUR);
    occupy(pool, &gate, 1);
    OK(filch_execute(pool, kit_arrive, &ran));

    /* The pauses only make the order likely in which it went wrong. */
    pthread_t first = kit_spawn(add_member, NULL);
    KIT_AWAIT(stats_of(pool).rejected == 1);
    kit_sleep(KIT_MOMENT);
    pthread_t second = kit_spawn(add_task, NULL);
    KIT_AWAIT(stats_of(pool).rejected == 2);
    kit_sleep(KIT_MOMENT);

    kit_open(&gate);
    kit_await(&finished, 1);
    cancel_and_release(distant);
    kit_await(&ran, 2);
    kit_join(first);
    kit_join(second);
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(pool));
}

static void wait_for_serial_group(void *prerequisite)
{
    filch_future *after = prerequisite;
    filch_future_release(
        SUBMIT(pool, .call = echo, .group = group, .after = &after, .after_count = 1));
    OK(filch_group_execute(group, kit_arrive, &ran)); /* we run it, and its ticket stays queued */
    OK(filch_group_wait(group, FILCH_FOREVER, NULL));
    destroy_group(NULL);
}

Test(races, new_member_wakes_the_only_worker_though_a_ticket_is_queued)
{
    filch_pool *other;
    filch_future *prerequisite = hold_in_other_pool(&other);
    pool = POOL(.core_workers = 1);
    group = create_group(pool, 1);
    OK(filch_execute(pool, wait_for_serial_group, prerequisite));
    kit_await(&ran, 1);
    kit_sleep(KIT_MOMENT);

    add_member(NULL);
    kit_await(&ran, 2);
    kit_open(&gate);
    kit_await(&finished, 1);
    OK(JOIN(prerequisite));
    OK(filch_pool_destroy(pool));
    OK(filch_pool_destroy(other));
}

static void stop_at_gate(void *ctx, unsigned index)
{
    (void)ctx;
    (void)index;
    kit_pass(&gate);
}

Test(races, worker_that_a_task_ended_is_no_searcher_in_its_stop_hook)
{
    pool = POOL(.core_workers = 2, .spin = FILCH_NO_SPIN, .hooks.worker_stop = stop_at_gate);
    EQ(filch_pool_prestart(pool, 2), 2);
    KIT_AWAIT(stats_of(pool).parks >= 2);
    OK(filch_execute(pool, end_thread, NULL));
    kit_await(&gate.entered, 1);

    OK(filch_execute(pool, kit_arrive, &ran));
    kit_await(&ran, 1);
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
}

/* ---- Interruption ---- */

static void ask_for_descriptor(void *arg)
{
    (void)arg;
    LE(0, filch_interrupt_fd());
    kit_open(&second_gate);
}

static int poll_for_interruption(void *arg, void **value)
{
    (void)arg;
    (void)value;
    int fd = filch_interrupt_fd();
    kit_arrive(&ran);
    CHECK(kit_readable(fd, KIT_PATIENCE / FILCH_MS(1)));
    return 0;
}

Test(races, stolen_fork_leaves_no_descriptor_to_the_next_task)
{
    pool = POOL(.core_workers = 1);
    filch_join(pool, kit_pass, &second_gate, ask_for_descriptor, NULL); /* forces the steal */
    filch_future *future = SUBMIT(pool, .call = poll_for_interruption);
    kit_await(&ran, 1);
    EQ(filch_future_cancel(future, true), FILCH_CANCEL_RUNNING);
    EQ(JOIN(future), FILCH_ECANCELED);
    OK(filch_pool_destroy(pool));
}

Test(races, group_interrupts_a_member_that_was_cancelled_without_interruption)
{
    pool = POOL(.core_workers = 1);
    group = create_group(pool, 0);
    filch_future *future = SUBMIT(pool, .call = poll_for_interruption, .group = group);
    kit_await(&ran, 1);
    EQ(filch_future_cancel(future, false), FILCH_CANCEL_RUNNING);
    filch_group_cancel(group);
    EQ(JOIN(future), FILCH_ECANCELED);
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(pool));
}

/* ---- Dependents ---- */

Test(races, shutdown_cancels_a_periodic_task_that_awaits_prerequisites)
{
    filch_pool *other;
    filch_future *prerequisite = hold_in_other_pool(&other);
    pool = POOL(.core_workers = 1);
    filch_future *periodic = SUBMIT(pool, .call = echo, .repeat = FILCH_FIXED_RATE, .period = HOUR,
                                    .after = &prerequisite, .after_count = 1);
    filch_pool_shutdown(pool);
    CHECK(filch_future_done(periodic));
    EQ(JOIN(periodic), FILCH_ECANCELED);
    OK(filch_pool_destroy(pool));
    kit_open(&gate);
    OK(JOIN(prerequisite));
    OK(filch_pool_destroy(other));
}

/* The gate opens only once a spare stands in, and so after the waiter has looked at every member.
 */
static void wait_for_long_chain(void *prerequisite)
{
    filch_future *last = filch_future_retain(prerequisite);
    for (size_t i = kit_scale(200000); i > 0; i--) {
        filch_future *next =
            SUBMIT(pool, .call = echo, .group = group, .after = &last, .after_count = 1);
        filch_future_release(last);
        last = next;
    }
    filch_future_release(last);
    OK(filch_execute(pool, open_gate, &gate));
    destroy_group(NULL);
}

Test(races, waiter_walks_a_chain_of_members_once_and_not_once_for_each)
{
    filch_pool *other;
    filch_future *prerequisite = hold_in_other_pool(&other);
    pool = POOL(.core_workers = 1, .queue = FILCH_QUEUE_STEALING);
    group = create_group(pool, 0);
    OK(filch_execute(pool, wait_for_long_chain, prerequisite));
    kit_await(&finished, 1);
    OK(JOIN(prerequisite));
    OK(filch_pool_destroy(pool));
    OK(filch_pool_destroy(other));
}
