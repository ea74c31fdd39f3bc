/* Futures that are settled from outside. */
#include "server/server.h"

TestSuite(promises, .timeout = KIT_TIMEOUT);

TEST_QUEUES(promises, settles_with_no_worker_and_is_no_task)
{
    pool = roomy_pool(queue, 1);
    for (int i = 0; i < 4; i++) {
        int error = i & 1 ? -9 : 0;
        struct promised made = make_promise(i & 2 ? pool : NULL, NULL);
        GIVES(FILCH_ETIMEDOUT, filch_future_get(made.future, 0, NULL));
        CHECK(!filch_future_reschedule(made.future, 1));
        OK(filch_pool_wait_idle(pool, 0));
        EQ(stats_of(pool).queued + stats_of(pool).scheduled, 0);
        CHECK(filch_promise_complete(made.promise, error, &error));
        CHECK(filch_future_done(made.future));
        EQ(filch_future_cancel(made.future, true), FILCH_CANCEL_TOO_LATE);
        filch_outcome outcome = outcome_of(made.future);
        EQ(outcome.status, error ? FILCH_EFAILED : FILCH_OK);
        CHECK(outcome.error == error && outcome.value == &error);
        CHECK(outcome.started && !outcome.timed_out);
    }
    EQ(stats_of(pool).largest, 0); /* any timer starts a worker, so this goes first */
    struct promised cancelled = PROMISE(pool, .timeout = HOUR);
    EQ(stats_of(pool).scheduled, 0);
    EQ(filch_future_cancel(cancelled.future, false), FILCH_CANCEL_REMOVED);
    CHECK(!end_cancelled(cancelled).timed_out);
    filch_stats stats = stats_of(pool);
    EQ(stats.accepted + stats.completed + stats.failed + stats.dropped, 0);
    finish();
}

Test(promises, bad_input_is_refused_and_calls_nothing)
{
    pool = roomy_pool(FILCH_QUEUE_FIFO, 1);
    filch_pool *other = roomy_pool(FILCH_QUEUE_FIFO, 1);
    filch_group *group = create_group(other, 0);
    struct promised good = make_promise(NULL, NULL), made;
    filch_task bad[] = {
        {.call = echo},
        {.delay = 1},
        {.period = 1},
        {.repeat = FILCH_FIXED_RATE},
        {AFTER(good.future)},
        {.start_within = 1},
        {.priority = FILCH_PRIORITY_HIGH},
        {.after_when = FILCH_AFTER_ANY},
        {.timeout = -1},
        {.group = group},
        {.arg_size = FILCH_MAX_COPY + 1},
        {.reserved = {1}},
    };
    for (size_t i = 0; i < KIT_LENGTH(bad); i++) {
        bad[i].arg = &ran;
        bad[i].cleanup = kit_arrive;
        GIVES(FILCH_EINVAL, filch_promise_create(pool, &bad[i], &made.promise, &made.future));
        GIVES(FILCH_EINVAL, filch_promise_create(NULL, &bad[i], &made.promise, &made.future));
    }
    GIVES(FILCH_EINVAL,
          filch_promise_create(NULL, &(filch_task){.timeout = 1}, &made.promise, NULL));
    GIVES(FILCH_EINVAL, filch_promise_create(pool, NULL, NULL, &made.future));
    CHECK(!filch_promise_complete(NULL, 0, NULL));
    EQ(kit_arrivals(&ran), 0);
    fulfil(good.promise);
    OK(JOIN(good.future));
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(other));
    finish();
}

TEST_QUEUES(promises, creation_is_refused_as_a_submission_is)
{
    atomic_store(&threads_left, 0);
    pool = POOL(.queue = queue, .core_workers = 1, .hooks.create_thread = rationed_thread);
    filch_completions *completions = create_completions();
    filch_group *group = create_group(pool, 0);
    filch_promise *promise;
    filch_task task = {.arg = &ran,
                       .cleanup = kit_arrive,
                       .timeout = HOUR,
                       .group = group,
                       .completions = completions};
    GIVES(FILCH_ETHREAD, filch_promise_create(pool, &task, &promise, NULL));
    atomic_store(&threads_left, 9);
    filch_group_cancel(group);
    GIVES(FILCH_ECANCELED, filch_promise_create(pool, &task, &promise, NULL));
    filch_group_reset(group);
    filch_pool_shutdown(pool);
    GIVES(FILCH_ESHUTDOWN, filch_promise_create(pool, &task, &promise, NULL));
    GIVES(FILCH_ESHUTDOWN, filch_promise_create(pool, NULL, &promise, NULL));
    EQ(kit_arrivals(&ran) + filch_completions_pending(completions), 0);
    filch_completions_destroy(completions);
    OK(filch_group_destroy(group));
    finish();
}

TEST_QUEUES(promises, takes_no_capacity_and_no_place_under_a_cap)
{
    pool = POOL(.queue = queue, .core_workers = 1, .queue_capacity = queue == FILCH_QUEUE_FIFO);
    filch_group *serial = create_group(pool, 1);
    filch_group_set_capacity(serial, 1);
    struct promised first = PROMISE(pool, .group = serial);
    OK(JOIN(SUBMIT(pool, .call = echo, .group = serial)));
    drain();
    kit_gate hold = {0};
    occupy(pool, &hold, 1);
    if (queue != FILCH_QUEUE_HANDOFF)
        OK(filch_group_execute(serial, do_nothing, NULL));
    struct promised second = PROMISE(pool, .group = serial);
    kit_open(&hold);
    drain();
    fulfil(second.promise);
    GIVES(FILCH_ETIMEDOUT, filch_group_wait(serial, 0, NULL));
    CHECK(filch_promise_complete(first.promise, 5, NULL));
    filch_outcome outcome;
    GIVES(FILCH_EFAILED, filch_group_wait(serial, 0, &outcome));
    CHECK(outcome.error == 5 && outcome.started);
    GIVES(FILCH_EFAILED, JOIN(first.future));
    OK(JOIN(second.future));
    OK(filch_group_destroy(serial));
    finish();
}

TEST_QUEUES(promises, cleanup_waits_for_completion_though_the_group_does_not)
{
    pool = roomy_pool(queue, 1);
    filch_group *group = create_group(pool, 0);
    filch_group_set_fail_fast(group, true);
    filch_promise *open, *failing;
    OK(filch_promise_create(pool, &(filch_task){.arg = &ran, .cleanup = kit_arrive, .group = group},
                            &open, NULL));
    OK(filch_promise_create(pool, &(filch_task){.group = group}, &failing, NULL));
    CHECK(filch_promise_complete(failing, 3, NULL));
    GIVES(FILCH_EFAILED, filch_group_wait(group, 0, NULL));
    OK(filch_group_destroy(group));
    finish();
    EQ(kit_arrivals(&ran), 0);
    CHECK(!filch_promise_complete(open, 0, NULL));
    EQ(kit_arrivals(&ran), 1);
}

TEST_QUEUES(promises, ends_a_released_group)
{
    pool = roomy_pool(queue, 1);
    filch_group *group = create_group(pool, 0);
    struct promised made = PROMISE(pool, .group = group);
    filch_group_release(group, kit_arrive, &ran);
    EQ(kit_arrivals(&ran), 0);
    fulfil(made.promise);
    EQ(kit_arrivals(&ran), 1);
    OK(JOIN(made.future));
    finish();
}

TEST_QUEUES(promises, comes_out_of_a_completion_queue_however_it_ends)
{
    pool = roomy_pool(queue, 1);
    filch_completions *completions = create_completions();
    struct promised made[] = {PROMISE(NULL, .completions = completions),
                              PROMISE(pool, .completions = completions),
                              PROMISE(pool, .completions = completions)};
    EQ(filch_completions_pending(completions), 3);
    filch_future_cancel(made[1].future, false);
    fulfil(made[0].promise);
    for (int i = 1; i >= 0; i--) {
        filch_future *taken;
        OK(filch_completions_take(completions, 0, &taken));
        CHECK(taken == made[i].future);
        filch_future_release(taken);
    }
    filch_completions_destroy(completions);
    fulfil(made[2].promise);
    OK(JOIN(made[0].future));
    end_cancelled(made[1]);
    OK(JOIN(made[2].future));
    finish();
}

TEST_QUEUES(promises, every_end_of_the_pool_cancels_it)
{
    for (int way = 0; way < 6; way++) {
        pool = roomy_pool(queue, 1);
        struct promised made = PROMISE(pool, .timeout = way < 3 ? 0 : HOUR);
        if (way % 3 == 0)
            EQ(filch_pool_shutdown_now(pool), 0);
        else if (way % 3 == 1)
            terminate();
        if (way % 3 < 2)
            CHECK(filch_future_done(made.future));
        finish();
        CHECK(!end_cancelled(made).timed_out);
    }
}

TEST_QUEUES(promises, a_dependent_keeps_it_and_the_pool_through_a_shutdown)
{
    pool = roomy_pool(queue, 1);
    struct promised made = make_promise(pool, NULL), spare = make_promise(pool, NULL);
    filch_future *next = SUBMIT(pool, .call = echo, AFTER(made.future));
    filch_pool_shutdown(pool);
    GIVES(FILCH_ETIMEDOUT, filch_pool_await_termination(pool, FILCH_MS(1)));
    CHECK(!filch_future_done(spare.future));
    fulfil(made.promise);
    terminate();
    OK(JOIN(next));
    OK(JOIN(made.future));
    end_cancelled(spare);
    finish();
}

static void wait_for_a_queued_completer(filch_pool *own)
{
    struct promised made = make_promise(own, NULL);
    OK(filch_execute(own, fulfil, made.promise));
    OK(JOIN(made.future));

    filch_group *group = create_group(own, 0);
    made = PROMISE(own, .group = group);
    OK(filch_execute(own, fulfil, made.promise));
    OK(filch_group_destroy(group));
    OK(JOIN(made.future));

    made = make_promise(NULL, NULL);
    OK(filch_execute(own, fulfil, made.promise));
    filch_task next = {.call = echo, AFTER(made.future)};
    filch_outcome outcome;
    OK(filch_invoke_all(own, &next, 1, FILCH_FOREVER, &outcome));
    CHECK(outcome.status == FILCH_OK && outcome.started);
    OK(JOIN(made.future));
}

TEST_QUEUES(promises, a_spare_stands_in_for_a_worker_that_waits)
{
    pool = roomy_pool(queue, 2);
    occupy(pool, &gate, 1);
    on_worker(pool, wait_for_a_queued_completer);
    finish();
}

static void complete_and_never_return(void *promise)
{
    fulfil(promise);
    check_fail(KIT_HERE, "the cleanup returned");
}

TEST_QUEUES(promises, a_cleanup_may_end_the_completing_thread)
{
    pool = roomy_pool(queue, 1);
    filch_group *group = create_group(pool, 0);
    filch_promise *promise;
    OK(filch_promise_create(
        pool,
        &(filch_task){
            .arg = &queue, .arg_size = sizeof queue, .cleanup = end_thread, .group = group},
        &promise, NULL));
    kit_join(kit_spawn(complete_and_never_return, promise));
    OK(filch_group_wait(group, 0, NULL));
    OK(filch_group_destroy(group));
    finish();
}

struct race {
    struct promised made;
    kit_latch ready;
    bool has_won;
};

static void race_to_complete(void *arg)
{
    struct race *race = arg;
    filch_future *future = race->made.future;
    kit_arrive(&race->ready);
    race->has_won = filch_promise_complete(race->made.promise, 0, race);
    CHECK(filch_future_done(future));
}

TEST_QUEUES(promises, completion_races_with_every_other_end)
{
    enum {
        CANCEL,
        GROUP,
        TIMEOUT,
        STOP,
        DESTROY,
        RELEASE,
        RIVALS
    };
    filch_pool *other = roomy_pool(queue, 1);
    for (size_t round = 0; round < 2 * race_rounds(); round++) {
        size_t rival = round % RIVALS;
        kit_latch cleaned = {0}, gone = {0};
        pool = roomy_pool(queue, 1);
        filch_group *group = rival == GROUP ? create_group(pool, 1) : NULL;
        struct race race = {.made = PROMISE(pool, .arg = &cleaned, .cleanup = kit_arrive,
                                            .group = group,
                                            .timeout = rival == TIMEOUT     ? FILCH_US(round + 1)
                                                       : round / RIVALS % 2 ? HOUR
                                                                            : 0)};
        filch_future *next = SUBMIT(other, .call = echo, AFTER(race.made.future));
        pthread_t thread = kit_spawn(race_to_complete, &race);
        kit_await(&race.ready, round / RIVALS % 3 > 0);
        bool is_removed =
            rival == CANCEL && filch_future_cancel(race.made.future, true) == FILCH_CANCEL_REMOVED;
        if (group) {
            filch_group_cancel(group);
            OK(filch_group_destroy(group));
        }
        if (rival == STOP)
            filch_pool_shutdown_now(pool);
        if (rival == DESTROY)
            finish();
        if (rival == RELEASE)
            filch_pool_release(pool, kit_arrive, &gone);
        kit_join(thread);
        CHECK(rival != CANCEL || is_removed != race.has_won);
        filch_outcome outcome = outcome_of(race.made.future);
        EQ(outcome.status, race.has_won ? FILCH_OK : FILCH_ECANCELED);
        CHECK(outcome.value == (race.has_won ? &race : NULL));
        EQ(outcome.timed_out, rival == TIMEOUT && !race.has_won);
        EQ(JOIN(next), outcome.status);
        kit_await(&cleaned, 1);
        kit_await(&gone, rival == RELEASE);
        if (rival < DESTROY)
            finish();
    }
    OK(filch_pool_destroy(other));
}

static void shut_down(void *target)
{
    filch_pool_shutdown(target);
}

TEST_QUEUES(promises, creation_races_with_termination)
{
    for (size_t round = 0; round < race_rounds(); round++) {
        pool = roomy_pool(queue, 1);
        pthread_t thread = kit_spawn(shut_down, pool);
        struct promised made;
        filch_status status = filch_promise_create(
            pool, &(filch_task){.timeout = round % 2 ? HOUR : 0}, &made.promise, &made.future);
        kit_join(thread);
        terminate();
        if (status)
            GIVES(FILCH_ESHUTDOWN, status);
        else
            end_cancelled(made);
        finish();
    }
}
