/* One-shot timers and timeouts. */
#include <errno.h>

#include "support/test.h"

TestSuite(timers, .timeout = KIT_TIMEOUT);

TEST_QUEUES(timers, none_is_early)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 2);
    kit_rng rng = kit_rng_stream(queue);
    struct probe probes[300] = {0};
    int64_t due[KIT_LENGTH(probes)];
    for (size_t i = 0; i < KIT_LENGTH(probes); i++) {
        int64_t delay = 1 + (int64_t)kit_random(&rng, UINT64_C(1) << kit_random(&rng, 27));
        due[i] = kit_now() + delay;
        OK(filch_schedule(pool, probe_call, &probes[i], delay, NULL));
    }
    OK(filch_pool_destroy(pool));
    for (size_t i = 0; i < KIT_LENGTH(probes); i++) {
        EQ(RUNS(&probes[i]), 1);
        LE(due[i], probes[i].started_at);
    }
}

/* A deadline is known to lie between two clock readings, so order is checked only where certain. */
TEST_BACKLOGS(timers, one_worker_runs_them_by_deadline_then_by_submission)
{
    for (int busy = 0; busy < 2; busy++) {
        filch_pool *pool = roomy_pool(queue, 1);
        kit_gate gate = {0};
        if (busy)
            occupy(pool, &gate, 1);
        kit_rng rng = kit_rng_stream(queue);
        struct probe probes[300] = {0};
        struct {
            int64_t delay, earliest, latest;
        } due[KIT_LENGTH(probes)];
        for (size_t i = 0; i < KIT_LENGTH(probes); i++) {
            due[i].delay = KIT_MOMENT + FILCH_MS(kit_random(&rng, 8));
            due[i].earliest = kit_now() + due[i].delay;
            OK(filch_schedule(pool, probe_call, &probes[i], due[i].delay, NULL));
            due[i].latest = kit_now() + due[i].delay;
        }
        KIT_AWAIT(stats_of(pool).scheduled == 0);
        kit_open(&gate);
        OK(filch_pool_destroy(pool));
        for (size_t a = 0; a < KIT_LENGTH(probes); a++) {
            for (size_t b = 0; b < KIT_LENGTH(probes); b++) {
                bool tie = a < b && due[a].delay == due[b].delay;
                if (tie || due[a].latest < due[b].earliest)
                    LE(probes[a].order + 1, probes[b].order);
            }
        }
    }
}

Test(timers, no_delay_is_an_ordinary_submission_and_overtakes_nothing)
{
    filch_pool *pool = POOL(.core_workers = 1, .queue_capacity = 4);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    const int64_t delays[] = {0, -1, INT64_MIN, 0};
    struct probe probes[KIT_LENGTH(delays)] = {0};
    for (size_t i = 0; i < KIT_LENGTH(delays); i++)
        filch_future_release(PROBE(pool, &probes[i], .delay = delays[i], .period = -5));
    EQ(filch_schedule(pool, echo, NULL, 0, NULL), FILCH_EFULL);
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
    for (size_t i = 0; i < KIT_LENGTH(delays); i++)
        EQ(probes[i].order, probes[0].order + i);
}

TEST_QUEUES(timers, distant_ones_hold_up_no_other)
{
    filch_pool *pool = roomy_pool(queue, 1);
    const int64_t delays[] = {FILCH_FOREVER, FILCH_FOREVER - 1, FILCH_FOREVER / 2, 24 * HOUR, HOUR};
    filch_future *distant[KIT_LENGTH(delays)];
    for (size_t i = 0; i < KIT_LENGTH(delays); i++) {
        distant[i] = SUBMIT(pool, .call = echo, .delay = delays[i], .timeout = FILCH_FOREVER);
        LE(HOUR - KIT_PATIENCE, filch_future_delay(distant[i]));
        LE(filch_future_delay(distant[i]), delays[i] > 24 * HOUR ? FILCH_FOREVER : delays[i]);
        kit_sleep(FILCH_MS(1));
        OK(JOIN(SUBMIT(pool, .call = echo, .delay = i % 2 ? 1 : FILCH_MS(1))));
    }
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
    EQ(stats_of(pool).scheduled, KIT_LENGTH(delays));
    EQ(stats_of(pool).queued, 0);
    for (size_t i = 0; i < KIT_LENGTH(delays); i++)
        cancel_and_release(distant[i]);
    EQ(stats_of(pool).scheduled, 0);
    EQ(stats_of(pool).dropped, KIT_LENGTH(delays));
    OK(filch_pool_destroy(pool));
}

TEST_QUEUES(timers, reschedule_moves_a_deadline_either_way)
{
    filch_pool *pool = roomy_pool(queue, 1);
    struct probe probe = {0};
    filch_future *future = PROBE(pool, &probe, .delay = HOUR);
    CHECK(filch_future_reschedule(future, FILCH_FOREVER));
    LE(2 * HOUR, filch_future_delay(future));
    kit_sleep(FILCH_MS(1));

    /* On a slow machine it may fall due between two moves, and then says so. */
    int64_t due = 0;
    for (int move = 0; move < 20; move++) {
        int64_t wanted = kit_now() + KIT_MOMENT;
        if (!filch_future_reschedule(future, KIT_MOMENT))
            break;
        due = wanted;
        LE(filch_future_delay(future), KIT_MOMENT);
        kit_sleep(FILCH_MS(1));
    }
    OK(filch_future_get(future, KIT_PATIENCE, NULL));
    CHECK(due > 0 && due <= probe.started_at);
    CHECK(!filch_future_reschedule(future, 1));
    OK(JOIN(future));

    future = SUBMIT(pool, .call = echo, .delay = HOUR);
    CHECK(filch_future_reschedule(future, INT64_MIN));
    OK(JOIN(future));
    OK(filch_pool_destroy(pool));
    EQ(RUNS(&probe), 1);
}

TEST_QUEUES(timers, a_due_one_waits_for_a_worker_and_can_still_be_cancelled)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    struct probe probe = {0};
    filch_future *kept = SUBMIT(pool, .call = echo, .delay = 1);
    filch_future *cancelled = PROBE(pool, &probe, .delay = 1);
    KIT_AWAIT(stats_of(pool).queued == 2 && stats_of(pool).scheduled == 0);
    LE(filch_future_delay(kept), 0);
    CHECK(!filch_future_reschedule(kept, HOUR));
    EQ(filch_future_cancel(cancelled, false), FILCH_CANCEL_REMOVED);
    JOIN_DROPPED(cancelled, &probe);
    kit_open(&gate);
    OK(JOIN(kept));
    OK(filch_pool_destroy(pool));
}

Test(timers, take_no_capacity_and_are_never_evicted)
{
    filch_pool *pool =
        POOL(.core_workers = 1, .queue_capacity = 1, .reject = FILCH_REJECT_DISCARD_OLDEST);
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    atomic_size_t ran = 0;
    for (int i = 0; i < 10; i++)
        OK(filch_schedule(pool, count_call, &ran, 1, NULL));
    KIT_AWAIT(stats_of(pool).queued == 10);
    filch_future *evicted = SUBMIT(pool, .call = echo);
    EQ(stats_of(pool).rejected, 0);
    OK(filch_submit(pool, count_call, &ran, NULL));
    EQ(JOIN(evicted), FILCH_ECANCELED);
    OK(filch_schedule(pool, count_call, &ran, 1, NULL));
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
    EQ(ran, 12);
}

struct factory {
    atomic_uint allowed, made, refused;
};

static int make_thread(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                       void *(*start)(void *), void *arg)
{
    struct factory *factory = ctx;
    if (factory->made >= factory->allowed) {
        factory->refused++;
        return EAGAIN;
    }
    factory->made++;
    return pthread_create(thread, attr, start, arg);
}

TEST_QUEUES(timers, their_thread_comes_with_the_first_one)
{
    struct factory factory = {.allowed = 1};
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1,
                            .hooks = {.ctx = &factory, .create_thread = make_thread});
    OK(JOIN(SUBMIT(pool, .call = echo)));
    EQ(factory.refused, 0);
    struct probe probe = {0};
    EQ(filch_submit_task(pool, &PROBE_TASK(&probe, .delay = 1), NULL), FILCH_ETHREAD);
    EQ(filch_submit_task(pool, &PROBE_TASK(&probe, .timeout = HOUR), NULL), FILCH_ETHREAD);
    factory.allowed = 10;
    for (int i = 0; i < 3; i++)
        OK(JOIN(SUBMIT(pool, .call = echo, .delay = 1, .timeout = HOUR)));
    EQ(factory.made, 2);
    OK(filch_pool_destroy(pool));
    EQ(RUNS(&probe) + CLEANUPS(&probe), 0);
}

TEST_QUEUES(timers, one_that_finds_no_thread_is_retried)
{
    /* The timer thread comes first. */
    struct factory factory = {.allowed = 1};
    filch_pool *pool = POOL(.queue = queue, .max_workers = 1, .keep_alive = FILCH_MS(1),
                            .hooks = {.ctx = &factory, .create_thread = make_thread});
    filch_future *future = SUBMIT(pool, .call = echo, .delay = 1);
    KIT_AWAIT(factory.refused >= 5);
    CHECK(!filch_future_done(future));
    factory.allowed = 100;
    OK(filch_future_get(future, KIT_PATIENCE, NULL));
    filch_future_release(future);
    KIT_AWAIT(stats_of(pool).workers == 0);
    OK(filch_pool_destroy(pool));
}

static void resubmit_until(void *stop)
{
    if (!atomic_load((atomic_bool *)stop))
        OK(filch_execute(filch_current_pool(), resubmit_until, stop));
}

TEST_BACKLOGS(timers, tasks_that_resubmit_themselves_do_not_starve_them)
{
    for (unsigned workers = 1; workers <= 2; workers++) {
        filch_pool *pool = roomy_pool(queue, workers);
        atomic_bool stop = false;
        for (int i = 0; i < 4; i++)
            OK(filch_execute(pool, resubmit_until, &stop));
        for (int i = 0; i < 5; i++)
            OK(JOIN(SUBMIT(pool, .call = echo, .delay = FILCH_MS(1))));
        stop = true;
        OK(filch_pool_destroy(pool));
    }
}

/* The worker that runs the first may have been the one that watched the clock. */
TEST_QUEUES(timers, a_blocked_one_delays_no_other)
{
    filch_pool *pool = roomy_pool(queue, 4);
    filch_pool_prestart(pool, 4);
    for (int round = 0; round < 20; round++) {
        kit_gate gate = {0};
        for (int i = 0; i < 4; i++)
            OK(filch_schedule(pool, kit_pass_call, &gate, FILCH_US(300 + i * round * 20), NULL));
        kit_await(&gate.entered, 4);
        kit_open(&gate);
        OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    }
    OK(filch_pool_destroy(pool));
}

static void wait_for_timers(filch_pool *pool)
{
    struct probe probe = {0};
    int64_t start = kit_now();
    OK(JOIN(SUBMIT(pool, .call = probe_call, .arg = &probe, .delay = KIT_MOMENT)));
    LE(start + KIT_MOMENT, probe.started_at);

    filch_group *group = create_group(pool, 1);
    filch_future_release(SUBMIT(pool, .call = echo, .delay = FILCH_MS(1), .group = group));
    OK(filch_group_wait(group, FILCH_FOREVER, NULL));
    OK(filch_group_destroy(group));

    filch_future *endless = SUBMIT(pool, .call = echo, .repeat = FILCH_FIXED_RATE,
                                   .period = FILCH_MS(1), .timeout = KIT_MOMENT);
    CHECK(outcome_of(endless).timed_out);
}

TEST_BACKLOGS(timers, the_only_worker_can_wait_for_one)
{
    on_only_worker(queue, wait_for_timers);
}

TEST_QUEUES(timers, a_timeout_interrupts_while_every_worker_is_busy)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1);
    /* A task that times out before it starts shows nothing, so it then gets longer. */
    struct probe probe = {0};
    for (int64_t timeout = KIT_MOMENT; !RUNS(&probe); timeout *= 2) {
        probe = (struct probe){.until_interrupted = true};
        int64_t start = kit_now();
        filch_outcome outcome = outcome_of(PROBE(pool, &probe, .timeout = timeout));
        LE(timeout, kit_now() - start);
        CHECK(outcome.status == FILCH_ECANCELED && outcome.timed_out);
        OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    }
    CHECK(probe.interrupted);
    OK(filch_pool_destroy(pool));
}

TEST_BACKLOGS(timers, a_timeout_drops_a_waiting_task_even_after_shutdown)
{
    for (int rule = FILCH_TIMERS_KEEP_DELAYED; rule <= FILCH_TIMERS_KEEP_ALL; rule++) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = 1, .timers_on_shutdown = rule);
        kit_gate gate = {0};
        occupy(pool, &gate, 1);
        struct probe probe = {0};
        filch_future *future = PROBE(pool, &probe, .timeout = KIT_MOMENT);
        filch_pool_shutdown(pool);
        CHECK(outcome_of(filch_future_retain(future)).timed_out);
        JOIN_DROPPED(future, &probe);
        kit_open(&gate);
        OK(filch_pool_destroy(pool));
    }
}

TEST_QUEUES(timers, a_timeout_ends_with_its_task)
{
    filch_pool *pool = roomy_pool(queue, 1);
    filch_future *finished = SUBMIT(pool, .call = echo, .timeout = HOUR);
    filch_future *cancelled = SUBMIT(pool, .call = echo, .delay = HOUR, .timeout = HOUR);
    EQ(filch_future_cancel(cancelled, true), FILCH_CANCEL_REMOVED);
    filch_pool_shutdown(pool);
    OK(filch_pool_await_termination(pool, KIT_PATIENCE));
    OK(filch_pool_destroy(pool));
    CHECK(!outcome_of(cancelled).timed_out);
    OK(JOIN(finished));
}
