/* A task with a future: its record, and the steps that this folder's files take with it. */
#ifndef FILCH_TASKS_FUTURE_H
#define FILCH_TASKS_FUTURE_H

#include "atomics/future_state.h"
#include "base/slab.h"
#include "pool/submit.h"
#include "sched/wheel.h"

enum {
    TIMERS_SOURCE,
    DEPENDENTS_SOURCE,
    GROUPS_SOURCE
};

struct extended;
struct listener;

/* Cancelled futures that the thread has yet to settle. A cascade uses it in place of the stack. */
struct chain {
    struct extended *first;
    struct chain *outer; /* while it is being settled */
};

struct observer {
    void (*settled)(struct observer *observer, struct listener *listener, bool succeeded,
                    struct chain *chain);
};

struct listener {
    struct listener *next;
    struct observer *observer;
};

struct filch_future {
    /* All that a worker needs for a plain future is on this cache line. */
    struct job job;
    struct future_state state;
    filch_call_fn *call;
    void *arg;
    void *value;

    int error;
    uint8_t fork_generation;
    bool may_spin;
    ATOMIC(struct listener *) listeners;
    filch_run_fn *cleanup;
    const char *name;
    struct timer timer;
};

struct edge {
    struct listener listener;
    filch_future *prerequisite;
};

enum {
    INLINE_EDGES = 2
};

/* A future with STATE_EXTENDED: one that repeats, has a name, or has any of the following. */
struct extended {
    filch_future future;

    filch_completions *completions;
    struct extended *next; /* in a chain, and later in its completion queue */
    filch_group *group;    /* cleared as it leaves; only the thread in charge may skip the lock */
    filch_pool *timeout_pool;
    unsigned edge_count;
    ATOMIC(uint32_t) last_walk; /* of a waiter through prerequisites; see await.c */
    int64_t period;             /* 0: it does not repeat */
    uint8_t repeat;
    uint8_t met;    /* the phase that its cancel met, while it is in a chain */
    uint8_t stripe; /* of the dependents' register, plus one while it is there */
    struct lock group_lock;
    bool waits_in_group;
    uint16_t group_epoch;
    struct chunk *spare_chunk; /* so that entering its group's queue later cannot fail */

    struct link in_group;
    struct timer timeout;

    struct observer observer;
    ATOMIC(unsigned) unmet;
    ATOMIC(unsigned) edge_users; /* itself until it ends, and waiters that walk its edges */
    struct link in_register;
    union {
        struct edge inline_edges[INLINE_EDGES];
        struct edge *edges;
        struct mark mark; /* of its queue wait, if it has no edges */
    };
};

static inline struct extended *extension_of(filch_future *future)
{
    return (struct extended *)future;
}

static inline struct edge *edges_of(struct extended *extended)
{
    return extended->edge_count <= INLINE_EDGES ? extended->inline_edges : extended->edges;
}

static inline bool future_is_done(filch_future *future)
{
    return state_phase(state_load(&future->state)) == PHASE_DONE;
}

static inline bool state_succeeded(uint64_t word)
{
    return !(word & (STATE_CANCELLED | STATE_FAILED));
}

/* ---- future.c: the handle ---- */

void filch_future_free(filch_future *future, uint64_t word);
void filch_future_drop_hold(filch_future *future);
/* Its outcome is fixed. */
filch_status filch_future_outcome(filch_future *future, uint64_t word, filch_outcome *outcome);
/* False if it is done already. Otherwise the observer will hear of it, once. */
bool filch_future_listen(filch_future *future, struct listener *listener);
void filch_future_tell_listeners(filch_future *future, bool succeeded, struct chain *chain);

/* ---- settle.c: the job ---- */

extern const struct job_ops filch_future_ops;

/* Gives up the slot or, if from_slot is 0, leaves it. False if it was not QUEUED. */
bool filch_future_run(filch_future *future, uint64_t from_slot, struct frame *frame);
/* The caller has a reference, a hold or its slot. */
filch_cancel filch_future_cancel_with(filch_future *future, uint64_t flags);
/* The same without user code, so that it can be called under a lock. */
void filch_future_cancel_later(struct extended *extended, uint64_t flags, struct chain *chain);
void filch_chain_settle(struct chain *chain);
/* For a cleanup that waits for it. False unless it is in a chain that this thread is settling. */
bool filch_chain_settle_early(filch_future *future);
/* For the thread that was passing it between gates, when it finds that it has been cancelled. */
void filch_future_give_up(struct extended *extended, struct chain *chain);
/* Whether the job of a slot, which may be gone, will never run from it. Inside a peek section. */
bool filch_future_slot_is_dead(struct task task);
void filch_future_release_slot(filch_future *future);

/* ---- submit.c ---- */

/* filch_cell_take_fresh(), and the pool sees to the trimming. */
void *filch_cell_for(filch_pool *pool, enum cell_size size);
bool filch_task_is_valid(filch_pool *pool, const filch_task *task);
/* The task is valid. Under FILCH_REJECT_BLOCK it waits until the deadline at most. */
filch_status filch_submit_valid(filch_pool *pool, const filch_task *task, int64_t deadline,
                                filch_future **future);

/* The gates. The caller is in charge of a PASSING future, and has the pool open. */
void filch_pass_delay(struct extended *extended, struct seat *seat, struct chain *chain);
/* Wakes nobody. */
void filch_pass_queue(struct extended *extended, struct seat *seat, enum placing placing,
                      struct chain *chain);

/* Counts it as held and moves it there, with more holds. False if it has been cancelled. */
static inline bool future_hold_back(filch_future *future, struct seat *seat, enum phase from,
                                    uint64_t holds)
{
    uint64_t before;
    seat_count(seat, HELD);
    if (state_move(&future->state, from, PHASE_HELD, holds, &before))
        return true;
    seat_count(seat, RELEASED);
    return false;
}

/* ---- dependency.c ---- */

/* Before the task is accepted. False without memory. */
bool filch_dependency_prepare(filch_pool *pool, struct extended *extended, size_t count);
void filch_dependency_wait_for(struct extended *extended, struct seat *seat,
                               filch_future *const *after, struct chain *chain);
/* When it ends. */
void filch_dependency_end(struct extended *extended);
/* Keeps its prerequisites from being released. False if they have been. */
bool filch_dependency_pin(struct extended *extended);
void filch_dependency_unpin(struct extended *extended);

/* ---- completions.c ---- */

void filch_completions_expect(filch_completions *completions, int change);
/* Hands over a reference. */
void filch_completions_post(filch_completions *completions, struct extended *extended);

#endif
