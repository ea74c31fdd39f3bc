/* Mistakes that users make. Some seeds must show each, and show it again. --verbose counts them. */
#include "sim/simulated.h"

TestSuite(bugs, .timeout = KIT_TIMEOUT);

static struct scene {
    filch_pool *pool;
    bool is_ready, went_wrong;
    int replies;
} scene;

static void get_ready(void *unused)
{
    (void)unused;
    scene.is_ready = true;
}

static void need_ready(void *unused)
{
    (void)unused;
    scene.went_wrong = !scene.is_ready;
}

static void on_warm_pool(void *bug)
{
    scene = (struct scene){.pool = prestarted(POOL(0))};
    filch_sleep(FILCH_SEC(1));
    (*(void (**)(void))bug)();
    OK(filch_pool_destroy(scene.pool));
}

static bool shows(void (*bug)(void), unsigned seed)
{
    OK(SIMULATE(on_warm_pool, &bug, .seed = seed, .report = stderr));
    return scene.went_wrong;
}

static void hunt(void (*bug)(void))
{
    unsigned seeds = kit_long() ? 10000 : 500, found = 0, first = 0;
    for (unsigned seed = seeds; seed-- > 0;)
        if (shows(bug, seed)) {
            found++;
            first = seed;
        }
    cr_log_info("%u of %u seeds show it, first %u", found, seeds, first);
    WITHIN(found, 1, seeds - 1);
    CHECK(shows(bug, first));
}

#define TEST_BUG(name)                                                                             \
    static void name(void);                                                                        \
    Test(bugs, name)                                                                               \
    {                                                                                              \
        hunt(name);                                                                                \
    }                                                                                              \
    static void name(void)

TEST_BUG(write_after_submit)
{
    OK(filch_execute(scene.pool, need_ready, NULL));
    get_ready(NULL);
}

TEST_BUG(tasks_assumed_to_run_in_order)
{
    OK(filch_execute(scene.pool, get_ready, NULL));
    OK(filch_execute(scene.pool, need_ready, NULL));
}

TEST_BUG(check_then_act)
{
    filch_future *future = SUBMIT(scene.pool, .call = return_code);
    if (!filch_future_done(future))
        scene.went_wrong = filch_future_cancel(future, false) == FILCH_CANCEL_TOO_LATE;
    filch_future_release(future);
}

static int reply_unless_interrupted(void *work, void **value)
{
    (void)value;
    filch_sleep((intptr_t)work);
    if (!filch_interrupted())
        scene.replies++;
    return 0;
}

/* It takes "timed out" to mean that the task has not replied. */
TEST_BUG(timeout_races_completion)
{
    filch_outcome outcome;
    filch_future_join(SUBMIT(scene.pool, .call = reply_unless_interrupted,
                             .arg = (void *)(FILCH_SEC(1) - FILCH_US(2)), .timeout = FILCH_SEC(1)),
                      &outcome);
    scene.went_wrong = scene.replies + outcome.timed_out == 2;
}
