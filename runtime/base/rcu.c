#include "base/rcu.h"

#include "atomics/atomic.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>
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

bool filch_rcu_in_section(void)
{
    return !abandoned && urcu_bp_read_ongoing();
}

void filch_rcu_abandon(void)
{
    abandoned = true;
}

bool filch_rcu_usable(void)
{
    /* liburcu settles on membarrier(2) as it is loaded, and aborts if a sandbox later refuses it.
     */
    return !abandoned && (!urcu_bp_has_sys_membarrier ||
                          syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0);
}
