/* Workers' records, indexes and threads; and the settings that decide how long they stay. */
#ifndef FILCH_POOL_WORKERS_H
#define FILCH_POOL_WORKERS_H

#include "atomics/slot.h"
#include "base/indexes.h"
#include "base/list.h"
#include "sched/level.h"

struct worker;

struct start_arguments {
    struct task first; /* run is NULL if it has none */
    enum level level;
    bool searches; /* it is the one that is_starting stands for */
};

enum added {
    ADDED,
    AT_LIMIT,
    NO_INDEX,
    NO_THREAD
};

struct workers {
    OWN_LINE ATOMIC(bool) is_starting; /* one is on its way to search */
    ATOMIC(unsigned) unstopped;        /* threads whose worker_stop has yet to return */
    ATOMIC(unsigned) largest;
    ATOMIC(unsigned) on_stand_by; /* a relaxed hint */
    /* Relaxed: the lock keeps the pair together, and a nudge publishes it. */
    ATOMIC(int64_t) keep_alive;
    ATOMIC(bool) core_timeout;

    pthread_mutex_t lock; /* for what follows, and for live changes; never held across user code */
    struct indexes indexes;
    unsigned index_limit;
    bool index_wanted;
    struct link standing_by;
};

/* For a worker that ctl counts already: a spare that stands by, or else a record and a thread. */
enum added filch_workers_provide(filch_pool *pool, struct start_arguments start,
                                 void *(*main)(void *worker));
/* Whether it would have to start a thread, and it is too soon after a failure. */
bool filch_workers_must_back_off(filch_pool *pool);
/* Whether somebody has found no index, and none has come free since. */
bool filch_workers_await_index(struct workers *workers);

/* For a worker that has retired as one too many. True if it has been made a worker again. */
bool filch_worker_stand_by(struct worker *worker);
/* A new thread takes over the record, with the tasks in its batch. False if none can start. */
bool filch_worker_replace(struct worker *worker, void *(*main)(void *worker));
/* For its thread, which is ending. */
void filch_worker_give_back(struct worker *worker);

/* Waits until a worker is known to exist, starting one if need be. The caller has a hold. */
filch_status filch_pool_ensure_worker(filch_pool *pool);

#endif
