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

enum {
    POLLS = 40
};

struct polling {
    bool hoards; /* takes the address that the next future would otherwise get */
    void *hoard[POLLS];
    int64_t ended_at;
};

/* Timed waits leave wake-ups that may come after their futures are gone. */
static void poll_and_release(void *arg)
{
    struct polling *polling = arg;
    filch_pool *pool = POOL(.core_workers = 3);
    for (int i = 0; i < POLLS; i++) {
        filch_future *future = SUBMIT(pool, .call = echo);
        while (filch_future_get(future, 300, NULL) == FILCH_ETIMEDOUT)
            continue;
        filch_future_release(future);
        polling->hoard[i] = polling->hoards ? malloc(128) : NULL;
    }
    OK(filch_pool_destroy(pool));
    polling->ended_at = filch_now();
    for (int i = 0; i < POLLS; i++)
        free(polling->hoard[i]);
}

Test(replay, whichever_addresses_are_used_again)
{
    for (unsigned seed = 0; seed < kit_scale(400); seed++) {
        struct polling plain = {0}, hoarding = {.hoards = true};
        OK(SIMULATE(poll_and_release, &plain, .seed = seed));
        OK(SIMULATE(poll_and_release, &hoarding, .seed = seed));
        EQ(plain.ended_at, hoarding.ended_at);
    }
}
