/*
 * What fork() does. No lock is held across it, since the program's own handlers may run inside ours
 * and use a pool. The child mends what it needs.
 */
#include "base/rcu.h"
#include "base/slab.h"
#include "os/resident.h"
#include "pool/process.h"
#include "pool/worker.h"

#include <unistd.h>

uint8_t filch_fork_generation;

static pid_t known_process; /* written while the process has one thread */

void filch_notice_fork(void)
{
    pid_t process = getpid();
    if (LIKELY(process == known_process))
        return;
    bool is_first = known_process == 0;
    known_process = process;
    if (is_first)
        return;
    filch_fork_generation++;
    filch_here.pool = filch_here.fork_pool = NULL;
    filch_here.forks = NULL;
    filch_thread_after_fork();
    filch_lot_after_fork();
    filch_slab_after_fork();
    filch_rcu_after_fork_in_child();
    filch_process_disown_pools();
}

static void after_fork_in_child(void)
{
    /* In a new PID namespace a child can have its parent's number. */
    if (known_process == 1 && getpid() == 1)
        known_process = -1;
    filch_notice_fork();
}

bool filch_watch_forks(void)
{
    /* Relaxed: two threads may both add the handlers, and twice does no harm. */
    static ATOMIC(bool) has_handlers;
    filch_notice_fork();
    if (!LOAD(has_handlers, relaxed) &&
        pthread_atfork(filch_rcu_before_fork, filch_rcu_after_fork_in_parent,
                       after_fork_in_child) == 0)
        STORE(has_handlers, true, relaxed);
    return LOAD(has_handlers, relaxed);
}

/* Before the program's own constructors, so that our handler is the first to run in a child. */
__attribute__((constructor(102))) static void on_load(void)
{
    filch_watch_forks();
    filch_stay_loaded();
}
