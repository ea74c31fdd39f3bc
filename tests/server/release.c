/* filch_pool_release(). */
#include "server/server.h"

TestSuite(release, .timeout = KIT_TIMEOUT);

static void release_pool(void *gone)
{
    filch_pool_release(pool, kit_arrive, gone);
}

static void wait_then_submit(void *latch)
{
    kit_pass(&gate);
    OK(filch_execute(filch_current_pool(), kit_arrive, latch));
}

TEST_QUEUES(release, returns_at_once_and_loses_nothing)
{
    kit_latch gone = {0};
    pool =
        POOL(.queue = queue, .core_workers = 2, .hooks = {.ctx = &ran, .terminated = kit_arrive});
    filch_future *periodic =
        SUBMIT(pool, .call = echo, .delay = HOUR, .period = HOUR, .repeat = FILCH_FIXED_RATE);
    struct promised open = make_promise(pool, NULL);
    OK(filch_execute(pool, wait_then_submit, &ran));
    release_pool(&gone);
    kit_await(&gate.entered, 1);
    EQ(kit_arrivals(&gone), 0);
    kit_open(&gate);
    kit_await(&gone, 1);
    EQ(kit_arrivals(&ran), 2);
    GIVES(FILCH_ECANCELED, filch_future_get(periodic, 0, NULL));
    filch_future_release(periodic);
    end_cancelled(open);
}

static void release_and_exit(void *gone)
{
    release_pool(gone);
    end_thread(NULL);
}

enum place {
    OUTSIDE,
    TASK,
    EXITING_TASK,
    CLEANUP,
    TIMEOUT_CLEANUP,
    TERMINATED,
    PLACES
};

static void release_from(enum place place, filch_config config)
{
    kit_latch gone = {0};
    config.core_workers = 1;
    config.hooks.ctx = &gone;
    config.hooks.terminated = place == TERMINATED ? release_pool : NULL;
    pool = create_pool(&config);
    if (place == TASK || place == EXITING_TASK) {
        OK(filch_execute(pool, place == TASK ? release_pool : release_and_exit, &gone));
    } else if (place == CLEANUP || place == TIMEOUT_CLEANUP) {
        struct promised start = make_promise(NULL, NULL);
        filch_future *future =
            SUBMIT(pool, .call = echo, .arg = &gone, .cleanup = release_pool, AFTER(start.future),
                   .timeout = place == CLEANUP ? 0 : FILCH_MS(1));
        filch_future_release(future);
        kit_await(&gone, place == TIMEOUT_CLEANUP);
        fulfil(start.promise);
        OK(JOIN(start.future));
    } else if (place == TERMINATED) {
        filch_pool_shutdown(pool);
    } else {
        release_pool(&gone);
    }
    kit_await(&gone, 1);
}

TEST_QUEUES(release, works_from_anywhere)
{
    for (enum place place = 0; place < PLACES; place++)
        release_from(place, (filch_config){.queue = queue});
}

TEST_QUEUES(release, needs_no_thread_from_the_factory)
{
    for (enum place place = OUTSIDE; place <= EXITING_TASK; place++) {
        atomic_store(&threads_left, place != OUTSIDE);
        release_from(place, (filch_config){.queue = queue, .hooks.create_thread = rationed_thread});
    }
}

static void arrive_and_exit(void *latch)
{
    CHECK(!filch_current_pool());
    kit_arrive(latch);
    end_thread(NULL);
}

TEST_QUEUES(release, waits_for_a_dependent_and_done_may_end_its_thread)
{
    kit_latch gone = {0};
    filch_pool_release(NULL, kit_arrive, &gone);
    pool = roomy_pool(queue, 1);
    struct promised made = make_promise(pool, NULL);
    filch_future *next = SUBMIT(pool, .call = echo, AFTER(made.future));
    filch_pool_release(pool, arrive_and_exit, &gone);
    GIVES(FILCH_ETIMEDOUT, filch_future_get(next, FILCH_MS(1), NULL));
    EQ(kit_arrivals(&gone), 0);
    fulfil(made.promise);
    kit_await(&gone, 1);
    OK(JOIN(next));
    OK(JOIN(made.future));
}

#ifdef KIT_SIMULATED
/* The simulation checks that no pool is left. */
TEST_QUEUES(release, a_simulation_outlasts_a_released_pool)
{
    pool = roomy_pool(queue, 1);
    DETACH(pool, .call = echo, .delay = HOUR);
    filch_pool_release(pool, NULL, NULL);
}
#endif
