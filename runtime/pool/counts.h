/*
 * Every change of a task's standing in its pool, as the counters see it. Each opens its new item
 * before it closes the old, so the pool never looks finished in between.
 *
 *     admitted -> accepted -> [held <-> released] -> started -> completed -> closed
 *                    |                                  ^           |
 *                    +-> dropped -> closed              +- repeated +
 */
#ifndef FILCH_POOL_COUNTS_H
#define FILCH_POOL_COUNTS_H

#include "filch.h"
#include "sched/context.h"

static ALWAYS_INLINE void count_queued(struct context *context, enum level level, int64_t change)
{
    if (UNLIKELY(level != LEVEL_NORMAL))
        context_add(context, level == LEVEL_LOW ? QUEUED_LOW : QUEUED_HIGH, (uint64_t)change);
}

/* These four are for a context that is known not to be the shared one. */
static ALWAYS_INLINE void count_admitted(struct context *context, uint64_t tasks)
{
    counter_add(&context->counters, OPENED, tasks);
}

/* Only once it can no longer be refused, which may be after it has started. */
static ALWAYS_INLINE void count_accepted(struct context *context, enum level level, uint64_t tasks)
{
    count_queued(context, level, (int64_t)tasks);
    counter_add(&context->counters, ACCEPTED, tasks);
}

static ALWAYS_INLINE void count_started(struct context *worker, enum level level)
{
    count_queued(worker, level, -1);
    counter_add(&worker->counters, STARTED, 1);
}

static ALWAYS_INLINE void count_completed(struct context *worker, int error)
{
    if (UNLIKELY(error))
        counter_add(&worker->counters, FAILED, 1);
    counter_add(&worker->counters, COMPLETED, 1);
}

/* It reports progress when it next has nothing to do. */
static ALWAYS_INLINE void count_closed_by_worker(struct context *worker)
{
    counter_add(&worker->counters, CLOSED, 1);
}

static inline void count_held(struct context *context, enum level level)
{
    count_queued(context, level, -1);
    context_count(context, HELD);
    context_count(context, OPENED_FOR_LATER);
    context_count(context, CLOSED);
}

static inline void count_released(struct context *context, enum level level)
{
    count_queued(context, level, 1);
    context_count(context, RELEASED);
    context_count(context, OPENED);
    context_count(context, CLOSED_FOR_LATER);
}

static inline void count_repeated(struct context *context, enum level level)
{
    count_queued(context, level, 1);
    context_count(context, REPEATED);
}

/* It will not start; or not again, if it has_run. Closing follows its callbacks. */
static inline void count_dropped(struct context *context, enum level level, bool has_run)
{
    count_queued(context, level, -1);
    context_count(context, has_run ? LAPSED : DROPPED);
}

/* Plain tasks that need no notice. The caller reports progress, or has another item open. */
static inline void count_dropped_and_closed(struct context *context, enum level level,
                                            uint64_t tasks)
{
    count_queued(context, level, -(int64_t)tasks);
    context_add(context, DROPPED, tasks);
    context_add(context, CLOSED, tasks);
}

/* These two while the caller has an item open. */
static inline void count_timeout_set(struct context *context)
{
    context_count(context, OPENED_FOR_LATER);
}

static inline void count_timeout_ended(struct context *context)
{
    context_count(context, CLOSED_FOR_LATER);
}

static inline filch_status count_refusal(struct context *context, filch_status status)
{
    if (status == FILCH_EFULL || status == FILCH_ESHUTDOWN)
        context_count(context, REJECTED);
    return status;
}

#endif
