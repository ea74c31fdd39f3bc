#include "pool/process.h"

#include "base/rcu.h"
#include "base/slab.h"
#include "os/process_local.h"
#include "pool/worker.h"

uint8_t filch_fork_generation;

static struct process {
    pthread_mutex_t lock;
    struct link pools;
    ATOMIC(bool) has_pools; /* a relaxed copy */
    struct link inherited;  /* only so that leak checkers can reach them */
} this_process;

static struct process *lock_process(void)
{
    struct process *process = &PROCESS_LOCAL(this_process);
    filch_mutex_lock(&process->lock);
    return process;
}

static filch_pool *pool_at(struct link *link)
{
    return CONTAINER_OF(link, filch_pool, in_process);
}

void filch_pool_enlist(filch_pool *pool)
{
    struct process *process = lock_process();
    pool->process = process;
    list_append(&process->pools, &pool->in_process);
    STORE(process->has_pools, true, relaxed);
    mutex_unlock(&process->lock);
}

void filch_pool_withdraw(filch_pool *pool)
{
    struct process *process = lock_process();
    list_remove(&pool->in_process);
    STORE(process->has_pools, !list_is_empty(&process->pools), relaxed);
    mutex_unlock(&process->lock);
}

bool filch_process_has_pools(void)
{
    return LOAD(PROCESS_LOCAL(this_process).has_pools, relaxed);
}

bool filch_process_owns(const filch_pool *pool)
{
    return pool->process == &PROCESS_LOCAL(this_process);
}

void filch_visit_pools(void (*visit)(filch_pool *pool, void *arg), void *arg)
{
    struct process *process = &PROCESS_LOCAL(this_process);
    LIST_EACH(link, &process->pools)
        visit(pool_at(link), arg);
}

bool filch_ask_pool(const filch_pool *pool, bool (*question)(filch_pool *pool, const void *arg),
                    const void *arg)
{
    bool answer = false;
    struct process *process = lock_process();
    LIST_EACH(link, &process->pools)
        if (pool_at(link) == pool)
            answer = question(pool_at(link), arg);
    mutex_unlock(&process->lock);
    return answer;
}

static void leave_pool(filch_pool *pool, void *unused)
{
    (void)unused;
    struct sched *sched = &pool->sched;
    struct context *context = table_get(&sched->contexts.by_thread, filch_thread_number);
    if (context) {
        filch_context_vacate(&sched->contexts, context);
        filch_sched_note_surplus(sched);
    }
}

static void leave_all_pools(void)
{
    filch_here = (struct here){0}; /* pthread_exit() may have unwound what it points to */
    struct process *process = lock_process();
    filch_visit_pools(leave_pool, NULL);
    mutex_unlock(&process->lock);
}

/* ---- fork() ---- */

static void before_fork(void)
{
    lock_process();
    filch_thread_before_fork();
}

static void after_fork(void)
{
    filch_thread_after_fork();
    mutex_unlock(&PROCESS_LOCAL(this_process).lock);
}

static void after_fork_in_child(void)
{
    struct process *process = &PROCESS_LOCAL(this_process);
    filch_fork_generation++;
    while (!list_is_empty(&process->pools)) {
        filch_pool *pool = pool_at(process->pools.next);
        list_remove(&pool->in_process);
        list_append(&process->inherited, &pool->in_process);
        ctl_advance(&pool->ctl, FORKED);
        lock_release(&pool->sched.contexts.lock); /* its statistics can still be read */
        filch_rcu_abandon();
    }
    STORE(process->has_pools, false, relaxed);
    filch_here.pool = filch_here.fork_pool = NULL;
    filch_here.forks = NULL;
    filch_lot_after_fork();
    filch_slab_after_fork();
    after_fork();
}

static bool has_hooks;

static void add_hooks(void)
{
    has_hooks = pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
}

bool filch_process_prepare(void)
{
    /* The first try is outside the lock, which a fork() without the hooks would copy as held. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_hooks);
    struct process *process = lock_process();
    if (!has_hooks)
        add_hooks();
    bool is_prepared = has_hooks;
    mutex_unlock(&process->lock);
    if (is_prepared)
        filch_thread_at_exit(leave_all_pools);
    return is_prepared;
}
