/* A pool's probe: made when something is first switched on, and kept until the pool ends. */
#include "base/memory.h"
#include "observe/observe.h"

static void destroy(struct probe *probe)
{
    struct observatory *observatory = (struct observatory *)probe;
    annotate_acquire(observatory);
    memory_free(LOAD(observatory->trace, relaxed)); /* no other thread is left */
    pthread_mutex_destroy(&observatory->lock);
    memory_free(observatory);
}

static struct observatory *make(filch_pool *pool)
{
    struct observatory *made = memory_lines(sizeof *made);
    if (!made)
        return NULL;
    made->probe = (struct probe){.pick = filch_sample_pick,
                                 .measure = filch_sample_measure,
                                 .wrap = filch_sample_wrap,
                                 .unwrap = filch_sample_unwrap,
                                 .trace = filch_trace_record,
                                 .destroy = destroy};
    made->pool = pool;
    pthread_mutex_init(&made->lock, NULL);
    annotate_release(made);

    /* [probe] Release and acquire, with every load of it: the probe is whole before it is used. */
    struct probe *other = NULL;
    if (CAS(pool->probe, &other, &made->probe, acq_rel, acquire))
        return made;
    destroy(&made->probe);
    return (struct observatory *)other;
}

filch_status filch_observatory_lock(filch_pool *pool, struct observatory **observatory)
{
    filch_status status = pool_check(pool);
    if (status)
        return status;
    if (!(*observatory = observatory_of(pool)) && !(*observatory = make(pool)))
        return FILCH_ENOMEM;
    annotate_acquire(*observatory);
    filch_mutex_lock(&(*observatory)->lock);
    return FILCH_OK;
}

/* Relaxed: these are switches that publish nothing, and the lock orders their writers. */
void filch_observatory_switch(struct observatory *observatory, unsigned reason, bool on)
{
    filch_pool *pool = observatory->pool;
    unsigned observed = (LOAD(pool->observed, relaxed) & ~reason) | (on ? reason : 0);
    STORE(pool->observed, observed, relaxed);
    FENCE(seq_cst); /* [look] with filch_pool_sampling() */
    filch_prompt_submitters(pool);
}

void filch_prompt_submitters(filch_pool *pool)
{
    CONTEXTS_EACH(context, &pool->sched.contexts, EVERYONE)
        STORE(context->submissions.look_at, 0, relaxed);
}
