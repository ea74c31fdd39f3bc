/*
 * liburcu keeps lane blocks and deque arrays mapped while a thief may still read them. A read
 * section covers one claim or steal, and never any user code.
 */
#ifndef FILCH_BASE_RCU_H
#define FILCH_BASE_RCU_H

#include <stdbool.h>

void filch_rcu_enter(void);
void filch_rcu_leave(void);

/* The grace period waits for the application's readers too, so no worker ever waits for one. */
void filch_rcu_synchronize(void);

/*
 * A child forked from a process with pools may inherit liburcu's locks held, and its fork hooks are
 * the application's to call. Such a child stays away from it, and has no grace periods.
 */
void filch_rcu_abandon(void);
/* Whether a grace period can be had now. */
bool filch_rcu_usable(void);

#endif
