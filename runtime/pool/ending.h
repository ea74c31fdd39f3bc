/*
 * An ending is all that one event ends: a cancel, a failure, a deadline or a shutdown.
 *
 * First come its steps, which settle tasks, call no user code, and may add further steps; so a
 * cascade needs no stack. Only when no step is left come its callbacks, with no lock held. Adding
 * to an ending takes no lock and no memory, so it can be done under any lock.
 */
#ifndef FILCH_POOL_ENDING_H
#define FILCH_POOL_ENDING_H

#include "atomics/slot.h"
#include "filch.h"

struct ending;

/* A step or a callback, inside the record that it is about. */
struct deferred {
    struct deferred *next;
    const struct deferred_ops *ops;
};

struct deferred_ops {
    /* If a callback's user code ends the thread, this is called again, and does the rest. */
    void (*run)(struct deferred *deferred, struct ending *ending);
    /* For a callback: whether that pool or group waits for it. */
    bool (*holds_up)(struct deferred *deferred, const void *pool_or_group);
};

struct deferred_list {
    struct deferred *first, *last;
};

/* Starts as zero. */
struct ending {
    struct deferred_list steps;
    /* Members' come first, since the others may well wait for groups. */
    struct deferred_list member_callbacks, callbacks;
    struct notices *notices; /* the latest; see drop.c */
};

static inline void deferred_append(struct deferred_list *list, struct deferred *deferred)
{
    deferred->next = NULL;
    *(list->first ? &list->last->next : &list->first) = deferred;
    list->last = deferred;
}

/* NULL if there is none. */
static inline struct deferred *deferred_take(struct deferred_list *list)
{
    struct deferred *deferred = list->first;
    if (deferred)
        list->first = deferred->next;
    return deferred;
}

static inline void ending_add_step(struct ending *ending, struct deferred *step,
                                   const struct deferred_ops *ops)
{
    step->ops = ops;
    deferred_append(&ending->steps, step);
}

static inline void ending_add_callback(struct ending *ending, struct deferred *callback,
                                       const struct deferred_ops *ops, bool is_members)
{
    callback->ops = ops;
    deferred_append(is_members ? &ending->member_callbacks : &ending->callbacks, callback);
}

/* The steps alone. */
static inline void ending_settle(struct ending *ending)
{
    for (struct deferred *step; (step = deferred_take(&ending->steps));)
        step->ops->run(step, ending);
}

static inline struct deferred *ending_take_callback(struct ending *ending)
{
    ending->notices = NULL;
    return deferred_take(ending->member_callbacks.first ? &ending->member_callbacks
                                                        : &ending->callbacks);
}

void filch_ending_call_back(struct ending *ending);

/* The steps, and then the callbacks. The caller has no lock and no hold. */
static inline void ending_finish(struct ending *ending)
{
    ending_settle(ending);
    if (UNLIKELY(ending->member_callbacks.first || ending->callbacks.first))
        filch_ending_call_back(ending);
}

/* For a callback that is about to wait: runs this thread's pending ones that hold up the wait. */
void filch_run_callbacks_for(const void *pool_or_group, bool is_pool);

/* Calls user code that is no task. The pool and the group, which may be NULL, wait for it. */
void filch_call_back(filch_pool *pool, filch_group *group, filch_run_fn *function, void *arg);

#endif
