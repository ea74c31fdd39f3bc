#include "base/rcu.h"

#include "atomics/atomic.h"
#include "os/membarrier.h"

#include <urcu/urcu-bp.h>

/* Part of liburcu's ABI, but declared only beside its inline functions. */
extern int urcu_bp_has_sys_membarrier;

static bool abandoned; /* written while the process has one thread */

void filch_rcu_enter(void)
{
    if (LIKELY(!abandoned))
        urcu_bp_read_lock();
}

void filch_rcu_leave(void)
{
    if (LIKELY(!abandoned))
        urcu_bp_read_unlock();
}

void filch_rcu_synchronize(void)
{
    urcu_bp_synchronize_rcu();
}

void filch_rcu_abandon(void)
{
    abandoned = true;
}

bool filch_rcu_usable(void)
{
    /* liburcu chooses membarrier(2) as it is loaded, and aborts if a sandbox later refuses it. */
    return !abandoned && (!urcu_bp_has_sys_membarrier || filch_heavy_fence_try());
}
