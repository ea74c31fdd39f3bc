/* after_when, and filch_current_after(). */
#include "server/server.h"

TestSuite(after, .timeout = KIT_TIMEOUT);

static int read_three_ends(void *arg, void **value)
{
    (void)arg, (void)value;
    filch_outcome outcome;
    OK(filch_future_get(filch_current_after(0), 0, NULL));
    GIVES(FILCH_EFAILED, filch_future_get(filch_current_after(1), 0, &outcome));
    EQ(outcome.error, 4);
    GIVES(FILCH_ECANCELED, filch_future_get(filch_current_after(2), 0, NULL));
    CHECK(!filch_current_after(3) && !filch_current_after(SIZE_MAX));
    return 0;
}

TEST_QUEUES(after, all_waits_for_each_however_it_ends)
{
    pool = roomy_pool(queue, 2);
    int error = 4;
    struct promised last = make_promise(NULL, NULL);
    filch_future *after[] = {last.future, SUBMIT(pool, .call = return_code, .arg = &error),
                             SUBMIT(pool, .call = echo, .delay = HOUR)};
    filch_task task = {
        .call = read_three_ends, .after = after, .after_count = 3, .after_when = FILCH_AFTER_ALL};
    filch_future *early = submit_task(pool, &task);
    filch_future_cancel(after[2], false);
    drain();
    CHECK(!filch_future_done(early));
    fulfil(last.promise);
    filch_future *late = submit_task(pool, &task);
    for (int i = 0; i < 3; i++)
        filch_future_release(after[i]);
    OK(JOIN(early));
    OK(JOIN(late));
    finish();
}

TEST_QUEUES(after, any_starts_once_and_leaves_the_others_alone)
{
    pool = roomy_pool(queue, 2);
    for (size_t round = 0; round < race_rounds(); round++) {
        struct promised made[4];
        filch_future *after[5];
        struct probe probe = {0};
        for (int i = 0; i < 4; i++)
            after[i] = (made[i] = make_promise(pool, NULL)).future;
        after[4] = after[0];
        pthread_t thread = kit_spawn(fulfil, made[0].promise);
        OK(filch_execute(pool, fulfil, made[1].promise));
        filch_future *next =
            PROBE(pool, &probe, .after = after, .after_count = 5, .after_when = FILCH_AFTER_ANY);
        if (round % 2)
            filch_future_cancel(next, false);
        CHECK(filch_promise_complete(made[2].promise, 1, NULL));
        filch_outcome outcome = outcome_of(next);
        CHECK(round % 2 || outcome.status == FILCH_OK);
        kit_join(thread);
        fulfil(made[3].promise);
        drain();
        kit_await(&probe.cleaned, 1);
        EQ(RUNS(&probe), outcome.started);
        for (int i = 0; i < 4; i++)
            EQ(JOIN(after[i]), i == 2 ? FILCH_EFAILED : FILCH_OK);
    }
    finish();
}

TEST_QUEUES(after, any_is_met_by_a_cancel_and_dropped_by_a_stop)
{
    pool = roomy_pool(queue, 1);
    struct promised a = make_promise(NULL, NULL), b = make_promise(NULL, NULL);
    filch_future *met = SUBMIT(pool, .call = echo, .after = (filch_future *[]){a.future, b.future},
                               .after_count = 2, .after_when = FILCH_AFTER_ANY);
    struct probe probe = {0};
    filch_future *unmet = PROBE(pool, &probe, .after = (filch_future *[]){a.future, a.future},
                                .after_count = 2, .after_when = FILCH_AFTER_ANY);
    CHECK(!filch_future_done(met));
    filch_future_cancel(b.future, false);
    OK(JOIN(met));
    EQ(filch_pool_shutdown_now(pool), 1);
    JOIN_DROPPED(unmet, &probe);
    finish();
    fulfil(a.promise);
    OK(JOIN(a.future));
    end_cancelled(b);
}

static int complete_then_block(void *promise, void **value)
{
    (void)value;
    fulfil(promise);
    pass_declared(&gate);
    return 0;
}

enum way {
    JOINING,
    THROUGH_A_DEPENDENT,
    IN_A_GROUP,
    INVOKING_ALL,
    INVOKING_ANY,
    WAYS
};

/* Were the waiter to run the slow one, it could never open the gate. */
static void wait_for_the_quicker(filch_pool *own)
{
    for (enum way way = 0; way < WAYS; way++) {
        gate = (kit_gate){0};
        struct promised quick = make_promise(NULL, NULL);
        filch_future *after[] = {SUBMIT(own, .call = complete_then_block, .arg = quick.promise),
                                 quick.future};
        filch_task any = {.call = echo,
                          .after = after,
                          .after_count = 2,
                          .after_when = FILCH_AFTER_ANY,
                          .group = way == IN_A_GROUP ? create_group(own, 0) : NULL};
        filch_outcome outcome;
        size_t winner;
        if (way == INVOKING_ALL) {
            OK(filch_invoke_all(own, &any, 1, FILCH_FOREVER, &outcome));
        } else if (way == INVOKING_ANY) {
            OK(filch_invoke_any(own, &any, 1, FILCH_FOREVER, &outcome, &winner));
        } else {
            filch_future *next = submit_task(own, &any);
            if (way == THROUGH_A_DEPENDENT)
                OK(JOIN(SUBMIT(own, .call = echo, AFTER(next))));
            if (any.group)
                OK(filch_group_destroy(any.group));
            outcome = outcome_of(next);
        }
        OK(outcome.status);
        kit_open(&gate);
        OK(JOIN(after[0]));
        OK(JOIN(after[1]));
    }
}

TEST_QUEUES(after, a_waiter_on_any_leaves_the_prerequisites_to_a_spare)
{
    kit_gate hold = {0};
    pool = roomy_pool(queue, 2);
    occupy(pool, &hold, 1);
    on_worker(pool, wait_for_the_quicker);
    kit_open(&hold);
    finish();
}

static void wait_for_both_kinds(filch_pool *own)
{
    for (filch_after when = FILCH_AFTER_ALL; when <= FILCH_AFTER_ANY; when++) {
        static int error = 1;
        filch_future *after[] = {SUBMIT(own, .call = return_code, .arg = &error),
                                 SUBMIT(own, .call = return_code, .arg = &error)};
        OK(JOIN(SUBMIT(own, .call = echo, .after = after, .after_count = 2, .after_when = when)));
        GIVES(FILCH_EFAILED, JOIN(after[0]));
        GIVES(FILCH_EFAILED, JOIN(after[1]));
    }
}

TEST_BACKLOGS(after, a_waiter_with_no_spare_runs_them_itself)
{
    atomic_store(&threads_left, 1);
    pool = POOL(.queue = queue, .core_workers = 1, .hooks.create_thread = rationed_thread);
    on_worker(pool, wait_for_both_kinds);
    finish();
}

static void expect_prerequisite(void *future)
{
    CHECK(filch_current_after(0) == future);
}

static int expect_none(void *arg, void **value)
{
    (void)arg, (void)value;
    expect_prerequisite(NULL);
    return 0;
}

static void expect_and_meet(void *future)
{
    expect_prerequisite(future);
    kit_arrive(&ran);
    kit_await(&ran, 2);
}

static int look_from_everywhere(void *future, void **value)
{
    (void)value;
    filch_join(pool, expect_and_meet, future, expect_and_meet, future);
    OK(JOIN(SUBMIT(pool, .call = expect_none, .after_when = FILCH_AFTER_ANY)));
    OK(filch_execute(pool, expect_prerequisite, NULL));
    expect_prerequisite(future);
    return 0;
}

TEST_QUEUES(after, forks_see_the_prerequisites_and_other_tasks_do_not)
{
    pool = prestarted(roomy_pool(queue, 2));
    expect_prerequisite(NULL);
    filch_future *first = SUBMIT(pool, .call = end_thread_call);
    OK(JOIN(SUBMIT(pool, .call = look_from_everywhere, .arg = first, AFTER(first),
                   .after_when = FILCH_AFTER_ALL)));
    GIVES(FILCH_EFAILED, JOIN(first));
    GIVES(FILCH_EINVAL,
          filch_submit_task(pool, &(filch_task){.call = echo, .after_when = (filch_after)3}, NULL));
    finish();
}
