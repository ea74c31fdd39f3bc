/* The one way that a task which will never start leaves its queue. */
#ifndef FILCH_POOL_DROP_H
#define FILCH_POOL_DROP_H

#include "pool/ending.h"
#include "sched/level.h"

/* How a group hears that `count` of its plain members are dropped, and their notices given. */
typedef void members_dropped_fn(filch_group *group, size_t count, struct ending *ending);

/*
 * Counts it, and closes it after its notice, which becomes one of the ending's callbacks. The
 * caller has given back its permit. The last two are NULL unless it is a member.
 */
void filch_drop_plain(filch_pool *pool, struct task task, enum level level, struct ending *ending,
                      filch_group *group, members_dropped_fn *dropped);
/* Whatever has come out of one of the pool's queues. */
void filch_drop_queued(filch_pool *pool, struct task task, enum level level, struct ending *ending);

#endif
