/* The tour's stops. Any submission may be refused, and a stop then goes on without that task. */
#include "host/tour.h"

#include <poll.h>
#include <stdio.h>

#define RELAXED_SET(flag, value) atomic_store_explicit(&(flag), value, memory_order_relaxed)
#define RELAXED_GET(flag) atomic_load_explicit(&(flag), memory_order_relaxed)
#define DISTANT FILCH_SEC(1000)

static filch_pool *visited; /* for tasks that may run in their caller */
static atomic_bool is_held, has_started;

static void run_when_let(void *item)
{
    KIT_AWAIT(!RELAXED_GET(is_held));
    item_run(item);
}

static void check_when_idle(filch_pool *pool)
{
    RELAXED_SET(is_held, false);
    CHECK(filch_pool_wait_idle(pool, KIT_PATIENCE) == FILCH_OK);
    items_check();
}

static void execute_many(filch_pool *pool, filch_run_fn *run, size_t count)
{
    void *args[1000];
    size_t accepted;
    for (size_t i = 0; i < count; i++)
        args[i] = item_new();
    bool all = TOUR_TRY(filch_execute_many(pool, run, args, count, &accepted));
    CHECK(all == (accepted == count));
    for (size_t i = 0; i < accepted; i++)
        ((struct item *)args[i])->accepted = true;
}

static void plain_tasks(filch_pool *pool)
{
    for (int i = 0; i < 8; i++)
        tour_execute(pool, item_run);
    execute_many(pool, item_run, 8);
    struct item *offered = item_new();
    offered->accepted = TOUR_TRY(filch_offer(pool, item_run, offered, FILCH_MS(1)));
    check_when_idle(pool);
}

static void backlog(filch_pool *pool)
{
    RELAXED_SET(is_held, true);
    for (int i = 0; i < 2500; i++)
        tour_execute(pool, run_when_let);
    for (int i = 0; i < 3; i++)
        execute_many(pool, run_when_let, 1000);
    check_when_idle(pool);
}

/* Workers that leave give the burst's memory back, through a thread of its own. */
static void burst(filch_pool *pool)
{
    RELAXED_SET(is_held, true);
    for (int i = 0; i < 30; i++)
        execute_many(pool, run_when_let, 1000);
    check_when_idle(pool);
    CHECK(filch_pool_set_keep_alive(pool, 1, true) == FILCH_OK);
    filch_stats stats;
    KIT_AWAIT((filch_pool_stats(pool, &stats), stats.workers == 0));
    kit_sleep(FILCH_MS(1));
    plain_tasks(pool);
}

static void run_parent(void *item)
{
    for (int i = 0; i < 300; i++)
        tour_execute(visited, item_run);
    execute_many(visited, item_run, 300);
    filch_future *first = tour_submit(visited, (filch_task){0});
    tour_join(tour_submit(visited, (filch_task){0}));
    tour_join(first);
    item_run(item);
}

static void children(filch_pool *pool)
{
    visited = pool;
    tour_execute(pool, run_parent);
    check_when_idle(pool);
}

static void futures(filch_pool *pool)
{
    filch_future *all[600];
    for (size_t i = 0; i < KIT_LENGTH(all); i++)
        all[i] = tour_submit(pool, (filch_task){0});
    for (size_t i = 0; i < KIT_LENGTH(all); i++) {
        if (!all[i] || i % 4 == 0) {
            filch_future_release(all[i]);
            continue;
        }
        if (i % 4 == 1)
            KIT_AWAIT(filch_future_done(all[i]));
        else
            CHECK(filch_future_get(all[i], KIT_PATIENCE, NULL) == FILCH_OK);
        item_check(filch_future_arg(all[i]));
        tour_join(all[i]);
    }
    check_when_idle(pool);
}

static int call_until_interrupted(void *item, void **value)
{
    struct pollfd interruption = {.fd = filch_interrupt_fd(), .events = POLLIN};
    TOUR_TRY(interruption.fd < 0 ? FILCH_ENOMEM : FILCH_OK);
    RELAXED_SET(has_started, true);
    CHECK(filch_sleep(KIT_PATIENCE) == FILCH_EINTR);
    CHECK(interruption.fd < 0 || poll(&interruption, 1, KIT_PATIENCE / FILCH_MS(1)) == 1);
    return item_call(item, value);
}

static filch_future *start_sleeper(filch_pool *pool, filch_group *group)
{
    RELAXED_SET(has_started, false);
    filch_future *future =
        tour_submit(pool, (filch_task){.call = call_until_interrupted, .group = group});
    KIT_AWAIT(!future || RELAXED_GET(has_started));
    return future;
}

static void join_cancelled(filch_future *future)
{
    CHECK(!future || filch_future_join(future, NULL) == FILCH_ECANCELED);
}

static void cancelling(filch_pool *pool)
{
    filch_future *sleeper = start_sleeper(pool, NULL);
    if (!sleeper)
        return;
    int64_t since = kit_now();
    CHECK(filch_future_get(sleeper, FILCH_MS(1), NULL) == FILCH_ETIMEDOUT);
    CHECK(filch_pool_wait_idle(pool, FILCH_MS(1)) == FILCH_ETIMEDOUT);
    CHECK(filch_sleep(FILCH_MS(1)) == FILCH_OK && kit_now() - since >= FILCH_MS(3));

    filch_future *other = tour_submit(pool, (filch_task){0});
    filch_future_cancel(other, false);
    filch_future_release(other);
    struct item *item = filch_future_arg(sleeper);
    CHECK(filch_future_cancel(sleeper, true) == FILCH_CANCEL_RUNNING);
    join_cancelled(sleeper);
    item_check(item);
}

static int call_thrice(void *item, void **value)
{
    item_call(item, value);
    return ((struct item *)item)->runs == 3;
}

static void timers(filch_pool *pool)
{
    int64_t since = kit_now();
    filch_future *delayed = tour_submit(pool, (filch_task){.delay = FILCH_MS(1)});
    filch_future *moved = tour_submit(pool, (filch_task){.delay = DISTANT});
    filch_future *expiring = tour_submit(pool, (filch_task){.delay = DISTANT, .timeout = 1000});
    filch_future *periodic = tour_submit(
        pool, (filch_task){.call = call_thrice, .repeat = FILCH_FIXED_RATE, .period = 100000});
    CHECK(!moved || filch_future_reschedule(moved, 0));
    tour_join(delayed);
    CHECK(!delayed || kit_now() - since >= FILCH_MS(1));
    tour_join(moved);
    join_cancelled(expiring);
    if (periodic) {
        struct item *item = filch_future_arg(periodic);
        CHECK(filch_future_join(periodic, NULL) == FILCH_EFAILED && item->runs == 3);
    }
}

static filch_future *prerequisites[24];
static size_t prerequisite_count;

static int call_after_all(void *item, void **value)
{
    for (size_t i = 0; i < prerequisite_count; i++)
        CHECK(((struct item *)filch_future_arg(prerequisites[i]))->runs == 1);
    return item_call(item, value);
}

/* A chain, then a member that needs every link; the waiter walks them all. */
static void run_graph(void *item)
{
    prerequisite_count = 0;
    for (size_t i = 0; i < KIT_LENGTH(prerequisites); i++) {
        size_t count = prerequisite_count;
        prerequisites[count] =
            tour_submit(visited, (filch_task){.after = &prerequisites[count - (count > 0)],
                                              .after_count = count > 0});
        prerequisite_count += prerequisites[count] != NULL;
    }
    filch_group *group = NULL;
    TOUR_TRY(filch_group_create(visited, 0, &group));
    filch_future *last = tour_submit(visited, (filch_task){.call = call_after_all,
                                                           .after = prerequisites,
                                                           .after_count = prerequisite_count,
                                                           .group = group});
    CHECK(!group || filch_group_destroy(group) == FILCH_OK);
    tour_join(last);
    for (size_t i = prerequisite_count; i-- > 0;)
        tour_join(prerequisites[i]);
    item_run(item);
}

static void dependencies(filch_pool *pool)
{
    visited = pool;
    tour_execute(pool, run_graph);
    check_when_idle(pool);
}

static long last_in_series;

static void run_in_series(void *item)
{
    CHECK(((struct item *)item)->given > last_in_series);
    last_in_series = ((struct item *)item)->given;
    run_when_let(item);
}

static void add_members(filch_group *group, filch_run_fn *run, int count)
{
    for (int i = 0; i < count; i++) {
        struct item *item = item_new();
        item->accepted = TOUR_TRY(filch_group_execute(group, run, item));
    }
}

static void check_items(void *done)
{
    items_check();
    item_run(done);
}

static void groups(filch_pool *pool)
{
    filch_config config;
    filch_pool_config(pool, &config);
    filch_group *group;
    if (TOUR_TRY(filch_group_create(pool, 1, &group))) {
        last_in_series = 0;
        RELAXED_SET(is_held, config.reject == FILCH_REJECT_ABORT);
        add_members(group, run_in_series, 400);
        RELAXED_SET(is_held, false);
        CHECK(filch_group_wait(group, FILCH_FOREVER, NULL) == FILCH_OK);
        items_check();
        CHECK(filch_group_destroy(group) == FILCH_OK);
    }
    if (TOUR_TRY(filch_group_create(pool, 2, &group))) {
        static struct item done;
        done = (struct item){0};
        add_members(group, item_run, 20);
        filch_future_release(tour_submit(pool, (filch_task){.group = group}));
        filch_group_release(group, check_items, &done);
        check_when_idle(pool);
        CHECK(done.runs == 1);
    }
}

static void cancelled_group(filch_pool *pool)
{
    filch_group *group;
    if (!TOUR_TRY(filch_group_create(pool, 1, &group)))
        return;
    filch_future *sleeper = start_sleeper(pool, group);
    add_members(group, item_run, 2);
    filch_future_release(tour_submit(pool, (filch_task){.group = group, .delay = DISTANT}));
    filch_group_cancel(group);
    CHECK(filch_group_wait(group, FILCH_FOREVER, NULL) == FILCH_ECANCELED);
    join_cancelled(sleeper);
    CHECK(filch_group_destroy(group) == FILCH_OK);
}

static int call_bound(void *item, void **value)
{
    filch_group *group;
    if (!TOUR_TRY(filch_group_create(visited, 0, &group))) {
        RELAXED_SET(has_started, true);
        return item_call(item, value);
    }
    filch_future *member = tour_submit(visited, (filch_task){.group = group, .delay = DISTANT});
    filch_group_bind(group);
    RELAXED_SET(has_started, true);
    filch_group_wait(group, FILCH_FOREVER, NULL);
    join_cancelled(member);
    CHECK(filch_group_destroy(group) == FILCH_OK);
    return item_call(item, value);
}

/* The pool has room, so the task does not run in its submitter. */
static void bound_group(filch_pool *pool)
{
    visited = pool;
    RELAXED_SET(has_started, false);
    filch_future *binder = tour_submit(pool, (filch_task){.call = call_bound});
    KIT_AWAIT(!binder || RELAXED_GET(has_started));
    filch_future_cancel(binder, true);
    filch_future_release(binder);
}

static void priorities(filch_pool *pool)
{
    filch_future *all[12];
    for (size_t i = 0; i < KIT_LENGTH(all); i++)
        all[i] = tour_submit(pool, (filch_task){.priority = (filch_priority)(i % 4)});
    filch_group *group;
    if (TOUR_TRY(filch_group_create(pool, 2, &group))) {
        for (int level = FILCH_PRIORITY_LOW; level <= FILCH_PRIORITY_HIGH; level++) {
            filch_group_set_priority(group, (filch_priority)level);
            add_members(group, item_run, 3);
        }
        CHECK(filch_group_destroy(group) == FILCH_OK);
    }
    for (size_t i = 0; i < KIT_LENGTH(all); i++)
        tour_join(all[i]);
    check_when_idle(pool);
}

/* NULL if it was refused. */
static filch_promise *make_promise(filch_pool *pool, int64_t timeout, filch_future **future)
{
    filch_task task = tour_task((filch_task){.timeout = timeout});
    task.call = NULL;
    filch_promise *promise;
    bool accepted = TOUR_TRY(filch_promise_create(pool, &task, &promise, future));
    ((struct item *)task.arg)->accepted = accepted;
    return accepted ? promise : NULL;
}

static int call_after_failure(void *item, void **value)
{
    filch_outcome outcome;
    CHECK(filch_future_get(filch_current_after(0), 0, &outcome) == FILCH_EFAILED);
    CHECK(outcome.error == 7 && !filch_current_after(1));
    item_check(outcome.value);
    return item_call(item, value);
}

static void promises(filch_pool *pool)
{
    filch_future *future;
    for (int when = FILCH_AFTER_ALL; when <= FILCH_AFTER_ANY; when++) {
        filch_promise *promise = make_promise(when == FILCH_AFTER_ALL ? pool : NULL, 0, &future);
        if (!promise)
            continue;
        filch_future *next = tour_submit(pool, (filch_task){.call = call_after_failure,
                                                            .after = &future,
                                                            .after_count = 1,
                                                            .after_when = (filch_after)when});
        item_run(filch_future_arg(future));
        CHECK(filch_promise_complete(promise, 7, filch_future_arg(future)));
        filch_future_release(future);
        tour_join(next);
    }
    filch_promise *late = make_promise(pool, 1000, &future);
    if (late) {
        join_cancelled(future);
        CHECK(!filch_promise_complete(late, 0, NULL));
    }
}

static int call_twice(void *item, void **value)
{
    if (((struct item *)item)->runs == 1)
        filch_stop_repeating();
    return item_call(item, value);
}

static void task_options(filch_pool *pool)
{
    filch_outcome outcome;
    filch_future *future = tour_submit(pool, (filch_task){.delay = DISTANT, .start_within = 1000});
    CHECK(!future || (filch_future_join(future, &outcome) == FILCH_ECANCELED && outcome.timed_out &&
                      !outcome.started));

    future = tour_submit(
        pool, (filch_task){.call = call_twice, .repeat = FILCH_FIXED_DELAY, .period = 1000});
    if (future) {
        struct item *item = filch_future_arg(future);
        CHECK(filch_future_join(future, NULL) == FILCH_OK && item->runs == 2);
    }

    struct item originals[100] = {{.given = 1}};
    for (size_t count = 1; count <= KIT_LENGTH(originals); count *= 100) {
        filch_task task = {
            .call = item_call, .arg = originals, .arg_size = count * sizeof *originals};
        if (!TOUR_TRY(filch_submit_task(pool, &task, &future)))
            continue;
        CHECK(filch_future_get(future, FILCH_FOREVER, NULL) == FILCH_OK);
        CHECK(((struct item *)filch_future_arg(future))->made == -1 && originals->made == 0);
        filch_future_release(future);
    }
}

static void completions(filch_pool *pool)
{
    filch_completions *queue;
    if (!TOUR_TRY(filch_completions_create(&queue)))
        return;
    int coming = 0;
    for (int i = 0; i < 12; i++) {
        filch_future *future = tour_submit(pool, (filch_task){.completions = queue});
        coming += future != NULL;
        filch_future_release(future);
    }
    for (filch_future *future; coming > 3; coming--) {
        struct pollfd ready = {.fd = filch_completions_fd(queue), .events = POLLIN};
        CHECK(coming % 2 || poll(&ready, 1, KIT_PATIENCE / FILCH_MS(1)) == 1);
        CHECK(filch_completions_take(queue, KIT_PATIENCE, &future) == FILCH_OK);
        item_check(filch_future_arg(future));
        filch_future_release(future);
    }
    filch_completions_destroy(queue);
}

static void invoking(filch_pool *pool)
{
    for (int any = 0; any < 2; any++) {
        filch_task tasks[5];
        filch_outcome outcomes[KIT_LENGTH(tasks)];
        size_t count = KIT_LENGTH(tasks), winner = 0;
        for (size_t i = 0; i < count; i++) {
            tasks[i] = tour_task((filch_task){0});
            ((struct item *)tasks[i].arg)->accepted = true; /* its cleanup is called regardless */
        }
        bool succeeded =
            TOUR_TRY(any ? filch_invoke_any(pool, tasks, count, FILCH_FOREVER, outcomes, &winner)
                         : filch_invoke_all(pool, tasks, count, FILCH_FOREVER, outcomes));
        for (size_t i = 0; i < count; i++) {
            bool may_lose = !succeeded || (any && i != winner);
            CHECK(outcomes[i].status == FILCH_OK ||
                  (may_lose && outcomes[i].status == FILCH_ECANCELED));
            CHECK(((struct item *)tasks[i].arg)->runs <= 1);
            if (outcomes[i].status == FILCH_OK)
                item_check(tasks[i].arg);
        }
    }
}

struct tree {
    int depth;
    long leaves;
};

static void count_leaves(void *context)
{
    struct tree *tree = context, left = {tree->depth - 1, 0}, right = left;
    if (tree->depth > 0)
        filch_join(visited, count_leaves, &left, count_leaves, &right);
    else
        kit_sleep(1000); /* a thief's chance */
    tree->leaves = tree->depth > 0 ? left.leaves + right.leaves : 1;
}

/* Too large for the stack of a reduction. */
struct sums {
    size_t of[40];
};

static void sum_into_slot(void *sums, size_t begin, size_t end, unsigned slot)
{
    kit_sleep(1000);
    while (begin < end)
        ((struct sums *)sums)->of[slot] += begin++;
}

static void sum_range(void *unused, size_t begin, size_t end, void *sums)
{
    (void)unused;
    sum_into_slot(sums, begin, end, 0);
}

static void add_sums(void *unused, void *left, const void *right)
{
    (void)unused;
    ((struct sums *)left)->of[0] += ((const struct sums *)right)->of[0];
}

static void run_forks(void *item)
{
    struct tree tree = {.depth = 3};
    count_leaves(&tree);
    CHECK(tree.leaves == 8);

    struct sums sums = {0};
    filch_loop loop = {.count = 100, .body = sum_into_slot, .arg = &sums, .grain = 20, .slots = 2};
    CHECK(filch_parallel_for(visited, &loop) == FILCH_OK && sums.of[0] + sums.of[1] == 4950);

    sums = (struct sums){0};
    filch_reduction reduction = {.count = 100,
                                 .body = sum_range,
                                 .combine = add_sums,
                                 .identity = &sums,
                                 .size = sizeof sums,
                                 .grain = 25};
    CHECK(!TOUR_TRY(filch_parallel_reduce(visited, &reduction, &sums)) || sums.of[0] == 4950);
    item_run(item);
}

static void forks(filch_pool *pool)
{
    visited = pool;
    run_forks(&(struct item){0});
    tour_execute(pool, run_forks);
    check_when_idle(pool);
}

static void *stop_pool(void *pool)
{
    filch_pool_shutdown_now(pool);
    return NULL;
}

/* From a thread that the pool has not met, and so must find memory for. */
static void stopping(filch_pool *pool)
{
    filch_future *sleeper = start_sleeper(pool, NULL);
    filch_future *timer = tour_submit(pool, (filch_task){.delay = DISTANT});
    filch_future *dependent =
        timer ? tour_submit(pool, (filch_task){.after = &timer, .after_count = 1}) : NULL;
    filch_group *group = NULL;
    if (TOUR_TRY(filch_group_create(pool, 1, &group)))
        add_members(group, item_run, 10);
    execute_many(pool, item_run, 20);

    pthread_t thread;
    CHECK(tour_create_thread(&thread, NULL, stop_pool, pool) == 0);
    CHECK(filch_pool_await_termination(pool, KIT_PATIENCE) == FILCH_OK);
    tour_join(sleeper);
    join_cancelled(timer);
    join_cancelled(dependent);
    CHECK(!group || filch_group_destroy(group) == FILCH_OK);
    kit_join(thread);
}

static void run_and_exit(void *item)
{
    item_run(item);
    pthread_exit(NULL);
}

static void exiting(filch_pool *pool)
{
    for (int i = 0; i < 6; i++)
        tour_execute(pool, i % 2 ? item_run : run_and_exit);
    check_when_idle(pool);
}

static void run_blocking(void *item)
{
    filch_block_begin();
    kit_sleep(FILCH_US(200));
    filch_block_end();
    item_run(item);
}

static void spares(filch_pool *pool)
{
    for (int i = 0; i < 6; i++)
        tour_execute(pool, run_blocking);
    check_when_idle(pool);
}

static void write_all(filch_pool *pool, bool is_traced)
{
    static char text[1 << 18];
    FILE *stream = fmemopen(text, sizeof text, "w");
    TOUR_TRY(filch_pool_write_snapshot(pool, stream));
    TOUR_TRY(filch_write_metrics(&pool, 1, stream));
    if (is_traced)
        TOUR_TRY(filch_pool_write_trace(pool, stream));
    CHECK(fclose(stream) == 0);
}

static void *submit_named(void *pool)
{
    static char name[8];
    snprintf(name, sizeof name, "named");
    for (int i = 0; i < 8; i++) {
        tour_execute(pool, item_run);
        tour_join(tour_submit(pool, (filch_task){.name = name}));
    }
    RELAXED_SET(has_started, true);
    return NULL;
}

/* The observer has no ordering with the submitter but what the library gives it. */
static void observing(filch_pool *pool)
{
    TOUR_TRY(filch_pool_set_sampling(pool, true));
    bool is_traced = TOUR_TRY(filch_pool_start_trace(pool, &(filch_trace_config){.events = 16}));
    pthread_t submitter;
    RELAXED_SET(has_started, false);
    CHECK(tour_create_thread(&submitter, NULL, submit_named, pool) == 0);
    write_all(pool, is_traced);
    KIT_AWAIT(RELAXED_GET(has_started));
    write_all(pool, is_traced);
    TOUR_TRY(filch_pool_start_trace(pool, &(filch_trace_config){.events = 16}));
    kit_join(submitter);
    check_when_idle(pool);
}

static atomic_uint guests_served;

static void *be_guest(void *pool)
{
    struct item *item = tour_execute(pool, item_run);
    atomic_fetch_add_explicit(&guests_served, 1, memory_order_relaxed);
    while (RELAXED_GET(is_held))
        kit_sleep(FILCH_MS(1));
    return item;
}

/* More workers and submitters than fit the first segment of a table. */
static void crowd(filch_pool *pool)
{
    pthread_t guests[66];
    CHECK(filch_pool_resize(pool, KIT_LENGTH(guests), KIT_LENGTH(guests)) == FILCH_OK);
    filch_pool_prestart(pool, KIT_LENGTH(guests));
    RELAXED_SET(is_held, true);
    RELAXED_SET(guests_served, 0);
    for (size_t i = 0; i < KIT_LENGTH(guests); i++)
        CHECK(tour_create_thread(&guests[i], NULL, be_guest, pool) == 0);
    KIT_AWAIT(RELAXED_GET(guests_served) == KIT_LENGTH(guests));
    RELAXED_SET(is_held, false);
    for (size_t i = 0; i < KIT_LENGTH(guests); i++)
        kit_join(guests[i]);
    check_when_idle(pool);
}

const struct tour_stop tour_stops[] = {
    {"plain_tasks", plain_tasks, .last_kind = TOUR_HANDOFF},
    {"backlog", backlog, .last_kind = TOUR_ELASTIC},
    {"burst", burst, .last_kind = TOUR_SINGLE, .is_large = true},
    {"children", children, .last_kind = TOUR_HANDOFF},
    {"futures", futures, .last_kind = TOUR_CALLER_RUNS},
    {"cancelling", cancelling, .last_kind = TOUR_HANDOFF, .waits_out_shortages = true},
    {"timers", timers, .last_kind = TOUR_HANDOFF, .waits_out_shortages = true},
    {"dependencies", dependencies, .last_kind = TOUR_HANDOFF, .waits_out_shortages = true},
    {"groups", groups, .last_kind = TOUR_HANDOFF},
    {"cancelled_group", cancelled_group, .last_kind = TOUR_HANDOFF},
    {"bound_group", bound_group, .last_kind = TOUR_HANDOFF, .waits_out_shortages = true},
    {"priorities", priorities, .last_kind = TOUR_HANDOFF},
    {"promises", promises, .last_kind = TOUR_HANDOFF, .waits_out_shortages = true},
    {"task_options", task_options, .last_kind = TOUR_HANDOFF, .waits_out_shortages = true},
    {"completions", completions, .last_kind = TOUR_HANDOFF},
    {"invoking", invoking, .last_kind = TOUR_HANDOFF},
    {"forks", forks, .last_kind = TOUR_HANDOFF},
    {"stopping", stopping, .last_kind = TOUR_ELASTIC, .waits_out_shortages = true},
    {"exiting", exiting, .last_kind = TOUR_BLOCKING, .waits_out_shortages = true},
    {"spares", spares, .last_kind = TOUR_HANDOFF},
    {"observing", observing, .last_kind = TOUR_HANDOFF},
    {"crowd", crowd, .last_kind = TOUR_DEFAULT, .is_large = true},
    {0},
};
