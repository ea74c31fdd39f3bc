/* Making and freeing a pool's record, and what fork() does to the pools of a process. */
#include "base/memory.h"
#include "base/rcu.h"
#include "base/slab.h"
#include "os/cpus.h"
#include "os/peek.h"
#include "pool/pool.h"

uint8_t filch_fork_generation;

static pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER;
static struct link pools;
static struct link inherited; /* only so that leak checkers can reach them */
static pthread_once_t fork_hooks_once = PTHREAD_ONCE_INIT;
static bool has_fork_hooks;

static void before_fork(void)
{
    pthread_mutex_lock(&pools_lock);
    filch_thread_before_fork();
}

static void after_fork(void)
{
    filch_thread_after_fork();
    pthread_mutex_unlock(&pools_lock);
}

static void after_fork_in_child(void)
{
    filch_fork_generation++;
    while (!list_is_empty(&pools)) {
        filch_pool *pool = CONTAINER_OF(pools.next, filch_pool, in_process);
        list_remove(&pool->in_process);
        list_append(&inherited, &pool->in_process);
        ctl_advance(&pool->ctl, FORKED);
        filch_rcu_abandon();
    }
    filch_here.pool = filch_here.fork_pool = NULL;
    filch_watch_forget_all();
    filch_cells_after_fork();
    filch_peek_forget_all();
    after_fork();
}

static void add_fork_hooks(void)
{
    has_fork_hooks = pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
}

static bool ensure_fork_hooks(void)
{
    /* The first try is outside the lock, which a fork() without the hooks would copy as held. */
    pthread_once(&fork_hooks_once, add_fork_hooks);
    pthread_mutex_lock(&pools_lock);
    if (!has_fork_hooks)
        add_fork_hooks();
    bool ensured = has_fork_hooks;
    pthread_mutex_unlock(&pools_lock);
    return ensured;
}

static void apply_config(filch_pool *pool)
{
    const filch_config *config = &pool->config;
    pool->hands_off = config->queue == FILCH_QUEUE_HANDOFF;
    pool->limited = pool->hands_off || config->queue_capacity > 0;
    pool->may_be_direct = config->queue == FILCH_QUEUE_STEALING && !annotating();
    pool->spin_limit = config->spin == 0 ? SPIN_DEFAULT_LIMIT : config->spin;
    pool->factory =
        (struct thread_factory){config->hooks.create_thread, config->hooks.ctx, config->stack_size};

    pool->ctl.max_spares = config->max_spares;
    pool->ctl.grows_when_busy = pool->hands_off || config->growth == FILCH_GROW_WHEN_BUSY;
    pool->ctl.serial_at_one = config->queue == FILCH_QUEUE_FIFO;
    pool->index_limit = config->max_workers + config->max_spares;
    if (pool->index_limit > CTL_COUNT_MAX)
        pool->index_limit = CTL_COUNT_MAX;

    /* Relaxed: the caller publishes the pool. */
    struct ctl_view view = {.core = config->core_workers, .max = config->max_workers};
    STORE(pool->ctl.word, ctl_pack(&pool->ctl, view), relaxed);
    STORE(pool->room.limit, pool->hands_off ? config->max_workers : config->queue_capacity,
          relaxed);
    STORE(pool->direct, pool->may_be_direct, relaxed);
    STORE(pool->reject, config->reject, relaxed);
    STORE(pool->keep_alive, config->keep_alive, relaxed);
    STORE(pool->core_timeout, config->core_timeout, relaxed);
    STORE(pool->held_deadline, NEVER, relaxed);
    STORE(pool->observed,
          (config->hooks.before || config->hooks.after ? OBSERVED_BY_HOOKS : 0) |
              (annotating() ? OBSERVED_BY_SANITIZER : 0),
          relaxed);
}

filch_status filch_pool_create(const filch_config *config, filch_pool **pool_out)
{
    if (!pool_out)
        return FILCH_EINVAL;
    *pool_out = NULL;
    if (filch_config_check(config))
        return FILCH_EINVAL;

    if (!ensure_fork_hooks())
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
    if (pool->config.core_workers == 0 && pool->config.max_workers == 0)
        STORE(pool->cpus, filch_cpus_available(), relaxed);
    filch_config_resolve(&pool->config, LOAD(pool->cpus, relaxed));
    apply_config(pool);
    ck_bitmap_init(indexes, CTL_COUNT_MAX, false);
    pool->indexes.used = indexes;
    pthread_mutex_init(&pool->lock, NULL);
    filch_sched_init(&pool->sched, pool->config.queue == FILCH_QUEUE_STEALING, filch_run_job);

    pthread_mutex_lock(&pools_lock);
    list_append(&pools, &pool->in_process);
    pthread_mutex_unlock(&pools_lock);
    *pool_out = pool;
    return FILCH_OK;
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
        STORE(pool->cpus, cpus = filch_cpus_available(), relaxed);
    return cpus;
}

struct source *filch_pool_source(filch_pool *pool, unsigned slot,
                                 struct source *(*make)(filch_pool *pool))
{
    /* [source] Acquire and release: the source is whole before anyone uses it. */
    struct source *source = LOAD(pool->sources[slot], acquire);
    if (LIKELY(source))
        return source;
    struct source *made = make(pool);
    if (!made || CAS(pool->sources[slot], &source, made, acq_rel, acquire))
        return made;
    made->ops->destroy(made);
    return source;
}

void filch_pool_free(filch_pool *pool)
{
    filch_pool_end_reclaiming(pool);
    pthread_mutex_lock(&pools_lock);
    list_remove(&pool->in_process);
    bool was_last = list_is_empty(&pools);
    pthread_mutex_unlock(&pools_lock);

    if (was_last || LOAD(pool->sched.has_surplus, relaxed)) {
        filch_cells_flush();
        filch_cells_end_burst();
        filch_cells_trim();
    }
    struct probe *probe = LOAD(pool->probe, acquire); /* [probe] */
    if (probe)
        probe->destroy(probe);
    filch_sched_destroy(&pool->sched);
    pthread_mutex_destroy(&pool->lock);
    memory_free(pool->indexes.used);
    memory_free((void *)pool->config.name);
    memory_free(pool);
}
