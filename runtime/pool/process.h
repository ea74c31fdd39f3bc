/* The pools of this process: making and freeing them, and what fork() and a thread's end do. */
#ifndef FILCH_POOL_PROCESS_H
#define FILCH_POOL_PROCESS_H

#include "filch.h"
#include "os/traits.h"

/* False without memory. Before the first pool. */
bool filch_process_prepare(void);
void filch_pool_enlist(filch_pool *pool);
/* Afterwards no ending thread, and no question, reaches it. */
void filch_pool_withdraw(filch_pool *pool);
bool filch_process_has_pools(void);
/* False only in filch-sim, for a pool from the other side of a simulation's boundary. */
bool filch_process_owns(const filch_pool *pool);
/* It takes no lock, so outside this file it is for when no other thread will ever run again. */
void filch_visit_pools(void (*visit)(filch_pool *pool, void *arg), void *arg);
/* The answer to a quick question about a pool that may be gone; false if it is. */
bool filch_ask_pool(const filch_pool *pool, bool (*question)(filch_pool *pool, const void *arg),
                    const void *arg);

/* In a child process: they are the parent's. */
void filch_process_disown_pools(void);

/* ---- forking.c ---- */

/* Rises in each child process. */
extern uint8_t filch_fork_generation;

/* False without memory. */
bool filch_watch_forks(void);
/* For the calls that a child's handler makes, which comes before ours if we were loaded later. */
void filch_notice_fork(void);

/* ---- create.c ---- */

filch_status filch_pool_create_with(const filch_config *config,
                                    void (*read_traits)(struct traits *traits), filch_pool **pool);
void filch_pool_free(filch_pool *pool);
unsigned filch_pool_cpus(filch_pool *pool);

/* ---- shared.c and release.c ---- */

/* NULL if this process has not made it. */
filch_pool *filch_shared_pool_if_any(void);
/* For the end of a simulation. */
void filch_shared_pool_destroy(filch_pool *pool);
/* Destroys a released pool, and calls its done. */
void filch_pool_reap(filch_pool *pool);

#endif
