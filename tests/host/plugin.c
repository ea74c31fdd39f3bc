/* A plug-in that links filch's archive, and has more thread-locals than a loader keeps in reserve.
 */
#include <filch.h>

_Thread_local char plugin_scratch[4096];

static int fetch_scratch(void *unused, void **value)
{
    (void)unused;
    *value = plugin_scratch;
    return 0;
}

/* True if a task ran, with thread-locals of its own. */
bool plugin_use_a_pool(void)
{
    filch_pool *pool;
    filch_future *future;
    filch_outcome outcome;
    return !filch_pool_create_fixed(1, &pool) &&
           !filch_submit(pool, fetch_scratch, NULL, &future) &&
           !filch_future_join(future, &outcome) && !filch_pool_destroy(pool) && outcome.value &&
           outcome.value != plugin_scratch;
}
