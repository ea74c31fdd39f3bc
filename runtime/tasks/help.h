/*
 * What a waiting thread does about the work that it waits for: a task, that task's prerequisites
 * to any depth, and the members that its group puts before it.
 */
#ifndef FILCH_TASKS_HELP_H
#define FILCH_TASKS_HELP_H

#include "pool/interrupt.h"
#include "tasks/parts.h"

enum action {
    ASK,     /* only whether it could run some, or waits for itself */
    WATCH,   /* the same; and a wake-up follows when more of it can run */
    RUN,     /* CAN_HELP then says that it did */
    PROMOTE, /* a stand-in is to take it first, now or when it can run */
    CANCEL,  /* there is no stack left to run it on */
};

/* In rising order of weight, so that the answer for several tasks is the highest. */
enum help {
    CANNOT_HELP,
    CAN_HELP,
    WOULD_DEADLOCK
};

/* One pass over the awaited work. */
struct helper {
    enum action action;
    bool interruptible;
    /* For RUN and WATCH. One that it ran could lose the race, and hold it up for any time. */
    bool avoids_races, has_met_race;
    const filch_group *sleeps_on;  /* for WATCH: the group whose slice key it has; or NULL */
    const filch_group *full_group; /* the first that keeps a queued member of its from starting */
    uint32_t walk;  /* starts as 0; marks what the pass has seen, so that it sees it once */
    size_t visited; /* dependents */
};

/* Whether the waiter, whose frame this is, is to start nothing more. */
static inline bool helper_gives_up(const struct helper *helper, const struct frame *frame)
{
    return helper->action == RUN && helper->interruptible && filch_frame_is_interrupted(frame);
}

static inline enum help help_max(enum help a, enum help b)
{
    return a > b ? a : b;
}

/* The caller keeps the task. */
enum help filch_help(struct future_task *task, struct helper *helper);

/* Tasks that were pinned under some lock, to be helped once that is free. Starts as zero. */
struct pinned {
    struct task_array tasks;
    bool is_short_of_memory;
};

void filch_pinned_add(struct pinned *pinned, struct future_task *task);
/* Helps each, and lets go of them. */
enum help filch_help_pinned(struct pinned *pinned, struct helper *helper);

/*
 * A worker that has WATCHed sleeps on two keys: its own record, and this one, which is woken for
 * tasks that several watch.
 */
static inline const void *all_helpers_key(const filch_pool *pool)
{
    return &pool->workers;
}

/* For whoever has made an AWAITED task QUEUED, and still keeps it. */
void filch_wake_helper(struct future_task *task, filch_pool *pool);

#endif
