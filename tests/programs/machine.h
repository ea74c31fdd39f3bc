/* The simulated machine: its clock and threads, and the shortages and stalls that it inflicts. */
#ifndef FILCH_TESTS_MACHINE_H
#define FILCH_TESTS_MACHINE_H

#include "programs/program.h"

#include <pthread.h>
#include <stdatomic.h>

/* Inside the simulation, before any other filch call. */
void machine_start(const struct op *op, uint64_t seed);
/* Requires that all memory has been given back, and returns a digest of the schedule. */
uint64_t machine_stop(void);

/* These two take no time, and change no threads. */
int64_t machine_now(void);
void machine_wake(atomic_uint *word);
/* Blocks outside filch while the word holds that value. */
void machine_wait(atomic_uint *word, unsigned value);

pthread_t machine_spawn(void *(*start)(void *), void *arg);
void machine_join(pthread_t thread);
/* For hooks.create_thread. */
int machine_create_thread(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                          void *(*start)(void *), void *arg);

/* Whether this thread runs at that priority, which no public call tells. */
bool machine_runs_at(int64_t priority);

bool machine_has_stalled_thread(void);
/* Those of up to 512 bytes, which tasks, groups and their queues are. */
long machine_small_allocations(void);

#endif
