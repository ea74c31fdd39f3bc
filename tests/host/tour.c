/* The tour's pools and book-keeping. */
#include "host/tour.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_ITEMS = 50000,
    MOST_INDEXES = 512
};

bool (*tour_excuse)(filch_status status);
int (*tour_create_thread)(pthread_t *, const pthread_attr_t *, void *(*)(void *),
                          void *) = pthread_create;
char tour_circumstances[64];

static const struct tour_stop *current_stop;
static enum tour_kind current_kind;
static struct item items[MOST_ITEMS];
static atomic_size_t item_count;
static struct hook_counts {
    long workers[MOST_INDEXES], tasks[MOST_INDEXES];
    int terminations;
} hook_counts;

static void explain(void)
{
    fprintf(stderr, "At stop %s, on pool kind %d. %s\n", current_stop->name, current_kind,
            tour_circumstances);
}

bool tour_try(filch_status status, const char *where)
{
    bool is_saturated = status == FILCH_EFULL && current_kind >= TOUR_BLOCKING;
    if (status && !is_saturated && !(tour_excuse && tour_excuse(status)))
        check_fail(where, filch_strerror(status));
    return !status;
}

struct item *item_new(void)
{
    size_t index = atomic_fetch_add_explicit(&item_count, 1, memory_order_relaxed);
    CHECK(index < MOST_ITEMS);
    items[index] = (struct item){.given = (long)index + 1};
    return &items[index];
}

void item_run(void *item)
{
    struct item *self = item;
    self->made = -self->given;
    self->runs++;
}

int item_call(void *item, void **value)
{
    item_run(item);
    *value = item;
    return 0;
}

static void item_clean(void *item)
{
    struct item *self = item;
    CHECK(self->made == (self->runs ? -self->given : 0));
    self->cleanups++;
}

void item_check(const struct item *item)
{
    CHECK(item->runs == item->accepted);
    CHECK(item->made == (item->accepted ? -item->given : 0));
}

void items_check(void)
{
    for (size_t i = atomic_load_explicit(&item_count, memory_order_relaxed); i-- > 0;)
        item_check(&items[i]);
}

struct item *tour_execute(filch_pool *pool, filch_run_fn *run)
{
    struct item *item = item_new();
    item->accepted = TOUR_TRY(filch_execute(pool, run, item));
    return item;
}

filch_task tour_task(filch_task task)
{
    struct item *item = item_new();
    item->has_cleanup = true;
    task.arg = item;
    task.cleanup = item_clean;
    task.call = task.call ? task.call : item_call;
    return task;
}

filch_future *tour_submit(filch_pool *pool, filch_task task)
{
    task = tour_task(task);
    filch_future *future;
    bool accepted = TOUR_TRY(filch_submit_task(pool, &task, &future));
    ((struct item *)task.arg)->accepted = accepted;
    return accepted ? future : NULL;
}

void tour_join(filch_future *future)
{
    if (!future)
        return;
    struct item *item = filch_future_arg(future);
    filch_outcome outcome;
    CHECK(filch_future_join(future, &outcome) == FILCH_OK && outcome.value == item);
    item_check(item);
}

static void note_drop(void *ctx, filch_run_fn *run, void *item)
{
    (void)ctx;
    (void)run;
    ((struct item *)item)->notices++;
}

static void worker_starts(void *counts, unsigned index)
{
    CHECK(((struct hook_counts *)counts)->workers[index]++ == 0);
}

static void worker_stops(void *counts, unsigned index)
{
    ((struct hook_counts *)counts)->workers[index]--;
}

static void task_starts(void *counts, const filch_task_info *task)
{
    CHECK(((struct item *)task->arg)->given > 0);
    ((struct hook_counts *)counts)->tasks[filch_worker_index()]++;
}

static void task_ends(void *counts, const filch_task_info *task, int error)
{
    (void)task;
    (void)error;
    ((struct hook_counts *)counts)->tasks[filch_worker_index()]--;
}

static void pool_ends(void *context)
{
    struct hook_counts *counts = context;
    for (int i = 0; i < MOST_INDEXES; i++)
        CHECK(counts->workers[i] == 0 && counts->tasks[i] == 0);
    counts->terminations++;
}

static const filch_config configs[TOUR_KINDS] = {
    [TOUR_SINGLE] = {.core_workers = 1},
    [TOUR_ELASTIC] = {.max_workers = 3,
                      .keep_alive = 1,
                      .spin = FILCH_NO_SPIN,
                      .hooks = {.worker_start = worker_starts,
                                .worker_stop = worker_stops,
                                .before = task_starts,
                                .after = task_ends}},
    [TOUR_BLOCKING] = {.core_workers = 2, .queue_capacity = 4, .reject = FILCH_REJECT_BLOCK},
    [TOUR_CALLER_RUNS] = {.core_workers = 1,
                          .max_workers = 3,
                          .queue_capacity = 2,
                          .reject = FILCH_REJECT_CALLER_RUNS},
    [TOUR_HANDOFF] = {.max_workers = 4, .queue = FILCH_QUEUE_HANDOFF, .reject = FILCH_REJECT_BLOCK},
};

void tour_visit(const struct tour_stop *stop, enum tour_kind kind)
{
    current_stop = stop;
    current_kind = kind;
    check_explain = explain;
    atomic_store_explicit(&item_count, 0, memory_order_relaxed);
    hook_counts.terminations = 0;

    filch_config config = configs[kind];
    config.hooks.ctx = &hook_counts;
    config.hooks.dropped = note_drop;
    config.hooks.terminated = pool_ends;
    filch_pool *pool;
    if (!TOUR_TRY(filch_pool_create(&config, &pool)))
        return;
    stop->visit(pool);
    CHECK(filch_pool_destroy(pool) == FILCH_OK && hook_counts.terminations == 1);

    size_t count = atomic_load_explicit(&item_count, memory_order_relaxed);
    for (struct item *item = items; item < items + count; item++) {
        CHECK(item->accepted || item->runs == 0);
        CHECK((item->has_cleanup ? item->cleanups : item->runs + item->notices) == item->accepted);
    }
}

void tour_visit_all(void)
{
    for (const struct tour_stop *stop = tour_stops; stop->name; stop++)
        for (enum tour_kind kind = 0; kind <= stop->last_kind; kind++)
            tour_visit(stop, kind);
}
