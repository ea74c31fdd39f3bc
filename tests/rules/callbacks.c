/* Cleanups, notices and `done` run on settled state, with no lock held, and hold up no deadline. */
#include "support/scene.h"

TestSuite(callbacks, .timeout = KIT_TIMEOUT);

/* ---- One event ends many tasks, and each of their callbacks makes a call ---- */

enum event {
    CANCEL,
    TIMEOUT,
    FAILURE,
    GROUP_CANCEL,
    EVICTION,
    SHUTDOWN,
    SHUTDOWN_NOW
};

enum {
    LAYERS = 3,
    /* A completion for every callback to take, with some over. */
    COMPLETIONS_PER_LAYER = 8
};

/* Tasks that all depend on one root, which the event ends. */
static struct web {
    enum event event;
    void (*call)(void);
    filch_future *root, *held[LAYERS];
    filch_group *roots_group, *group, *group_with_cleanups;
    filch_completions *completions;
    kit_gate workers;
    unsigned callbacks;
    kit_latch returned;
    /* A timeout may come while the web is still being built. */
    atomic_bool is_built, was_too_early;
} web;

static void call_back(void *arg)
{
    (void)arg;
    if (web.is_built) {
        /* Or a wait for the pool would be a wait for the test. */
        kit_open(&web.workers);
        web.call();
    } else {
        web.was_too_early = true;
    }
    kit_arrive(&web.returned);
}

static void never_run(void *arg)
{
    (void)arg;
    check_fail(KIT_HERE, "was reached by a task that should have been dropped");
}

static void call_back_on_drop(void *ctx, filch_run_fn *run, void *arg)
{
    (void)ctx;
    if (run == never_run)
        call_back(arg);
}

static int fail_after_the_gate(void *held, void **value)
{
    return kit_pass_call(held, value) + 1;
}

static void add_cleanup(filch_task task)
{
    task.call = task.call ? task.call : echo;
    task.cleanup = call_back;
    OK(filch_submit_task(pool, &task, NULL));
    web.callbacks++;
}

/* Callbacks stand before and after what they wait for, in whichever order the tasks are ended. */
static void add_layer(unsigned layer, filch_future *above)
{
    filch_group *released = create_group(pool, 0);
    add_cleanup((filch_task){AFTER(above)});
    DETACH(pool, .call = echo, AFTER(above), .group = released);
    web.held[layer] = SUBMIT(pool, .call = echo, AFTER(above));
    DETACH(pool, .call = echo, AFTER(above), .group = web.group);
    for (int i = 0; i < COMPLETIONS_PER_LAYER; i++)
        DETACH(pool, .call = echo, AFTER(above), .completions = web.completions);
    add_cleanup((filch_task){AFTER(above), .group = web.group_with_cleanups});
    filch_group_release(released, call_back, NULL);
    web.callbacks++;
}

/* Queued tasks that the event drops directly. */
static void add_backlog(void)
{
    filch_group *group = web.event == GROUP_CANCEL ? web.roots_group : web.group_with_cleanups;
    for (int i = 0; i < 2; i++) {
        OK(filch_group_execute(group, never_run, NULL));
        web.callbacks++;
        add_cleanup((filch_task){.group = group});
        if (web.event == SHUTDOWN_NOW) {
            submit(1, never_run, NULL);
            web.callbacks++;
            add_cleanup((filch_task){0});
        }
    }
}

static void build_web(filch_queue queue, int64_t timeout)
{
    bool evicts = web.event == EVICTION;
    bool has_backlog =
        queue != FILCH_QUEUE_HANDOFF && (web.event == GROUP_CANCEL || web.event == SHUTDOWN_NOW);
    pool = POOL(.queue = queue, .core_workers = 2,
                .max_workers = queue == FILCH_QUEUE_HANDOFF ? FILCH_MAX_WORKERS : 2,
                .queue_capacity = evicts,
                .reject = evicts ? FILCH_REJECT_DISCARD_OLDEST : FILCH_REJECT_ABORT,
                .timers_on_shutdown = FILCH_TIMERS_CANCEL_ALL, .hooks.dropped = call_back_on_drop);
    web.roots_group = create_group(pool, 0);
    web.group = create_group(pool, 0);
    web.group_with_cleanups = create_group(pool, 1);
    web.completions = create_completions();
    for (int i = 0; i < 2 && (evicts || has_backlog); i++)
        occupy(pool, &web.workers, 1);

    web.root = SUBMIT(pool, .call = fail_after_the_gate, .arg = &web.workers, .cleanup = call_back,
                      .delay = evicts || web.event == FAILURE ? 0 : HOUR,
                      .timeout = web.event == TIMEOUT ? timeout : 0,
                      .group = web.event == GROUP_CANCEL ? web.roots_group : NULL);
    web.callbacks++;
    for (unsigned layer = 0; layer < LAYERS; layer++)
        add_layer(layer, layer ? web.held[layer - 1] : web.root);
    if (has_backlog)
        add_backlog();
    if (web.event != CANCEL)
        filch_future_release(web.root);
    web.is_built = true;
}

static void bring_about_event(void)
{
    switch (web.event) {
    case CANCEL:
        cancel_and_release(web.root);
        break;
    case TIMEOUT:
        break;
    case FAILURE:
        kit_open(&web.workers);
        break;
    case GROUP_CANCEL:
        filch_group_cancel(web.roots_group);
        break;
    case EVICTION:
        submit(1, do_nothing, NULL);
        break;
    case SHUTDOWN:
        filch_pool_shutdown(pool);
        break;
    case SHUTDOWN_NOW:
        filch_pool_shutdown_now(pool);
        break;
    }
}

static void take_web_apart(void)
{
    for (unsigned layer = 0; layer < LAYERS; layer++)
        GIVES(FILCH_ECANCELED, JOIN(web.held[layer]));
    OK(filch_group_destroy(web.roots_group));
    OK(filch_group_destroy(web.group));
    OK(filch_group_destroy(web.group_with_cleanups));
    finish();
    filch_completions_destroy(web.completions);
}

static void end_web(filch_queue queue, enum event event, void (*call)(void))
{
    int64_t timeout = KIT_MOMENT;
    do {
        web = (struct web){.event = event, .call = call};
        build_web(queue, timeout);
        KIT_IN_TIME(bring_about_event());
        kit_await(&web.returned, web.callbacks);
        KIT_IN_TIME(take_web_apart());
        EQ(kit_arrivals(&web.returned), web.callbacks);
        timeout *= 2;
    } while (web.was_too_early && event == TIMEOUT);
    CHECK(!web.was_too_early);
}

/* A test for each event and queue. The body is what every callback does. */
#define TEST_EVENTS(suite, name)                                                                   \
    static void name(void);                                                                        \
    TEST_EVENT(suite, name, cancel, CANCEL)                                                        \
    TEST_EVENT(suite, name, timeout, TIMEOUT)                                                      \
    TEST_EVENT(suite, name, failure, FAILURE)                                                      \
    TEST_EVENT(suite, name, group_cancel, GROUP_CANCEL)                                            \
    TEST_EVENT(suite, name, shutdown, SHUTDOWN)                                                    \
    TEST_EVENT(suite, name, shutdown_now, SHUTDOWN_NOW)                                            \
    Test(suite, name##_after_eviction)                                                             \
    {                                                                                              \
        end_web(FILCH_QUEUE_FIFO, EVICTION, name);                                                 \
    }                                                                                              \
    static void name(void)
#define TEST_EVENT(suite, name, suffix, event)                                                     \
    TEST_QUEUES(suite, name##_after_##suffix)                                                      \
    {                                                                                              \
        end_web(queue, event, name);                                                               \
    }

TEST_EVENTS(callbacks, find_every_future_done)
{
    for (unsigned layer = 0; layer < LAYERS; layer++) {
        CHECK(filch_future_done(web.held[layer]));
        GIVES(FILCH_ECANCELED, JOIN(filch_future_retain(web.held[layer])));
    }
}

/* FILCH_OK too, for only the first wait to complete reports the cancelled member. */
static void expect_group_wait_to_end(filch_group *group)
{
    filch_status status = filch_group_wait(group, FILCH_FOREVER, NULL);
    CHECK(status == FILCH_ECANCELED || status == FILCH_OK || status == FILCH_EDEADLK);
}

TEST_EVENTS(callbacks, can_wait_for_a_group)
{
    expect_group_wait_to_end(web.group);
}

TEST_EVENTS(callbacks, can_wait_for_a_group_that_has_callbacks_to_come)
{
    expect_group_wait_to_end(web.group_with_cleanups);
    expect_group_wait_to_end(web.roots_group);
}

TEST_EVENTS(callbacks, can_take_a_completion)
{
    filch_future *future;
    OK(filch_completions_take(web.completions, FILCH_FOREVER, &future));
    GIVES(FILCH_ECANCELED, JOIN(future));
}

static void expect_pool_waits_to_end(void)
{
    filch_status status = filch_pool_wait_idle(pool, FILCH_FOREVER);
    CHECK(status == FILCH_OK || status == FILCH_EDEADLK);
    if (filch_pool_state(pool) != FILCH_RUNNING) {
        status = filch_pool_await_termination(pool, FILCH_FOREVER);
        CHECK(status == FILCH_OK || status == FILCH_EDEADLK);
    }
}

TEST_EVENTS(callbacks, can_wait_for_the_pool)
{
    expect_pool_waits_to_end();
}

TEST_EVENTS(callbacks, can_wait_for_new_work)
{
    /* The delay also keeps the task from being evicted. */
    filch_task task = {.call = echo, .delay = FILCH_US(100)};
    filch_future *future;
    filch_outcome outcome;
    atomic_size_t sides = 0;
    filch_join(pool, count_run, &sides, count_run, &sides);
    EQ(sides, 2);
    if (web.event >= SHUTDOWN) {
        GIVES(FILCH_ESHUTDOWN, filch_submit_task(pool, &task, &future));
        return;
    }
    OK(JOIN(submit_task(pool, &task)));
    OK(filch_invoke_all(pool, &task, 1, FILCH_FOREVER, &outcome));
    OK(outcome.status);
}

/* Calls that start no thread and promise not to wait. */
static void use_the_pool(void *group)
{
    stats_of(pool);
    waiting_workers(pool);
    OK(filch_pool_set_keep_alive(pool, config_of(pool).keep_alive, false));
    OK(filch_group_destroy(create_group(pool, 1)));
    filch_group_set_capacity(group, 0);
    filch_group_wait(group, 0, NULL);
    filch_pool_wait_idle(pool, 0);
}

static void use_the_web(void *arg)
{
    (void)arg;
    use_the_pool(web.group);
    use_the_pool(web.group_with_cleanups);
    use_the_pool(web.roots_group);
    filch_future *timer;
    if (filch_schedule(pool, echo, NULL, HOUR, &timer) == FILCH_OK)
        cancel_and_release(timer);
    if (web.event >= SHUTDOWN)
        filch_pool_shutdown(pool);
}

/* On another thread, so that a lock which its holder may take again does not pass. */
TEST_EVENTS(callbacks, keep_no_other_thread_out)
{
    kit_join(kit_spawn(use_the_web, NULL));
}

static void wait_for_pool_on_drop(void *ctx, filch_run_fn *run, void *latch)
{
    (void)ctx, (void)run;
    kit_open(&gate);
    expect_pool_waits_to_end();
    kit_arrive(latch);
}

Test(callbacks, the_notice_of_a_discarded_or_evicted_task_can_wait_for_the_pool)
{
    for (filch_reject reject = FILCH_REJECT_DISCARD; reject <= FILCH_REJECT_DISCARD_OLDEST;
         reject++) {
        kit_latch notices = {0};
        gate = (kit_gate){0};
        pool = POOL(.core_workers = 1, .queue_capacity = 1, .reject = reject,
                    .hooks.dropped = wait_for_pool_on_drop);
        occupy(pool, &gate, 1);
        KIT_IN_TIME(submit(2, do_nothing, &notices), finish());
        EQ(kit_arrivals(&notices), 1);
    }
}

/* ---- A prerequisite's cleanup, which its dependent's end brings about ---- */

static filch_future *dependent;

static void join_dependent(void *arg)
{
    (void)arg;
    CHECK(filch_future_done(dependent));
    OK(JOIN(dependent));
    kit_arrive(&ran);
}

TEST_QUEUES(callbacks, a_cleanup_can_join_the_dependent_that_kept_its_task)
{
    pool = roomy_pool(queue, 2);
    filch_future *prerequisite =
        SUBMIT(pool, .call = kit_pass_call, .arg = &gate, .cleanup = join_dependent);
    dependent = SUBMIT(pool, .call = echo, AFTER(prerequisite));
    filch_future_release(prerequisite);
    kit_open(&gate);
    kit_await(&ran, 1);
    KIT_IN_TIME(finish());
}

static void wait_for_pool(void *latch)
{
    expect_pool_waits_to_end();
    kit_arrive(latch);
}

TEST_QUEUES(callbacks, a_cleanup_can_wait_for_idleness_when_its_dependent_is_cancelled)
{
    pool = roomy_pool(queue, 2);
    filch_future *prerequisite = SUBMIT(pool, .call = echo, .arg = &ran, .cleanup = wait_for_pool);
    drain();
    dependent = SUBMIT(pool, .call = echo, AFTER(prerequisite), .delay = HOUR);
    filch_future_release(prerequisite);
    KIT_IN_TIME(cancel_and_release(dependent));
    kit_await(&ran, 1);
    KIT_IN_TIME(finish());
}

static void expect_dependent_cancelled(void *latch)
{
    CHECK(filch_future_done(dependent));
    GIVES(FILCH_ECANCELED, JOIN(dependent));
    kit_arrive(latch);
}

TEST_QUEUES(callbacks, done_can_join_the_dependent_of_a_failed_member)
{
    pool = roomy_pool(queue, 2);
    filch_group *group = create_group(pool, 0);
    filch_future *member = SUBMIT(pool, .call = fail_after_the_gate, .arg = &gate, .group = group);
    dependent = SUBMIT(pool, .call = echo, AFTER(member));
    filch_future_release(member);
    filch_group_release(group, expect_dependent_cancelled, &ran);
    kit_open(&gate);
    kit_await(&ran, 1);
    KIT_IN_TIME(finish());
}

/* ---- Waits that the callback itself holds up ---- */

static void wait_for_own_group(void *group)
{
    GIVES(FILCH_EDEADLK, filch_group_wait(group, FILCH_FOREVER, NULL));
    GIVES(FILCH_EDEADLK, filch_group_destroy(group));
    kit_arrive(&ran);
}

static void wait_for_own_group_on_drop(void *ctx, filch_run_fn *run, void *group)
{
    (void)ctx, (void)run;
    wait_for_own_group(group);
}

TEST_QUEUES(callbacks, a_members_cleanup_that_waits_for_its_group_is_a_deadlock)
{
    pool = roomy_pool(queue, 2);
    filch_group *group = create_group(pool, 0);
    filch_future *first = SUBMIT(pool, .call = kit_pass_call, .arg = &gate);
    DETACH(pool, .call = echo, .arg = group, .cleanup = wait_for_own_group, .group = group,
           AFTER(first));
    kit_open(&gate);
    kit_await(&ran, 1);

    DETACH(pool, .call = echo, .arg = group, .cleanup = wait_for_own_group, .group = group,
           .delay = HOUR);
    KIT_IN_TIME(filch_group_cancel(group));
    kit_await(&ran, 2);
    filch_future_release(first);
    KIT_IN_TIME(OK(filch_group_destroy(group)), finish());
}

TEST_BACKLOGS(callbacks, so_is_a_members_notice_that_does)
{
    pool = POOL(.queue = queue, .core_workers = 1, .hooks.dropped = wait_for_own_group_on_drop);
    filch_group *group = create_group(pool, 0);
    occupy(pool, &gate, 1);
    OK(filch_group_execute(group, do_nothing, group));
    KIT_IN_TIME(filch_group_cancel(group));
    kit_await(&ran, 1);

    filch_group_reset(group);
    OK(filch_group_execute(group, do_nothing, group));
    KIT_IN_TIME(filch_pool_shutdown_now(pool));
    kit_open(&gate);
    kit_await(&ran, 2);
    KIT_IN_TIME(OK(filch_group_destroy(group)), finish());
}

/* ---- The thread factory ---- */

static kit_gate factory_gate;
static atomic_bool factory_blocks;

/* Stands for a factory that wants a lock which another user of the pool holds. */
static int create_after_the_gate(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                                 void *(*start)(void *), void *start_arg)
{
    (void)ctx;
    if (atomic_exchange(&factory_blocks, false))
        kit_pass(&factory_gate);
    return pthread_create(thread, attr, start, start_arg);
}

/* These race with the shutdown below, so they may be refused. */
static void add_task(void *group)
{
    (void)group;
    filch_execute(pool, do_nothing, NULL);
}

static void add_member(void *group)
{
    filch_group_execute(group, do_nothing, NULL);
}

static void add_timer(void *group)
{
    filch_submit_task(pool, &(filch_task){.call = echo, .group = group, .delay = HOUR}, NULL);
}

static void prestart(void *group)
{
    (void)group;
    prestarted(pool);
}

static void use_the_pool_while_the_factory_blocks(filch_run_fn *needs_a_thread)
{
    filch_group *group = create_group(pool, 1);
    factory_blocks = true;
    pthread_t thread = kit_spawn(needs_a_thread, group);
    kit_await(&factory_gate.entered, 1);
    KIT_IN_TIME(use_the_pool(group));
    KIT_IN_TIME(filch_group_cancel(group));
    KIT_IN_TIME(filch_pool_shutdown_now(pool));
    kit_open(&factory_gate);
    KIT_IN_TIME(kit_join(thread), OK(filch_group_destroy(group)), finish());
    factory_gate = (kit_gate){0};
}

TEST_QUEUES(callbacks, the_thread_factory_keeps_no_other_thread_out)
{
    filch_run_fn *const causes[] = {add_task, add_member, add_timer, prestart};
    for (size_t i = 0; i < KIT_LENGTH(causes); i++) {
        pool =
            POOL(.queue = queue, .core_workers = 2, .hooks.create_thread = create_after_the_gate);
        use_the_pool_while_the_factory_blocks(causes[i]);
    }
}

TEST_BACKLOGS(callbacks, nor_does_it_when_it_makes_a_spare)
{
    pool = POOL(.queue = queue, .core_workers = 2, .hooks.create_thread = create_after_the_gate);
    submit(2, pass_declared, &gate);
    kit_await(&gate.entered, 2);
    use_the_pool_while_the_factory_blocks(add_member);
}
