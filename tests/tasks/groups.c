#include <sched.h>

#include "support/test.h"

TestSuite(groups, .timeout = KIT_TIMEOUT);

static void enlist(filch_pool *pool, filch_group *group, struct probe *probe)
{
    OK(filch_submit_task(pool, &PROBE_TASK(probe, .group = group), NULL));
}

static void end(filch_pool *pool, filch_group *group)
{
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(pool));
}

Test(groups, bad_arguments_are_refused)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 1);
    filch_group *group;
    EQ(filch_group_create(NULL, 0, &group), FILCH_EINVAL);
    EQ(filch_group_create(pool, 0, NULL), FILCH_EINVAL);
    group = create_group(pool, 0);
    EQ(filch_group_execute(NULL, count_run, NULL), FILCH_EINVAL);
    EQ(filch_group_execute(group, NULL, NULL), FILCH_EINVAL);
    EQ(filch_group_wait(NULL, 0, NULL), FILCH_EINVAL);
    OK(filch_group_wait(group, INT64_MIN, NULL));
    end(pool, group);
}

TEST_QUEUES(groups, wait_covers_members_and_cleanups_but_nothing_else)
{
    filch_pool *pool = roomy_pool(queue, 3);
    filch_group *group = create_group(pool, 0);
    kit_gate outsider = {0}, gate = {0};
    occupy(pool, &outsider, 1);
    struct probe slow = {.gate = &gate}, delayed = {0};
    enlist(pool, group, &slow);
    int64_t start = kit_now();
    EQ(filch_group_wait(group, KIT_MOMENT, NULL), FILCH_ETIMEDOUT);
    LE(KIT_MOMENT, kit_now() - start);
    filch_future *future = PROBE(pool, &delayed, .group = group, .delay = KIT_MOMENT);
    kit_open(&gate);
    OK(filch_group_wait(group, FILCH_FOREVER, NULL));
    EQ(CLEANUPS(&slow), 1);
    OK(filch_future_get(future, 0, NULL));
    filch_future_release(future);

    for (int round = 0; round < 200; round++) {
        struct probe probes[3] = {0};
        for (int i = 0; i < 3; i++)
            enlist(pool, group, &probes[i]);
        OK(filch_group_wait(group, round % 2 ? FILCH_FOREVER : KIT_PATIENCE, NULL));
        for (int i = 0; i < 3; i++)
            EQ(CLEANUPS(&probes[i]), 1);
    }
    kit_open(&outsider);
    end(pool, group);
}

TEST_BACKLOGS(groups, the_first_failure_is_reported_once_and_stops_nothing)
{
    filch_pool *pool = roomy_pool(queue, 2);
    filch_group *group = create_group(pool, 1);
    struct probe probes[4] = {[1].error = 11, [2].error = 12};
    for (int i = 0; i < 4; i++)
        enlist(pool, group, &probes[i]);
    filch_outcome first;
    EQ(filch_group_wait(group, FILCH_FOREVER, &first), FILCH_EFAILED);
    CHECK(first.status == FILCH_EFAILED && first.error == 11 && first.value == &probes[1]);
    EQ(RUNS(&probes[3]), 1);
    OK(filch_group_wait(group, FILCH_FOREVER, &first));

    filch_future_release(SUBMIT(pool, .call = echo, .group = group, .delay = HOUR, .timeout = 1));
    EQ(filch_group_wait(group, FILCH_FOREVER, &first), FILCH_ECANCELED);
    CHECK(first.timed_out);
    OK(filch_group_wait(group, 0, NULL));
    end(pool, group);
}

TEST_BACKLOGS(groups, fail_fast_cancels_the_rest)
{
    filch_pool *pool = roomy_pool(queue, 3);
    filch_group *group = create_group(pool, 2);
    filch_group_set_fail_fast(group, true);
    kit_gate gate = {0};
    struct probe running = {.until_interrupted = true, .error = 1}, waiting = {0};
    struct probe failing = {.gate = &gate, .error = 2};
    enlist(pool, group, &running);
    enlist(pool, group, &failing);
    enlist(pool, group, &waiting);
    kit_await(&running.started, 1);
    kit_open(&gate);
    for (int i = 0; i < 2; i++) {
        filch_outcome first;
        EQ(filch_group_wait(group, FILCH_FOREVER, &first), FILCH_EFAILED);
        EQ(first.error, 2);
    }
    CHECK(RUNS(&waiting) == 0 && CLEANUPS(&waiting) == 1);
    EQ(filch_group_execute(group, count_run, NULL), FILCH_ECANCELED);

    filch_group_reset(group);
    filch_group_set_fail_fast(group, false);
    struct probe harmless = {.error = 3};
    EQ(JOIN(PROBE(pool, &harmless, .group = group)), FILCH_EFAILED);
    OK(JOIN(SUBMIT(pool, .call = echo, .group = group)));
    end(pool, group);
}

static void await_interrupt(void *started)
{
    kit_arrive(started);
    EQ(filch_sleep(KIT_PATIENCE), FILCH_EINTR);
}

TEST_BACKLOGS(groups, cancel_drops_interrupts_and_refuses_until_reset)
{
    for (unsigned cap = 0; cap <= 2; cap += 2) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = 2, .hooks.dropped = kit_dropped);
        filch_group *group = create_group(pool, cap);
        kit_gate gate = {0};
        kit_latch plain_started = {0};
        struct probe running = {.until_interrupted = true, .gate = &gate}, probes[4] = {0};
        filch_future *future = PROBE(pool, &running, .group = group);
        OK(filch_group_execute(group, await_interrupt, &plain_started));
        kit_await(&running.started, 1);
        kit_await(&plain_started, 1);
        filch_future *waiting[] = {
            PROBE(pool, &probes[0], .group = group),
            PROBE(pool, &probes[1], .group = group, .delay = HOUR),
            PROBE(pool, &probes[2], .group = group, .after = &future, .after_count = 1),
        };
        kit_ledger plain = kit_ledger_create(100);
        for (size_t i = 0; i < plain.size; i++)
            OK(filch_group_execute(group, kit_ran, &plain.entries[i]));

        filch_group_cancel(group);
        for (size_t i = 0; i < KIT_LENGTH(waiting); i++)
            JOIN_DROPPED(waiting[i], &probes[i]);
        EQ(filch_submit_task(pool, &PROBE_TASK(&probes[3], .group = group), NULL), FILCH_ECANCELED);
        EQ(filch_group_wait(group, KIT_MOMENT, NULL), FILCH_ETIMEDOUT);
        kit_open(&gate);
        EQ(JOIN(future), FILCH_ECANCELED);
        EQ(filch_group_wait(group, FILCH_FOREVER, NULL), FILCH_ECANCELED);
        EQ(filch_group_wait(group, 0, NULL), FILCH_ECANCELED);
        EQ(kit_ledger_close(&plain).dropped, 100);
        EQ(stats_of(pool).dropped, 103);

        filch_group_reset(group);
        enlist(pool, group, &probes[3]);
        OK(filch_group_wait(group, FILCH_FOREVER, NULL));
        CHECK(RUNS(&probes[3]) == 1 && !probes[3].interrupted);
        end(pool, group);
    }
}

static int cancel_group_and_fail(void *group, void **value)
{
    (void)value;
    EQ(filch_group_wait(group, FILCH_FOREVER, NULL), FILCH_EDEADLK);
    EQ(filch_group_destroy(group), FILCH_EDEADLK);
    EQ(filch_group_wait(group, 0, NULL), FILCH_ETIMEDOUT);
    filch_group_cancel(group);
    return 8;
}

TEST_QUEUES(groups, a_member_may_cancel_its_group_but_not_wait_for_it)
{
    filch_pool *pool = roomy_pool(queue, 2);
    filch_group *group = create_group(pool, 0);
    filch_future_release(SUBMIT(pool, .call = echo, .group = group, .delay = HOUR));
    EQ(JOIN(SUBMIT(pool, .call = cancel_group_and_fail, .arg = group, .group = group)),
       FILCH_EFAILED);
    filch_outcome first;
    EQ(filch_group_wait(group, FILCH_FOREVER, &first), FILCH_EFAILED);
    EQ(first.error, 8);
    end(pool, group);
}

TEST_BACKLOGS(groups, a_held_member_holds_no_worker)
{
    filch_pool *pool = roomy_pool(queue, 3);
    filch_group *group = create_group(pool, 2);
    kit_gate gate = {0};
    for (int i = 0; i < 10; i++)
        OK(filch_group_execute(group, kit_pass, &gate));
    kit_await(&gate.entered, 2);
    OK(JOIN(SUBMIT(pool, .call = echo)));
    kit_sleep(KIT_MOMENT);
    EQ(kit_arrivals(&gate.entered), 2);
    EQ(stats_of(pool).active, 2);
    EQ(stats_of(pool).queued, 8);
    /* Accepted members outlive a shutdown. */
    filch_pool_shutdown(pool);
    EQ(filch_group_execute(group, kit_pass, &gate), FILCH_ESHUTDOWN);
    kit_open(&gate);
    OK(filch_pool_await_termination(pool, KIT_PATIENCE));
    EQ(kit_arrivals(&gate.left), 10);
    end(pool, group);
}

TEST_QUEUES(groups, members_without_a_cap_all_start)
{
    filch_pool *pool = roomy_pool(queue, 8);
    filch_group *group = create_group(pool, 0);
    for (int round = 0; round < 20; round++) {
        kit_gate gate = {0};
        for (int i = 0; i < 8; i++)
            OK(filch_group_execute(group, kit_pass, &gate));
        kit_await(&gate.entered, 8);
        kit_open(&gate);
        OK(filch_group_wait(group, FILCH_FOREVER, NULL));
    }
    end(pool, group);
}

static void mingle(void *crowd)
{
    crowd_enter(crowd);
    sched_yield();
    crowd_leave(crowd);
}

static void fill_capped_groups(filch_pool *pool)
{
    for (unsigned cap = 1; cap <= 3; cap++) {
        filch_group *group = create_group(pool, cap);
        struct crowd crowd = {0};
        for (int i = 0; i < 100; i++)
            OK(filch_group_execute(group, mingle, &crowd));
        OK(filch_group_destroy(group));
        CHECK(crowd.most >= 1 && crowd.most <= cap);
    }
}

TEST_QUEUES(groups, the_cap_is_never_passed_even_by_a_waiter)
{
    filch_pool *pool = roomy_pool(queue, 6);
    fill_capped_groups(pool);
    on_worker(pool, fill_capped_groups);
    OK(filch_pool_destroy(pool));
}

static size_t next_in_line;

static void take_turn(void *number)
{
    EQ(number, next_in_line++);
}

static int take_turn_call(void *number, void **value)
{
    (void)value;
    take_turn(number);
    return 0;
}

static void fill_serial_group(filch_pool *pool)
{
    filch_group *serial = create_group(pool, 1);
    const size_t count = kit_scale(10000);
    next_in_line = 0;
    for (size_t i = 0; i < count; i++) {
        if (i % 500 == 499)
            OK(JOIN(SUBMIT(pool, .call = take_turn_call, .arg = (void *)i, .group = serial)));
        else
            OK(filch_group_execute(serial, take_turn, (void *)i));
    }
    OK(filch_group_destroy(serial));
    EQ(next_in_line, count);
}

TEST_QUEUES(groups, serial_members_run_in_order_and_see_each_others_writes)
{
    filch_pool *pool = roomy_pool(queue, 3);
    fill_serial_group(pool);
    on_worker(pool, fill_serial_group);
    OK(filch_pool_destroy(pool));
    if (queue != FILCH_QUEUE_HANDOFF)
        on_only_worker(queue, fill_serial_group);
}

struct family {
    filch_group *group;
    atomic_size_t born;
    size_t limit;
};

static void have_two_children(void *arg)
{
    struct family *family = arg;
    for (int i = 0; i < 2; i++)
        if (atomic_fetch_add(&family->born, 1) < family->limit)
            OK(filch_group_execute(family->group, have_two_children, family));
}

static void wait_for_a_family(filch_pool *pool)
{
    atomic_size_t unrelated = 0;
    filch_future *other = SUBMIT(pool, .call = count_call, .arg = &unrelated);
    struct family family = {.group = create_group(pool, 0), .limit = 5000};
    have_two_children(&family);
    OK(filch_group_wait(family.group, FILCH_FOREVER, NULL));
    EQ(family.born, 2 * (family.limit + 1));
    EQ(unrelated, 0);
    OK(filch_group_destroy(family.group));
    OK(JOIN(other));
}

TEST_BACKLOGS(groups, the_only_worker_runs_members_and_theirs_and_nothing_else)
{
    on_only_worker(queue, wait_for_a_family);
}

static atomic_size_t leaves;

static void branch_in_own_group(void *depth)
{
    if (!depth) {
        count_run(&leaves);
        return;
    }
    filch_group *group = create_group(filch_current_pool(), (uintptr_t)depth % 3);
    for (int i = 0; i < 4; i++)
        OK(filch_group_execute(group, branch_in_own_group, (void *)((uintptr_t)depth - 1)));
    OK(filch_group_destroy(group));
}

TEST_BACKLOGS(groups, nest_at_any_size)
{
    for (unsigned workers = 1; workers <= 3; workers++) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = workers, .max_spares = 1);
        leaves = 0;
        OK(filch_execute(pool, branch_in_own_group, (void *)6));
        OK(filch_pool_destroy(pool));
        EQ(leaves, 4096);
    }
}

TEST_BACKLOGS(groups, capacity_limits_this_group_alone)
{
    filch_pool *pool = roomy_pool(queue, 2);
    filch_group *group = create_group(pool, 1);
    filch_group_set_capacity(group, 2);
    kit_gate gate = {0};
    atomic_size_t ran = 0;
    OK(filch_group_execute(group, kit_pass, &gate));
    kit_await(&gate.entered, 1);
    OK(filch_group_execute(group, count_run, &ran));
    filch_future *last = SUBMIT(pool, .call = count_call, .arg = &ran, .group = group);
    EQ(filch_group_execute(group, count_run, &ran), FILCH_EFULL);
    OK(JOIN(SUBMIT(pool, .call = echo)));

    cancel_and_release(last);
    OK(filch_group_execute(group, count_run, &ran));
    filch_group_set_capacity(group, 1);
    EQ(filch_group_execute(group, count_run, &ran), FILCH_EFULL);
    filch_group_set_capacity(group, 0);
    OK(filch_group_execute(group, count_run, &ran));
    kit_open(&gate);
    end(pool, group);
    EQ(ran, 3);
}

Test(groups, held_members_take_capacity_and_skip_the_rejection_policy)
{
    for (filch_reject reject = FILCH_REJECT_ABORT; reject < FILCH_REJECT_BLOCK; reject++) {
        filch_pool *pool = POOL(.core_workers = 1, .queue_capacity = 2, .reject = reject);
        filch_group *serial = create_group(pool, 1);
        kit_gate gate = {0};
        atomic_size_t ran = 0;
        OK(filch_group_execute(serial, kit_pass, &gate));
        kit_await(&gate.entered, 1);
        OK(filch_group_execute(serial, count_run, &ran));
        OK(filch_group_execute(serial, count_run, &ran));
        EQ(filch_group_execute(serial, count_run, &ran), FILCH_EFULL);
        struct probe late = {0};
        EQ(filch_submit_task(pool, &PROBE_TASK(&late, .group = serial), NULL), FILCH_EFULL);
        if (reject == FILCH_REJECT_DISCARD_OLDEST)
            JOIN_DROPPED(PROBE(pool, &late), &late);
        kit_open(&gate);
        OK(filch_group_wait(serial, FILCH_FOREVER, NULL));
        EQ(ran, 2);
        end(pool, serial);
    }
}

static void overfill_from_the_worker(filch_pool *pool)
{
    filch_group *group = create_group(pool, 0);
    atomic_size_t ran = 0;
    OK(filch_group_execute(group, count_run, &ran));
    EQ(filch_group_execute(group, count_run, &ran), FILCH_EFULL);
    OK(filch_group_destroy(group));
    EQ(ran, 1);
}

Test(groups, block_waits_for_room_except_on_a_worker)
{
    filch_pool *pool = POOL(.core_workers = 1, .queue_capacity = 1, .reject = FILCH_REJECT_BLOCK);
    on_worker(pool, overfill_from_the_worker);
    fill_capped_groups(pool);
    OK(filch_pool_destroy(pool));
}

struct farewell {
    struct probe member;
    kit_latch done;
};

static void say_farewell(void *arg)
{
    struct farewell *farewell = arg;
    EQ(CLEANUPS(&farewell->member), 1);
    kit_arrive(&farewell->done);
}

TEST_QUEUES(groups, release_never_waits_and_reports_after_the_last_cleanup)
{
    filch_pool *pool = roomy_pool(queue, 2);
    kit_latch at_once = {0};
    filch_group_release(create_group(pool, 0), kit_arrive, &at_once);
    EQ(kit_arrivals(&at_once), 1);
    filch_group_release(create_group(pool, 1), NULL, NULL);

    kit_gate gate = {0};
    struct farewell farewell = {.member.gate = &gate};
    filch_group *group = create_group(pool, 1);
    enlist(pool, group, &farewell.member);
    filch_group_release(group, say_farewell, &farewell);
    EQ(kit_arrivals(&farewell.done), 0);
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
    EQ(kit_arrivals(&farewell.done), 1);
    CHECK(RUNS(&farewell.member) == 1 && !farewell.member.interrupted);
}

static void rejoin_until_cancelled(void *group)
{
    filch_status status = filch_group_execute(group, rejoin_until_cancelled, group);
    CHECK(status == FILCH_OK || status == FILCH_ECANCELED);
}

TEST_BACKLOGS(groups, a_busy_group_starves_nothing)
{
    for (unsigned cap = 0; cap <= 1; cap++) {
        filch_pool *pool = roomy_pool(queue, 1);
        filch_group *busy = create_group(pool, cap), *quiet = create_group(pool, 1);
        OK(filch_group_execute(busy, rejoin_until_cancelled, busy));
        KIT_AWAIT(stats_of(pool).completed > 1000);
        filch_future_release(SUBMIT(pool, .call = echo, .group = quiet));
        filch_future_release(SUBMIT(pool, .call = echo, .group = quiet, .delay = FILCH_MS(1)));
        OK(filch_group_wait(quiet, KIT_PATIENCE, NULL));
        OK(JOIN(SUBMIT(pool, .call = echo)));
        filch_group_cancel(busy);
        OK(filch_group_destroy(busy));
        end(pool, quiet);
    }
}

Test(groups, discard_oldest_evicts_a_queued_member_and_passes_over_one_that_holds_no_place)
{
    filch_pool *pool =
        POOL(.core_workers = 1, .queue_capacity = 1, .reject = FILCH_REJECT_DISCARD_OLDEST);
    filch_group *spared = create_group(pool, 0), *evicted = create_group(pool, 0);
    filch_future *done = SUBMIT(pool, .call = echo);
    OK(filch_future_get(done, FILCH_FOREVER, NULL));
    kit_gate gate = {0};
    occupy(pool, &gate, 1);

    atomic_size_t dependents = 0, members = 0, newcomers = 0;
    filch_task dependent = {
        .call = count_call, .arg = &dependents, .after = &done, .after_count = 1};
    OK(filch_submit_task(pool, &dependent, NULL));
    dependent.group = spared;
    OK(filch_submit_task(pool, &dependent, NULL));
    OK(filch_group_execute(evicted, count_run, &members));
    OK(filch_execute(pool, count_run, &newcomers));
    EQ(filch_group_wait(evicted, 0, NULL), FILCH_ECANCELED);

    kit_open(&gate);
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
    EQ(dependents, 2);
    EQ(members, 0);
    EQ(newcomers, 1);
    EQ(stats_of(pool).dropped, 1);
    filch_future_release(done);
    OK(filch_group_destroy(spared));
    end(pool, evicted);
}

Test(groups, cancelled_members_leave_the_queue_to_those_behind_them)
{
    enum {
        CANCELLED = 20000
    };
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    filch_group *group = create_group(pool, 1);
    kit_gate gate = {0};
    struct probe running = {.gate = &gate}, last = {0};
    enlist(pool, group, &running);
    kit_await(&running.started, 1);
    atomic_size_t runs = 0;
    for (int i = 0; i < CANCELLED; i++)
        cancel_and_release(SUBMIT(pool, .call = count_call, .arg = &runs, .group = group));
    enlist(pool, group, &last);

    kit_open(&gate);
    EQ(filch_group_wait(group, KIT_PATIENCE, NULL), FILCH_ECANCELED);
    EQ(runs, 0);
    EQ(RUNS(&last), 1);
    EQ(stats_of(pool).dropped, CANCELLED);
    end(pool, group);
}
