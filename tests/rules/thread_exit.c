/* A task may end its thread, though it cannot know whether its waiters are on that thread too. */
#include "support/scene.h"

TestSuite(thread_exit, .timeout = KIT_TIMEOUT);

enum link {
    FUTURE,
    PREREQUISITE,
    GROUP,
    SERIAL_GROUP,
    INVOKE_ALL,
    INVOKE_ANY,
    LINKS
};

/* A task in a chain. The test owns the handles, for the task may never get to give them up. */
struct level {
    enum link link; /* How it waits for the next. */
    bool is_last;
    filch_future *future, *dependent;
    filch_group *group;
    kit_latch cleaned;
};

static filch_task task_for(struct level *level);

static void clean_level(void *level)
{
    kit_arrive(&((struct level *)level)->cleaned);
}

static int wait_for_next_level(void *arg, void **value)
{
    (void)value;
    struct level *level = arg;
    if (level->is_last)
        pthread_exit(NULL);

    static int error = 1;
    struct level *next = level + 1;
    filch_task sibling = {.call = return_code, .arg = &error};
    filch_task tasks[] = {sibling, task_for(next), sibling};
    filch_outcome outcomes[3];
    size_t winner;
    switch (level->link) {
    case FUTURE:
        OK(filch_submit_task(pool, &tasks[1], &next->future));
        return filch_future_get(next->future, FILCH_FOREVER, NULL);
    case PREREQUISITE:
        OK(filch_submit_task(pool, &tasks[1], &next->future));
        level->dependent = SUBMIT(pool, .call = echo, AFTER(next->future));
        return filch_future_get(level->dependent, FILCH_FOREVER, NULL);
    case INVOKE_ALL:
        OK(filch_invoke_all(pool, tasks, 3, FILCH_FOREVER, outcomes));
        return outcomes[1].status;
    case INVOKE_ANY:
        return filch_invoke_any(pool, tasks, 3, FILCH_FOREVER, outcomes, &winner);
    default:
        tasks[1].group = level->group = create_group(pool, level->link == SERIAL_GROUP);
        OK(filch_submit_task(pool, &tasks[1], &next->future));
        OK(filch_group_execute(level->group, do_nothing, NULL));
        return filch_group_wait(level->group, FILCH_FOREVER, NULL);
    }
}

static filch_task task_for(struct level *level)
{
    return (filch_task){.call = wait_for_next_level, .arg = level, .cleanup = clean_level};
}

/* Each waiter passes a failure on, so all fail, whether or not the thread takes them with it. */
static void expect_all_to_fail(filch_queue queue, struct level *levels, unsigned count)
{
    pool = roomy_pool(queue, 1);
    levels[count - 1].is_last = true;
    filch_task first = task_for(levels);
    OK(filch_submit_task(pool, &first, &levels->future));
    GIVES(FILCH_EFAILED, filch_future_get(levels->future, KIT_PATIENCE, NULL));
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));

    for (struct level *level = levels; level < levels + count; level++) {
        if (level->future) {
            CHECK(filch_future_done(level->future));
            filch_outcome outcome = outcome_of(level->future);
            GIVES(FILCH_EFAILED, outcome.status);
            CHECK(!level->is_last || outcome.error == -1);
        }
        if (level->dependent)
            KIT_IN_TIME(GIVES(FILCH_ECANCELED, JOIN(level->dependent)));
        if (level->group)
            KIT_IN_TIME(OK(filch_group_destroy(level->group)));
    }
    filch_stats stats = stats_of(pool);
    EQ(stats.active + stats.queued + stats.scheduled, 0);
    EQ(stats.completed + stats.dropped, stats.accepted);
    KIT_IN_TIME(submit_and_join(), finish());
    for (unsigned i = 0; i < count; i++)
        EQ(kit_arrivals(&levels[i].cleaned), 1);
}

static void exit_at_two_depths(filch_queue queue, enum link link)
{
    for (unsigned count = 2; count <= 5; count += 3) {
        struct level levels[5] = {0};
        for (unsigned i = 0; i < count; i++)
            levels[i].link = link;
        expect_all_to_fail(queue, levels, count);
    }
}

TEST_QUEUES(thread_exit, under_waits_for_futures)
{
    exit_at_two_depths(queue, FUTURE);
}

TEST_QUEUES(thread_exit, under_waits_for_dependents)
{
    exit_at_two_depths(queue, PREREQUISITE);
}

TEST_QUEUES(thread_exit, under_waits_for_groups)
{
    exit_at_two_depths(queue, GROUP);
}

TEST_QUEUES(thread_exit, under_waits_for_serial_groups)
{
    exit_at_two_depths(queue, SERIAL_GROUP);
}

TEST_QUEUES(thread_exit, under_invoke_all)
{
    exit_at_two_depths(queue, INVOKE_ALL);
}

TEST_QUEUES(thread_exit, under_invoke_any)
{
    exit_at_two_depths(queue, INVOKE_ANY);
}

TEST_QUEUES(thread_exit, under_every_kind_of_wait_at_once)
{
    for (unsigned first = 0; first < LINKS; first++) {
        struct level levels[LINKS + 1] = {0};
        for (unsigned i = 0; i < LINKS; i++)
            levels[i].link = (first + i) % LINKS;
        expect_all_to_fail(queue, levels, LINKS + 1);
    }
}

TEST_QUEUES(thread_exit, fails_one_wait_for_its_group_and_not_the_next)
{
    pool = roomy_pool(queue, 2);
    for (unsigned max_running = 0; max_running <= 2; max_running++) {
        filch_group *group = create_group(pool, max_running);
        for (size_t round = 0; round < kit_scale(400); round++) {
            if (round % 4)
                DETACH(pool, .call = end_thread_call, .group = group);
            else
                OK(filch_group_execute(group, end_thread, NULL));
            GIVES(FILCH_EFAILED, filch_group_wait(group, KIT_PATIENCE, NULL));
            DETACH(pool, .call = echo, .group = group);
            OK(filch_group_wait(group, KIT_PATIENCE, NULL));
        }
        KIT_IN_TIME(OK(filch_group_destroy(group)));
    }
    KIT_IN_TIME(finish());
}

static pthread_key_t slow_key;

static void end_thread_slowly(void *arg)
{
    pthread_setspecific(slow_key, arg);
    pthread_exit(NULL);
}

/* Otherwise their stacks would pile up behind it. */
Test(thread_exit, threads_do_not_queue_up_behind_one_that_is_slow_to_end)
{
    pool = prestarted(roomy_pool(FILCH_QUEUE_STEALING, 1));
    unsigned before = kit_threads();
    EQ(pthread_key_create(&slow_key, kit_pass), 0);
    submit(1, end_thread_slowly, &gate);
    kit_await(&gate.entered, 1);
    submit(20, end_thread, NULL);
    OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
    KIT_AWAIT(kit_threads() <= before + 2);
    KIT_IN_TIME(finish());
}
