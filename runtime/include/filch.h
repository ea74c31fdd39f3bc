/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/**
 * @file
 * @brief A lock-free executor for C
 *
 * Make a pool with filch_pool_create(), give it work with filch_execute() or filch_submit(), and
 * end it with filch_pool_destroy(). Build with `pkg-config --cflags --libs filch`.
 *
 * Five rules hold everywhere:
 *
 * 1. An error from a submitting call means that the task will never run and nothing is called
 *    back: the caller still owns arg. FILCH_OK means exactly one fate: run, or dropped with notice.
 * 2. No future, group or invoke call reports a task as over while its function is still running.
 * 3. A waiting thread runs only work that it is waiting for, never an unrelated task. A wait with
 *    a finite timeout runs nothing.
 * 4. Zero in a struct field means the default. Start from a zeroed struct and leave its reserved
 *    fields zero, so that it can grow without an ABI break.
 * 5. Times are relative int64_t nanoseconds on the monotonic clock; deadlines made from them
 *    saturate. A wait with a timeout <= 0 polls, and no wait times out early.
 *
 * A call that returns a status gives FILCH_EINVAL for a NULL pool, future, group or queue.
 *
 * Threads: unless its page says otherwise, any thread may make any call at any time, tasks, hooks
 * and cleanups included. No call is for signal handlers, and no wait is a cancellation point. A
 * handle must be valid for the whole call. What a thread wrote before submitting is visible to the
 * task, and what the task wrote is visible to whoever has waited for it.
 *
 * Waits inside tasks: an untimed wait for the pool's own work (future, group, invoke, join, loop)
 * completes at any pool size, for the waiter runs that work. During any other wait except
 * filch_sleep(), a spare worker stands in while work is queued, and takes the awaited work first.
 * For a wait for room, or for another pool from one of a given size, it comes only when the pool
 * has stalled for 10 ms, doubled for each such spare. Near its stack's limit a waiter leaves the
 * task to a spare; with none to be had it cancels that task and returns FILCH_ENOMEM. A task that
 * ends its thread also fails each waiter that was running it.
 *
 * Callbacks: cleanups, notices and a group's done run with no lock held, after all that the same
 * event ends reads done, and hold up no deadline. They may make any call; an untimed wait for what
 * the callback itself holds up returns FILCH_EDEADLK.
 *
 * The host program: filch never prints, aborts or installs a signal handler. A process may exit,
 * and a task may fork, while pools run. In the child of fork(), every call that returns a status on
 * an inherited pool or group returns FILCH_EFORKED, destroy included; but joins and loops run in
 * the caller, and shutdown does nothing. The same goes for an inherited completion queue. The child
 * can make new pools. If a worker's task forks, and returns in the child, that thread ends as by
 * pthread_exit(). One side of a join or loop that forks must exec or exit.
 *
 * Threads' traits: a task runs as on a thread that the pool's creator made: with its affinity,
 * scheduling policy, nice value, floating-point mode, timer slack and signal mask as they were at
 * creation, whoever submits first. SIGPIPE is blocked as well, and so is whatever the thread that
 * starts a worker blocks; fault signals never are. So block the signals that you take by sigwait()
 * or signalfd() before the first submission.
 */
#ifndef FILCH_H
#define FILCH_H

/* Basics */
#include "filch/base.h"
#include "filch/clock.h"
#include "filch/status.h"

/* Pools */
#include "filch/config.h"
#include "filch/hooks.h"
#include "filch/pool.h"

/* Tasks */
#include "filch/completions.h"
#include "filch/current.h"
#include "filch/execute.h"
#include "filch/future.h"
#include "filch/group.h"
#include "filch/invoke.h"
#include "filch/parallel.h"
#include "filch/promise.h"
#include "filch/task.h"

/* Seeing inside */
#include "filch/snapshot.h"
#include "filch/stats.h"
#include "filch/trace.h"

#endif
