/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* A pool's counts, sampled times and Prometheus metrics. */
#ifndef FILCH_PUBLIC_STATS_H
#define FILCH_PUBLIC_STATS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base.h"
#include "status.h"

FILCH_BEGIN_DECLS

/**
 * @brief A pool's counts
 *
 * They are exact at rest: with no call in progress and no task starting or ending.
 */
typedef struct filch_stats {
    unsigned workers;     /**< Workers now. */
    unsigned active;      /**< Workers that are running a task. */
    unsigned largest;     /**< The most workers there have been at once. */
    uint64_t queued;      /**< Tasks that wait for a worker, or for their group's cap. */
    uint64_t scheduled;   /**< Timers not yet due, and tasks that wait for prerequisites. */
    uint64_t accepted;    /**< Tasks taken in, discarded ones included. */
    uint64_t completed;   /**< Runs that ended; each run of a periodic task. */
    uint64_t failed;      /**< Runs that returned non-zero or ended their thread. */
    uint64_t dropped;     /**< Accepted tasks that never started. */
    uint64_t rejected;    /**< Submissions that met EFULL, ESHUTDOWN or the policy. */
    uint64_t steals;      /**< Tasks and forks taken from another thread. */
    uint64_t parks;       /**< Times that a worker went to sleep. */
    uint64_t queued_low;  /**< Those of queued whose priority is FILCH_PRIORITY_LOW. */
    uint64_t queued_high; /**< Those of queued whose priority is FILCH_PRIORITY_HIGH. */
    uint64_t reserved[6]; /**< Zero. */
} filch_stats;

/**
 * @brief Read a pool's counts
 *
 * Fills in stats without stopping the pool, so under load the fields are from slightly different
 * moments. A task is counted before its future reads done. Joins and loops are not counted as
 * tasks.
 */
void filch_pool_stats(filch_pool *pool, filch_stats *stats);

/**
 * @brief Switch the sampling of queue waits and run times on or off
 *
 * Each thread samples at random: every task while tasks are further apart than about 250 us, and
 * one in many thousands while they take nanoseconds. A sample is weighted by the tasks that it
 * stands for. Switching on forgets earlier samples, even if it was on already; switching off keeps
 * them. A busy worker notices within 256 tasks.
 *
 * @retval FILCH_OK switched
 * @retval FILCH_EINVAL pool is NULL
 * @retval FILCH_ENOMEM out of memory
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_set_sampling(filch_pool *pool, bool on);

/** @brief A distribution of times, estimated from samples. All zero if there are none. */
typedef struct filch_percentiles {
    uint64_t samples;     /**< Tasks that were timed. */
    uint64_t tasks;       /**< About how many tasks they stand for. */
    int64_t mean;         /**< The average. */
    int64_t p50;          /**< The median. Percentiles are rounded up, by 1/16 at most. */
    int64_t p90;          /**< 90% took no longer. */
    int64_t p99;          /**< 99% took no longer. */
    int64_t p999;         /**< 99.9% took no longer. */
    int64_t max;          /**< The longest sample. */
    uint64_t reserved[4]; /**< Zero. */
} filch_percentiles;

/**
 * @brief Read the percentiles of queue wait and run time
 *
 * They cover the time since filch_pool_set_sampling() last switched sampling on. Either pointer may
 * be NULL. Each time includes one reading of the clock.
 *
 * A queue wait lasts from submission to start. It is not sampled for a task with a delay, a period
 * or prerequisites, for one from filch_group_execute(), or for a plain task that starts a worker. A
 * run time includes hooks.before, and any task that this one runs while it waits; the latter gets
 * no sample of its own. Joins and loops are not tasks.
 */
void filch_pool_percentiles(filch_pool *pool, filch_percentiles *queue_wait,
                            filch_percentiles *run_time);

/**
 * @brief Write pools' statistics as Prometheus text
 *
 * Writes filch_pool_stats() for each of pools[0] to pools[count - 1] and, for those that have ever
 * sampled, histograms of queue wait and run time. Give all pools in one call, for a metric may be
 * described only once in a page. The label `pool` is the pool's name; a second and later pool of
 * one name also has `nth`, from 2. The stream is treated as by filch_pool_write_snapshot().
 *
 * @retval FILCH_OK written
 * @retval FILCH_EINVAL stream or a pool is NULL, or pools is NULL and count is not 0
 * @retval FILCH_ENOMEM out of memory; nothing was written
 * @retval FILCH_EIO the stream is in error
 * @retval FILCH_EFORKED a pool was inherited through fork()
 */
filch_status filch_write_metrics(filch_pool *const *pools, size_t count, FILE *stream);

FILCH_END_DECLS

#endif
