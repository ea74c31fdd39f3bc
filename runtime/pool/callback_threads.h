/*
 * Where the callbacks of deadlines run. The timer thread cannot afford to, and the workers may all
 * be busy or be what the callbacks wait for. One thread comes when there are any, and a further one
 * whenever callbacks have waited for 10 ms with none being taken.
 */
#ifndef FILCH_POOL_CALLBACK_THREADS_H
#define FILCH_POOL_CALLBACK_THREADS_H

#include "atomics/lock.h"
#include "pool/ending.h"

struct callback_threads {
    struct lock lock;
    struct deferred_list waiting; /* its address is the key for a callback, or for the end */
    unsigned threads;
    int64_t unserved_since; /* 0 if one has been taken since the last look */
};

/* Takes the callbacks of an ending with no steps left. The pool has an item open, and a timer
 * thread. */
void filch_callbacks_hand_over(filch_pool *pool, struct ending *ending);
/* For the timer thread. Returns when it is next due. */
int64_t filch_callbacks_tend(filch_pool *pool);

#endif
