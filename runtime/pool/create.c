/* Making and freeing a pool's record. */
#include "base/minmax.h"
#include "base/slab.h"
#include "os/cpus.h"
#include "pool/config.h"
#include "pool/process.h"
#include "pool/worker.h"

static void apply_config(filch_pool *pool)
{
    const filch_config *config = &pool->config;
    bool hands_off = config->queue == FILCH_QUEUE_HANDOFF;
    pool->spin_limit = config->spin == 0 ? SPIN_DEFAULT_LIMIT : config->spin;
    pool->threads.factory = (struct thread_factory){config->hooks.create_thread, config->hooks.ctx,
                                                    config->stack_size, &pool->threads.traits};
    pool->ctl.grows_when_busy = hands_off || config->growth == FILCH_GROW_WHEN_BUSY;
    pool->spares.most = config->max_spares;
    pool->spares.none_at_one = config->queue == FILCH_QUEUE_FIFO;
    pool->workers.index_limit = min_of(config->max_workers + config->max_spares, CTL_COUNT_MAX);
    filch_sched_init(&pool->sched, config->queue,
                     hands_off ? config->max_workers : config->queue_capacity);

    /* Relaxed: the caller publishes the pool. */
    struct ctl_view view = {.core = config->core_workers, .max = config->max_workers};
    STORE(pool->ctl.word, ctl_pack(&pool->ctl, view), relaxed);
    STORE(pool->reject, config->reject, relaxed);
    STORE(pool->workers.keep_alive, config->keep_alive, relaxed);
    STORE(pool->workers.core_timeout, config->core_timeout, relaxed);
    STORE(pool->held.earliest, NEVER, relaxed);
    STORE(pool->held.claimed, NEVER, relaxed);
    STORE(pool->timer_thread.planned, NEVER, relaxed);
    STORE(pool->observed,
          (config->hooks.before || config->hooks.after ? OBSERVED_BY_HOOKS : 0) |
              (annotating() ? OBSERVED_BY_SANITIZER : 0),
          relaxed);
}

filch_status filch_pool_create_with(const filch_config *config,
                                    void (*read_traits)(struct traits *traits),
                                    filch_pool **pool_out)
{
    if (!pool_out)
        return FILCH_EINVAL;
    *pool_out = NULL;
    if (filch_config_check(config))
        return FILCH_EINVAL;

    if (!filch_process_prepare())
        return FILCH_ENOMEM;
    filch_heavy_fence_usable(); /* registering is quickest before there are threads */
    filch_pool *pool = memory_lines(sizeof *pool);
    char *name = memory_announce(strdup(config && config->name ? config->name : "filch"));
    ck_bitmap_t *indexes = memory_zeroed(ck_bitmap_size(CTL_COUNT_MAX));
    if (!pool || !name || !indexes) {
        memory_free(pool);
        memory_free(name);
        memory_free(indexes);
        return FILCH_ENOMEM;
    }

    if (config)
        pool->config = *config;
    pool->config.name = name;
    pool->spares.size_is_given = pool->config.core_workers > 0 || pool->config.max_workers > 0;
    read_traits(&pool->threads.traits);
    filch_config_resolve(&pool->config, pool->spares.size_is_given ? 0 : filch_pool_cpus(pool));
    apply_config(pool);
    ck_bitmap_init(indexes, CTL_COUNT_MAX, false);
    pool->workers.indexes.used = indexes;
    pthread_mutex_init(&pool->workers.lock, NULL);
    pthread_mutex_init(&pool->threads.lock, NULL);
    filch_pool_enlist(pool);
    *pool_out = pool;
    return FILCH_OK;
}

filch_status filch_pool_create(const filch_config *config, filch_pool **pool)
{
    return filch_pool_create_with(config, filch_traits_read, pool);
}

filch_status filch_pool_create_fixed(unsigned workers, filch_pool **pool)
{
    if (workers == 0) {
        if (pool)
            *pool = NULL;
        return FILCH_EINVAL;
    }
    return filch_pool_create(&(filch_config){.core_workers = workers, .max_workers = workers},
                             pool);
}

filch_status filch_pool_create_single(filch_pool **pool)
{
    return filch_pool_create_fixed(1, pool);
}

filch_status filch_pool_create_cached(filch_pool **pool)
{
    return filch_pool_create(
        &(filch_config){.max_workers = FILCH_MAX_WORKERS, .queue = FILCH_QUEUE_HANDOFF}, pool);
}

unsigned filch_pool_cpus(filch_pool *pool)
{
    /* It takes several files to work out, so not before it is needed. Relaxed: any copy will do. */
    unsigned cpus = LOAD(pool->cpus, relaxed);
    if (UNLIKELY(cpus == 0))
        STORE(pool->cpus, cpus = filch_cpus_available_to(&pool->threads.traits), relaxed);
    return cpus;
}

unsigned filch_cpu_count(void)
{
    struct traits own;
    filch_traits_read(&own);
    return filch_cpus_available_to(&own);
}

void filch_pool_free(filch_pool *pool)
{
    filch_reclaimer_end(&pool->reclaimer);
    if (LOAD(pool->sched.has_surplus, relaxed) || !filch_process_has_pools()) {
        filch_slab_flush();
        filch_slab_end_burst();
    }
    struct probe *probe = LOAD(pool->probe, acquire); /* [probe] */
    if (probe)
        probe->destroy(probe);
    filch_held_destroy(&pool->held);
    filch_sched_destroy(&pool->sched);
    pthread_mutex_destroy(&pool->workers.lock);
    pthread_mutex_destroy(&pool->threads.lock);
    memory_free(pool->workers.indexes.used);
    memory_free((void *)pool->config.name);
    memory_free(pool);
}
