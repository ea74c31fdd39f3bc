/*
 * What a pool keeps for each thread that deals with it. A worker's context is part of its worker
 * queues, with a deque and a batch; an external thread's has a lane.
 *
 * Searches and sums go through rosters, which list only the contexts that have a thread or tasks.
 * Readers take no lock, so the record of a thread that has ended stays, and serves the next.
 */
#ifndef FILCH_SCHED_CONTEXT_H
#define FILCH_SCHED_CONTEXT_H

#include "atomics/batch.h"
#include "atomics/deque.h"
#include "atomics/fifo.h"
#include "atomics/forks.h"
#include "atomics/hold.h"
#include "atomics/idle.h"
#include "atomics/lane.h"
#include "base/distance.h"
#include "base/list.h"
#include "base/thread_number.h"
#include "sched/counters.h"
#include "sched/front.h"
#include "sched/sampler.h"

enum roster {
    EVERYONE,
    EXTERNALS,
    WORKERS,
    ROSTERS
};

struct context {
    OWN_LINE struct fifo_hazards hazards; /* first, for the FIFO's table of users */
    struct hold hold;
    bool is_shared; /* by the threads that could get none; it has only counters and a hold */
    struct counters counters;
    struct sampler submissions;
    unsigned stale_slots; /* that it has left behind, and not yet reported */
    int64_t fences;       /* real ones since fenced_since */
    int64_t fenced_since;
    struct lane lane;

    OWN_LINE struct front front; /* the lane's */
    ATOMIC(struct forks *) forks;
    struct worker_queues *worker; /* or NULL */

    /* Under the contexts' lock. */
    OWN_LINE bool is_listed, is_vacant;
    unsigned position[ROSTERS];
    struct link link; /* among the vacant ones */
};

struct worker_queues {
    OWN_LINE struct sleeper sleeper; /* first, for the idle stack's table */
    /* The worker's own; see take.c. */
    OWN_LINE int until_tick;
    unsigned pace; /* about as many tasks as take PACE_TIME */
    int64_t ticked_at, aged_at;
    unsigned ticks, ageings;
    unsigned next_lane, next_victim;
    struct distance from_lanes, from_fifo;
    size_t fifo_seen;  /* what is left of the backlog that it last saw there */
    int64_t lone_task; /* names the task that it last left to its owner */
    struct context context;
    struct deque deque;
    struct batch batch;
};

struct contexts {
    struct table by_thread; /* external ones, by filch_thread_number */
    struct table by_index;  /* worker queues, by their worker's index */
    struct table rosters[ROSTERS];
    ATOMIC(unsigned) version; /* odd while counts move between a context and the shared one */

    OWN_LINE struct lock lock;
    unsigned count;
    struct link vacant, stripped; /* external ones with no thread; the latter have no blocks */
    struct context shared;        /* it also has the counts of those that are not listed */
};

/* Downwards, so that it misses none that stays listed. It may meet one twice. */
/* NOLINTBEGIN(bugprone-macro-parentheses): context_ is a name to declare */
#define CONTEXTS_EACH(context_, contexts, roster)                                                  \
    for (unsigned left_ = table_extent(&(contexts)->rosters[roster]); left_-- > 0;)                \
        for (struct context *context_ = table_get(&(contexts)->rosters[roster], left_);            \
             (context_); (context_) = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* They must be zero. */
void filch_contexts_init(struct contexts *contexts);
/* When no other thread can touch them. Frees the worker queues too. */
void filch_contexts_destroy(struct contexts *contexts);

/* Takes over a zeroed record from memory_lines() that starts with these. False without memory. */
bool filch_contexts_add_worker(struct contexts *contexts, struct worker_queues *worker,
                               unsigned index);
/* For the calling external thread, which has none yet. NULL without memory. */
struct context *filch_contexts_add_external(struct contexts *contexts);
void filch_context_occupy(struct contexts *contexts, struct context *context);
/* For its thread, which is ending. Tasks that it leaves stay where they are. */
void filch_context_vacate(struct contexts *contexts, struct context *context);

/* Adds everyone's counts of the kinds in the mask, and returns the total of those. */
uint64_t filch_contexts_sum(struct contexts *contexts, unsigned mask, uint64_t sums[COUNTS]);
/* Moves the blocks that nobody needs to garbage. True if a vacant context still has tasks. */
bool filch_contexts_trim(struct contexts *contexts, struct pages **garbage);

static ALWAYS_INLINE void context_add(struct context *context, enum count count, uint64_t amount)
{
    if (UNLIKELY(context->is_shared))
        FETCH_ADD(context->counters.count[count], amount, release); /* [counters] */
    else
        counter_add(&context->counters, count, amount);
}

static ALWAYS_INLINE void context_count(struct context *context, enum count count)
{
    context_add(context, count, 1);
}

/* Hints; callers that need them fresh fence first. */
static inline bool worker_has_tasks(struct worker_queues *worker)
{
    return deque_size(&worker->deque) > 0 || !batch_is_empty(&worker->batch);
}

static inline bool context_has_tasks(struct context *context)
{
    return context->worker
               ? worker_has_tasks(context->worker)
               : !lane_is_empty(&context->lane) || front_may_have_tasks(&context->front);
}

#endif
