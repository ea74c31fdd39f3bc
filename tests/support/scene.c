#include "scene.h"

filch_pool *pool;
kit_gate gate;
kit_latch ran;

void submit(unsigned count, filch_run_fn *run, void *arg)
{
    while (count--)
        OK(filch_execute(pool, run, arg));
}

void submit_and_join(void)
{
    filch_future *future;
    OK(filch_submit(pool, return_code, NULL, &future));
    OK(filch_future_join(future, NULL));
}

void drain(void)
{
    kit_open(&gate);
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
}

void finish(void)
{
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
    /* Or the leak checker would count whatever destroy forgot as reachable. */
    pool = NULL;
}

void terminate(void)
{
    filch_pool_shutdown(pool);
    kit_open(&gate);
    OK(filch_pool_await_termination(pool, KIT_PATIENCE));
}
