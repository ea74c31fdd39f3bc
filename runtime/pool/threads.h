/* All of a pool's threads: starting them, trying again when that fails, and joining them. */
#ifndef FILCH_POOL_THREADS_H
#define FILCH_POOL_THREADS_H

#include "atomics/slot.h"
#include "filch.h"
#include "os/thread.h"

struct threads {
    struct thread_factory factory;
    struct traits traits; /* the creator's */
    /* Relaxed: these only set the pace of retries, and each change comes with a wake-up. */
    ATOMIC(unsigned) failures; /* of workers' threads, in a row */
    ATOMIC(int64_t) retry_at;
    ATOMIC(bool) wants_retry; /* also the key for that */

    struct task when_released;

    pthread_mutex_t lock;
    unsigned running;
    bool has_exited, wants_reaper;
    pthread_t last_exited;
};

/* The caller has no lock, since the factory is user code. */
bool filch_pool_start_thread(filch_pool *pool, void *(*start)(void *), void *arg);
/* For one that is no worker: names it, and calls serve as something that the pool waits for. */
void filch_serve_pool(filch_pool *pool, const char *role, void (*serve)(filch_pool *pool));
/* That thread's last access to the pool. */
void filch_pool_end_thread(filch_pool *pool);
/* For a released pool that could get no thread: the next of its own to end destroys it. */
void filch_threads_want_reaper(struct threads *threads);
/* For destroy, once they have all been told to end. */
void filch_pool_join_threads(filch_pool *pool);

static inline bool threads_are_short(struct threads *threads)
{
    return LOAD(threads->failures, relaxed) > 0;
}

static inline const void *retry_key(const struct threads *threads)
{
    return &threads->wants_retry;
}

void filch_threads_note_start(struct threads *threads, bool has_started);
/* After a few failures in a row, workers' threads are tried at growing intervals. */
bool filch_threads_back_off(struct threads *threads);

/* Work waits for a worker that could not start. The timer thread retries, or a waiter, or the
 * caller. */
void filch_pool_retry_later(filch_pool *pool);
/* Retries if that is due. Returns when it next is. */
int64_t filch_pool_retry_workers(filch_pool *pool);
/* Retries for a while if nobody else can, every worker being blocked outside filch. */
void filch_pool_retry_in_place(filch_pool *pool);

#endif
