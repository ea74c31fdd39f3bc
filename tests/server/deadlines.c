/* Promises, continuations and bound groups on virtual time. */
#include "server/server.h"
#include "support/simulated.h"

TestSuite(deadlines, .timeout = KIT_TIMEOUT);

TEST_QUEUES(deadlines, a_promise_times_out_and_a_fallback_follows_after_its_delay)
{
    pool = roomy_pool(queue, 1);
    filch_group *group = create_group(pool, 0);
    int64_t start = kit_now();
    struct promised made = PROMISE(pool, .timeout = MINUTE, .group = group);
    filch_future *fallback = SUBMIT(pool, .call = echo, AFTER(made.future),
                                    .after_when = FILCH_AFTER_ALL, .delay = HOUR);
    filch_pool_shutdown(pool);
    filch_outcome first;
    GIVES(FILCH_ECANCELED, filch_group_wait(group, FILCH_FOREVER, &first));
    ON_TIME(kit_now(), start + MINUTE);
    CHECK(first.timed_out && first.started);
    OK(JOIN(fallback));
    ON_TIME(kit_now(), start + MINUTE + HOUR);
    CHECK(end_cancelled(made).timed_out);
    OK(filch_group_destroy(group));
    finish();
}

static int fan_out(void *arg, void **value)
{
    (void)value;
    struct probe *probes = arg;
    filch_group *group = create_group(pool, 2);
    filch_group_bind(group);
    for (int i = 0; i < 4; i++)
        filch_future_release(PROBE(pool, &probes[i], .group = group));
    struct promised reply = PROMISE(pool, .group = group);
    OK(filch_group_destroy(group));
    end_cancelled(reply);
    return 0;
}

TEST_QUEUES(deadlines, a_requests_timeout_ends_its_fan_out)
{
    pool = roomy_pool(queue, 2);
    struct probe probes[4] = {0};
    for (int i = 0; i < 4; i++)
        probes[i].until_interrupted = true;
    TAKES(
        MINUTE,
        CHECK(
            outcome_of(SUBMIT(pool, .call = fan_out, .arg = probes, .timeout = MINUTE)).timed_out));
    for (int i = 0; i < 4; i++)
        CHECK(RUNS(&probes[i]) == (i < 2) && CLEANUPS(&probes[i]) == 1);
    finish();
}

static int bind_once(void *group, void **value)
{
    (void)value;
    if (kit_arrivals(&ran) == 0)
        filch_group_bind(group);
    kit_arrive(&ran);
    return 0;
}

TEST_QUEUES(deadlines, a_timeout_does_not_reach_the_group_of_a_task_that_is_over)
{
    pool = roomy_pool(queue, 1);
    filch_group *group = create_group(pool, 0);
    filch_future *over = SUBMIT(pool, .call = bind_once, .arg = group, .timeout = MINUTE);
    kit_sleep(HOUR);
    OK(filch_group_wait(group, 0, NULL));
    OK(JOIN(over));
    OK(filch_group_destroy(group));
    finish();
}
