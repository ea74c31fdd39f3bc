/* exhibit snapshot|metrics|trace NAME EVENTS: prints that view of a set scene, for test_formats.py.
 */
#include "support/check.h"

#include <filch.h>
#include <stdlib.h>
#include <string.h>

static kit_gate gate;

/* It does not go on until its child has started, so the child is stolen. */
static int parent(void *pool, void **value)
{
    (void)value;
    OK(filch_execute(pool, kit_pass, &gate));
    kit_await(&gate.entered, 1);
    OK(filch_sleep(FILCH_MS(2)));
    kit_pass(&gate);
    return 7;
}

static bool both_sleep(filch_pool *pool)
{
    filch_worker_info workers[2];
    size_t count;
    OK(filch_pool_snapshot(pool, workers, 2, &count));
    return count == 2 && workers[0].doing == FILCH_DOING_NOTHING &&
           workers[1].doing == FILCH_DOING_NOTHING;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const char *view = argv[1], *name = argv[2];
    filch_pool *pools[3];
    for (int i = 0; i < 3; i++)
        OK(filch_pool_create(&(filch_config){.name = i < 2 ? name : NULL, .core_workers = 2},
                             &pools[i]));
    filch_pool *pool = pools[0];
    filch_pool_prestart(pool, 2);
    KIT_AWAIT(both_sleep(pool));
    OK(filch_pool_set_sampling(pool, true));
    OK(filch_pool_start_trace(pool, &(filch_trace_config){.events = strtoul(argv[3], NULL, 10)}));

    OK(filch_submit_task(pool, &(filch_task){.call = parent, .arg = pool, .name = name}, NULL));
    kit_await(&gate.entered, 2);
    if (strcmp(view, "snapshot") == 0)
        OK(filch_pool_write_snapshot(pool, stdout));
    kit_open(&gate);
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    if (strcmp(view, "metrics") == 0)
        OK(filch_write_metrics(pools, 3, stdout));

    filch_pool_stop_trace(pool);
    OK(filch_execute(pool, kit_pass, &gate));
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    if (strcmp(view, "trace") == 0)
        OK(filch_pool_write_trace(pool, stdout));
    for (int i = 0; i < 3; i++)
        OK(filch_pool_destroy(pools[i]));
    return 0;
}
