#include "ways.h"

static void get_and_release(filch_future *future, int64_t timeout)
{
    OK(filch_future_get(future, timeout, NULL));
    filch_future_release(future);
}

static void wait_and_destroy(filch_group *group, int64_t timeout)
{
    OK(filch_group_wait(group, timeout, NULL));
    OK(filch_group_destroy(group));
}

void by_future(filch_pool *pool, filch_task child, int64_t timeout)
{
    get_and_release(submit_task(pool, &child), timeout);
}

void by_group(filch_pool *pool, filch_task child, int64_t timeout)
{
    child.group = create_group(pool, 0);
    OK(filch_submit_task(pool, &child, NULL));
    wait_and_destroy(child.group, timeout);
}

void by_capped_group(filch_pool *pool, filch_task child, int64_t timeout)
{
    child.group = create_group(pool, 2);
    for (int i = 0; i < 2; i++)
        OK(filch_group_execute(child.group, do_nothing, NULL));
    OK(filch_submit_task(pool, &child, NULL));
    wait_and_destroy(child.group, timeout);
}

void by_invoke_all(filch_pool *pool, filch_task child, int64_t timeout)
{
    filch_outcome outcomes[2];
    OK(filch_invoke_all(pool, (filch_task[]){{.call = echo}, child}, 2, timeout, outcomes));
    OK(outcomes[1].status);
}

void by_invoke_any(filch_pool *pool, filch_task child, int64_t timeout)
{
    static int error = 1;
    filch_task tasks[] = {{.call = return_code, .arg = &error}, child};
    filch_outcome outcomes[2];
    size_t winner;
    OK(filch_invoke_any(pool, tasks, 2, timeout, outcomes, &winner));
    EQ(winner, 1);
}

void by_completions(filch_pool *pool, filch_task child, int64_t timeout)
{
    filch_future *future;
    child.completions = create_completions();
    OK(filch_submit_task(pool, &child, NULL));
    OK(filch_completions_take(child.completions, timeout, &future));
    OK(JOIN(future));
    filch_completions_destroy(child.completions);
}

void by_serial_successor(filch_pool *pool, filch_task child, int64_t timeout)
{
    child.group = create_group(pool, 1);
    OK(filch_submit_task(pool, &child, NULL));
    get_and_release(SUBMIT(pool, .call = echo, .group = child.group), timeout);
    /* A child with a delay or a prerequisite has been overtaken. */
    wait_and_destroy(child.group, timeout);
}

void by_dependent(filch_pool *pool, filch_task child, int64_t timeout)
{
    filch_future *prerequisite = submit_task(pool, &child);
    get_and_release(SUBMIT(pool, .call = echo, AFTER(prerequisite)), timeout);
    filch_future_release(prerequisite);
}

void by_dependent_member(filch_pool *pool, filch_task child, int64_t timeout)
{
    filch_future *prerequisite = submit_task(pool, &child);
    by_group(pool, (filch_task){.call = echo, AFTER(prerequisite)}, timeout);
    filch_future_release(prerequisite);
}
