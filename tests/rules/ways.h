/* The ways to submit a task and wait for it, so that one test can try them all. */
#ifndef FILCH_TESTS_RULES_WAYS_H
#define FILCH_TESTS_RULES_WAYS_H

#include "support/test.h"

/* Returns once child has succeeded. Running out of time fails the test. */
typedef void way_fn(filch_pool *pool, filch_task child, int64_t timeout);

way_fn by_future, by_group, by_capped_group, by_invoke_all, by_invoke_any, by_completions;
/* These wait for another task, which cannot start before child has ended. */
way_fn by_serial_successor, by_dependent, by_dependent_member;

/*
 * A test for each backlog and each way but by_completions, whose waiter never runs anything. The
 * body sees `queue` and `way`.
 */
#define TEST_WAYS(suite, name)                                                                     \
    static void name(filch_queue queue, way_fn *way);                                              \
    TEST_WAY(suite, name, by_future)                                                               \
    TEST_WAY(suite, name, by_group)                                                                \
    TEST_WAY(suite, name, by_capped_group)                                                         \
    TEST_WAY(suite, name, by_invoke_all)                                                           \
    TEST_WAY(suite, name, by_invoke_any)                                                           \
    TEST_WAY(suite, name, by_serial_successor)                                                     \
    TEST_WAY(suite, name, by_dependent)                                                            \
    TEST_WAY(suite, name, by_dependent_member)                                                     \
    static void name(filch_queue queue, way_fn *way)
#define TEST_WAY(suite, name, way)                                                                 \
    TEST_BACKLOGS(suite, name##_##way)                                                             \
    {                                                                                              \
        name(queue, way);                                                                          \
    }

#endif
