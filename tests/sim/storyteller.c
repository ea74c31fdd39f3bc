/*
 * storyteller SEED: prints the story's digests.
 * storyteller all: stories, failures and the tour, as a user's tests would run under a sanitizer.
 * storyteller race, storyteller leak: makes a mistake of its own, which the sanitizer must find.
 */
#include "host/tour.h"
#include "sim/story.h"

#include <filch/sim.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static long unguarded;

static int nap_and_count(void *nap, void **value)
{
    (void)value;
    filch_sleep((intptr_t)nap);
    unguarded++;
    return 0;
}

/* One after the other, with nothing but time to order them. */
static void race(void *pool)
{
    OK(filch_pool_create_fixed(2, pool));
    OK(filch_submit(*(filch_pool **)pool, nap_and_count, (void *)FILCH_SEC(1), NULL));
    OK(filch_submit(*(filch_pool **)pool, nap_and_count, (void *)FILCH_SEC(2), NULL));
    OK(filch_pool_destroy(*(filch_pool **)pool));
}

static void leak_futures(void *arg)
{
    filch_pool **pool = arg;
    filch_future *future;
    OK(filch_pool_create_single(pool));
    for (int i = 0; i < 10; i++)
        OK(filch_submit(*pool, nap_and_count, NULL, &future));
    OK(filch_pool_destroy(*pool));
}

static int await_interruption(void *unused, void **value)
{
    (void)unused;
    (void)value;
    return filch_sleep(FILCH_FOREVER);
}

static void leave_pool(void *nap)
{
    filch_pool *pool;
    filch_future *future;
    OK(filch_pool_create_single(&pool));
    OK(filch_submit(pool, nap_and_count, nap, &future));
    /* Only the queue knows of these. */
    for (int i = 0; i < 10; i++)
        OK(filch_submit(pool, await_interruption, NULL, NULL));
    OK(filch_future_join(future, NULL));
}

static void tell_stories(unsigned thread)
{
    for (uint64_t seed = 0; seed < 50; seed++)
        story_of(2 * seed + thread);
}

static void fail_in_each_way(void)
{
    filch_simulation simulation = {.report = tmpfile(), .time_limit = FILCH_SEC(10)};
    for (; simulation.seed < 5; simulation.seed++) {
        GIVES(FILCH_EINVAL, filch_simulate(&simulation, leave_pool, NULL));
        GIVES(FILCH_ETIMEDOUT, filch_simulate(&simulation, leave_pool, (void *)FILCH_SEC(20)));
        GIVES(FILCH_EDEADLK, filch_simulate(&simulation, leave_pool, (void *)FILCH_FOREVER));
        /* The caller may read what a failed test wrote. */
        EQ(unguarded, simulation.seed + 1);
    }
    fclose(simulation.report);
}

int main(int argc, char **argv)
{
    filch_pool *pool;
    if (argc != 2)
        return 2;
    if (strcmp(argv[1], "race") == 0)
        return filch_simulate(NULL, race, &pool);
    if (strcmp(argv[1], "leak") == 0)
        return filch_simulate(NULL, leak_futures, &pool);
    if (strcmp(argv[1], "all") == 0) {
        kit_in_threads(2, tell_stories);
        fail_in_each_way();
        tour_visit_all();
        return 0;
    }
    struct story story = story_of(strtoull(argv[1], NULL, 10));
    printf("%" PRIx64 " %" PRIx64 "\n", story.order, story.times);
    return 0;
}
