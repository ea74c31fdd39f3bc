/* Seeded races. Whatever the interleaving, each task has one fate, which all who ask agree on. */
#include "support/test.h"

TestSuite(stress, .timeout = KIT_TIMEOUT);

struct item {
    filch_future *future;
    kit_rng rng;
    bool periodic, refused;
    int error;
    filch_cancel cancel;
    /* Plain, so that ThreadSanitizer checks the order of runs, readers and the cleanup. */
    unsigned runs, cleanups;
    bool running;
    int64_t earliest;
};

static int run_item(void *arg, void **value)
{
    struct item *item = arg;
    CHECK(!item->running && item->cleanups == 0);
    LE(item->earliest, kit_now());
    item->running = true;
    item->runs++;
    if (kit_random(&item->rng, 4) == 0)
        kit_jitter(&item->rng);
    *value = item;
    item->running = false;
    return item->error;
}

static void clean_item(void *arg)
{
    struct item *item = arg;
    CHECK(!item->running);
    item->cleanups++;
}

static filch_task task_for(struct item *item, kit_rng *rng)
{
    *item = (struct item){.rng = {kit_random(rng, UINT64_MAX)}, .error = !kit_random(rng, 8)};
    return (filch_task){.call = run_item, .arg = item, .cleanup = clean_item};
}

static void submit_item(filch_pool *pool, struct item *item, const filch_task *task)
{
    item->periodic = task->repeat != FILCH_ONCE;
    item->earliest = kit_now() + task->delay;
    filch_status status = filch_submit_task(pool, task, &item->future);
    item->refused = status != FILCH_OK;
    if (item->refused) {
        CHECK(status == FILCH_EFULL || status == FILCH_ESHUTDOWN || status == FILCH_ECANCELED);
        item->future = NULL;
    }
}

static filch_status join_item(struct item *item)
{
    filch_outcome outcome;
    filch_status status = filch_future_get(item->future, KIT_PATIENCE, &outcome);
    CHECK(status != FILCH_ETIMEDOUT && !item->running && item->cleanups == 0);
    EQ(outcome.value, item->runs ? item : NULL);
    if (item->cancel != FILCH_CANCEL_TOO_LATE)
        EQ(status, FILCH_ECANCELED);
    if (item->cancel == FILCH_CANCEL_RUNNING)
        LE(1, item->runs);
    if (item->cancel == FILCH_CANCEL_REMOVED && !item->periodic)
        EQ(item->runs, 0);
    if (status != FILCH_ECANCELED) {
        EQ(status, item->error ? FILCH_EFAILED : FILCH_OK);
        EQ(item->runs, 1);
    }
    filch_future_release(item->future);
    item->future = NULL;
    return status;
}

static void check_items(const struct item *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        EQ(items[i].cleanups, !items[i].refused);
        if (items[i].refused || !items[i].periodic)
            LE(items[i].runs, !items[i].refused);
    }
}

static void check_counts(filch_pool *pool, const struct item *items, size_t count)
{
    OK(filch_pool_await_termination(pool, KIT_PATIENCE));
    size_t accepted = 0, runs = 0, unstarted = 0;
    for (size_t i = 0; i < count; i++) {
        accepted += !items[i].refused;
        runs += items[i].runs;
        unstarted += !items[i].refused && !items[i].runs;
    }
    filch_stats stats = stats_of(pool);
    EQ(stats.accepted, accepted);
    EQ(stats.completed, runs);
    EQ(stats.dropped, unstarted);
    EQ(stats.queued + stats.scheduled + stats.active, 0);
}

static filch_pool *random_pool(kit_rng *rng, filch_queue queue, filch_timers_on_shutdown rule)
{
    bool bounded = queue == FILCH_QUEUE_FIFO && kit_random(rng, 2);
    const filch_reject policies[] = {FILCH_REJECT_ABORT, FILCH_REJECT_DISCARD,
                                     FILCH_REJECT_DISCARD_OLDEST};
    return POOL(.queue = queue, .core_workers = 1 + kit_random(rng, 3), .timers_on_shutdown = rule,
                .queue_capacity = bounded ? 1 + kit_random(rng, 16) : 0,
                .reject = policies[bounded ? kit_random(rng, 3) : 0],
                .spin = kit_random(rng, 2) ? FILCH_NO_SPIN : 0);
}

static int64_t brief(kit_rng *rng)
{
    return 1 + (int64_t)kit_random(rng, UINT64_C(1) << (10 + kit_random(rng, 10)));
}

TEST_QUEUES(stress, cancel_against_start_finish_and_release)
{
    kit_rng rng = kit_rng_stream(queue);
    filch_pool *pool = roomy_pool(queue, 2);
    const size_t count = kit_scale(12000);
    struct item *items = kit_allocate(count, sizeof *items);
    for (struct item *item = items; item < items + count; item++) {
        filch_task task = task_for(item, &rng);
        task.delay = kit_random(&rng, 4) ? 0 : 1;
        submit_item(pool, item, &task);
        kit_jitter(&rng);
        item->cancel = filch_future_cancel(item->future, kit_random(&rng, 2));
        if (kit_random(&rng, 2))
            filch_future_release(item->future);
        else
            EQ(join_item(item) == FILCH_ECANCELED, item->cancel != FILCH_CANCEL_TOO_LATE);
    }
    filch_pool_shutdown(pool);
    check_counts(pool, items, count);
    OK(filch_pool_destroy(pool));
    check_items(items, count);
    free(items);
}

static int report_interrupt(void *arg, void **value)
{
    *value = arg;
    return filch_interrupted();
}

TEST_BACKLOGS(stress, an_interrupt_never_lands_on_the_next_task)
{
    kit_rng rng = kit_rng_stream(queue);
    filch_pool *pool = roomy_pool(queue, 1);
    for (size_t round = 0; round < kit_scale(8000); round++) {
        filch_future *victim = SUBMIT(pool, .call = echo);
        filch_future *next = SUBMIT(pool, .call = report_interrupt);
        kit_jitter(&rng);
        filch_future_cancel(victim, true);
        filch_future_release(victim);
        OK(JOIN(next));
    }
    OK(filch_pool_destroy(pool));
}

#define BATCH 48

struct race {
    filch_pool *pool;
    kit_rng rng;
    struct item items[BATCH];
    /* References of the rival's own, given to it one by one. */
    filch_future *shared[BATCH];
    kit_latch published;
};

static void cancel_some(void *arg)
{
    struct race *race = arg;
    for (unsigned i = 0; i < BATCH; i++) {
        kit_await(&race->published, i + 1);
        filch_future *future = race->shared[i];
        if (!future)
            continue;
        kit_jitter(&race->rng);
        if (kit_random(&race->rng, 2))
            race->items[i].cancel = filch_future_cancel(future, kit_random(&race->rng, 2));
        filch_future_release(future);
    }
}

static void publish(struct race *race, unsigned index)
{
    filch_future *future = race->items[index].future;
    race->shared[index] = future ? filch_future_retain(future) : NULL;
    kit_arrive(&race->published);
}

/* Passes it through a random choice of gates. */
static void submit_random(struct race *race, unsigned index, kit_rng *rng, filch_group *group,
                          filch_completions *ready)
{
    filch_task task = task_for(&race->items[index], rng);
    filch_future *after[2];
    task.after = after;
    while (index > 0 && task.after_count < 2 && kit_random(rng, 4) == 0) {
        struct item *need = &race->items[kit_random(rng, index)];
        if (need->future && !need->periodic)
            after[task.after_count++] = need->future;
    }
    task.delay = kit_random(rng, 4) ? 0 : brief(rng);
    task.timeout = kit_random(rng, 4) ? 0 : brief(rng);
    task.group = kit_random(rng, 3) ? NULL : group;
    task.completions = kit_random(rng, 4) ? NULL : ready;
    task.repeat = kit_random(rng, 8) ? FILCH_ONCE : (filch_repeat)(1 + kit_random(rng, 3));
    task.period = FILCH_US(20) + brief(rng);
    submit_item(race->pool, &race->items[index], &task);
}

TEST_QUEUES(stress, cancel_against_every_gate_and_shutdown_and_destroy)
{
    enum ending {
        SHUTDOWN,
        STOP,
        DESTROY
    };
    kit_rng rng = kit_rng_stream(queue);
    for (size_t round = 0; round < kit_scale(240); round++) {
        struct race race = {.pool = random_pool(&rng, queue, kit_random(&rng, 2)),
                            .rng = {kit_random(&rng, UINT64_MAX)}};
        filch_group *group = create_group(race.pool, kit_random(&rng, 3));
        filch_group_set_fail_fast(group, kit_random(&rng, 4) == 0);
        filch_completions *ready = create_completions();
        pthread_t rival = kit_spawn(cancel_some, &race);
        for (unsigned i = 0; i < BATCH; i++) {
            submit_random(&race, i, &rng, group, ready);
            publish(&race, i);
        }
        kit_latch group_gone = {0};
        filch_group_release(group, kit_arrive, &group_gone);
        filch_completions_destroy(ready);
        kit_jitter(&rng);

        enum ending ending = round % 3;
        if (ending == SHUTDOWN)
            filch_pool_shutdown(race.pool);
        if (ending == STOP)
            filch_pool_shutdown_now(race.pool);
        if (ending != DESTROY)
            check_counts(race.pool, race.items, BATCH);
        OK(filch_pool_destroy(race.pool));
        kit_join(rival);
        EQ(kit_arrivals(&group_gone), 1);
        for (unsigned i = 0; i < BATCH; i++)
            if (race.items[i].future)
                join_item(&race.items[i]);
        check_items(race.items, BATCH);
    }
}

static void shut_down_midway(void *arg)
{
    struct race *race = arg;
    kit_await(&race->published, kit_random(&race->rng, BATCH + 1));
    kit_jitter(&race->rng);
    filch_pool_shutdown(race->pool);
}

static void race_shutdown_with_firing(filch_queue queue, filch_timers_on_shutdown rule,
                                      kit_rng *rng)
{
    struct race race = {.pool = random_pool(rng, queue, rule),
                        .rng = {kit_random(rng, UINT64_MAX)}};
    pthread_t rival = kit_spawn(shut_down_midway, &race);
    bool due_in_time[BATCH] = {0};
    for (unsigned i = 0; i < BATCH; i++) {
        filch_task task = task_for(&race.items[i], rng);
        race.items[i].error = 0;
        task.delay = rule == FILCH_TIMERS_CANCEL_ALL && i % 8 == 0 ? HOUR : brief(rng);
        task.repeat = i % 4 == 3 ? (filch_repeat)(1 + kit_random(rng, 3)) : FILCH_ONCE;
        task.period = FILCH_US(50) + brief(rng);
        submit_item(race.pool, &race.items[i], &task);
        kit_arrive(&race.published);
        kit_jitter(rng);
        due_in_time[i] = race.items[i].future && filch_future_delay(race.items[i].future) <= 0 &&
                         filch_pool_state(race.pool) == FILCH_RUNNING;
    }
    kit_join(rival);

    for (unsigned i = 0; i < BATCH; i++) {
        struct item *item = &race.items[i];
        if (item->refused)
            continue;
        if (item->periodic && rule == FILCH_TIMERS_KEEP_ALL) {
            item->cancel = filch_future_cancel(item->future, false);
            CHECK(item->cancel != FILCH_CANCEL_TOO_LATE);
        }
        filch_status status = join_item(item);
        if (item->periodic)
            EQ(status, FILCH_ECANCELED);
        else if (rule != FILCH_TIMERS_CANCEL_ALL || due_in_time[i])
            OK(status);
    }
    check_counts(race.pool, race.items, BATCH);
    OK(filch_pool_destroy(race.pool));
    check_items(race.items, BATCH);
}

TEST_QUEUES(stress, the_shutdown_rules_against_firing)
{
    kit_rng rng = kit_rng_stream(queue);
    for (size_t round = 0; round < kit_scale(240); round++)
        race_shutdown_with_firing(queue, round % 3, &rng);
}

TEST_QUEUES(stress, reschedule_against_firing)
{
    kit_rng rng = kit_rng_stream(queue);
    filch_pool *pool = roomy_pool(queue, 2);
    for (size_t round = 0; round < kit_scale(1000); round++) {
        struct probe probe = {0};
        int64_t delay = brief(&rng) / 4 + 1, earliest = kit_now() + delay;
        filch_future *future = SUBMIT(pool, .call = probe_call, .arg = &probe, .delay = delay);
        for (int move = 0; move < 3; move++) {
            kit_jitter(&rng);
            delay = move < 2 && kit_random(&rng, 3) == 0 ? HOUR : brief(&rng) / 4;
            int64_t wanted = kit_now() + delay;
            if (filch_future_reschedule(future, delay))
                earliest = wanted;
        }
        OK(filch_future_get(future, KIT_PATIENCE, NULL));
        filch_future_release(future);
        EQ(RUNS(&probe), 1);
        LE(earliest, probe.started_at);
    }
    OK(filch_pool_destroy(pool));
}

#define FEEDERS 3
#define FEED 100

struct feeding {
    filch_group *group;
    struct crowd crowd;
    struct member {
        kit_entry entry; /* First, for hooks.dropped. */
        struct feeding *feeding;
    } members[FEEDERS * FEED];
    atomic_uint feeders;
};

static void run_member(void *arg)
{
    struct member *member = arg;
    crowd_enter(&member->feeding->crowd);
    kit_ran(&member->entry);
    crowd_leave(&member->feeding->crowd);
}

static void feed(void *arg)
{
    struct feeding *feeding = arg;
    struct member *members = &feeding->members[feeding->feeders++ * FEED];
    for (struct member *member = members; member < members + FEED; member++) {
        member->feeding = feeding;
        if (filch_group_execute(feeding->group, run_member, member) != FILCH_OK)
            kit_record(&member->entry, KIT_REFUSED);
    }
    filch_status status = filch_group_wait(feeding->group, FILCH_FOREVER, NULL);
    CHECK(status == FILCH_OK || status == FILCH_ECANCELED);
    for (struct member *member = members; member < members + FEED; member++) {
        kit_totals totals = kit_ledger_totals(&(kit_ledger){&member->entry, 1});
        EQ(totals.lost + totals.repeated, 0);
    }
}

static int feed_call(void *feeding, void **value)
{
    (void)value;
    feed(feeding);
    return 0;
}

TEST_QUEUES(stress, feeding_and_waiting_for_a_group_against_cancel_reset_and_stop)
{
    kit_rng rng = kit_rng_stream(queue);
    for (size_t round = 0; round < kit_scale(200); round++) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = 1 + kit_random(&rng, 3),
                                .hooks.dropped = kit_dropped);
        unsigned cap = kit_random(&rng, 3);
        struct feeding feeding = {.group = create_group(pool, cap)};
        filch_group_set_capacity(feeding.group, kit_random(&rng, 2) * 16);
        filch_future *inside = SUBMIT(pool, .call = feed_call, .arg = &feeding);
        pthread_t outside[] = {kit_spawn(feed, &feeding), kit_spawn(feed, &feeding)};
        KIT_AWAIT(feeding.feeders > 0);
        for (uint64_t upsets = kit_random(&rng, 4); upsets > 0; upsets--) {
            kit_jitter(&rng);
            filch_group_cancel(feeding.group);
            kit_jitter(&rng);
            filch_group_reset(feeding.group);
        }
        if (round % 4 == 0)
            filch_pool_shutdown_now(pool);
        kit_join(outside[0]);
        kit_join(outside[1]);
        JOIN(inside);
        OK(filch_group_destroy(feeding.group));
        LE(feeding.crowd.most, cap ? cap : UINT32_MAX);
        OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
        filch_stats stats = stats_of(pool);
        EQ(stats.accepted, stats.completed + stats.dropped);
        OK(filch_pool_destroy(pool));
    }
}
