/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Deterministic simulation, for a program's tests. Only filch-sim has it. */
#ifndef FILCH_PUBLIC_SIM_H
#define FILCH_PUBLIC_SIM_H

#include <stdint.h>
#include <stdio.h>

#include "../filch.h"

FILCH_BEGIN_DECLS

/** @brief A simulation's settings. All zero is seed 0 on 4 CPUs, with no report and no limit. */
typedef struct filch_simulation {
    /** Chooses the schedule. With the same build of filch-sim, the same seed gives the same run. */
    uint64_t seed;
    /** What filch_cpu_count() says inside. 0: 4. */
    unsigned cpus;
    /** After a failure, gets the seed and a snapshot of every pool; or NULL. */
    FILE *report;
    /** Virtual time after which it fails. It ends a deadlock beside a periodic task. 0: none. */
    int64_t time_limit;
    /** Zero. */
    uint64_t reserved[4];
} filch_simulation;

/**
 * @brief Run a test on virtual time, with a schedule that a seed decides
 *
 * Include <filch/sim.h>, and link filch-sim in place of filch. simulation may be NULL.
 *
 * It calls test(arg) on a new thread. That thread, and those of every pool that is made inside, run
 * one at a time and on one CPU. When nothing can run, the clock jumps to within 1 us after the next
 * deadline. Each filch call takes up to 1 us of virtual time and may change threads, so polling
 * loops end; other code takes no time.
 *
 * The code under test needs no change, unless it makes threads, reads a clock other than
 * filch_now(), blocks or spins without calling filch, as on a semaphore or on filch's descriptors,
 * or holds a contended lock across a filch call.
 *
 * Simulations in different threads are independent, and outside one filch-sim is an ordinary filch.
 * A pool or group from the other side of that boundary is taken for NULL, and a future or
 * completion queue may cross it only once its tasks are done. After a failure the threads stay
 * asleep for good, and keep their memory.
 *
 * @retval FILCH_OK test returned, and left no pool
 * @retval FILCH_EINVAL it left a pool; or test is NULL, a setting is wrong, or this is inside one
 * @retval FILCH_EDEADLK every thread waits, and no deadline is left
 * @retval FILCH_ETIMEDOUT time_limit passed
 * @retval FILCH_ENOMEM out of memory; test was not called
 * @retval FILCH_ETHREAD no thread could be started; test was not called
 */
filch_status filch_simulate(const filch_simulation *simulation, filch_run_fn *test, void *arg);

FILCH_END_DECLS

#endif
