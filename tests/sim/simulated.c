#include "sim/simulated.h"

static unsigned seed;

static void name_seed(void)
{
    fprintf(stderr, "With seed %u.\n", seed);
}

void pass_each_seed(filch_run_fn *test, void *arg)
{
    check_explain = name_seed;
    for (seed = 0; seed < SEEDS; seed++)
        OK(SIMULATE(test, arg, .seed = seed, .report = stderr));
}

int sleep_call(void *time, void **value)
{
    (void)value;
    return filch_sleep((intptr_t)time);
}

void sleep_for_good(void *unused)
{
    (void)unused;
    filch_sleep(FILCH_FOREVER);
}
