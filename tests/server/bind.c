/* filch_group_bind(). */
#include "server/server.h"

TestSuite(bind, .timeout = KIT_TIMEOUT);

static bool is_cancelled(filch_group *group)
{
    return filch_group_wait(group, KIT_PATIENCE, NULL) == FILCH_ECANCELED;
}

static void interrupt_self(void)
{
    EQ(filch_future_cancel(filch_current_future(), true), FILCH_CANCEL_RUNNING);
}

/* Each level binds a group with the next in it. The last sleeps. */
static int descend(void *arg, void **value)
{
    (void)value;
    int below = *(int *)arg - 1;
    if (below < 0) {
        kit_arrive(&ran);
        GIVES(FILCH_EINTR, filch_sleep(KIT_PATIENCE));
        return 0;
    }
    filch_group *group = create_group(pool, (unsigned)below % 3);
    filch_group_bind(group);
    DETACH(pool, .call = descend, .arg = &below, .group = group);
    GIVES(FILCH_ECANCELED, filch_group_wait(group, FILCH_FOREVER, NULL));
    OK(filch_group_destroy(group));
    return 0;
}

TEST_QUEUES(bind, an_interruption_reaches_any_depth)
{
    for (unsigned way = 0; way < 3; way++) {
        pool = roomy_pool(queue, 2);
        int depth = 5;
        filch_group *outer = create_group(pool, 0);
        filch_future *request = SUBMIT(pool, .call = descend, .arg = &depth, .group = outer);
        kit_await(&ran, way + 1);
        if (way == 0)
            filch_future_cancel(request, true);
        else
            filch_group_cancel(outer);
        if (way == 2)
            filch_pool_shutdown_now(pool);
        GIVES(FILCH_ECANCELED, JOIN(request));
        OK(filch_group_destroy(outer));
        finish();
    }
}

static void bind_and_wait(void *group)
{
    filch_group_bind(group);
    kit_pass(&gate);
}

static int bind_and_wait_call(void *group, void **value)
{
    (void)value;
    bind_and_wait(group);
    return 0;
}

TEST_QUEUES(bind, a_stop_reaches_another_pools_group_from_a_plain_task)
{
    pool = roomy_pool(queue, 1);
    filch_pool *other = roomy_pool(queue, 1);
    filch_group *group = create_group(other, 0), *earlier = create_group(other, 0);
    OK(filch_execute(pool, bind_and_wait, earlier));
    drain();
    gate = (kit_gate){0};
    struct promised member = PROMISE(other, .group = group);
    OK(filch_execute(pool, bind_and_wait, group));
    kit_await(&gate.entered, 1);
    filch_pool_shutdown_now(pool);
    CHECK(is_cancelled(group) && !is_cancelled(earlier));
    end_cancelled(member);
    OK(filch_group_destroy(group));
    OK(filch_group_destroy(earlier));
    OK(filch_pool_destroy(other));
    finish();
}

TEST_QUEUES(bind, only_the_latest_tie_counts_and_only_an_interruption)
{
    pool = roomy_pool(queue, 3);
    filch_group *group = create_group(pool, 0);
    filch_future *binders[3];
    for (unsigned i = 0; i < 3; i++) {
        binders[i] = SUBMIT(pool, .call = bind_and_wait_call, .arg = group);
        kit_await(&gate.entered, i + 1);
        if (i > 0) {
            filch_future_cancel(binders[i - 1], i == 1);
            CHECK(!is_cancelled(group));
        }
        filch_group_bind(group);
        filch_group_bind(NULL);
    }
    filch_future_cancel(binders[2], true);
    CHECK(is_cancelled(group));
    OK(filch_group_destroy(group));
    finish();
    for (int i = 0; i < 3; i++)
        GIVES(FILCH_ECANCELED, JOIN(binders[i]));
}

static void bind_many(filch_pool *own)
{
    filch_group *kept[10];
    for (int i = 0; i < 40; i++) {
        filch_group *group = create_group(own, 0);
        filch_group_bind(group);
        filch_group_bind(group);
        if (i % 4 == 0)
            kept[i / 4] = group;
        else if (i % 2)
            OK(filch_group_destroy(group));
        else
            filch_group_release(group, kit_arrive, &ran);
    }
    EQ(kit_arrivals(&ran), 10);
    interrupt_self();
    for (int i = 0; i < 10; i++) {
        CHECK(is_cancelled(kept[i]));
        filch_group_reset(kept[i]);
        filch_group_bind(kept[i]);
        GIVES(FILCH_ECANCELED, filch_group_execute(kept[i], do_nothing, NULL));
        OK(filch_group_destroy(kept[i]));
    }
}

TEST_QUEUES(bind, a_task_binds_many_even_once_it_is_interrupted)
{
    on_only_worker(queue, bind_many);
}

static void bind_and_meet(void *group)
{
    filch_group_bind(group);
    kit_arrive(&ran);
    kit_await(&ran, 2);
}

static void bind_from_forks(filch_pool *own)
{
    filch_group *groups[] = {create_group(own, 0), create_group(own, 0)};
    filch_join(own, bind_and_meet, groups[0], bind_and_meet, groups[1]);
    interrupt_self();
    for (int i = 0; i < 2; i++) {
        CHECK(is_cancelled(groups[i]));
        OK(filch_group_destroy(groups[i]));
    }
}

TEST_QUEUES(bind, a_fork_binds_to_its_task)
{
    pool = prestarted(roomy_pool(queue, 2));
    on_worker(pool, bind_from_forks);
    finish();
}

static int bind_and_exit(void *group, void **value)
{
    filch_group_bind(group);
    return end_thread_call(NULL, value);
}

TEST_QUEUES(bind, the_tie_ends_with_a_task_that_ends_its_thread)
{
    pool = roomy_pool(queue, 1);
    filch_group *group = create_group(pool, 0);
    GIVES(FILCH_EFAILED, JOIN(SUBMIT(pool, .call = bind_and_exit, .arg = group)));
    filch_pool_shutdown_now(pool);
    CHECK(!is_cancelled(group));
    OK(filch_group_destroy(group));
    finish();
}

static void outlive_the_groups_pool(filch_pool *own)
{
    filch_pool *other = roomy_pool(config_of(own).queue, 1);
    filch_group *group = create_group(other, 0);
    filch_group_bind(group);
    kit_arrive(&ran);
    OK(filch_group_destroy(group));
    OK(filch_pool_destroy(other));
}

static int outlive_call(void *arg, void **value)
{
    (void)arg, (void)value;
    outlive_the_groups_pool(pool);
    return 0;
}

TEST_QUEUES(bind, an_interruption_races_with_the_end_of_the_group_and_its_pool)
{
    pool = roomy_pool(queue, 1);
    for (unsigned round = 0; round < race_rounds(); round++) {
        filch_future *request = SUBMIT(pool, .call = outlive_call);
        kit_await(&ran, round + 1);
        bool is_late = filch_future_cancel(request, true) == FILCH_CANCEL_TOO_LATE;
        EQ(JOIN(request), is_late ? FILCH_OK : FILCH_ECANCELED);
    }
    finish();
}
