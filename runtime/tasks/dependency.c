#include "tasks/dependency.h"

#include "pool/liveness.h"

enum {
    INLINE_EDGES = 2
};

struct edge {
    struct listener listener;
    filch_future *prerequisite; /* with a reference, until the dependent is over */
};

struct after {
    struct observer observer;
    struct future_task *task;
    ATOMIC(unsigned) unmet; /* one more while its submitter is still at work */
    unsigned count, released;
    ATOMIC(uint32_t) last_walk; /* relaxed: a mark that is overwritten only costs a second visit */
    uint8_t when;
    ATOMIC(bool) has_first; /* relaxed: it picks the one that counts in a race */
    int64_t since;
    struct edge *edges;
    struct edge inline_edges[INLINE_EDGES];
};

/* ---- Waiting ---- */

static void pass_on(struct deferred *step, struct ending *ending)
{
    struct future_task *task = CONTAINER_OF(step, struct future_task, future.deferred);
    struct context *context = pool_hold(LOAD(task->pool, relaxed));
    filch_task_unhold(task, context);
    filch_task_pass_on(task, context, ending);
    pool_release(context);
}

static void count_met(struct after *after, unsigned count, struct ending *ending)
{
    static const struct deferred_ops ops = {.run = pass_on};
    struct future_task *task = after->task;
    uint64_t before;
    /* [unmet] Acquire-release: the last one passes on what every prerequisite wrote. */
    if (FETCH_SUB(after->unmet, count, acq_rel) == count &&
        state_move(&task->future.state, PHASE_HELD, PHASE_MOVING, 0, &before))
        ending_add_step(ending, &task->future.deferred, &ops);
}

/* For a prerequisite that is over, unless that cancels it. */
static bool counts(struct after *after)
{
    return after->when != FILCH_AFTER_ANY || !EXCHANGE(after->has_first, true, relaxed);
}

static unsigned needed(const struct after *after)
{
    return after->when == FILCH_AFTER_ANY ? 1 : after->count;
}

/* A dependent that may still be listening takes each prerequisite's lock before it ends. */
static void prerequisite_settled(struct observer *observer, bool has_succeeded,
                                 struct ending *ending)
{
    struct after *after = CONTAINER_OF(observer, struct after, observer);
    if (!has_succeeded && after->when == FILCH_AFTER_SUCCESS)
        filch_task_cancel(after->task, 0, ending);
    else if (counts(after))
        count_met(after, 1, ending);
}

void filch_dependency_wait(struct future_task *task, struct context *context, struct ending *ending)
{
    struct after *after = task_part(task, PART_AFTER);
    unsigned met = 0;
    for (struct edge *edge = after->edges; edge < after->edges + after->count; edge++) {
        if (filch_future_listen(edge->prerequisite, &edge->listener))
            continue;
        edge->listener.observer = NULL;
        if (after->when != FILCH_AFTER_SUCCESS ||
            state_succeeded(state_load(&edge->prerequisite->state)))
            met += counts(after);
        else
            state_cancel(&task->future.state, 0);
    }
    if (met == needed(after)) {
        STORE(after->unmet, 0, relaxed); /* no other edge counts */
        filch_task_pass_on(task, context, ending);
    } else if (filch_task_hold(task, context, PHASE_MOVING, UNTIMED, STATE_PIN, ending)) {
        count_met(after, met + 1, ending);
        future_unpin(&task->future);
    }
}

bool filch_dependency_is_unmet(struct future_task *task)
{
    struct after *after = task_part(task, PART_AFTER);
    return after && LOAD(after->unmet, relaxed) > 0;
}

bool filch_dependency_describe(struct future_task *task, struct held_info *info)
{
    struct after *after = task_part(task, PART_AFTER);
    if (!after || !(info->unmet = LOAD(after->unmet, relaxed)))
        return false;
    info->kind = HELD_DEPENDENT;
    info->since = after->since;
    return true;
}

filch_future *filch_current_after(size_t index)
{
    filch_future *future = filch_current_future();
    struct after *after = future ? task_part(task_of(future), PART_AFTER) : NULL;
    return after && index < after->count ? after->edges[index].prerequisite : NULL;
}

/* ---- For waiters ---- */

bool filch_dependency_is_race(struct future_task *task)
{
    return ((struct after *)task_part(task, PART_AFTER))->when == FILCH_AFTER_ANY;
}

bool filch_dependency_mark(struct future_task *task, uint32_t walk)
{
    struct after *after = task_part(task, PART_AFTER);
    if (LOAD(after->last_walk, relaxed) == walk)
        return false;
    STORE(after->last_walk, walk, relaxed);
    return true;
}

struct future_task *filch_dependency_next(struct future_task *task, unsigned *edge)
{
    struct after *after = task_part(task, PART_AFTER);
    if (*edge == after->count || LOAD(after->has_first, relaxed) ||
        !filch_future_visit(&task->future))
        return NULL;
    filch_future *next = NULL;
    while (!next && *edge < after->count)
        if (!future_is_done(after->edges[(*edge)++].prerequisite))
            future_pin(next = after->edges[*edge - 1].prerequisite);
    future_leave(&task->future);
    return next ? task_of(next) : NULL;
}

/* ---- The part ---- */

static filch_status prepare(void *part, struct future_task *task,
                            const struct submission *submission)
{
    struct after *after = part;
    size_t count = submission->task->after_count;
    after->edges = count <= INLINE_EDGES ? after->inline_edges
                                         : memory_uninitialised(count * sizeof(struct edge));
    if (!after->edges)
        return FILCH_ENOMEM;
    after->observer.settled = prerequisite_settled;
    after->task = task;
    after->count = (unsigned)count;
    after->released = 0;
    filch_after when = submission->task->after_when;
    after->when = (uint8_t)(when == FILCH_AFTER_ANY && count == 1 ? FILCH_AFTER_ALL : when);
    after->since = filch_clock_coarse();
    STORE(after->unmet, needed(after) + 1, relaxed); /* listening publishes these */
    STORE(after->has_first, false, relaxed);
    STORE(after->last_walk, 0, relaxed);
    for (size_t i = 0; i < count; i++) {
        filch_future *prerequisite = filch_future_retain(submission->task->after[i]);
        after->edges[i] = (struct edge){{.observer = &after->observer}, prerequisite};
        task->calls_back |= prerequisite->cleanup != NULL;
    }
    return FILCH_OK;
}

static void start(void *part, struct future_task *task, struct frame *frame)
{
    (void)task, (void)frame;
    struct after *after = part;
    for (unsigned i = 0; annotating() && i < after->count; i++)
        annotate_acquire(after->edges[i].prerequisite);
}

static void end(void *part, struct future_task *task, uint64_t word, struct ending *ending)
{
    (void)task, (void)ending;
    struct after *after = part;
    bool may_listen = !(word & STATE_STARTED) || after->when == FILCH_AFTER_ANY;
    for (unsigned i = 0; may_listen && i < after->count; i++)
        if (after->edges[i].listener.observer)
            filch_future_unlisten(after->edges[i].prerequisite, &after->edges[i].listener);
}

static void release(void *part)
{
    struct after *after = part;
    while (after->released < after->count)
        filch_future_release(after->edges[after->released++].prerequisite);
    if (after->edges != after->inline_edges)
        memory_free(after->edges);
    after->edges = after->inline_edges;
}

static void refuse(void *part, struct future_task *task)
{
    (void)task;
    release(part);
}

const struct part_ops filch_after_part = {.size = sizeof(struct after),
                                          .prepare = prepare,
                                          .refuse = refuse,
                                          .start = start,
                                          .end = end,
                                          .release = release};
