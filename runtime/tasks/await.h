/* Waiting for tasks. Awaited work goes first: the waiter runs it, or else its stand-in does. */
#ifndef FILCH_TASKS_AWAIT_H
#define FILCH_TASKS_AWAIT_H

#include "tasks/help.h"

enum running {
    RUNS_IF_UNTIMED,
    RUNS_IF_NO_SPARE, /* and untimed */
    NEVER_RUNS
};

struct awaited {
    bool (*is_over)(void *arg, bool sleepy); /* as is_ready of struct wait */
    enum help (*help)(void *arg, struct helper *helper);
    void *arg;
    const void *key;
    const filch_pool *pool; /* of the work; only compared, for it may be gone */
    int64_t deadline;
    int64_t spin_limit;
    unsigned spin_gap;
    bool interruptible;
    enum running running;
    struct waiting shown;
};

/* FILCH_OK, FILCH_ETIMEDOUT, FILCH_EINTR, FILCH_EDEADLK; or FILCH_ENOMEM once it is over. */
filch_status filch_await(const struct awaited *awaited);

/* The same for one future. The model gives the deadline and the like, and may widen the help. */
filch_status filch_future_await(filch_future *future, const struct awaited *model);

#endif
