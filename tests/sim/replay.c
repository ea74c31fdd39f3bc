/* The seed alone decides a run. */
#include "host/tour.h"
#include "sim/simulated.h"
#include "sim/story.h"

TestSuite(replay, .timeout = KIT_TIMEOUT);

static struct story first_told[SEEDS];

static void tell_first(void)
{
    for (unsigned seed = 0; seed < SEEDS; seed++)
        first_told[seed] = story_of(seed);
}

/* In another order, so that each follows other simulations than before. */
static void tell_again(unsigned offset)
{
    for (unsigned i = SEEDS; i-- > 0;) {
        unsigned seed = (i + 7 * offset) % SEEDS;
        struct story story = story_of(seed);
        EQ(story.order, first_told[seed].order);
        EQ(story.times, first_told[seed].times);
    }
}

Test(replay, same_seed_gives_same_schedule_and_times)
{
    tell_first();
    tell_again(0);
}

Test(replay, seeds_differ_in_schedule_and_times)
{
    tell_first();
    for (unsigned a = 0; a < SEEDS; a++)
        for (unsigned b = 0; b < a; b++)
            CHECK(first_told[a].order != first_told[b].order &&
                  first_told[a].times != first_told[b].times);
    CHECK(story_of(UINT64_C(1) << 63).order != first_told[0].order);
}

Test(replay, beside_simulations_in_other_threads)
{
    tell_first();
    kit_in_threads(3, tell_again);
}

static void tell_again_or_tour(unsigned thread)
{
    if (thread)
        tell_again(0);
    else
        for (enum tour_kind kind = 0; kind <= tour_stops[0].last_kind; kind++)
            tour_visit(&tour_stops[0], kind);
}

Test(replay, beside_and_after_real_pools)
{
    tell_first();
    kit_in_threads(2, tell_again_or_tour);
    tell_again(1);
}

static void stick_in_a_pool(void *unused)
{
    (void)unused;
    JOIN(SUBMIT(POOL(0), .call = sleep_call, .arg = (void *)FILCH_FOREVER));
}

Test(replay, after_a_failure)
{
    tell_first();
    GIVES(FILCH_EDEADLK, filch_simulate(NULL, stick_in_a_pool, NULL));
    tell_again(0);
}
