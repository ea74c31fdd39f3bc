#include "simulated.h"

#include <filch/sim.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

uint64_t simulated_seed;

static char advice[64];
static size_t advice_length;

/* Checks, the kit, the library's assertions and the sanitizers all fail by abort(). */
static void advise(int number)
{
    (void)number;
    if (write(STDERR_FILENO, advice, advice_length) < 0)
        return;
}

struct test {
    void (*body)(filch_queue queue);
    filch_queue queue;
};

static void run_test(void *arg)
{
    struct test *test = arg;
    gate = (kit_gate){0};
    ran = (kit_latch){0};
    test->body(test->queue);
}

static void simulate(uint64_t seed, struct test *test)
{
    simulated_seed = seed;
    advice_length =
        (size_t)snprintf(advice, sizeof advice, "To replay: FILCH_TEST_SEED=%" PRIu64 "\n", seed);
    filch_simulation simulation = {
        .seed = seed, .cpus = 1U << seed % 4, .report = stderr, .time_limit = 2 * KIT_PATIENCE};
    OK(filch_simulate(&simulation, run_test, test));
}

void simulate_seeds(void (*body)(filch_queue queue), filch_queue queue)
{
    struct test test = {body, queue};
    CHECK(signal(SIGABRT, advise) != SIG_ERR);
    const char *given = getenv("FILCH_TEST_SEED");
    if (given)
        simulate(strtoull(given, NULL, 10), &test);
    for (uint64_t seed = 0; !given && seed < kit_scale(16); seed++)
        simulate(seed, &test);
    /* A leak that is reported at exit belongs to no one seed. */
    advice_length = 0;
}
