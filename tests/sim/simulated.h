/* What the tests of filch-sim share. */
#ifndef FILCH_TESTS_SIMULATED_H
#define FILCH_TESTS_SIMULATED_H

#include "support/test.h"

#include <filch/sim.h>

enum {
    SEEDS = 20
};

/* Runs a test with these fields of a filch_simulation, and returns its status. */
#define SIMULATE(test, arg, ...) filch_simulate(&(filch_simulation){__VA_ARGS__}, test, arg)

/* A test whose body must pass under each of the first SEEDS seeds. */
#define TEST_SEEDS(suite, name)                                                                    \
    static void name##_body(void *unused);                                                         \
    Test(suite, name)                                                                              \
    {                                                                                              \
        pass_each_seed(name##_body, NULL);                                                         \
    }                                                                                              \
    static void name##_body(__attribute__((unused)) void *unused)
void pass_each_seed(filch_run_fn *test, void *arg);

/* Its arg is the time to sleep. */
int sleep_call(void *time, void **value);
/* Never ends. */
void sleep_for_good(void *unused);

#endif
