#include "pool/process.h"

#include "os/process_local.h"
#include "pool/worker.h"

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
    pool->in_process.next = &process->pools;
    FENCE(release); /* [forward] a child that is forked at any moment can follow the list */
    list_append(&process->pools, &pool->in_process);
    STORE(process->has_pools, true, relaxed);
    mutex_unlock(&process->lock);
}

void filch_pool_withdraw(filch_pool *pool)
{
    struct process *process = lock_process();
    pool->in_process.previous->next = pool->in_process.next;
    FENCE(release); /* [forward] */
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

bool filch_process_prepare(void)
{
    bool is_prepared = filch_watch_forks();
    filch_thread_at_exit(leave_all_pools);
    return is_prepared;
}

void filch_process_disown_pools(void)
{
    struct process *process = &PROCESS_LOCAL(this_process);
    pthread_mutex_init(&process->lock, NULL);
    for (struct link *link = list_next(&process->pools, &process->pools), *next; link;
         link = next) {
        next = list_next(&process->pools, link);
        list_append(&process->inherited, link);
        ctl_advance(&pool_at(link)->ctl, FORKED);
        lock_release(&pool_at(link)->sched.contexts.lock); /* its statistics can still be read */
    }
    process->pools = (struct link){0};
    STORE(process->has_pools, false, relaxed);
}
