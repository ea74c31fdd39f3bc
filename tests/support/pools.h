/* Making pools, and putting their workers where a test needs them. */
#ifndef FILCH_TESTS_POOLS_H
#define FILCH_TESTS_POOLS_H

#include "kit.h"

#include <filch.h>

/* Makes a pool from the fields of a filch_config. */
#define POOL(...) create_pool(&(filch_config){__VA_ARGS__})
filch_pool *create_pool(const filch_config *config);
/* A pool that refuses nothing: a hand-off pool grows beyond workers instead of queueing. */
filch_pool *roomy_pool(filch_queue queue, unsigned workers);
/* Starts all core workers, and returns the pool. */
filch_pool *prestarted(filch_pool *pool);
filch_group *create_group(filch_pool *pool, unsigned max_running);
filch_completions *create_completions(void);
filch_stats stats_of(filch_pool *pool);
filch_config config_of(filch_pool *pool);
/* How many of the first 64 workers are blocked in a wait that filch knows of. */
unsigned waiting_workers(filch_pool *pool);

/* Returns once count more workers are held by the gate. */
void occupy(filch_pool *pool, kit_gate *gate, unsigned count);
/* Runs body(pool) as a task, and waits for it. */
void on_worker(filch_pool *pool, void (*body)(filch_pool *pool));
/* Does that on a new pool of one worker, and destroys the pool. */
void on_only_worker(filch_queue queue, void (*body)(filch_pool *pool));

/* For hooks.create_thread: fails once threads_left is used up. */
extern atomic_int threads_left;
int rationed_thread(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                    void *(*start)(void *), void *start_arg);
/* The reverse: fails until refusals_left is used up. */
extern atomic_int refusals_left;
int refuse_some(void *ctx, pthread_t *thread, const pthread_attr_t *attr, void *(*start)(void *),
                void *start_arg);

#endif
