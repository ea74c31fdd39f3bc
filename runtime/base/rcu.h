/*
 * Read sections keep lane blocks and deque arrays mapped while a thief may still read them. One
 * covers a claim or a steal, and never any user code.
 *
 * liburcu aborts if it has no memory to register a thread, and a child process hangs if it was
 * forked while another thread had one of liburcu's locks. So only workers register, and only when
 * neither can happen. Any other reader counts itself in a shared word.
 */
#ifndef FILCH_BASE_RCU_H
#define FILCH_BASE_RCU_H

#include <stdbool.h>

void filch_rcu_enter(void);
void filch_rcu_leave(void);

/* A worker's first and last calls. */
void filch_rcu_thread_starts(void);
void filch_rcu_thread_ends(void);

/* The grace period waits for the application's readers too, so no worker ever waits for one. */
void filch_rcu_synchronize(void);
/* Whether a grace period can be had now. */
bool filch_rcu_usable(void);

/* liburcu's own fork hooks are the application's to call, so a child never uses it. */
void filch_rcu_before_fork(void);
void filch_rcu_after_fork_in_parent(void);
void filch_rcu_after_fork_in_child(void);

#endif
