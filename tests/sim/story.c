#include "sim/story.h"

#include "support/check.h"

#include <filch/sim.h>

enum {
    PAGES = 8
};

struct book {
    /* Relaxed, so that they lend the tasks no ordering. */
    _Atomic(uint64_t) order, times;
    filch_pool *pool;
    struct page {
        struct book *book;
        int marks;
    } pages[PAGES];
};

static void digest(_Atomic(uint64_t) *sum, uint64_t value)
{
    uint64_t mixed = (atomic_load_explicit(sum, memory_order_relaxed) ^ value) * 0x100000001b3;
    atomic_store_explicit(sum, mixed ^ mixed >> 29, memory_order_relaxed);
}

static void mark(void *arg)
{
    struct page *page = arg;
    page->marks++;
    digest(&page->book->order, (page - page->book->pages) * 1000 + filch_worker_index() + 2);
    digest(&page->book->times, filch_now());
}

static int mark_call(void *page, void **value)
{
    mark(page);
    *value = page;
    return 0;
}

static int mark_and_sleep(void *page, void **value)
{
    mark_call(page, value);
    return filch_sleep(FILCH_SEC(5));
}

static void mark_range(void *book, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    for (size_t i = begin; i < end; i++)
        mark(&((struct book *)book)->pages[i]);
}

static int fork_marks(void *arg, void **value)
{
    (void)value;
    struct book *book = arg;
    filch_join(book->pool, mark, &book->pages[0], mark, &book->pages[1]);
    return filch_parallel_for(
        book->pool, &(filch_loop){.count = PAGES, .body = mark_range, .arg = book, .grain = 1});
}

static filch_future *start(struct book *book, filch_task task)
{
    filch_future *future;
    OK(filch_submit_task(book->pool, &task, &future));
    return future;
}

static void plain_tasks_and_forks(struct book *book)
{
    for (int i = 0; i < PAGES; i++)
        OK(filch_execute(book->pool, mark, &book->pages[i]));
    OK(filch_pool_wait_idle(book->pool, FILCH_FOREVER));
    OK(filch_future_join(start(book, (filch_task){.call = fork_marks, .arg = book}), NULL));
    for (int i = 0; i < PAGES; i++)
        EQ(book->pages[i].marks, i < 2 ? 3 : 2);
}

/* Only the release orders the cleanup, and the freeing of the record, after the task. */
static void late_release(struct book *book)
{
    filch_future *future =
        start(book, (filch_task){.call = mark_call, .arg = &book->pages[0], .cleanup = mark});
    OK(filch_sleep(FILCH_MS(1)));
    filch_future_release(future);
}

static void timers_and_dependents(struct book *book)
{
    struct page *pages = book->pages;
    filch_future *first =
        start(book, (filch_task){.call = mark_call, .arg = &pages[0], .delay = FILCH_MS(3)});
    filch_future *second = start(book, (filch_task){.call = mark_call,
                                                    .arg = &pages[0],
                                                    .cleanup = mark,
                                                    .after = &first,
                                                    .after_count = 1});
    filch_future *slow = start(
        book, (filch_task){.call = mark_and_sleep, .arg = &pages[1], .timeout = FILCH_SEC(1)});
    filch_future *periodic = start(book, (filch_task){.call = mark_call,
                                                      .arg = &pages[2],
                                                      .period = FILCH_MS(300),
                                                      .repeat = FILCH_FIXED_RATE});
    filch_future_release(first);
    OK(filch_future_join(second, NULL));
    GIVES(FILCH_ECANCELED, filch_future_join(slow, NULL));
    filch_future_cancel(periodic, false);
    GIVES(FILCH_ECANCELED, filch_future_join(periodic, NULL));
}

static void groups_and_completions(struct book *book)
{
    filch_group *serial;
    filch_completions *finished;
    OK(filch_group_create(book->pool, 1, &serial));
    OK(filch_completions_create(&finished));
    for (int i = 0; i < 2; i++)
        OK(filch_group_execute(serial, mark, &book->pages[3]));
    OK(filch_group_destroy(serial));
    for (int i = 4; i < PAGES; i++)
        filch_future_release(start(
            book,
            (filch_task){.call = mark_call, .arg = &book->pages[i], .completions = finished}));
    for (int i = 4; i < PAGES; i++) {
        filch_future *future;
        OK(filch_completions_take(finished, FILCH_FOREVER, &future));
        mark(filch_future_arg(future));
        filch_future_release(future);
    }
    filch_completions_destroy(finished);
}

static void tell(void *arg)
{
    static const filch_config configs[] = {
        {.keep_alive = FILCH_MS(1), .core_timeout = true},
        {.core_workers = 1, .max_workers = 3, .queue_capacity = 2, .reject = FILCH_REJECT_BLOCK},
        {.max_workers = 16, .queue = FILCH_QUEUE_HANDOFF},
    };
    struct book *book = arg;
    for (size_t kind = 0; kind < KIT_LENGTH(configs); kind++) {
        for (int i = 0; i < PAGES; i++)
            book->pages[i] = (struct page){.book = book};
        OK(filch_pool_create(&configs[kind], &book->pool));
        OK(filch_pool_set_sampling(book->pool, true));
        plain_tasks_and_forks(book);
        late_release(book);
        timers_and_dependents(book);
        groups_and_completions(book);
        OK(filch_pool_destroy(book->pool));
        EQ(book->pages[0].marks, 8);
        EQ(book->pages[PAGES - 1].marks, 4);
    }
}

struct story story_of(uint64_t seed)
{
    struct book book = {0};
    OK(filch_simulate(&(filch_simulation){.seed = seed, .report = stderr}, tell, &book));
    return (struct story){book.order, book.times};
}
