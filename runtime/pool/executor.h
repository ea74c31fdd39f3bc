/* What the rest of the library uses of executor.c. */
#ifndef FILCH_POOL_EXECUTOR_H
#define FILCH_POOL_EXECUTOR_H

#include "pool/worker.h"

/* Core, queue, max; or FILCH_EFULL, with nothing counted. A job must not be any pool's yet. */
filch_status filch_pool_try_execute(filch_pool *pool, struct context *context, struct task task);
/* The same, and then the rejection policy. Under BLOCK it waits until the deadline at most. */
filch_status filch_pool_execute(filch_pool *pool, struct context *context, struct task task,
                                int64_t deadline);

/* Unless there are limit workers already. The caller has a hold, or is one of the pool's threads.
 */
enum added filch_add_worker(filch_pool *pool, unsigned limit, struct start_arguments start);

/* When a worker that has been idle since then may go. */
int64_t filch_retirement_time(filch_pool *pool, struct ctl_view view, int64_t idle_since);

#endif
