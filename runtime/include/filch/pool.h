/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* A pool's life cycle: making, changing and ending it. */
#ifndef FILCH_PUBLIC_POOL_H
#define FILCH_PUBLIC_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base.h"
#include "clock.h"
#include "config.h"
#include "status.h"

FILCH_BEGIN_DECLS

/** @brief A pool's run state. It only advances. */
typedef enum filch_state {
    FILCH_RUNNING,   /**< Accepts tasks. */
    FILCH_SHUTDOWN,  /**< Refuses new tasks, and runs those that it has. */
    FILCH_STOP,      /**< Refuses new tasks, drops waiting ones, and interrupts running ones. */
    FILCH_TIDYING,   /**< No task or worker is left; hooks.terminated is running. */
    FILCH_TERMINATED /**< All that remains is filch_pool_destroy(). */
} filch_state;

/**
 * @brief Make a pool
 *
 * config is copied; NULL means all defaults. The pool has no threads until tasks arrive or
 * filch_pool_prestart() is called, and uses no CPU while idle. The caller owns *pool, and ends it
 * with filch_pool_destroy().
 *
 * @retval FILCH_OK *pool is set
 * @retval FILCH_EINVAL pool is NULL, or config is wrong: filch_config_check() says how
 * @retval FILCH_ENOMEM out of memory
 *
 * @note The pool's threads get the caller's affinity, scheduling, floating-point mode and signal
 * mask as they are now; see filch.h(3).
 */
filch_status filch_pool_create(const filch_config *config, filch_pool **pool);

/**
 * @brief Make a pool with a fixed number of workers
 *
 * Java's newFixedThreadPool and, as every pool can schedule, newScheduledThreadPool. The queue is
 * unbounded. It steals, unless workers is 1; for Java's order give FILCH_QUEUE_FIFO to
 * filch_pool_create().
 *
 * @retval FILCH_OK *pool is set; end it with filch_pool_destroy()
 * @retval FILCH_EINVAL pool is NULL, or workers is 0 or above FILCH_MAX_WORKERS
 * @retval FILCH_ENOMEM out of memory
 */
filch_status filch_pool_create_fixed(unsigned workers, filch_pool **pool);

/**
 * @brief Make a pool that runs one task at a time, in order
 *
 * Java's newSingleThreadExecutor and newSingleThreadScheduledExecutor: one worker, an unbounded
 * FIFO and no spares. It can be resized, and then stays FIFO.
 *
 * @retval FILCH_OK *pool is set; end it with filch_pool_destroy()
 * @retval FILCH_EINVAL pool is NULL
 * @retval FILCH_ENOMEM out of memory
 */
filch_status filch_pool_create_single(filch_pool **pool);

/**
 * @brief Make a pool that gives every task a thread
 *
 * Java's newCachedThreadPool, for tasks that block: no core workers, up to FILCH_MAX_WORKERS, no
 * backlog, and a keep-alive of 60 s.
 *
 * @retval FILCH_OK *pool is set; end it with filch_pool_destroy()
 * @retval FILCH_EINVAL pool is NULL
 * @retval FILCH_ENOMEM out of memory
 */
filch_status filch_pool_create_cached(filch_pool **pool);

/**
 * @brief Read a pool's current settings
 *
 * Fills in config, with the defaults resolved and live changes applied. Its name belongs to the
 * pool, and is valid until the pool is destroyed.
 */
void filch_pool_config(filch_pool *pool, filch_config *config);

/**
 * @brief Change the core and maximum worker counts together
 *
 * Here zero is zero, not a default. A backlog gets the new workers at once. Workers above the new
 * maximum leave when idle or once the tasks that they have claimed are done; those above the new
 * core leave after the keep-alive. No running task is interrupted.
 *
 * @retval FILCH_OK both are changed
 * @retval FILCH_EINVAL max_workers is 0, below core_workers or above FILCH_MAX_WORKERS; no change
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_resize(filch_pool *pool, unsigned core_workers, unsigned max_workers);

/**
 * @brief Change how long idle workers stay
 *
 * Here zero is zero: workers beyond the core leave as soon as they are idle. With core_timeout,
 * core workers leave too. The change reaches workers that are already waiting.
 *
 * @retval FILCH_OK both are changed
 * @retval FILCH_EINVAL keep_alive is negative, or is 0 with core_timeout; no change
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_set_keep_alive(filch_pool *pool, int64_t keep_alive, bool core_timeout);

/**
 * @brief Change the capacity of a bounded pool
 *
 * Lowering it drops nothing: the queue is full until enough tasks have left. Raising it lets
 * waiting submitters in.
 *
 * @retval FILCH_OK changed
 * @retval FILCH_EINVAL capacity is 0, or the pool was made without a queue_capacity
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_set_capacity(filch_pool *pool, size_t capacity);

/**
 * @brief Change the rejection policy
 *
 * It applies to later submissions. DISCARD_OLDEST does not go with a hand-off queue, and CUSTOM
 * needs hooks.reject.
 *
 * @retval FILCH_OK changed
 * @retval FILCH_EINVAL reject is no policy, or does not suit this pool
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_set_reject(filch_pool *pool, filch_reject reject);

/**
 * @brief Start core workers ahead of the first tasks
 *
 * Stops at at_most, at core_workers, or when a thread cannot be made.
 *
 * @return How many workers this call started.
 */
unsigned filch_pool_prestart(filch_pool *pool, unsigned at_most);

/**
 * @brief Read a pool's run state
 *
 * @return FILCH_RUNNING, FILCH_SHUTDOWN, FILCH_STOP, FILCH_TIDYING or FILCH_TERMINATED. A pool
 * moves through them in that order only. One inherited through fork() reads FILCH_TERMINATED.
 */
filch_state filch_pool_state(filch_pool *pool);

/**
 * @brief Wait until nothing is queued or running
 *
 * Tasks' own children count; timers not yet due and tasks awaiting prerequisites do not. On success
 * the tasks' futures are done, the notices given, and the cleanups of futures that nobody holds
 * have returned. The pool stays open, so other threads' submissions can prolong the wait. To wait
 * for some tasks only, use a group.
 *
 * @retval FILCH_OK the pool was idle
 * @retval FILCH_EINVAL pool is NULL
 * @retval FILCH_ETIMEDOUT timeout passed first
 * @retval FILCH_EINTR the caller is a task, and was interrupted
 * @retval FILCH_EDEADLK an untimed wait from one of this pool's tasks
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_wait_idle(filch_pool *pool, int64_t timeout);

/**
 * @brief Refuse new tasks, and let accepted ones finish
 *
 * Does not wait, interrupts nothing, and may be repeated. timers_on_shutdown decides which timers
 * stay. A submission that races with it is either refused or run.
 *
 * @note As in Java, the tasks' own submissions are refused too. To let a tree of tasks finish, call
 * filch_pool_wait_idle() first, or just filch_pool_destroy().
 */
void filch_pool_shutdown(filch_pool *pool);

/**
 * @brief Refuse new tasks, drop waiting ones, and interrupt running ones
 *
 * Each dropped task gets its notice, on the thread that drops it, so mostly inside this call: a
 * plain task through hooks.dropped, any other through its future and its cleanup. The call does not
 * wait for running tasks. They, the caller included, read true from filch_interrupted(); one that
 * ignores this delays termination.
 *
 * @return How many tasks this call dropped. Workers drop those that were in transit, so the total
 * is the dropped count of filch_pool_stats() at termination.
 */
size_t filch_pool_shutdown_now(filch_pool *pool);

/**
 * @brief Wait until a pool has terminated
 *
 * Starts no shutdown itself. On success no task is left, and hooks.terminated has returned.
 *
 * @retval FILCH_OK the state is FILCH_TERMINATED
 * @retval FILCH_EINVAL pool is NULL
 * @retval FILCH_ETIMEDOUT timeout passed first
 * @retval FILCH_EINTR the caller is a task, and was interrupted
 * @retval FILCH_EDEADLK an untimed wait from one of this pool's tasks
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_await_termination(filch_pool *pool, int64_t timeout);

/**
 * @brief Finish a pool's work, join its threads and free it
 *
 * A pool that is still running first drains, tasks' own children included, and is then shut down:
 * filch_execute() followed by destroy loses nothing. Periodic tasks are cancelled in any state,
 * those submitted during the drain too. The wait is uninterruptible.
 *
 * Call it once, after destroying the pool's groups. From then on only the pool's own tasks and
 * hooks may start a call on it. A filch_execute() whose task has already run may still be
 * returning on another thread. Futures outlive their pool.
 *
 * @retval FILCH_OK the pool is gone, and so are its threads
 * @retval FILCH_EINVAL pool is NULL, or is the shared one
 * @retval FILCH_EDEADLK called from the pool's own worker; nothing is freed
 * @retval FILCH_EFORKED the pool was inherited through fork(); nothing is freed
 *
 * @note Destroy waits for a one-shot timer, however distant. Cancel it first, call
 * filch_pool_shutdown_now(), or make the pool with FILCH_TIMERS_CANCEL_ALL.
 */
filch_status filch_pool_destroy(filch_pool *pool);

/**
 * @brief Destroy a pool without waiting for it
 *
 * filch_pool_destroy() on a thread of its own, for event loops and for the pool's own tasks. That
 * thread calls done(arg), unless done is NULL, once no task or hook of the pool will run again. For
 * a NULL, inherited or shared pool this does nothing, and done is not called.
 *
 * @note If no thread can be had at all, the pool's own worker shuts the pool down at once, so that
 * a worker which ends can do the rest; one of its callbacks keeps trying; and any other caller
 * waits as in filch_pool_destroy().
 */
void filch_pool_release(filch_pool *pool, filch_run_fn *done, void *arg);

/**
 * @brief The process's one default pool
 *
 * It is for libraries, so that each need not bring a thread for every core. It is made on first
 * use, and again in a forked child. It has the main thread's affinity and scheduling, and the size
 * that goes with them. Its threads block every signal but the faults, so a task that starts a
 * program should give it a mask of its own, as with POSIX_SPAWN_SETSIGMASK.
 *
 * Nobody owns it: the shutdowns and filch_pool_release() do nothing, and filch_pool_destroy() and
 * the setters return FILCH_EINVAL. It can be observed like any other. Wait for your own work with
 * futures or a group, since filch_pool_wait_idle() waits for everyone's.
 *
 * @return The pool, or NULL without memory.
 */
filch_pool *filch_pool_shared(void);

FILCH_END_DECLS

#endif
