/* A pool's scheduler: its threads' contexts, its queues, and which of its workers sleep. */
#ifndef FILCH_SCHED_SCHED_H
#define FILCH_SCHED_SCHED_H

#include "atomics/capacity.h"
#include "sched/context.h"
#include "sched/job.h"

/* How long a task keeps its permit of the pool's capacity. */
enum permit {
    NO_PERMIT,
    UNTIL_START, /* a bounded queue */
    UNTIL_END    /* a hand-off queue */
};

/* Jobs that need no slot in a queue, and so no memory. They come before the queues. */
enum job_list {
    SPILLED, /* plus their level: a queue had no room, or an eviction passed them over */
    AWAITED = ANY_LEVEL, /* a blocked worker waits for them; they have a slot as well */
    JOB_LISTS
};

/*
 * Where tasks wait. A stealing set uses the contexts' lanes and deques, and the FIFO for what must
 * go to the back: due timers, groups' further slices, and what overflows a deque. Any other uses
 * the FIFO alone. Each level has all of these to itself, and they share the capacity.
 */
struct queue_set {
    /* Seldom written. */
    OWN_LINE bool steals;
    enum permit permit;
    ATOMIC(bool) has_listed[JOB_LISTS]; /* relaxed: the sleep handshake orders these hints */
    ATOMIC(unsigned) levels;            /* likewise; those that have ever had work */

    /* The levels that may have work now. It changes only if there are several; see priority.c. */
    OWN_LINE ATOMIC(unsigned) hints;

    struct shared_queue {
        OWN_LINE struct front front;
        struct fifo fifo;
    } at[LEVELS];
    struct capacity capacity; /* its address is the key for a free permit */

    OWN_LINE struct lock lists_lock;
    struct link lists[JOB_LISTS];
    ATOMIC(uint64_t) stale_slots; /* an estimate; see compact.c */
    struct lock compacting;
};

struct sched {
    /* Seldom written. */
    OWN_LINE struct fence fence;  /* between publishing work and going to sleep */
    struct fence admission_fence; /* light except at shutdown, and when the last worker retires */
    ATOMIC(bool) has_forks;
    ATOMIC(bool) has_surplus; /* something may be worth trimming */
    struct contexts contexts;

    struct idle idle;
    struct queue_set queues;
};

/* It must be zero. */
void filch_sched_init(struct sched *sched, filch_queue kind, size_t capacity);
/* When no other thread can touch it. */
void filch_sched_destroy(struct sched *sched);

void filch_sched_count_fence(struct sched *sched, struct context *context);

/* fence_often(), for a thread that makes the fence light again if it runs into it often enough. */
static ALWAYS_INLINE void sched_fence(struct sched *sched, struct context *context)
{
    if (UNLIKELY(fence_often(&sched->fence)))
        filch_sched_count_fence(sched, context);
}

/* Has a worker come back in a while, and give back the memory that is no longer needed then. */
void filch_sched_note_surplus(struct sched *sched);

#endif
