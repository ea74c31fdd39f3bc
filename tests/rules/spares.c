/* Spares on the real clock. tests/time checks when they come. */
#include "support/scene.h"

TestSuite(spares, .timeout = KIT_TIMEOUT);

static void wait_for_room(void *next)
{
    kit_arrive(&ran);
    OK(filch_offer(next, do_nothing, NULL, HOUR));
}

Test(spares, a_stall_brings_them_on_the_real_clock)
{
    filch_pool *next = POOL(.queue = FILCH_QUEUE_HANDOFF, .max_workers = 1);
    occupy(next, &gate, 1);
    pool = POOL(.core_workers = 2);
    int64_t start = kit_now();
    submit(4, wait_for_room, next);
    kit_await(&ran, 4);
    AT_LEAST(kit_now() - start, FILCH_MS(20));
    KIT_IN_TIME(finish());
    OK(filch_pool_destroy(next));
}

TEST_BACKLOGS(spares, at_a_thread_limit_the_pool_backs_off_and_later_recovers)
{
    const int tasks = 100000, plenty = 10 * tasks;
    pool = POOL(.queue = queue, .core_workers = 4, .hooks.create_thread = refuse_some);
    EQ(filch_pool_prestart(pool, 2), 2);
    refusals_left = plenty;
    submit(tasks, do_nothing, NULL);
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
    int attempts = plenty - atomic_exchange(&refusals_left, 0);
    LE(attempts, tasks / 50);
    /* No thread could be had for retrying either, so it takes a submission after the pause. */
    submit(4, kit_pass, &gate);
    KIT_AWAIT((submit(1, do_nothing, NULL), kit_arrivals(&gate.entered) == 4));
    KIT_IN_TIME(finish());
}
