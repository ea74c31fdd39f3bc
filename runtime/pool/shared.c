/* The process's one default pool. */
#include "os/process_local.h"
#include "pool/process.h"
#include "pool/record.h"

static ATOMIC(filch_pool *) shared; /* [shared] a child finds its parent's here, as inherited */

filch_pool *filch_shared_pool_if_any(void)
{
    filch_pool *pool = LOAD(PROCESS_LOCAL(shared), acquire); /* [shared] */
    return pool_check(pool) ? NULL : pool;
}

static void disown_and_destroy(filch_pool *pool)
{
    pool->life_cycle.is_shared = false;
    filch_pool_destroy(pool);
}

/* No lock, which a fork could leave held. A pool that loses the race has started no thread. */
filch_pool *filch_pool_shared(void)
{
    filch_pool *present = LOAD(PROCESS_LOCAL(shared), acquire), *fresh; /* [shared] */
    if (UNLIKELY(pool_check(present))) {
        if (filch_pool_create_with(&(filch_config){.name = "shared"}, filch_traits_read_neutral,
                                   &fresh))
            return filch_shared_pool_if_any();
        fresh->life_cycle.is_shared = true;
        annotate_release(&shared);
        if (CAS(PROCESS_LOCAL(shared), &present, fresh, acq_rel, acquire)) /* [shared] */
            return fresh;
        disown_and_destroy(fresh);
    }
    annotate_acquire(&shared);
    return present;
}

void filch_shared_pool_destroy(filch_pool *pool)
{
    disown_and_destroy(pool);
    STORE(PROCESS_LOCAL(shared), NULL, relaxed); /* no other thread is left */
}
