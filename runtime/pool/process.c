#include "pool/process.h"

#include "base/rcu.h"
#include "base/slab.h"
#include "pool/worker.h"

uint8_t filch_fork_generation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link pools;
static struct link inherited; /* only so that leak checkers can reach them */
static pthread_once_t hooks_once = PTHREAD_ONCE_INIT;
static bool has_hooks;

static filch_pool *pool_at(struct link *link)
{
    return CONTAINER_OF(link, filch_pool, in_process);
}

void filch_pool_enlist(filch_pool *pool)
{
    pthread_mutex_lock(&lock);
    list_append(&pools, &pool->in_process);
    pthread_mutex_unlock(&lock);
}

void filch_pool_withdraw(filch_pool *pool)
{
    pthread_mutex_lock(&lock);
    list_remove(&pool->in_process);
    pthread_mutex_unlock(&lock);
}

bool filch_process_has_pools(void)
{
    pthread_mutex_lock(&lock);
    bool has_pools = !list_is_empty(&pools);
    pthread_mutex_unlock(&lock);
    return has_pools;
}

bool filch_ask_pool(const filch_pool *pool, bool (*question)(filch_pool *pool, const void *arg),
                    const void *arg)
{
    bool answer = false;
    pthread_mutex_lock(&lock);
    LIST_EACH(link, &pools)
        if (pool_at(link) == pool)
            answer = question(pool_at(link), arg);
    pthread_mutex_unlock(&lock);
    return answer;
}

static void leave_all_pools(void)
{
    filch_here = (struct here){0}; /* pthread_exit() may have unwound what it points to */
    pthread_mutex_lock(&lock);
    LIST_EACH(link, &pools) {
        struct sched *sched = &pool_at(link)->sched;
        struct context *context = table_get(&sched->contexts.by_thread, filch_thread_number);
        if (context) {
            filch_context_vacate(&sched->contexts, context);
            filch_sched_note_surplus(sched);
        }
    }
    pthread_mutex_unlock(&lock);
}

/* ---- fork() ---- */

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    filch_thread_before_fork();
}

static void after_fork(void)
{
    filch_thread_after_fork();
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    filch_fork_generation++;
    while (!list_is_empty(&pools)) {
        filch_pool *pool = pool_at(pools.next);
        list_remove(&pool->in_process);
        list_append(&inherited, &pool->in_process);
        ctl_advance(&pool->ctl, FORKED);
        lock_release(&pool->sched.contexts.lock); /* its statistics can still be read */
        filch_rcu_abandon();
    }
    filch_here.pool = filch_here.fork_pool = NULL;
    filch_here.forks = NULL;
    filch_lot_after_fork();
    filch_slab_after_fork();
    after_fork();
}

static void add_hooks(void)
{
    has_hooks = pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
    if (has_hooks)
        filch_thread_at_exit(leave_all_pools);
}

bool filch_process_prepare(void)
{
    /* The first try is outside the lock, which a fork() without the hooks would copy as held. */
    pthread_once(&hooks_once, add_hooks);
    pthread_mutex_lock(&lock);
    if (!has_hooks)
        add_hooks();
    bool is_prepared = has_hooks;
    pthread_mutex_unlock(&lock);
    return is_prepared;
}
