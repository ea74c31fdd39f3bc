/* Starting, joining and excluding threads, and the calling thread's own settings. */
#ifndef FILCH_OS_THREAD_H
#define FILCH_OS_THREAD_H

#include "atomics/atomic.h"
#include "os/traits.h"

#include <pthread.h>

typedef int thread_create_fn(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                             void *(*start)(void *), void *start_arg);

struct thread_factory {
    thread_create_fn *create; /* NULL: pthread_create */
    void *ctx;
    size_t stack_size;           /* 0: the system's */
    const struct traits *traits; /* NULL: the starter's */
};

bool filch_thread_start(const struct thread_factory *factory, pthread_t *thread,
                        void *(*start)(void *), void *arg);
/* Not a cancellation point. */
void filch_thread_join(pthread_t thread);
/* False if it has not ended yet. */
bool filch_thread_try_join(pthread_t thread);
void filch_thread_detach(pthread_t thread);
/* No user code runs under one of these. */
void filch_mutex_lock(pthread_mutex_t *mutex);

static inline void mutex_unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
}

/* Calls this thread prefix-suffix, cutting the prefix to fit. */
void filch_thread_name(const char *prefix, const char *suffix);
/* Whether the caller's frame lies within so many bytes below that address. */
static inline bool stack_is_below(uintptr_t floor, size_t bytes)
{
    return floor - (uintptr_t)__builtin_frame_address(0) < bytes;
}

/* Whether too little of this thread's stack is left to run another task on it. Never on a
 * coroutine's. */
bool filch_thread_stack_is_low(void);

#endif
