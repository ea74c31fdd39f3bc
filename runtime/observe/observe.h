/*
 * The view inside a pool. It reads the workers' activities, and is told the rest as their probe.
 *
 *   observatory.c  the probe and its switches    snapshot.c  what each worker is doing
 *   sampling.c     which tasks are timed         metrics.c   Prometheus text
 *   histogram.c    what the samples add up to    trace.c     the ring of events, and its JSON
 *   text.c         names, functions and streams
 */
#ifndef FILCH_OBSERVE_OBSERVE_H
#define FILCH_OBSERVE_OBSERVE_H

#include "observe/histogram.h"
#include "pool/worker.h"

struct trace_buffer;

struct observatory {
    struct probe probe; /* first */
    filch_pool *pool;
    pthread_mutex_t
        lock; /* for the switches; no worker takes it, and no stream is written under it */
    ATOMIC(bool) has_sampled; /* relaxed: the histograms are valid either way */
    ATOMIC(struct trace_buffer *) trace;
    ATOMIC(unsigned) recorders; /* threads that may be using that buffer */
    OWN_LINE ATOMIC(int64_t) prompted_at;
    struct histogram histograms[MEASURES];
};

/* NULL if the pool has none yet. */
static inline struct observatory *observatory_of(filch_pool *pool)
{
    return (struct observatory *)LOAD(pool->probe, acquire); /* [probe] */
}

/* ---- observatory.c ---- */

/* Makes it on first use, and takes its lock. */
filch_status filch_observatory_lock(filch_pool *pool, struct observatory **observatory);
/* Under the lock. */
void filch_observatory_switch(struct observatory *observatory, unsigned reason, bool on);

/* Has each submitter look at its sampler again. */
void filch_prompt_submitters(filch_pool *pool);

/* ---- sampling.c and trace.c: the probe's calls ---- */

struct mark filch_sample_pick(struct probe *probe, struct sampler *sampler, uint64_t number);
void filch_sample_measure(struct probe *probe, enum measure measure, struct mark mark);
struct task filch_sample_wrap(struct probe *probe, struct task task, struct mark mark);
void filch_sample_unwrap(struct task wrapper);
void filch_trace_record(struct probe *probe, unsigned worker, const struct event *event);

#endif
