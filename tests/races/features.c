/* Like races.c, for interleavings that take two features. */
#include "support/scene.h"

TestSuite(pairs, .timeout = KIT_TIMEOUT);

static filch_group *group;

static void join_future(void *future)
{
    OK(filch_future_get(future, FILCH_FOREVER, NULL));
    kit_arrive(&ran);
}

/* ---- Groups ---- */

static filch_future *queued_member;

static void run_member_then_wait_outside(void *arg)
{
    (void)arg;
    OK(JOIN(SUBMIT(pool, .call = kit_pass_call, .arg = &gate, .group = group)));
    kit_await(&ran, 1);
}

Test(pairs, a_waiter_that_cannot_use_a_slice_does_not_keep_it_from_one_that_can)
{
    kit_gate starts[2] = {0};
    pool = prestarted(POOL(.queue = FILCH_QUEUE_FIFO, .core_workers = 2, .max_spares = 1));
    group = create_group(pool, 1);
    occupy(pool, &starts[0], 1);
    submit(1, run_member_then_wait_outside, NULL);
    kit_await(&gate.entered, 1);
    filch_future *delayed = SUBMIT(pool, .call = echo, .group = group, .delay = HOUR);
    queued_member = SUBMIT(pool, .call = echo, .group = group);
    submit(1, join_future, delayed);
    kit_open(&starts[0]);
    KIT_AWAIT(waiting_workers(pool) == 1);
    submit(1, join_future, queued_member);
    KIT_AWAIT(waiting_workers(pool) == 2);
    kit_open(&gate);
    kit_await(&ran, 1);
    CHECK(filch_future_reschedule(delayed, 0));
    KIT_IN_TIME(OK(filch_group_destroy(group)), finish());
    filch_future_release(delayed);
    filch_future_release(queued_member);
}

static int cancel_own_group(void *runs, void **value)
{
    filch_group_cancel(group);
    return count_call(runs, value);
}

TEST_BACKLOGS(pairs, a_periodic_member_that_cancels_its_group_does_not_repeat)
{
    atomic_size_t runs = 0;
    pool = roomy_pool(queue, 2);
    group = create_group(pool, 0);
    DETACH(pool, .call = cancel_own_group, .arg = &runs, .group = group, .period = HOUR,
           .repeat = FILCH_FIXED_RATE);
    GIVES(FILCH_ECANCELED, filch_group_wait(group, KIT_PATIENCE, NULL));
    EQ(runs, 1);
    KIT_IN_TIME(OK(filch_group_destroy(group)), finish());
}

TEST_BACKLOGS(pairs, a_done_that_ends_its_thread_lets_the_pool_end)
{
    pool = roomy_pool(queue, 1);
    group = create_group(pool, 0);
    OK(filch_group_execute(group, kit_pass, &gate));
    filch_group_release(group, end_thread, NULL);
    KIT_IN_TIME(finish());
}

static int pass_and_fail(void *arg, void **value)
{
    (void)value;
    kit_pass(arg);
    return 1;
}

static void use_and_destroy_group(void *arg)
{
    (void)arg;
    OK(JOIN(SUBMIT(pool, .call = echo, .group = group)));
    OK(filch_group_destroy(group));
    kit_arrive(&ran);
}

TEST_BACKLOGS(pairs, the_cleanup_of_a_failed_members_dependent_is_outside_the_group)
{
    pool = roomy_pool(queue, 1);
    group = create_group(pool, 1);
    filch_future *member = SUBMIT(pool, .call = pass_and_fail, .arg = &gate, .group = group);
    DETACH(pool, .call = echo, .cleanup = use_and_destroy_group, AFTER(member));
    kit_open(&gate);
    kit_await(&ran, 1);
    filch_future_release(member);
    KIT_IN_TIME(finish());
}

static void destroy_group(void *other)
{
    OK(filch_group_destroy(other));
    kit_arrive(&ran);
}

TEST_BACKLOGS(pairs, done_can_wait_for_the_group_of_its_last_members_dependent)
{
    kit_gate worker = {0};
    pool = roomy_pool(queue, 1);
    group = create_group(pool, 1);
    filch_group *other = create_group(pool, 0);
    occupy(pool, &worker, 1);
    OK(filch_group_execute(group, do_nothing, NULL));
    filch_future *member = SUBMIT(pool, .call = pass_and_fail, .arg = &gate, .group = group);
    DETACH(pool, .call = echo, .cleanup = do_nothing, .group = other, AFTER(member));
    filch_group_release(group, destroy_group, other);
    kit_open(&gate);
    kit_open(&worker);
    kit_await(&ran, 1);
    filch_future_release(member);
    KIT_IN_TIME(finish());
}

static void add_member(void *arg)
{
    (void)arg;
    GIVES(FILCH_ECANCELED, filch_group_execute(group, do_nothing, NULL));
}

Test(pairs, a_groups_cancel_frees_a_producer_that_waits_for_the_pools_room)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 1, .reject = FILCH_REJECT_BLOCK);
    filch_pool *producers = POOL(.core_workers = 1);
    group = create_group(pool, 0);
    occupy(pool, &gate, 1);
    submit(1, do_nothing, NULL);
    OK(filch_execute(producers, add_member, NULL));
    KIT_AWAIT(waiting_workers(producers) == 1);
    filch_group_cancel(group);
    KIT_IN_TIME(OK(filch_pool_destroy(producers)), OK(filch_group_destroy(group)), finish());
}

/* ---- Forks ---- */

static filch_future *exiting;
static kit_latch is_stolen, is_running;

static int end_thread_once_awaited(void *arg, void **value)
{
    kit_arrive(&is_running);
    KIT_AWAIT(waiting_workers(pool) == 1);
    return end_thread_call(arg, value);
}

static void run_it_inline(void *arg)
{
    (void)arg;
    kit_await(&is_stolen, 1);
    exiting = SUBMIT(pool, .call = end_thread_once_awaited);
    filch_future_get(exiting, FILCH_FOREVER, NULL);
}

static void wait_for_it(void *arg)
{
    (void)arg;
    kit_arrive(&is_stolen);
    kit_await(&is_running, 1);
    GIVES(FILCH_EFAILED, filch_future_get(exiting, FILCH_FOREVER, NULL));
}

static int join_both(void *arg, void **value)
{
    (void)arg, (void)value;
    filch_join(pool, run_it_inline, NULL, wait_for_it, NULL);
    return 0;
}

TEST_BACKLOGS(pairs, a_thread_that_ends_settles_its_task_before_it_waits_for_a_thief)
{
    pool = prestarted(POOL(.queue = queue, .core_workers = 2));
    KIT_IN_TIME(GIVES(FILCH_EFAILED, JOIN(SUBMIT(pool, .call = join_both))), finish());
    filch_future_release(exiting);
}

/* ---- Futures ---- */

TEST_BACKLOGS(pairs, a_task_that_times_out_as_it_is_submitted_is_posted_once)
{
    pool = roomy_pool(queue, 1);
    filch_completions *completions = create_completions();
    occupy(pool, &gate, 1);
    for (size_t i = 0; i < kit_scale(5000); i++) {
        filch_future *future;
        DETACH(pool, .call = echo, .timeout = 1, .completions = completions);
        OK(filch_completions_take(completions, KIT_PATIENCE, &future));
        GIVES(FILCH_ECANCELED, JOIN(future));
    }
    EQ(filch_completions_pending(completions), 0);
    filch_completions_destroy(completions);
    KIT_IN_TIME(finish());
}

TEST_BACKLOGS(pairs, a_pool_is_not_idle_between_a_task_and_its_dependent)
{
    const size_t length = kit_scale(100000);
    atomic_size_t runs = 0;
    pool = roomy_pool(queue, 1);
    filch_future *last = SUBMIT(pool, .call = kit_pass_call, .arg = &gate);
    for (size_t i = 0; i < length; i++) {
        filch_future *next = SUBMIT(pool, .call = count_call, .arg = &runs, AFTER(last));
        filch_future_release(last);
        last = next;
    }
    filch_future_release(last);
    kit_open(&gate);
    KIT_IN_TIME(while (filch_pool_wait_idle(pool, 0) == FILCH_ETIMEDOUT) continue);
    EQ(runs, length);
    finish();
}

static void time_out_a_member_and_wait(void *arg)
{
    (void)arg;
    DETACH(pool, .call = echo, .cleanup = do_nothing, .delay = HOUR, .timeout = 1, .group = group);
    GIVES(FILCH_ECANCELED, filch_group_wait(group, FILCH_FOREVER, NULL));
    kit_arrive(&ran);
}

Test(pairs, a_deadlines_cleanup_can_wait_for_anothers_however_few_the_spares)
{
    pool = POOL(.core_workers = 2, .max_spares = 1);
    group = create_group(pool, 0);
    DETACH(pool, .call = echo, .cleanup = time_out_a_member_and_wait, .delay = HOUR, .timeout = 1);
    kit_await(&ran, 1);
    KIT_IN_TIME(OK(filch_group_destroy(group)), finish());
}

static int interrupt_waiter(void *waiter, void **value)
{
    (void)value;
    filch_future_cancel(waiter, true);
    return 0;
}

static int get_end_of_chain(void *is_serial, void **value)
{
    (void)value;
    filch_future *first = SUBMIT(pool, .call = interrupt_waiter, .arg = filch_current_future(),
                                 .group = is_serial ? group : NULL);
    filch_future *second = is_serial ? SUBMIT(pool, .call = echo, .group = group)
                                     : SUBMIT(pool, .call = echo, AFTER(first));
    GIVES(FILCH_EINTR, filch_future_get(second, FILCH_FOREVER, NULL));
    filch_future_release(first);
    filch_future_release(second);
    return 0;
}

Test(pairs, an_interrupted_get_runs_no_more_of_what_comes_before_its_task)
{
    OK(filch_pool_create_single(&pool));
    group = create_group(pool, 1);
    for (intptr_t is_serial = 0; is_serial <= 1; is_serial++)
        GIVES(FILCH_ECANCELED,
              JOIN(SUBMIT(pool, .call = get_end_of_chain, .arg = (void *)is_serial)));
    KIT_IN_TIME(OK(filch_group_destroy(group)), finish());
}

static int invoke_behind_a_blocked_task(void *arg, void **value)
{
    (void)arg, (void)value;
    filch_outcome outcome;
    filch_future *blocked = SUBMIT(pool, .call = kit_pass_call, .arg = &gate);
    GIVES(FILCH_EINTR, filch_invoke_all(pool, &(filch_task){.call = echo, AFTER(blocked)}, 1,
                                        FILCH_FOREVER, &outcome));
    filch_future_release(blocked);
    return 0;
}

Test(pairs, a_timeout_ends_an_invocation_whose_prerequisite_is_blocked)
{
    pool = prestarted(POOL(.queue = FILCH_QUEUE_STEALING, .core_workers = 1));
    filch_future *task =
        SUBMIT(pool, .call = invoke_behind_a_blocked_task, .timeout = FILCH_MS(50));
    KIT_IN_TIME(GIVES(FILCH_ECANCELED, JOIN(task)), finish());
}

/* ---- Threads ---- */

Test(pairs, a_producer_that_waits_for_room_retries_a_worker_that_failed_to_start)
{
    pool = POOL(.core_workers = 1, .max_workers = 2, .queue_capacity = 1, .spin = FILCH_NO_SPIN,
                .reject = FILCH_REJECT_BLOCK, .hooks.create_thread = refuse_some);
    occupy(pool, &gate, 1);
    submit(1, do_nothing, NULL);
    refusals_left = 12;
    KIT_IN_TIME(submit(1, kit_arrive, &ran));
    kit_await(&ran, 1);
    KIT_IN_TIME(finish());
}

static void await_a_task_in_second_worker(void *ctx, unsigned index)
{
    (void)ctx;
    if (index != 1)
        return;
    filch_block_begin();
    kit_await(&ran, 1);
    filch_block_end();
}

static void submit_and_block(void *arg)
{
    submit(1, kit_arrive, &ran);
    pass_declared(arg);
}

Test(pairs, a_worker_start_hook_that_declares_a_block_gets_a_stand_in)
{
    pool = POOL(.queue = FILCH_QUEUE_STEALING, .core_workers = 1,
                .hooks.worker_start = await_a_task_in_second_worker);
    submit(1, submit_and_block, &gate);
    kit_await(&ran, 1);
    KIT_IN_TIME(finish());
}
