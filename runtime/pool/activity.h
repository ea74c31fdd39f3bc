/*
 * What a worker is doing, kept where other threads can read it without the worker's help.
 *
 * It is always kept, for a pool is stuck before anybody asks. So the common task pays one store,
 * and the rest is noted only where the worker is on a slow path anyway. A name is copied, since its
 * owner may free it the moment that the task is over.
 *
 * Only the worker writes. Everything is relaxed: nothing is reached through these values, and the
 * sequence keeps together those that must agree.
 */
#ifndef FILCH_POOL_ACTIVITY_H
#define FILCH_POOL_ACTIVITY_H

#include "pool/probe.h"

#include <ck_sequence.h>

struct worker;

enum {
    NAME_WORDS = FILCH_NAME_SIZE / sizeof(uint64_t)
};

enum presence {
    ABSENT, /* the record has no thread */
    AWAKE,
    ASLEEP,
    IN_FORK
};

struct waiting {
    filch_waiting kind;
    const struct job *job; /* these two for a future */
    uintptr_t function;
    int64_t since;
};

struct activity {
    ATOMIC(uintptr_t) function;
    ATOMIC(const struct job *) job; /* left over from an earlier task if this one is plain */
    ATOMIC(enum presence) presence;
    ATOMIC(int64_t) since;         /* what it is doing began no earlier */
    ATOMIC(int64_t) blocked_since; /* 0: no spare need stand in for it */

    ck_sequence_t sequence;
    ATOMIC(int64_t) named_since; /* 0: it has no name */
    ATOMIC(uint64_t) name[NAME_WORDS];
    ATOMIC(filch_waiting) waiting;
    ATOMIC(const struct job *) awaited_job;
    ATOMIC(uintptr_t) awaited_function;
    ATOMIC(int64_t) waiting_since;

    /* The worker's own. */
    const struct frame *named; /* the innermost frame with a name */
    struct sampler runs;
    struct mark mark; /* of the task in the outermost frame */
    int borrowed;     /* from until_tick, so that the next sample comes by the slow path */
};

static inline struct waiting activity_waiting(struct activity *activity)
{
    return (struct waiting){LOAD(activity->waiting, relaxed), LOAD(activity->awaited_job, relaxed),
                            LOAD(activity->awaited_function, relaxed),
                            LOAD(activity->waiting_since, relaxed)};
}

static inline void activity_repay_tick(struct activity *activity, struct worker_queues *queues)
{
    queues->until_tick += activity->borrowed;
    activity->borrowed = 0;
}

/* As much of a name as fits, ending between two characters, and zeros after it. */
void filch_copy_name(char copy[FILCH_NAME_SIZE], const char *name);

/* Before a task with a name runs in the frame, and from filch_clean_frame() after it. */
void filch_note_name(struct frame *frame, const char *name);
void filch_forget_name(struct frame *frame);

/* A task is about to start, after something took time. */
void filch_note_start(struct worker *worker, uint64_t stolen);
/* For one that is traced, or may be a sample. */
void filch_note_end(struct frame *frame, int error);

void filch_note_presence(struct worker *worker, enum presence presence);
void filch_note_fork(struct worker *worker, const struct fork *fork);

/* Returns the wait that this one is inside of, if any, for filch_note_wait_end(). */
struct waiting filch_note_wait(struct worker *worker, struct waiting waiting);
void filch_note_wait_end(struct worker *worker, struct waiting outer);

#endif
