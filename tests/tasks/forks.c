/* filch_join(). */
#include "support/test.h"

TestSuite(forks, .timeout = KIT_TIMEOUT);

struct fibonacci {
    filch_pool *pool;
    int n;
    long result;
};

static void fibonacci(void *arg)
{
    struct fibonacci *self = arg;
    self->result = self->n;
    if (self->n < 2)
        return;
    struct fibonacci a = {self->pool, self->n - 1, 0}, b = {self->pool, self->n - 2, 0};
    filch_join(self->pool, fibonacci, &a, fibonacci, &b);
    self->result = a.result + b.result;
}

static void recurse(filch_pool *pool)
{
    struct fibonacci root = {pool, 20, 0};
    fibonacci(&root);
    EQ(root.result, 6765);
}

TEST_QUEUES(forks, nest_from_inside_and_outside_at_any_size)
{
    for (unsigned workers = 1; workers <= 8; workers *= 2) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = workers);
        for (size_t round = 0; round < kit_scale(8); round++) {
            recurse(pool);
            on_worker(pool, recurse);
        }
        OK(filch_pool_destroy(pool));
    }
}

static void recurse_repeatedly(void *pool)
{
    for (size_t round = 0; round < kit_scale(10); round++)
        recurse(pool);
}

TEST_QUEUES(forks, many_outside_threads_share_a_pool)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 3);
    pthread_t threads[8];
    for (size_t i = 0; i < KIT_LENGTH(threads); i++)
        threads[i] = kit_spawn(recurse_repeatedly, pool);
    for (size_t i = 0; i < KIT_LENGTH(threads); i++)
        kit_join(threads[i]);
    OK(filch_pool_destroy(pool));
}

static void count_hook(void *calls, const filch_task_info *task)
{
    (void)task;
    count_run(calls);
}

static void stop_and_recurse(filch_pool *pool)
{
    filch_pool_shutdown(pool);
    recurse(pool);
    filch_pool_shutdown_now(pool);
    recurse(pool);
}

Test(forks, are_no_tasks_and_run_on_a_full_or_stopped_pool)
{
    atomic_size_t hooked = 0;
    filch_pool *pool = POOL(.core_workers = 2, .queue_capacity = 1,
                            .hooks = {.ctx = &hooked, .before = count_hook});
    recurse(pool);
    filch_stats stats = stats_of(pool);
    EQ(hooked + stats.accepted + stats.completed + stats.queued, 0);

    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    occupy(pool, &gate, 1);
    filch_future *queued = SUBMIT(pool, .call = echo);
    recurse(pool);
    CHECK(!filch_future_done(queued));
    kit_open(&gate);
    OK(JOIN(queued));

    on_worker(pool, stop_and_recurse);
    OK(filch_pool_await_termination(pool, KIT_PATIENCE));
    recurse(pool);
    EQ(stats_of(pool).rejected, 0);
    EQ(hooked, 4);
    OK(filch_pool_destroy(pool));
}

static void meet(void *latch)
{
    kit_arrive(latch);
    kit_await(latch, 2);
}

/* Users must not do this, but with a worker free it shows that the fork is there to be taken. */
static void block_until_stolen(filch_pool *pool)
{
    kit_latch both = {0};
    filch_join(pool, meet, &both, meet, &both);
    EQ(kit_arrivals(&both), 2);
}

TEST_QUEUES(forks, none_hides_behind_a_blocked_sibling)
{
    for (int inside = 0; inside < 2; inside++) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = 2);
        kit_rng rng = kit_rng_stream(queue);
        for (size_t round = 0; round < kit_scale(200); round++) {
            if (inside)
                on_worker(pool, block_until_stolen);
            else
                block_until_stolen(pool);
            if (round % 16 == 0)
                kit_sleep(FILCH_MS(1));
            kit_jitter(&rng);
        }
        OK(filch_pool_destroy(pool));
    }
}

static _Thread_local bool holds_lock;
static atomic_size_t bystanders;

static void bystander(void *arg)
{
    (void)arg;
    CHECK(!holds_lock);
    count_run(&bystanders);
}

static void forking_bystander(void *pool)
{
    for (int i = 0; i < 20; i++)
        filch_join(pool, bystander, NULL, bystander, NULL);
}

static void submit_and_meet(void *latch)
{
    if (filch_current_pool())
        OK(filch_execute(filch_current_pool(), forking_bystander, filch_current_pool()));
    meet(latch);
    if (!holds_lock)
        kit_sleep(FILCH_US(200));
}

static void join_under_lock(filch_pool *pool)
{
    kit_latch both = {0};
    OK(filch_execute(pool, forking_bystander, pool));
    holds_lock = true;
    filch_join(pool, submit_and_meet, &both, submit_and_meet, &both);
    holds_lock = false;
}

TEST_BACKLOGS(forks, a_joiner_runs_no_unrelated_task_or_fork)
{
    filch_pool *pool = roomy_pool(queue, 3);
    bystanders = 0;
    for (int round = 0; round < 50; round++) {
        join_under_lock(pool);
        on_worker(pool, join_under_lock);
    }
    OK(filch_pool_destroy(pool));
    LE(100 * 40, bystanders);
}

struct spine {
    filch_pool *pool;
    size_t levels_left;
    bool leans_left;
    atomic_size_t *leaves;
};

static void descend(void *arg)
{
    struct spine below = *(struct spine *)arg;
    if (below.levels_left-- == 0)
        return;
    if (below.leans_left)
        filch_join(below.pool, descend, &below, count_run, below.leaves);
    else
        filch_join(below.pool, count_run, below.leaves, descend, &below);
}

static void descend_both_ways(filch_pool *pool)
{
    /* Deeper than a thread's store of forks, except where ThreadSanitizer cannot follow. */
    const size_t depth = KIT_SANITIZED ? 3000 : 40000;
    for (int leans_left = 0; leans_left < 2; leans_left++) {
        atomic_size_t leaves = 0;
        descend(&(struct spine){pool, depth, leans_left, &leaves});
        EQ(leaves, depth);
    }
}

Test(forks, a_lopsided_tree_may_be_very_deep)
{
    filch_pool *pool = POOL(.core_workers = 2, .stack_size = 64 << 20);
    on_worker(pool, descend_both_ways);
    OK(filch_pool_destroy(pool));
}

static void submit_and_wait(void *pool)
{
    EQ(outcome_of(SUBMIT(pool, .call = echo, .arg = pool)).value, pool);
}

static void fork_sides_that_wait(void *pool)
{
    filch_join(pool, submit_and_wait, pool, submit_and_wait, pool);
}

static filch_pool *second_pool;

static void mix_pools_and_futures(filch_pool *pool)
{
    for (int round = 0; round < 200; round++) {
        filch_join(pool, fork_sides_that_wait, pool, fork_sides_that_wait, second_pool);
        filch_join(second_pool, fork_sides_that_wait, second_pool, fork_sides_that_wait, pool);
    }
}

Test(forks, sides_may_wait_for_tasks_and_fork_on_other_pools)
{
    for (unsigned workers = 1; workers <= 2; workers++) {
        filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, workers);
        second_pool = roomy_pool(FILCH_QUEUE_STEALING, workers);
        mix_pools_and_futures(pool);
        on_worker(pool, mix_pools_and_futures);
        OK(filch_pool_destroy(pool));
        OK(filch_pool_destroy(second_pool));
    }
}
