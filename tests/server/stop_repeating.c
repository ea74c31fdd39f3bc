/* filch_stop_repeating(). */
#include "server/server.h"
#include "support/simulated.h"

TestSuite(stop_repeating, .timeout = KIT_TIMEOUT);

static void stop(void *arg)
{
    (void)arg;
    filch_stop_repeating();
}

static int stop_call(void *arg, void **value)
{
    stop(arg);
    return echo(arg, value);
}

struct retry {
    int runs, error;
};

/* The second run's child stops nothing. The third run stops from a fork. */
static int stop_at_third(void *arg, void **value)
{
    struct retry *retry = arg;
    if (++retry->runs == 2)
        OK(JOIN(SUBMIT(pool, .call = stop_call)));
    if (retry->runs < 3)
        return 0;
    filch_join(pool, do_nothing, NULL, stop, NULL);
    *value = &ran;
    return retry->error;
}

TEST_QUEUES(stop_repeating, the_last_run_gives_the_outcome)
{
    pool = roomy_pool(queue, 2);
    filch_group *group = create_group(pool, 1);
    stop(NULL);
    OK(filch_execute(pool, stop, NULL));
    for (int i = 0; i < 6; i++) {
        int64_t start = kit_now();
        filch_future *future =
            SUBMIT(pool, .call = stop_at_third, .arg = &(struct retry){0, i / 3},
                   .arg_size = sizeof(struct retry), .period = MINUTE,
                   .repeat = (filch_repeat)(1 + i % 3), .group = i % 2 ? group : NULL);
        filch_future *next = SUBMIT(pool, .call = echo, AFTER(future));
        GIVES(i / 3 ? FILCH_ECANCELED : FILCH_OK, JOIN(next));
        ON_TIME(kit_now(), start + 2 * MINUTE);
        CHECK(!filch_future_reschedule(future, 0));
        kit_sleep(HOUR);
        EQ(((struct retry *)filch_future_arg(future))->runs, 3);
        filch_outcome outcome = outcome_of(future);
        EQ(outcome.status, i / 3 ? FILCH_EFAILED : FILCH_OK);
        CHECK(outcome.value == &ran && outcome.started);
    }
    EQ(stats_of(pool).failed, 3);
    OK(filch_group_destroy(group));
    finish();
}

static int stop_and_wait(void *arg, void **value)
{
    stop(NULL);
    filch_future_reschedule(filch_current_future(), 0);
    return kit_pass_call(arg, value);
}

TEST_QUEUES(stop_repeating, beats_a_reschedule_and_loses_to_a_cancel)
{
    pool = roomy_pool(queue, 2);
    filch_task task = {
        .call = stop_and_wait, .arg = &gate, .period = 1, .repeat = FILCH_FIXED_RATE};
    filch_future *kept = submit_task(pool, &task), *cancelled = submit_task(pool, &task);
    kit_await(&gate.entered, 2);
    EQ(filch_future_cancel(cancelled, false), FILCH_CANCEL_RUNNING);
    kit_open(&gate);
    OK(JOIN(kept));
    GIVES(FILCH_ECANCELED, JOIN(cancelled));
    finish();
    EQ(kit_arrivals(&gate.entered), 2);
}
