/* A fork that has left its owner: the thief's run of it, and the owner's wait. */
#ifndef FILCH_POOL_STOLEN_FORK_H
#define FILCH_POOL_STOLEN_FORK_H

#include "pool/worker.h"

/* Runs a fork that the caller has stolen, in its owner's scope. */
void filch_run_stolen_fork(struct fork *fork);
/* Waits for the thief of the fork at that depth. A worker helps it. False if the thief has died. */
bool filch_await_thief(filch_pool *pool, struct forks *forks, uint32_t depth);
/* Withdraws the caller's forks until that many are left, and waits for those that were stolen. */
void filch_abandon_forks(uint32_t left);

#endif
