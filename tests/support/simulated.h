/*
 * What a test on virtual time includes. In its program TEST_QUEUES and the like run the body once
 * for each of several seeds. Only the globals of scene.h start at zero each time.
 */
#ifndef FILCH_TESTS_SIMULATED_H
#define FILCH_TESTS_SIMULATED_H

#include "scene.h"

#define MINUTE FILCH_SEC(60)
/* How late anything may be. Each filch call takes up to a microsecond. */
#define LEEWAY FILCH_MS(1)
/* The longest pause between attempts to start a thread. */
#define LONGEST_RETRY FILCH_US(102400)

/* The same for a test that does not depend on the queue. */
#define TEST_SIMULATED(suite, name)                                                                \
    static void name(void);                                                                        \
    static void name##_on(filch_queue queue)                                                       \
    {                                                                                              \
        (void)queue;                                                                               \
        name();                                                                                    \
    }                                                                                              \
    Test(suite, name)                                                                              \
    {                                                                                              \
        simulate_seeds(name##_on, FILCH_QUEUE_STEALING);                                           \
    }                                                                                              \
    static void name(void)

/* For a test's own random numbers. */
extern uint64_t simulated_seed;

#define ON_TIME(time, due) WITHIN((time) - (due), 0, LEEWAY)
/* The statements take that long. */
#define TAKES(duration, ...)                                                                       \
    do {                                                                                           \
        int64_t due_ = kit_now() + (duration);                                                     \
        __VA_ARGS__;                                                                               \
        ON_TIME(kit_now(), due_);                                                                  \
    } while (0)
/* `pool` has `from` workers until just before that time, and `to` just after it. */
#define WORKERS_GO(from, to, time)                                                                 \
    do {                                                                                           \
        kit_sleep((time)-LEEWAY - kit_now());                                                      \
        EQ(stats_of(pool).workers, from);                                                          \
        kit_sleep(2 * LEEWAY);                                                                     \
        EQ(stats_of(pool).workers, to);                                                            \
    } while (0)

#endif
