/* A pool's record. Each part belongs to the file that its header names. */
#ifndef FILCH_POOL_RECORD_H
#define FILCH_POOL_RECORD_H

#include "atomics/ctl.h"
#include "pool/callback_threads.h"
#include "pool/held.h"
#include "pool/reclaim.h"
#include "pool/shutdown.h"
#include "pool/spares.h"
#include "pool/threads.h"
#include "pool/timer_thread.h"
#include "pool/workers.h"
#include "sched/sched.h"

struct filch_pool {
    /* Read for each task, and seldom written. &ctl is the key for a change of state. */
    OWN_LINE struct ctl ctl;
    /* Workers known to exist and not retiring. It may lag, even below zero, but never leads. */
    ATOMIC(int) live;
    ATOMIC(unsigned) watchers; /* liveness.h */
    ATOMIC(unsigned) observed; /* probe.h, like the next */
    ATOMIC(struct probe *) probe;
    ATOMIC(filch_reject) reject;
    int64_t spin_limit;
    struct life_cycle life_cycle;

    struct sched sched;
    struct held held;
    struct timer_thread timer_thread;
    struct workers workers;
    struct spares spares;
    struct threads threads;
    struct callback_threads callback_threads;
    struct reclaimer reclaimer;

    ATOMIC(unsigned) producers_asleep; /* reject.c */
    ATOMIC(uint64_t) most_accepted;    /* stats.c */
    filch_config config;               /* as resolved at creation */
    ATOMIC(unsigned) cpus;             /* 0 until needed */
    const struct process *process;
    struct link in_process;
};

static ALWAYS_INLINE enum run_state pool_state(filch_pool *pool)
{
    return ctl_load(&pool->ctl).state;
}

/* What every call that takes a pool answers before it touches a lock. */
static ALWAYS_INLINE filch_status pool_check(filch_pool *pool)
{
    return !pool ? FILCH_EINVAL : pool_state(pool) == FORKED ? FILCH_EFORKED : FILCH_OK;
}

/* The same, for the calls that only a pool's owner may make. */
static inline filch_status pool_check_owned(filch_pool *pool)
{
    filch_status status = pool_check(pool);
    return !status && pool->life_cycle.is_shared ? FILCH_EINVAL : status;
}

/* For a program's ThreadSanitizer: what came before a submission, and what a task has done. */
static inline const void *pool_submissions(filch_pool *pool)
{
    return &pool->sched;
}

static inline const void *pool_results(filch_pool *pool)
{
    return &pool->watchers;
}

#endif
