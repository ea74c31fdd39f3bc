/* For tests that need one pool, one gate and one latch: globals, and shorthand that uses them. */
#ifndef FILCH_TESTS_SCENE_H
#define FILCH_TESTS_SCENE_H

#include "test.h"

extern filch_pool *pool;
extern kit_gate gate;
extern kit_latch ran;

void submit(unsigned count, filch_run_fn *run, void *arg);
/* Runs an empty task with a future. Its worker is promised to be free when this returns. */
void submit_and_join(void);
/* Opens `gate`, and waits until the pool is idle. */
void drain(void);
/* Opens `gate`, and destroys the pool. */
void finish(void);
/* Shuts the pool down, opens `gate`, and waits for termination. */
void terminate(void);

#endif
