/* The one way that a call waits: a short spin, then a sleep that a spare may stand in for. */
#ifndef FILCH_POOL_WAIT_H
#define FILCH_POOL_WAIT_H

#include "pool/worker.h"

enum {
    WAIT_KEYS = 5
};

struct wait {
    /* If sleepy, a sleep follows a false result: it must first ask for a wake-up on a key. */
    bool (*is_ready)(void *arg, bool sleepy);
    void *arg;
    const void *keys[WAIT_KEYS]; /* the unused ones are NULL */
    const filch_pool *pool;      /* whose work or room it waits for; only compared */
    int64_t deadline;
    const int64_t *next_look; /* when is_ready is to be called even with no wake-up; or NULL */
    int64_t spin_limit;
    unsigned spin_gap; /* 0: the shortest */
    bool interruptible;
    bool no_stand_in;
    struct waiting shown; /* in a snapshot */
};

/* FILCH_OK, FILCH_ETIMEDOUT or FILCH_EINTR. Never touches a key's object. */
filch_status filch_wait(const struct wait *wait);

#endif
