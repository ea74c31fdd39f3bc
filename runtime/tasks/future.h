/*
 * A future: a state word, an outcome, and listeners. It knows no pool and no function; task.h adds
 * those.
 */
#ifndef FILCH_TASKS_FUTURE_H
#define FILCH_TASKS_FUTURE_H

#include "atomics/future_state.h"
#include "atomics/lock.h"
#include "base/list.h"
#include "base/slab.h"
#include "pool/ending.h"

/* A future lies this far into its slab object, so that what a worker needs is on one line. */
enum {
    FUTURE_OFFSET = 40
};

struct filch_future {
    struct future_state state; /* first: its address is the key for being done or interrupted */
    void *value;
    void *arg;

    int error;
    struct lock lock; /* for listeners and visitors */
    uint8_t fork_generation;
    uint8_t slab_size;
    bool may_spin;
    filch_run_fn *cleanup;
    struct ring listeners;
    struct deferred deferred; /* for the thread in charge */
};

struct observer {
    /* Under the future's lock, so it leaves the rest to the ending. */
    void (*settled)(struct observer *observer, bool has_succeeded, struct ending *ending);
};

struct listener {
    struct link link;
    struct observer *observer;
};

static inline bool future_is_done(filch_future *future)
{
    return state_phase(state_load(&future->state)) == PHASE_DONE;
}

static inline void future_free(filch_future *future)
{
    if (SLAB_FROM_MALLOC)
        annotate_acquire(future); /* a program's ThreadSanitizer sees this free */
    slab_free((char *)future - FUTURE_OFFSET, future->slab_size);
}

/* Gives up a share, and returns the word. The last user of a done future needs no atomic step. */
static ALWAYS_INLINE uint64_t future_give_up(filch_future *future, uint64_t share)
{
    uint64_t word = state_load(&future->state);
    ASSERT(state_has_share(word, share));
    word = state_is_unused(word - share) ? word - share : state_subtract(&future->state, share);
    if (state_is_unused(word))
        future_free(future);
    return word;
}

/* The caller keeps it already. */
static inline void future_pin(filch_future *future)
{
    state_add(&future->state, STATE_PIN);
}

static inline void future_unpin(filch_future *future)
{
    future_give_up(future, STATE_PIN);
}

/*
 * False if it is done. Otherwise its settling waits for future_leave() before it lets go of
 * anything, so its pool, group and prerequisites are there meanwhile. No user code may run.
 */
bool filch_future_visit(filch_future *future);

static inline void future_leave(filch_future *future)
{
    lock_release(&future->lock);
}

/* False if it is done already. Otherwise the observer will hear of it, once. */
bool filch_future_listen(filch_future *future, struct listener *listener);
/* Afterwards the observer is not, and will not be, called. */
void filch_future_unlisten(filch_future *future, struct listener *listener);
/* For the thread that has made it DONE, if it was VISITED. */
void filch_future_tell_listeners(filch_future *future, uint64_t word, struct ending *ending);

/* Its outcome is fixed. */
filch_status filch_future_outcome(filch_future *future, uint64_t word, filch_outcome *outcome);

#endif
