/* What a Criterion test includes. Each test is a process of its own, so statics start at zero. */
#ifndef FILCH_TESTS_TEST_H
#define FILCH_TESTS_TEST_H

#include "check.h"
#include "kit.h"
#include "pools.h"
#include "probe.h"
#include "tasks.h"

#include <criterion/criterion.h>
#include <filch.h>
#include <stdlib.h>

/*
 * A test for each queue that holds a backlog, or for all three. The names end in _stealing, _fifo
 * and _handoff, and the body sees the kind as `queue`.
 */
#define TEST_BACKLOGS(suite, name)                                                                 \
    TEST_STEALING_AND_FIFO(suite, name)                                                            \
    static void name##_on(filch_queue queue)
#define TEST_QUEUES(suite, name)                                                                   \
    TEST_STEALING_AND_FIFO(suite, name)                                                            \
    TEST_QUEUE(suite, name, handoff, HANDOFF)                                                      \
    static void name##_on(filch_queue queue)

#define TEST_STEALING_AND_FIFO(suite, name)                                                        \
    static void name##_on(filch_queue queue);                                                      \
    TEST_QUEUE(suite, name, stealing, STEALING)                                                    \
    TEST_QUEUE(suite, name, fifo, FIFO)
#define TEST_QUEUE(suite, name, suffix, kind)                                                      \
    Test(suite, name##_##suffix)                                                                   \
    {                                                                                              \
        RUN_ON_QUEUE(name##_on, FILCH_QUEUE_##kind);                                               \
    }
#ifdef KIT_SIMULATED
/* Runs body in a simulation for each seed; see simulated.h. */
void simulate_seeds(void (*body)(filch_queue queue), filch_queue queue);
#define RUN_ON_QUEUE(body, queue) simulate_seeds(body, queue)
#else
#define RUN_ON_QUEUE(body, queue) body(queue)
#endif

#endif
