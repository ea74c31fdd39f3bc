/* Interruption reaches what runs on a task's behalf, and nothing else. */
#include "support/scene.h"

#include <string.h>

TestSuite(scope, .timeout = KIT_TIMEOUT);

enum cause {
    TIMEOUT,
    CANCEL,
    GROUP_CANCEL,
    SHUTDOWN_NOW
};

enum place {
    OWN_POOL,
    OTHER_POOL,    /* The task's parts go to a pool to which it is an outside caller. */
    OUTSIDE_THREAD /* The same, and the task is rejected, and run by its submitter. */
};

/*
 * The task under test is a tree. Each letter of its shape splits it in two: j by a join, l by a
 * loop, r by a reduction, a by filch_invoke_all() and y by filch_invoke_any(). The leaves wait to
 * be interrupted.
 */
static struct trial {
    const char *shape;
    enum cause cause;
    enum place place;
    bool leaves_sleep;
    filch_pool *target;
    filch_task task;
    filch_future *future;
    /* Leaves that began before the interruption, and those that have seen it. */
    kit_latch early, interrupted;
} trial;

static void split(void *shape);

static int split_call(void *shape, void **value)
{
    (void)value;
    split(shape);
    return 0;
}

static void split_range(void *shape, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    for (; begin < end; begin++)
        split(shape);
}

static void split_and_count(void *shape, size_t begin, size_t end, void *count)
{
    split_range(shape, begin, end, 0);
    *(size_t *)count += end - begin;
}

static void combine_counts(void *shape, void *left, const void *right)
{
    (void)shape;
    CHECK(filch_interrupted());
    *(size_t *)left += *(const size_t *)right;
}

static void invoke(char letter, void *rest)
{
    filch_task tasks[] = {{.call = split_call, .arg = rest}, {.call = split_call, .arg = rest}};
    filch_outcome outcomes[2];
    size_t winner;
    if (letter == 'a')
        filch_invoke_all(trial.target, tasks, 2, FILCH_FOREVER, outcomes);
    else
        filch_invoke_any(trial.target, tasks, 2, FILCH_FOREVER, outcomes, &winner);
    /* A stopped pool interrupts them directly, and they may then return before any cancel. */
    if (trial.cause != SHUTDOWN_NOW || trial.place != OWN_POOL)
        for (int i = 0; i < 2; i++)
            GIVES(FILCH_ECANCELED, outcomes[i].status);
}

static void be_a_leaf(void)
{
    if (!filch_interrupted())
        kit_arrive(&trial.early);
    if (trial.leaves_sleep)
        GIVES(FILCH_EINTR, filch_sleep(KIT_PATIENCE));
    KIT_AWAIT(filch_interrupted());
    kit_arrive(&trial.interrupted);
}

static void split(void *shape)
{
    char letter = *(char *)shape, *rest = (char *)shape + 1;
    size_t count;
    switch (letter) {
    case 'j':
        filch_join(trial.target, split, rest, split, rest);
        break;
    case 'l':
        OK(filch_parallel_for(
            trial.target, &(filch_loop){.count = 2, .grain = 1, .body = split_range, .arg = rest}));
        break;
    case 'r':
        OK(filch_parallel_reduce(trial.target,
                                 &(filch_reduction){.count = 2,
                                                    .grain = 1,
                                                    .size = sizeof count,
                                                    .body = split_and_count,
                                                    .combine = combine_counts,
                                                    .arg = rest},
                                 &count));
        EQ(count, 2);
        break;
    case 'a':
    case 'y':
        invoke(letter, rest);
        break;
    default:
        be_a_leaf();
    }
}

static void submit_tree(void *arg)
{
    (void)arg;
    OK(filch_submit_task(pool, &trial.task, &trial.future));
}

static void expect_no_interruption(void *both_workers)
{
    CHECK(!filch_interrupted());
    kit_arrive(both_workers);
    kit_await(both_workers, 2);
}

static void interrupt_tree(void)
{
    if (trial.cause == TIMEOUT)
        return;
    /* Leaves do not return before this, so two of them are on two threads. */
    kit_await(&trial.early, 2);
    if (trial.cause == CANCEL)
        EQ(filch_future_cancel(trial.future, true), FILCH_CANCEL_RUNNING);
    else if (trial.cause == GROUP_CANCEL)
        filch_group_cancel(trial.task.group);
    else
        filch_pool_shutdown_now(pool);
}

static void run_trial(filch_queue queue, int64_t timeout)
{
    kit_gate held = {0};
    trial.target = pool = prestarted(roomy_pool(queue, 2));
    if (trial.place == OTHER_POOL)
        pool = roomy_pool(queue, 1);
    if (trial.place == OUTSIDE_THREAD) {
        pool = POOL(.queue = FILCH_QUEUE_HANDOFF, .max_workers = 1,
                    .reject = FILCH_REJECT_CALLER_RUNS);
        occupy(pool, &held, 1);
    }
    trial.task = (filch_task){.call = split_call,
                              .arg = (void *)trial.shape,
                              .timeout = trial.cause == TIMEOUT ? timeout : 0,
                              .group = trial.cause == GROUP_CANCEL ? create_group(pool, 0) : NULL};

    pthread_t submitter = kit_spawn(submit_tree, NULL);
    KIT_IN_TIME(interrupt_tree(), kit_join(submitter));
    filch_status status = filch_future_get(trial.future, KIT_PATIENCE, NULL);
    if (status != FILCH_OK || trial.cause != SHUTDOWN_NOW)
        GIVES(FILCH_ECANCELED, status);
    filch_future_release(trial.future);

    /* Only invocations may leave a part out. */
    unsigned leaves = kit_arrivals(&trial.interrupted);
    if (leaves && !strpbrk(trial.shape, "ay"))
        EQ(leaves, 1U << strlen(trial.shape));

    kit_latch both_workers = {0};
    if (filch_pool_state(trial.target) == FILCH_RUNNING)
        for (int i = 0; i < 2; i++)
            OK(filch_execute(trial.target, expect_no_interruption, &both_workers));
    kit_open(&held);
    if (trial.task.group)
        KIT_IN_TIME(OK(filch_group_destroy(trial.task.group)));
    if (trial.target != pool)
        KIT_IN_TIME(OK(filch_pool_destroy(trial.target)));
    KIT_IN_TIME(finish());
}

/* Repeats a trial whose timeout came before the tree had spread. */
static void try_until_spread(filch_queue queue, struct trial wanted)
{
    int64_t timeout = KIT_MOMENT;
    do {
        LE(timeout, KIT_PATIENCE);
        trial = wanted;
        run_trial(queue, timeout);
        timeout *= 2;
    } while (kit_arrivals(&trial.early) < 2);
}

static void try_every_place(filch_queue queue, struct trial wanted)
{
    /* A member never goes to the rejection policy, and a rejected task is not the pool's to stop.
     */
    enum place last = wanted.cause <= CANCEL ? OUTSIDE_THREAD : OTHER_POOL;
    for (; wanted.place <= last; wanted.place++)
        try_until_spread(queue, wanted);
}

/* A test for each queue and cause, from the fields of a trial. */
#define TEST_CAUSES(suite, name, ...)                                                              \
    TEST_CAUSE(suite, name##_on_timeout, .cause = TIMEOUT, __VA_ARGS__)                            \
    TEST_CAUSE(suite, name##_on_cancel, .cause = CANCEL, __VA_ARGS__)                              \
    TEST_CAUSE(suite, name##_on_group_cancel, .cause = GROUP_CANCEL, __VA_ARGS__)                  \
    TEST_CAUSE(suite, name##_on_shutdown_now, .cause = SHUTDOWN_NOW, __VA_ARGS__)
#define TEST_CAUSE(suite, name, ...)                                                               \
    TEST_QUEUES(suite, name)                                                                       \
    {                                                                                              \
        try_every_place(queue, (struct trial){__VA_ARGS__});                                       \
    }

TEST_CAUSES(scope, reaches_both_sides_of_a_join, .shape = "j")
TEST_CAUSES(scope, reaches_the_ranges_of_a_loop, .shape = "l")
TEST_CAUSES(scope, reaches_a_reduction, .shape = "r")
TEST_CAUSES(scope, reaches_nested_joins_loops_and_reductions, .shape = "jlrj")
TEST_CAUSES(scope, ends_a_sleep_in_a_stolen_side, .shape = "j", .leaves_sleep = true)
TEST_CAUSES(scope, cancels_invoke_all, .shape = "a", .leaves_sleep = true)
TEST_CAUSES(scope, cancels_invoke_any, .shape = "y", .leaves_sleep = true)
TEST_CAUSES(scope, cancels_nested_invocations, .shape = "aya")
TEST_CAUSES(scope, passes_through_forks_and_invocations_in_turn, .shape = "jalyj")

/* ---- What it does not reach ---- */

static struct probe child;

static void cancel_self_and_join_child(filch_pool *own)
{
    EQ(filch_future_cancel(filch_current_future(), true), FILCH_CANCEL_RUNNING);
    OK(JOIN(PROBE(own, &child)));
    CHECK(!child.interrupted);
    CHECK(filch_interrupted());
}

TEST_BACKLOGS(scope, leaves_out_a_submitted_child_though_it_runs_inline)
{
    on_only_worker(queue, cancel_self_and_join_child);
}

static void pass_uninterrupted(void *held)
{
    kit_pass(held);
    CHECK(!filch_interrupted());
}

static int fork_to_the_gate(void *held, void **value)
{
    (void)value;
    filch_join(pool, pass_uninterrupted, held, pass_uninterrupted, held);
    return 0;
}

TEST_QUEUES(scope, is_not_set_by_a_cancel_that_does_not_interrupt)
{
    pool = prestarted(roomy_pool(queue, 2));
    filch_future *future = SUBMIT(pool, .call = fork_to_the_gate, .arg = &gate);
    kit_await(&gate.entered, 2);
    EQ(filch_future_cancel(future, false), FILCH_CANCEL_RUNNING);
    KIT_IN_TIME(finish());
    GIVES(FILCH_ECANCELED, JOIN(future));
}
