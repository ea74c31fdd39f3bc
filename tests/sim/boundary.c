/* Outside a simulation, and what crosses into or out of one. */
#include "host/tour.h"
#include "sim/simulated.h"

TestSuite(boundary, .timeout = KIT_TIMEOUT);

static atomic_size_t runs;

struct handles {
    filch_pool *pool;
    filch_group *group;
    kit_gate gate;
};

static void make_handles(struct handles *handles)
{
    handles->pool = POOL(0);
    handles->group = create_group(handles->pool, 0);
}

static void expect_foreign(void *arg)
{
    struct handles *handles = arg;
    filch_pool *pool = handles->pool, *own = POOL(0);
    GIVES(FILCH_EINVAL, filch_execute(pool, count_run, &runs));
    GIVES(FILCH_EINVAL, filch_group_execute(handles->group, count_run, &runs));
    filch_task member = {.call = count_call, .arg = &runs, .group = handles->group};
    GIVES(FILCH_EINVAL, filch_submit_task(own, &member, NULL));
    GIVES(FILCH_EINVAL, filch_write_metrics((filch_pool *[]){own, pool}, 2, stderr));
    EQ(filch_pool_prestart(pool, 1), 0);
    filch_pool_shutdown(pool);
    filch_group_cancel(handles->group);
    GIVES(FILCH_EINVAL, filch_group_destroy(handles->group));
    GIVES(FILCH_EINVAL, filch_pool_destroy(pool));
    OK(filch_pool_destroy(own));
}

static void expect_unharmed(struct handles *handles)
{
    OK(filch_group_execute(handles->group, count_run, &runs));
    OK(filch_group_destroy(handles->group));
    OK(filch_pool_destroy(handles->pool));
    EQ(runs, 1);
}

static void hold_handles(void *arg)
{
    struct handles *handles = arg;
    make_handles(handles);
    kit_pass(&handles->gate);
    expect_unharmed(handles);
}

static void simulate_holding(void *handles)
{
    OK(filch_simulate(NULL, hold_handles, handles));
}

static void while_a_simulation_runs(filch_run_fn *body)
{
    static struct handles handles;
    pthread_t thread = kit_spawn(simulate_holding, &handles);
    kit_await(&handles.gate.entered, 1);
    body(&handles);
    kit_open(&handles.gate);
    kit_join(thread);
}

Test(boundary, real_pool_is_null_inside)
{
    struct handles handles;
    make_handles(&handles);
    pass_each_seed(expect_foreign, &handles);
    expect_unharmed(&handles);
}

Test(boundary, simulated_pool_is_null_outside)
{
    while_a_simulation_runs(expect_foreign);
}

static void expect_foreign_in_another(void *handles)
{
    pass_each_seed(expect_foreign, handles);
}

Test(boundary, simulated_pool_is_null_in_another_simulation)
{
    while_a_simulation_runs(expect_foreign_in_another);
}

static void be_ordinary(void *unused)
{
    (void)unused;
    filch_pool *pool = POOL(0);
    int64_t start = kit_now();
    OK(JOIN(SUBMIT(pool, .call = return_code, .delay = KIT_MOMENT)));
    AT_LEAST(kit_now() - start, KIT_MOMENT);
    OK(filch_pool_destroy(pool));
    tour_visit_all();
}

Test(boundary, outside_is_ordinary_while_a_simulation_runs)
{
    while_a_simulation_runs(be_ordinary);
}

/* Takes a future that is done, and leaves another in its place. */
static void trade_futures(void *arg)
{
    filch_future **future = arg;
    filch_pool *pool = POOL(0);
    filch_future *next = SUBMIT(pool, .call = count_call, .arg = &runs, .cleanup = count_run,
                                .after = future, .after_count = *future != NULL);
    if (*future)
        OK(JOIN(*future));
    OK(filch_pool_destroy(pool));
    *future = next;
}

Test(boundary, done_future_crosses_each_way)
{
    filch_future *future = NULL;
    trade_futures(&future);
    pass_each_seed(trade_futures, &future);
    trade_futures(&future);
    OK(JOIN(future));
    EQ(runs, 2 * (SEEDS + 2));
}

static int simulate_in_task(void *future, void **value)
{
    (void)value;
    return filch_simulate(NULL, trade_futures, future);
}

Test(boundary, real_task_may_simulate)
{
    filch_pool *pool = POOL(0);
    filch_future *future = NULL;
    OK(JOIN(SUBMIT(pool, .call = simulate_in_task, .arg = &future)));
    OK(JOIN(future));
    OK(filch_pool_destroy(pool));
}
