/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Functions of the user's that a pool calls. */
#ifndef FILCH_PUBLIC_HOOKS_H
#define FILCH_PUBLIC_HOOKS_H

#include <pthread.h>
#include <stdint.h>

#include "base.h"
#include "status.h"

FILCH_BEGIN_DECLS

/** @brief What a hook is told about a task. Valid during the hook's call only. */
typedef struct filch_task_info {
    filch_run_fn *run;    /**< Exactly one of run and call is set. */
    filch_call_fn *call;  /**< Exactly one of run and call is set. */
    void *arg;            /**< As submitted. */
    const char *name;     /**< The task's name, or NULL. */
    uint64_t reserved[2]; /**< Zero. */
} filch_task_info;

/**
 * @brief Functions that a pool calls. Each may be NULL; all are fixed at creation.
 *
 * Several threads may be in a hook at once. A hook may call filch. One that blocks holds its
 * worker.
 */
typedef struct filch_hooks {
    /** The first argument of every hook. Keep it valid until the pool is destroyed. */
    void *ctx;
    /**
     * Java's ThreadFactory, with the contract of pthread_create(): 0 and a joinable thread, or an
     * error number. Every thread of the pool, the timer's too, comes from here, and has the traits
     * of the pool's creator unless this sets others. Unlike the other hooks, it must not call filch
     * on its own pool.
     */
    int (*create_thread)(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                         void *(*start)(void *), void *start_arg);
    /** On a new worker, before its first task. index is its filch_worker_index(). */
    void (*worker_start)(void *ctx, unsigned index);
    /** On a worker that leaves. Its index is free again once this returns. */
    void (*worker_stop)(void *ctx, unsigned index);
    /** On the worker, before each run of a submitted task. Joins and loops call no hooks. */
    void (*before)(void *ctx, const filch_task_info *task);
    /**
     * On the worker, after each run. error is what the task returned: 0 for a plain task, and -1 if
     * it ended its thread.
     */
    void (*after)(void *ctx, const filch_task_info *task, int error);
    /**
     * The only notice for an accepted plain task that will never start, called on the thread that
     * drops it; arg is the user's again. A filch_call_fn task gets its notice through its future
     * and its cleanup instead.
     */
    void (*dropped)(void *ctx, filch_run_fn *run, void *arg);
    /**
     * For FILCH_REJECT_CUSTOM, on the submitting thread. Either call run(arg) or pass it to another
     * filch pool, and return FILCH_OK; or return the error for the submitter. For a task with a
     * future, run and arg are opaque.
     */
    filch_status (*reject)(void *ctx, filch_run_fn *run, void *arg);
    /** Once, when no worker or task is left, before the pool reads FILCH_TERMINATED. */
    void (*terminated)(void *ctx);
    /** Zero. */
    uint64_t reserved[8];
} filch_hooks;

FILCH_END_DECLS

#endif
