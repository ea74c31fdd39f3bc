#include "support/test.h"

TestSuite(dependencies, .timeout = KIT_TIMEOUT);

TEST_QUEUES(dependencies, a_task_waits_for_all_and_holds_no_worker)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1), *other = roomy_pool(queue, 2);
    kit_gate gates[2] = {0};
    struct probe needs[2] = {{.gate = &gates[0]}, {.gate = &gates[1]}}, probe = {0};
    filch_future *after[3] = {PROBE(other, &needs[0]), PROBE(other, &needs[1])};
    after[2] = after[0];
    filch_future *future = PROBE(pool, &probe, .after = after, .after_count = 3);
    for (int i = 0; i < 2; i++) {
        filch_future_release(after[i]);
        after[i] = NULL;
    }

    kit_open(&gates[0]);
    OK(JOIN(SUBMIT(pool, .call = echo)));
    EQ(filch_future_get(future, KIT_MOMENT, NULL), FILCH_ETIMEDOUT);
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
    EQ(stats_of(pool).scheduled, 1);
    EQ(CLEANUPS(&needs[0]), 0);

    filch_pool_shutdown(pool);
    EQ(filch_pool_await_termination(pool, KIT_MOMENT), FILCH_ETIMEDOUT);
    kit_open(&gates[1]);
    OK(filch_pool_destroy(pool));
    OK(filch_pool_destroy(other));
    /* Its prerequisites are kept until it is over, not until it is released. */
    EQ(CLEANUPS(&needs[0]) + CLEANUPS(&needs[1]), 2);
    OK(JOIN(future));
}

TEST_QUEUES(dependencies, a_failure_cancels_at_once_all_that_follow)
{
    filch_pool *pool = roomy_pool(queue, 2);
    kit_gate gate = {0};
    struct probe failing = {.gate = &gate, .error = 1}, child = {0}, grandchild = {0}, late = {0};
    filch_future *after[] = {SUBMIT(pool, .call = echo, .delay = HOUR), PROBE(pool, &failing)};
    filch_future *first = PROBE(pool, &child, .after = after, .after_count = 2);
    filch_future *second = PROBE(pool, &grandchild, AFTER(first));
    kit_open(&gate);
    JOIN_DROPPED(second, &grandchild);
    JOIN_DROPPED(first, &child);
    JOIN_DROPPED(PROBE(pool, &late, .after = after, .after_count = 2), &late);
    EQ(filch_future_cancel(after[0], false), FILCH_CANCEL_REMOVED);
    EQ(JOIN(after[0]), FILCH_ECANCELED);
    EQ(JOIN(after[1]), FILCH_EFAILED);
    OK(filch_pool_destroy(pool));
}

TEST_QUEUES(dependencies, cancel_and_timeout_leave_the_prerequisite_alone)
{
    filch_pool *pool = roomy_pool(queue, 1), *other = roomy_pool(queue, 1);
    kit_gate gate = {0};
    filch_future *need = SUBMIT(other, .call = kit_pass_call, .arg = &gate);
    struct probe cancelled = {0};
    filch_future *future = PROBE(pool, &cancelled, AFTER(need));
    EQ(filch_future_cancel(future, false), FILCH_CANCEL_REMOVED);
    JOIN_DROPPED(future, &cancelled);
    CHECK(outcome_of(SUBMIT(pool, .call = echo, AFTER(need), .timeout = FILCH_MS(1))).timed_out);
    OK(filch_pool_destroy(pool));
    kit_open(&gate);
    OK(filch_pool_destroy(other));

    /* It is done, and its pool is gone. */
    pool = roomy_pool(queue, 1);
    OK(JOIN(SUBMIT(pool, .call = echo, AFTER(need))));
    OK(JOIN(need));
    OK(filch_pool_destroy(pool));
}

Test(dependencies, take_no_capacity_and_are_never_evicted)
{
    filch_pool *pool =
        POOL(.core_workers = 1, .queue_capacity = 1, .reject = FILCH_REJECT_DISCARD_OLDEST);
    filch_future *done = SUBMIT(pool, .call = echo);
    OK(filch_future_get(done, FILCH_FOREVER, NULL));
    kit_gate gate = {0};
    occupy(pool, &gate, 1);
    atomic_size_t ran = 0;
    for (int i = 0; i < 10; i++)
        filch_future_release(SUBMIT(pool, .call = count_call, .arg = &ran, AFTER(done)));
    filch_future *evicted = SUBMIT(pool, .call = echo), *kept = SUBMIT(pool, .call = echo);
    EQ(JOIN(evicted), FILCH_ECANCELED);
    kit_open(&gate);
    OK(JOIN(kept));
    OK(JOIN(done));
    OK(filch_pool_destroy(pool));
    EQ(ran, 10);
}

static void wait_for_a_diamond(filch_pool *pool)
{
    atomic_size_t ran = 0, unrelated = 0;
    filch_future *other = SUBMIT(pool, .call = count_call, .arg = &unrelated);
    filch_group *serial = create_group(pool, 1);
    OK(filch_group_execute(serial, count_run, &ran));
    filch_future *top = SUBMIT(pool, .call = count_call, .arg = &ran, .group = serial);
    filch_future *sides[] = {SUBMIT(pool, .call = count_call, .arg = &ran, AFTER(top)),
                             SUBMIT(pool, .call = count_call, .arg = &ran, AFTER(top))};
    OK(JOIN(SUBMIT(pool, .call = count_call, .arg = &ran, .after = sides, .after_count = 2)));
    EQ(ran, 5);
    OK(JOIN(top));
    OK(JOIN(sides[0]));
    OK(JOIN(sides[1]));

    /* A member's prerequisite need not be a member. */
    top = SUBMIT(pool, .call = count_call, .arg = &ran);
    filch_future_release(
        SUBMIT(pool, .call = count_call, .arg = &ran, AFTER(top), .group = serial));
    OK(filch_group_destroy(serial));
    EQ(ran, 7);
    OK(JOIN(top));
    EQ(unrelated, 0);
    OK(JOIN(other));
}

TEST_BACKLOGS(dependencies, the_only_worker_runs_the_prerequisites_too)
{
    on_only_worker(queue, wait_for_a_diamond);
}

#define SIDE 40

static uint64_t paths[SIDE][SIDE];

static int count_paths(void *cell, void **value)
{
    (void)value;
    size_t row = (size_t)cell / SIDE, column = (size_t)cell % SIDE;
    paths[row][column] = row && column ? paths[row - 1][column] + paths[row][column - 1] : 1;
    return 0;
}

/* A waiter that walked every path back from the last cell would never end. */
static void run_wavefront(filch_pool *pool)
{
    filch_future *row[SIDE] = {NULL};
    for (size_t cell = 0; cell < SIDE * SIDE; cell++) {
        size_t column = cell % SIDE, count = 0;
        filch_future *after[2], *above = row[column];
        if (above)
            after[count++] = above;
        if (column)
            after[count++] = row[column - 1];
        paths[cell / SIDE][column] = 0;
        row[column] = SUBMIT(pool, .call = count_paths, .arg = (void *)cell, .after = after,
                             .after_count = count);
        if (above)
            filch_future_release(above);
    }
    for (size_t column = SIDE; column-- > 0;)
        OK(JOIN(row[column]));
    /* 78 choose 39, modulo 2^64. */
    EQ(paths[SIDE - 1][SIDE - 1], UINT64_C(8067360477443382000));
}

TEST_BACKLOGS(dependencies, a_wavefront_sees_its_neighbours_writes)
{
    filch_pool *pool = roomy_pool(queue, 3);
    for (int round = 0; round < 5; round++) {
        run_wavefront(pool);
        on_worker(pool, run_wavefront);
    }
    OK(filch_pool_destroy(pool));
    on_only_worker(queue, run_wavefront);
}

/* ---- Large graphs. Recursion would overflow a stack, and quadratic work would time out. ---- */

static size_t large(size_t plain)
{
    return kit_instrumented() ? plain / 50 : plain;
}

struct tally {
    atomic_size_t ran, cleaned;
};

static void count_cleanup(void *tally)
{
    count_run(&((struct tally *)tally)->cleaned);
}

static filch_future *node(filch_pool *pool, struct tally *tally, filch_future **after, size_t count)
{
    return SUBMIT(pool, .call = count_call, .arg = tally, .cleanup = count_cleanup, .after = after,
                  .after_count = count);
}

/* A shape hangs `size` tasks and an end below the root, and returns the end. */
typedef filch_future *shape_fn(filch_pool *pool, struct tally *tally, filch_future *root,
                               size_t size);

static filch_future *chain(filch_pool *pool, struct tally *tally, filch_future *root, size_t size)
{
    filch_future *last = filch_future_retain(root);
    for (size_t i = 0; i <= size; i++) {
        filch_future *next = node(pool, tally, &last, 1);
        filch_future_release(last);
        last = next;
    }
    return last;
}

static filch_future *fan(filch_pool *pool, struct tally *tally, filch_future *root, size_t size)
{
    filch_future **ribs = kit_allocate(size, sizeof *ribs);
    for (size_t i = 0; i < size; i++)
        ribs[i] = node(pool, tally, &root, 1);
    filch_future *end = node(pool, tally, ribs, size);
    for (size_t i = 0; i < size; i++)
        filch_future_release(ribs[i]);
    free(ribs);
    return end;
}

static shape_fn *shape;
static size_t shape_size;
static struct tally tally;

static void build_and_join(filch_pool *pool)
{
    filch_future *root = SUBMIT(pool, .call = echo);
    OK(JOIN(shape(pool, &tally, root, shape_size)));
    OK(JOIN(root));
}

static void check_tally(bool ran)
{
    EQ(tally.ran, ran ? shape_size + 1 : 0);
    EQ(tally.cleaned, shape_size + 1);
    tally = (struct tally){0};
}

static void end_in_every_way(shape_fn *given, size_t size)
{
    enum ending {
        RUN,
        CANCEL,
        STOP
    };
    shape = given;
    shape_size = size;
    for (enum ending ending = RUN; ending <= STOP; ending++) {
        filch_pool *pool = POOL(.core_workers = 2, .stack_size = 1 << 20);
        filch_future *root = SUBMIT(pool, .call = echo, .delay = HOUR);
        filch_future *end = shape(pool, &tally, root, size);
        if (ending == RUN)
            CHECK(filch_future_reschedule(root, 0));
        else if (ending == CANCEL)
            EQ(filch_future_cancel(root, false), FILCH_CANCEL_REMOVED);
        else
            filch_pool_shutdown_now(pool);
        filch_future_release(root);
        EQ(JOIN(end), ending == RUN ? FILCH_OK : FILCH_ECANCELED);
        OK(filch_pool_destroy(pool));
        check_tally(ending == RUN);
    }
    on_only_worker(FILCH_QUEUE_FIFO, build_and_join);
    check_tally(true);
}

Test(dependencies, a_chain_of_a_million)
{
    end_in_every_way(chain, large(1000000));
}

Test(dependencies, a_fan_out_and_in_of_a_hundred_thousand)
{
    end_in_every_way(fan, large(100000));
}
