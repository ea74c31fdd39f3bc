/*
 * Giving memory back after a burst.
 *
 * Queue memory is emptied at once, but unmapping it must wait for a grace period, which the
 * program's own readers can prolong without limit. So a thread of its own does the waiting, touches
 * nothing of the pool's, and then ends.
 */
#ifndef FILCH_POOL_RECLAIM_H
#define FILCH_POOL_RECLAIM_H

#include "atomics/lock.h"
#include "filch.h"
#include "os/pages.h"

struct worker;

struct reclaimer {
    struct lock lock;
    struct pages *garbage; /* emptied, and still mapped */
    bool is_starting, has_thread;
    pthread_t thread;
};

/* For a worker between tasks: its own surplus, the pool's and the slab's. */
void filch_worker_trim(struct worker *worker);
/* For destroy. */
void filch_reclaimer_end(struct reclaimer *reclaimer);

#endif
