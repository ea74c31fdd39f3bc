/* What becomes of a task that finds workers and queue saturated. */
#ifndef FILCH_POOL_REJECT_H
#define FILCH_POOL_REJECT_H

#include "pool/worker.h"

filch_status filch_pool_reject(filch_pool *pool, struct context *context, struct task task,
                               filch_reject policy, int64_t deadline);

/*
 * Calls attempt() whenever a permit may be free, until it answers other than FILCH_EFULL or the
 * deadline passes. A wake-up on key, if set, means the same as a free permit.
 */
filch_status filch_pool_await_room(filch_pool *pool, filch_status (*attempt)(void *arg), void *arg,
                                   const void *key, int64_t deadline);

#endif
