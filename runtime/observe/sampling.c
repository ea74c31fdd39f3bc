/*
 * Which tasks are timed.
 *
 * A thread's tasks are cut into windows, and one task of each window is drawn at random. Its weight
 * is the window's length, which is fixed before any of its tasks is seen. So the length can follow
 * the rate of tasks without favouring slow ones, and no pattern in the tasks can fall in step.
 */
#include "base/memory.h"
#include "base/minmax.h"
#include "observe/observe.h"
#include "pool/drop.h"
#include "pool/run.h"

/* A sample costs a few cache misses, and this is the time that a window aims at. */
#define WINDOW_TIME (250 * MICROSECOND)
/* A window that has lasted this long was planned for a burst that is over. */
#define STALE_TIME (2 * MILLISECOND)
#define PROMPT_TIME (10 * MILLISECOND)

enum {
    LONGEST_STRIDE = 65536
};

/* Knuth's 64-bit linear congruential generator, whose high bits are good enough. */
static uint64_t draw(struct sampler *sampler, uint64_t bound)
{
    sampler->random = sampler->random * 6364136223846793005U + 1442695040888963407U;
    return (sampler->random >> 32) * bound >> 32;
}

static void plan(struct sampler *sampler, uint64_t first, uint64_t number, int64_t now)
{
    uint64_t fitting = (number - sampler->planned_from) * WINDOW_TIME /
                       (uint64_t)max_of(now - sampler->planned_at, 1);
    uint64_t most = min_of(2 * sampler->stride, LONGEST_STRIDE);
    sampler->stride = max_of(fitting < most ? fitting : most, 1);
    sampler->due = first + draw(sampler, sampler->stride);
    sampler->window_end = first + sampler->stride;
    sampler->planned_from = number;
    sampler->planned_at = now;
}

/* Submitters read no clock between samples, so they are told now and then that time has passed. */
static void prompt_submitters(struct observatory *observatory, int64_t now)
{
    /* Relaxed: it only keeps this rare. */
    if (now - LOAD(observatory->prompted_at, relaxed) < PROMPT_TIME)
        return;
    STORE(observatory->prompted_at, now, relaxed);
    filch_prompt_submitters(observatory->pool);
}

struct mark filch_sample_pick(struct probe *probe, struct sampler *sampler, uint64_t number)
{
    struct mark mark = {0};
    int64_t roughly_now = filch_clock_coarse();
    prompt_submitters((struct observatory *)probe, roughly_now);
    if (roughly_now - sampler->planned_at > STALE_TIME) {
        sampler->random += (uint64_t)filch_clock_now();
        plan(sampler, number, number, roughly_now);
    }
    if (number >= sampler->due) {
        mark = (struct mark){filch_clock_now(), sampler->stride};
        plan(sampler, max_of(sampler->window_end, number + 1), number, mark.since);
    }
    /* A sanitizer must be told of every submission. */
    STORE(sampler->look_at, annotating() ? 0 : sampler->due, relaxed);
    return mark;
}

void filch_sample_measure(struct probe *probe, enum measure measure, struct mark mark)
{
    filch_histogram_add(&((struct observatory *)probe)->histograms[measure],
                        filch_clock_now() - mark.since, mark.weight);
}

/* ---- A plain task has no record to carry a mark, so a job wraps it ---- */

struct wrapper {
    struct job job;
    filch_pool *pool;
    struct task task;
    struct mark mark;
};

static struct wrapper take_out(struct job *job)
{
    struct wrapper copy = *(struct wrapper *)job;
    memory_free(job);
    return copy;
}

static void run(struct job *job, struct frame *frame, unsigned tag)
{
    (void)tag;
    struct wrapper wrapper = take_out(job);
    pool_measure_wait(wrapper.pool, wrapper.mark);
    run_plain(frame->worker, frame, wrapper.task, wrapper.pool->sched.queues.permit);
}

static void drop(struct job *job, struct ending *ending, unsigned tag)
{
    struct wrapper wrapper = take_out(job);
    filch_drop_queued(wrapper.pool, wrapper.task, tag & TAG_LEVEL, ending);
}

static enum eviction evict(struct job *job, struct ending *ending, unsigned tag)
{
    drop(job, ending, tag);
    return EVICTED;
}

static bool is_never_stale(struct job *job, unsigned tag)
{
    (void)job, (void)tag;
    return false;
}

struct task filch_sample_wrap(struct probe *probe, struct task task, struct mark mark)
{
    /* It is gone before its task starts, so no frame names it, and it needs no other calls. */
    static const struct job_ops ops = {
        .run = run, .drop = drop, .evict = evict, .discard_if_stale = is_never_stale};
    struct wrapper *wrapper = memory_uninitialised(sizeof *wrapper);
    if (!wrapper)
        return task;
    filch_pool *pool = ((struct observatory *)probe)->pool;
    *wrapper = (struct wrapper){{.ops = &ops}, pool, task, mark};
    return job_task(&wrapper->job, filch_here.level);
}

void filch_sample_unwrap(struct task wrapper)
{
    memory_free(task_job(wrapper));
}

/* ---- The public calls ---- */

filch_status filch_pool_set_sampling(filch_pool *pool, bool on)
{
    struct observatory *observatory;
    filch_status status = filch_observatory_lock(pool, &observatory);
    if (status)
        return status;
    if (on) {
        for (int measure = 0; measure < MEASURES; measure++)
            filch_histogram_clear(&observatory->histograms[measure]);
        STORE(observatory->has_sampled, true, relaxed);
    }
    filch_observatory_switch(observatory, OBSERVED_BY_SAMPLING, on);
    mutex_unlock(&observatory->lock);
    return FILCH_OK;
}

static void read_percentiles(filch_pool *pool, enum measure measure, filch_percentiles *percentiles)
{
    if (!percentiles)
        return;
    struct observatory *observatory = pool ? observatory_of(pool) : NULL;
    struct distribution distribution = {0};
    if (observatory)
        filch_histogram_read(&observatory->histograms[measure], &distribution);
    *percentiles = filch_distribution_percentiles(&distribution);
}

void filch_pool_percentiles(filch_pool *pool, filch_percentiles *queue_wait,
                            filch_percentiles *run_time)
{
    read_percentiles(pool, QUEUE_WAIT, queue_wait);
    read_percentiles(pool, RUN_TIME, run_time);
}
