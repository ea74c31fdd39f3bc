/* One-shot timers and timeouts on the real clock. tests/time checks their times. */
#include <errno.h>

#include "support/test.h"

TestSuite(timers, .timeout = KIT_TIMEOUT);

Test(timers, none_is_early)
{
    filch_pool *pool = POOL(.core_workers = 2);
    kit_rng rng = kit_rng_stream(0);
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

Test(timers, a_timeout_interrupts_on_the_real_clock)
{
    filch_pool *pool = POOL(.core_workers = 1);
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
