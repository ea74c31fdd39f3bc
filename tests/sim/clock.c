/* Virtual time. */
#include "sim/simulated.h"

TestSuite(clock, .timeout = KIT_TIMEOUT);

/* A timer's slack, and the few calls around it. */
#define LATENESS FILCH_MS(2)

struct ticker {
    int64_t start, ticks, wanted;
};

static int tick(void *arg, void **value)
{
    (void)value;
    struct ticker *ticker = arg;
    WITHIN(filch_now() - ticker->start - FILCH_SEC(++ticker->ticks), 0, LATENESS);
    return ticker->ticks == ticker->wanted;
}

static void tick_each_second(void *arg)
{
    struct ticker *ticker = arg;
    filch_pool *pool = POOL(0);
    ticker->start = filch_now();
    GIVES(FILCH_EFAILED, JOIN(SUBMIT(pool, .call = tick, .arg = ticker, .delay = FILCH_SEC(1),
                                     .period = FILCH_SEC(1), .repeat = FILCH_FIXED_RATE)));
    OK(filch_pool_destroy(pool));
}

Test(clock, a_day_of_one_second_timers)
{
    struct ticker ticker = {.wanted = 86400};
    OK(filch_simulate(NULL, tick_each_second, &ticker));
    EQ(ticker.ticks, 86400);
}

TEST_SEEDS(clock, jumps_to_each_deadline_in_turn)
{
    filch_pool *pool = POOL(0);
    int64_t start = filch_now();
    filch_future *sleeper =
        SUBMIT(pool, .call = sleep_call, .arg = (void *)(9 * HOUR), .timeout = 3 * HOUR);
    OK(filch_sleep(HOUR));
    WITHIN(filch_now() - start, HOUR, HOUR + LATENESS);
    GIVES(FILCH_ETIMEDOUT, filch_future_get(sleeper, HOUR, NULL));
    WITHIN(filch_now() - start, 2 * HOUR, 2 * HOUR + LATENESS);
    GIVES(FILCH_ECANCELED, JOIN(sleeper));
    WITHIN(filch_now() - start, 3 * HOUR, 3 * HOUR + LATENESS);
    OK(filch_pool_destroy(pool));
}

TEST_SEEDS(clock, does_not_jump_while_a_thread_can_run)
{
    filch_pool *pool = POOL(0);
    int64_t start = filch_now();
    filch_future *distant = SUBMIT(pool, .call = return_code, .delay = FILCH_SEC(1));
    for (int i = 0; i < 50; i++)
        OK(JOIN(SUBMIT(pool, .call = return_code)));
    LE(filch_now() - start, FILCH_US(102));
    cancel_and_release(distant);
    OK(filch_pool_destroy(pool));
}

TEST_SEEDS(clock, each_call_takes_up_to_a_microsecond)
{
    int64_t before = filch_now();
    for (int i = 0; i < 5000; i++) {
        int64_t now = filch_now();
        WITHIN(now - before, 1, FILCH_US(1));
        before = now;
    }
    /* These make other calls inside, which are free. */
    filch_pool *pool;
    OK(filch_pool_create_fixed(4, &pool));
    EQ(filch_pool_prestart(pool, 4), 4);
    OK(filch_pool_destroy(pool));
    WITHIN(filch_now() - before, 4, FILCH_US(4));
}

TEST_SEEDS(clock, other_code_takes_no_time)
{
    int64_t before = filch_now();
    kit_sleep(FILCH_MS(1));
    LE(filch_now() - before, FILCH_US(1));
}

static int poll_for_interruption(void *unused, void **value)
{
    (void)unused;
    (void)value;
    while (!filch_interrupted())
        continue;
    return 0;
}

TEST_SEEDS(clock, polling_loops_end)
{
    filch_pool *pool = POOL(0);
    for (int64_t end = filch_now() + FILCH_MS(1); filch_now() < end;)
        continue;

    filch_future *timer = SUBMIT(pool, .call = return_code, .delay = FILCH_MS(1));
    while (!filch_future_done(timer))
        continue;
    OK(JOIN(timer));

    filch_future *poller = SUBMIT(pool, .call = poll_for_interruption, .timeout = FILCH_MS(1));
    while (filch_future_get(poller, 0, NULL) == FILCH_ETIMEDOUT)
        continue;
    GIVES(FILCH_ECANCELED, JOIN(poller));

    atomic_size_t runs = 0;
    OK(filch_execute(pool, count_run, &runs));
    while (!runs)
        filch_version();
    OK(filch_pool_destroy(pool));
}

Test(clock, is_monotonic_clock_outside)
{
    OK(filch_simulate(NULL, do_nothing, NULL));
    int64_t before = kit_now(), now = filch_now();
    WITHIN(now, before, kit_now());
}
