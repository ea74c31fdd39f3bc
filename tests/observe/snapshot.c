#include "support/test.h"

#include <stdlib.h>
#include <string.h>

TestSuite(snapshot, .timeout = KIT_TIMEOUT);

static filch_worker_info workers[4];
static kit_gate gate;

static size_t look(filch_pool *pool)
{
    size_t count = 0;
    memset(workers, 0, sizeof workers);
    if (filch_pool_snapshot(pool, workers, KIT_LENGTH(workers), &count))
        cr_assert_fail("no snapshot");
    return count;
}

static filch_future *start(filch_pool *pool, const char *name, filch_call_fn *call, void *arg)
{
    filch_future *future;
    filch_task task = {.call = call, .arg = arg, .name = name};
    cr_expect_eq(filch_submit_task(pool, &task, &future), FILCH_OK);
    return future;
}

static int join(void *future, void **value)
{
    (void)value;
    return (int)filch_future_join(future, NULL);
}

Test(snapshot, tells_of_a_pool_that_was_stuck_before_anyone_asked)
{
    filch_pool *pool;
    OK(filch_pool_create_fixed(3, &pool));
    cr_assert_eq(look(pool), 0);
    int64_t began = kit_now();
    filch_future *holder = start(pool, "holder", kit_pass_call, &gate);
    kit_await(&gate.entered, 1); /* or the waiter might run it itself */
    filch_future *waiter = start(pool, "waiter", join, holder);
    OK(filch_execute(pool, kit_pass, &gate));
    kit_await(&gate.entered, 2);
    kit_sleep(FILCH_MS(30));
    KIT_AWAIT(look(pool) >= 3 && workers[1].waiting == FILCH_WAITING_FUTURE);

    for (unsigned i = 0; i < 3; i++) {
        cr_assert(workers[i].index == i && workers[i].doing == FILCH_DOING_TASK);
        cr_assert(workers[i].doing_for <= kit_now() - began + FILCH_SEC(1));
    }
    cr_assert_str_eq(workers[0].name, "holder");
    cr_assert(workers[0].doing_for >= FILCH_MS(30) && !workers[0].waiting);
    cr_assert_str_eq(workers[1].name, "waiter");
    cr_assert_eq(workers[1].awaited_function, (uintptr_t)kit_pass_call);
    cr_assert(workers[1].awaited_worker == 0 && workers[1].waiting_for > 0);
    cr_assert(!*workers[2].name && workers[2].function == (uintptr_t)kit_pass);
    cr_assert(workers[2].doing_for >= FILCH_MS(30) && workers[2].awaited_worker == -1);

    size_t count;
    workers[1].index = 99;
    OK(filch_pool_snapshot(pool, workers, 1, &count));
    cr_assert(count >= 3 && workers[1].index == 99);
    kit_open(&gate);
    OK(filch_future_join(waiter, NULL));
    KIT_AWAIT(look(pool) && workers[0].doing == FILCH_DOING_NOTHING);
    cr_assert(!*workers[0].name && !workers[0].function);
    OK(filch_pool_destroy(pool));
}

static int run_inner_and_stay(void *outer_gate, void **value)
{
    join(start(filch_current_pool(), "inner", kit_pass_call, &gate), value);
    kit_pass(outer_gate);
    return 0;
}

Test(snapshot, follows_a_task_that_runs_another)
{
    kit_gate outer_gate = {0};
    filch_pool *pool = prestarted(POOL(.core_workers = 1));
    filch_future *outer = start(pool, "outer", run_inner_and_stay, &outer_gate);
    kit_await(&gate.entered, 1);
    look(pool);
    cr_assert_str_eq(workers[0].name, "inner");
    cr_assert(workers[0].depth == 2 && workers[0].function == (uintptr_t)kit_pass_call);
    kit_open(&gate);
    kit_await(&outer_gate.entered, 1);
    look(pool);
    cr_assert_str_eq(workers[0].name, "outer");
    cr_assert(workers[0].depth == 1 && workers[0].function == (uintptr_t)run_inner_and_stay);
    kit_open(&outer_gate);
    OK(filch_future_join(outer, NULL));
    OK(filch_pool_destroy(pool));
}

static struct {
    filch_pool *pool; /* full, and busy with the group's member */
    filch_group *group;
    filch_completions *completions;
} other;

static void wait_as_told(void *kind)
{
    filch_future *future;
    switch ((filch_waiting)(intptr_t)kind) {
    case FILCH_WAITING_GROUP:
        filch_group_wait(other.group, FILCH_FOREVER, NULL);
        break;
    case FILCH_WAITING_COMPLETION:
        filch_completions_take(other.completions, FILCH_FOREVER, &future);
        break;
    case FILCH_WAITING_ROOM:
        filch_offer(other.pool, do_nothing, NULL, KIT_PATIENCE);
        break;
    case FILCH_WAITING_POOL:
        filch_pool_wait_idle(other.pool, FILCH_FOREVER);
        break;
    case FILCH_WAITING_SLEEP:
        filch_sleep(FILCH_FOREVER);
        break;
    default:
        filch_block_begin();
        kit_pass(&gate);
        filch_block_end();
    }
}

Test(snapshot, names_each_kind_of_wait)
{
    static const filch_waiting kinds[] = {FILCH_WAITING_GROUP, FILCH_WAITING_COMPLETION,
                                          FILCH_WAITING_ROOM,  FILCH_WAITING_POOL,
                                          FILCH_WAITING_SLEEP, FILCH_WAITING_DECLARED};
    filch_pool *pools[KIT_LENGTH(kinds)];
    other.pool = prestarted(POOL(.core_workers = 1, .queue_capacity = 1));
    OK(filch_completions_create(&other.completions));
    OK(filch_group_create(other.pool, 0, &other.group));
    OK(filch_group_execute(other.group, kit_pass, &gate));
    kit_await(&gate.entered, 1);
    OK(filch_execute(other.pool, do_nothing, NULL));
    for (size_t i = 0; i < KIT_LENGTH(kinds); i++) {
        pools[i] = prestarted(POOL(.core_workers = 1));
        OK(filch_execute(pools[i], wait_as_told, (void *)(intptr_t)kinds[i]));
        KIT_AWAIT(look(pools[i]) && workers[0].waiting == kinds[i]);
    }
    kit_open(&gate);
    for (size_t i = 0; i < KIT_LENGTH(kinds); i++) {
        filch_pool_shutdown_now(pools[i]);
        OK(filch_pool_await_termination(pools[i], KIT_PATIENCE));
        cr_assert_eq(look(pools[i]), 0);
        OK(filch_pool_destroy(pools[i]));
    }
    OK(filch_group_destroy(other.group));
    filch_completions_destroy(other.completions);
    OK(filch_pool_destroy(other.pool));
}

static void await_thief(void *arg)
{
    (void)arg;
    kit_await(&gate.entered, 1);
}

static void fork_to_the_gate(void *pool)
{
    filch_join(pool, await_thief, NULL, kit_pass, &gate);
}

Test(snapshot, shows_both_sides_of_a_join)
{
    filch_pool *pool;
    OK(filch_pool_create_fixed(2, &pool));
    OK(filch_execute(pool, fork_to_the_gate, pool));
    kit_await(&gate.entered, 1);
    KIT_AWAIT(look(pool) && workers[0].waiting == FILCH_WAITING_JOIN);
    cr_assert(workers[1].doing == FILCH_DOING_FORK && workers[1].function == (uintptr_t)kit_pass);
    kit_open(&gate);
    OK(filch_pool_destroy(pool));
}

/* Each name is one letter repeated, and is freed the moment that its task is over. */
static void submit_short_lived_names(void *pool)
{
    for (size_t i = 0; i < kit_scale(40000); i++) {
        char *name = calloc(1, 100);
        memset(name, 'a' + (int)(i % 26), 99);
        filch_task task = {.call = return_code, .arg = name, .name = name, .cleanup = free};
        if (filch_submit_task(pool, &task, NULL))
            abort();
    }
    kit_arrive(&gate.left);
}

Test(snapshot, a_name_is_never_torn_or_read_after_its_task)
{
    filch_pool *pool = prestarted(POOL(.core_workers = 2));
    FILE *sink = tmpfile();
    pthread_t submitter = kit_spawn(submit_short_lived_names, pool);
    for (unsigned round = 0; !kit_arrivals(&gate.left); round++) {
        for (size_t i = look(pool); i-- > 0;)
            if (*workers[i].name &&
                strspn(workers[i].name, (char[]){*workers[i].name, 0}) != FILCH_NAME_SIZE - 1)
                cr_assert_fail("torn: %s", workers[i].name);
        if (round % 512 == 0) {
            rewind(sink);
            OK(filch_pool_start_trace(pool, &(filch_trace_config){.events = 3}));
            OK(filch_pool_write_trace(pool, sink));
        }
    }
    kit_join(submitter);
    fclose(sink);
    OK(filch_pool_destroy(pool));
}
