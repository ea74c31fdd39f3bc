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
#include "sched/level.h"
#include "sched/sampler.h"

enum roster {
    EVERYONE,
    EXTERNALS,
    WORKERS,
    ROSTERS
};

/* An external thread's tasks of one level. */
struct inbox {
    struct lane lane;
    OWN_LINE struct front front;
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
    struct inbox inbox; /* the normal level's */

    OWN_LINE ATOMIC(struct forks *) forks;
    ATOMIC(enum level) fork_level;        /* of its latest forks; a relaxed hint */
    ATOMIC(struct inbox *) other_inboxes; /* [inboxes] the other levels', once it uses one */
    struct worker_queues *worker;         /* or NULL */

    /* Under the contexts' lock. */
    OWN_LINE bool is_listed, is_vacant;
    unsigned position[ROSTERS];
    struct link link; /* among the vacant ones */
};

/* A worker's tasks of one level. */
struct own_queues {
    /* The worker's own; see take.c. */
    OWN_LINE struct distance from_lanes, from_fifo;
    size_t fifo_seen;  /* what is left of the backlog that it last saw there */
    int64_t lone_task; /* names the task that it last left to its owner */
    int64_t aged_at;
    unsigned ticks, ageings;

    struct deque deque;
    struct batch batch;
};

/* A worker's accounts with the levels; see priority.c. The first two are sets of them. */
struct turns {
    unsigned passed_over, has_turn;
    int64_t settled_at, checked_hints_at;
    int64_t credit[LEVELS];
    unsigned empty_looks[LEVELS];
};

struct worker_queues {
    OWN_LINE struct sleeper sleeper; /* first, for the idle stack's table */
    /* The worker's own; see take.c. */
    OWN_LINE int until_tick;
    unsigned pace;          /* about as many tasks as take PACE_TIME */
    enum level level;       /* that it serves */
    unsigned yields_to;     /* the levels whose work comes before more of that */
    struct own_queues *own; /* of that level */
    int64_t ticked_at;
    unsigned next_lane, next_victim;
    struct turns turns;

    struct context context;
    struct own_queues at[LEVELS];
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

/* NULL if it has never needed one. */
static ALWAYS_INLINE struct inbox *context_inbox(struct context *context, enum level level)
{
    if (level == LEVEL_NORMAL)
        return &context->inbox;
    struct inbox *others = LOAD(context->other_inboxes, acquire); /* [inboxes] */
    return others ? &others[level - 1] : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): inbox_ is a name to declare */
#define INBOXES_EACH(inbox_, context, levels)                                                      \
    LEVELS_EACH(at_, levels)                                                                       \
        for (struct inbox *inbox_ = context_inbox(context, at_); (inbox_); (inbox_) = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void worker_serve(struct worker_queues *worker, enum level level)
{
    worker->level = level;
    worker->yields_to = levels_above(level);
    worker->own = &worker->at[level];
}

/* Hints; callers that need them fresh fence first. */
static inline bool worker_has_tasks(struct worker_queues *worker, unsigned levels)
{
    LEVELS_EACH(level, levels)
        if (deque_size(&worker->at[level].deque) > 0 || !batch_is_empty(&worker->at[level].batch))
            return true;
    return false;
}

static inline bool context_has_tasks(struct context *context, unsigned levels)
{
    if (context->worker)
        return worker_has_tasks(context->worker, levels);
    INBOXES_EACH(inbox, context, levels)
        if (!lane_is_empty(&inbox->lane) || front_may_have_tasks(&inbox->front))
            return true;
    return false;
}

static inline bool worker_has_batch(struct worker_queues *worker)
{
    LEVELS_EACH(level, ALL_LEVELS)
        if (!batch_is_empty(&worker->at[level].batch))
            return true;
    return false;
}

/* Owner only, as is the next while it has a thread. */
static inline bool worker_has_grown(struct worker_queues *worker)
{
    LEVELS_EACH(level, ALL_LEVELS)
        if (deque_has_grown(&worker->at[level].deque))
            return true;
    return false;
}

static inline void worker_shrink(struct worker_queues *worker, bool wholly, struct pages **garbage)
{
    LEVELS_EACH(level, ALL_LEVELS)
        if (wholly || deque_has_grown(&worker->at[level].deque))
            deque_shrink(&worker->at[level].deque, garbage);
}

#endif
