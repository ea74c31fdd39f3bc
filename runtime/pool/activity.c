#include "pool/worker.h"

#include <string.h>

static void worker_trace(struct worker *worker, const struct event *event)
{
    struct probe *probe = pool_probe(worker->pool, OBSERVED_BY_TRACE);
    if (probe)
        probe->trace(probe, worker->index, event);
}

/* ---- Names ---- */

void filch_copy_name(char copy[FILCH_NAME_SIZE], const char *name)
{
    size_t length = strnlen(name, FILCH_NAME_SIZE - 1);
    for (int tail = 0; tail < 3 && length > 0 && (name[length] & 0xc0) == 0x80; tail++)
        length--;
    memset(copy, 0, FILCH_NAME_SIZE);
    memcpy(copy, name, length);
}

static void show_name(struct activity *activity, const struct frame *frame)
{
    activity->named = frame;
    if (!frame) {
        STORE(activity->named_since, 0, relaxed); /* one word needs no sequence */
        return;
    }
    uint64_t words[NAME_WORDS];
    filch_copy_name((char *)words, frame->name);
    ck_sequence_write_begin(&activity->sequence);
    STORE(activity->named_since, frame->named_since, relaxed);
    for (int i = 0; i < NAME_WORDS; i++)
        STORE(activity->name[i], words[i], relaxed);
    ck_sequence_write_end(&activity->sequence);
}

void filch_note_name(struct frame *frame, const char *name)
{
    frame->name = name;
    frame->named_since = filch_clock_coarse();
    frame->outer_named = frame->worker->activity.named;
    frame->needs_cleanup = true;
    show_name(&frame->worker->activity, frame);
}

void filch_forget_name(struct frame *frame)
{
    frame->name = NULL;
    show_name(&frame->worker->activity, frame->outer_named);
}

/* ---- Tasks ---- */

struct probe *filch_pool_sampling(filch_pool *pool, struct context *context)
{
    if (!(LOAD(pool->observed, relaxed) & (OBSERVED_BY_SAMPLING | OBSERVED_BY_SANITIZER))) {
        STORE(context->submissions.look_at, UINT64_MAX, relaxed);
        FENCE(seq_cst); /* [look] with switching on: we see the switch, or it zeroes our store */
    }
    return pool_probe(pool, OBSERVED_BY_SAMPLING);
}

/* Marks the next task if it is a sample, and has the worker come back here for the one after. */
static void sample_run(struct worker *worker, struct probe *probe)
{
    struct activity *activity = &worker->activity;
    struct worker_queues *queues = &worker->queues;
    uint64_t number = counter_read(worker_counters(worker), STARTED);
    activity_repay_tick(activity, queues);
    activity->mark = probe->pick(probe, &activity->runs, number);
    if (activity->mark.weight)
        worker->frame.needs_cleanup = true;

    int64_t between = (int64_t)(activity->runs.due - number) - 1;
    if (between < queues->until_tick) {
        activity->borrowed = queues->until_tick - (int)between;
        queues->until_tick = (int)between;
    }
}

void filch_note_start(struct worker *worker, uint64_t stolen)
{
    STORE(worker->activity.since, filch_clock_coarse(), relaxed);
    worker->activity.mark.weight = 0; /* it may have been meant for a cancelled task */
    if (stolen)
        worker_trace(worker, &(struct event){.kind = EVENT_STEAL, .detail = (int64_t)stolen});
    struct probe *probe = pool_probe(worker->pool, OBSERVED_BY_SAMPLING);
    if (UNLIKELY(probe))
        sample_run(worker, probe);
}

void filch_note_end(struct frame *frame, int error)
{
    struct worker *worker = frame->worker;
    if (worker->activity.mark.weight && frame == &worker->frame) {
        struct probe *probe = pool_probe(worker->pool, OBSERVED_BY_SAMPLING);
        if (probe && worker_depth(worker) > 0)
            probe->measure(probe, RUN_TIME, worker->activity.mark);
        worker->activity.mark.weight = 0;
    }
    if (frame->traced_since)
        worker_trace(worker, &(struct event){.kind = EVENT_TASK,
                                             .since = frame->traced_since,
                                             .detail = error,
                                             .function = (uintptr_t)frame->task.run |
                                                         (uintptr_t)frame->task.call,
                                             .name = frame->task.name});
    frame->traced_since = 0;
}

/* ---- Sleeps, forks and waits ---- */

/* The coarse clock is cheaper, but a trace needs the other. */
static int64_t stamp(struct worker *worker)
{
    return pool_probe(worker->pool, OBSERVED_BY_TRACE) ? filch_clock_now() : filch_clock_coarse();
}

void filch_note_presence(struct worker *worker, enum presence presence)
{
    struct activity *activity = &worker->activity;
    enum presence before = LOAD(activity->presence, relaxed);
    if (before == ASLEEP || before == IN_FORK)
        worker_trace(
            worker,
            &(struct event){.kind = before == ASLEEP ? EVENT_SLEEP : EVENT_FORK,
                            .since = LOAD(activity->since, relaxed),
                            .function = before == ASLEEP ? 0 : LOAD(activity->function, relaxed)});
    STORE(activity->since, stamp(worker), relaxed);
    STORE(activity->presence, presence, relaxed);
}

void filch_note_fork(struct worker *worker, const struct fork *fork)
{
    worker_trace(worker, &(struct event){.kind = EVENT_STEAL, .detail = 1});
    STORE(worker->activity.function, (uintptr_t)fork->task.run, relaxed);
    filch_note_presence(worker, IN_FORK);
}

static struct waiting show_wait(struct activity *activity, struct waiting waiting)
{
    struct waiting before = activity_waiting(activity);
    ck_sequence_write_begin(&activity->sequence);
    STORE(activity->waiting, waiting.kind, relaxed);
    STORE(activity->awaited_job, waiting.job, relaxed);
    STORE(activity->awaited_function, waiting.function, relaxed);
    STORE(activity->waiting_since, waiting.since, relaxed);
    ck_sequence_write_end(&activity->sequence);
    return before;
}

struct waiting filch_note_wait(struct worker *worker, struct waiting waiting)
{
    waiting.since = stamp(worker);
    return show_wait(&worker->activity, waiting);
}

void filch_note_wait_end(struct worker *worker, struct waiting outer)
{
    struct waiting ended = show_wait(&worker->activity, outer);
    worker_trace(worker, &(struct event){.kind = EVENT_WAIT,
                                         .since = ended.since,
                                         .detail = ended.kind,
                                         .function = ended.function});
}
