/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* A pool's settings. */
#ifndef FILCH_PUBLIC_CONFIG_H
#define FILCH_PUBLIC_CONFIG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "hooks.h"

FILCH_BEGIN_DECLS

/** @brief The largest max_workers */
#define FILCH_MAX_WORKERS 32767
/** @brief For the spin setting: idle threads sleep at once */
#define FILCH_NO_SPIN (-1)

/** @brief Where tasks wait */
typedef enum filch_queue {
    /** FIFO if queue_capacity > 0 or the pool's size is given as 1, else STEALING. */
    FILCH_QUEUE_AUTO,
    /**
     * Unbounded, and the fastest: a lane per submitting thread, a Chase-Lev deque per worker. There
     * is no one order, but no task starves, and if each task from one outside thread blocks until
     * the one before it has finished, all finish.
     */
    FILCH_QUEUE_STEALING,
    /**
     * One order at each priority for all submitters, except for a new worker's first task and a
     * task run by its waiter. The capacity is exact, or unbounded.
     */
    FILCH_QUEUE_FIFO,
    /** No backlog: every task gets a thread. Full at max_workers unfinished tasks. */
    FILCH_QUEUE_HANDOFF,
} filch_queue;

/** @brief When a pool grows from core_workers towards max_workers */
typedef enum filch_growth {
    FILCH_GROW_AUTO,      /**< WHEN_FULL; but WHEN_BUSY if the queue is unbounded. */
    FILCH_GROW_WHEN_FULL, /**< Java's order: core, queue, max, reject. */
    FILCH_GROW_WHEN_BUSY, /**< Tomcat's order: core, an idle worker, max, queue, reject. */
} filch_growth;

/** @brief What a saturated pool does with a new task */
typedef enum filch_reject {
    /** Return FILCH_EFULL. */
    FILCH_REJECT_ABORT,
    /** Run it inside the submitting call, with no hooks, and counted only as rejected. */
    FILCH_REJECT_CALLER_RUNS,
    /** Drop the new task with notice, and return FILCH_OK. */
    FILCH_REJECT_DISCARD,
    /**
     * Drop the oldest queued task of the lowest priority with notice, and return FILCH_OK. If only
     * more urgent tasks or those held by groups wait, drop the new one. Not with
     * FILCH_QUEUE_HANDOFF.
     */
    FILCH_REJECT_DISCARD_OLDEST,
    /** Wait for room, uninterruptibly. The pool's own worker runs the task instead. */
    FILCH_REJECT_BLOCK,
    /** Ask hooks.reject. */
    FILCH_REJECT_CUSTOM,
} filch_reject;

/** @brief What filch_pool_shutdown() does with timers */
typedef enum filch_timers_on_shutdown {
    /** Java's default: one-shots still fire, periodic tasks are cancelled. */
    FILCH_TIMERS_KEEP_DELAYED,
    /** Cancel them all, except one-shots that are already due. */
    FILCH_TIMERS_CANCEL_ALL,
    /** Periodic tasks go on too, until they are cancelled or the pool is stopped or destroyed. */
    FILCH_TIMERS_KEEP_ALL,
} filch_timers_on_shutdown;

/** @brief A pool's settings. All zero is a stealing pool with a worker per available CPU. */
typedef struct filch_config {
    /** Copied. Threads are called name-N, with the name cut so that this fits 15 bytes. */
    const char *name;
    /**
     * Workers that stay when idle. If this and max_workers are both 0: as many as the affinity mask
     * and the cgroup CPU quota allow. Workers start as tasks arrive.
     */
    unsigned core_workers;
    /** From core_workers to FILCH_MAX_WORKERS. 0: core_workers. */
    unsigned max_workers;
    /** How long a worker beyond core_workers idles before it leaves. 0: 60 s. */
    int64_t keep_alive;
    /** Core workers leave after keep_alive too. */
    bool core_timeout;
    /** The most tasks that wait; running ones do not count. FIFO only. 0: unbounded. */
    size_t queue_capacity;
    /** Where tasks wait; see filch.h(3) for this and the next three. */
    filch_queue queue;
    /** When to start workers beyond core_workers. */
    filch_growth growth;
    /** What to do when saturated. */
    filch_reject reject;
    /** Which timers outlive a shutdown. */
    filch_timers_on_shutdown timers_on_shutdown;
    /** Workers beyond max_workers that stand in for blocked ones. 0: 256. */
    unsigned max_spares;
    /** The longest that an idle worker spins, while spinning pays. 0: 50 us; or FILCH_NO_SPIN. */
    int64_t spin;
    /** Bytes of stack for each thread, raised to leave at least 64 KiB. 0: the system's default. */
    size_t stack_size;
    /** Functions that the pool calls. */
    filch_hooks hooks;
    /** Zero. */
    uint64_t reserved[8];
} filch_config;

/**
 * @brief Count the CPUs that the caller may keep busy
 *
 * What its affinity mask and the cgroup CPU quota allow now, and so the size of a default pool that
 * it would make. It reads several files at each call.
 *
 * @return At least 1.
 */
unsigned filch_cpu_count(void);

/**
 * @brief Say why settings are refused
 *
 * Applies the checks of filch_pool_create(), and makes nothing.
 *
 * @return NULL if config is valid, or a static sentence that names the wrong field and why.
 */
const char *filch_config_check(const filch_config *config);

FILCH_END_DECLS

#endif
