/* Kernels for tasks that return a value. */
#include "driver/turn.h"

#include <semaphore.h>
#include <stdlib.h>

/* Runs the tasks whose arguments are given, and returns the sum of their values. */
typedef long batch_fn(const struct adapter *adapter, void *pool, void *const *args, void **scratch,
                      long count);

static batch_fn *run_batch;

static void produce_batches(struct turn *turn, long first, long count)
{
    (void)first;
    long size = turn->request->size;
    void **args = allocate((size_t)size, sizeof *args);
    void **scratch = allocate((size_t)size, sizeof *scratch);
    for (long i = 0; i < size; i++)
        args[i] = as_pointer(i + 1);
    for (; count > 0; count -= size) {
        long batch = count < size ? count : size;
        expect_equal("the sum of the values",
                     run_batch(turn->adapter, turn->pool, args, scratch, batch),
                     batch * (batch + 1) / 2);
    }
    free(scratch);
    free(args);
}

static void time_batches(struct turn *turn, batch_fn *batch)
{
    run_batch = batch;
    /* In a team, a lone task would never leave the thread that waits for it. */
    run_producers(turn, produce_batches, turn->request->size > 1);
    watch_stop(turn, turn->count);
    await_tasks(turn, turn->count);
}

static long submit_and_join(const struct adapter *adapter, void *pool, void *const *args,
                            void **futures, long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        futures[i] = adapter->submit(pool, echo_call, args[i]);
    for (long i = 0; i < count; i++)
        sum += as_number(adapter->join(futures[i]));
    return sum;
}

static void futures(struct turn *turn)
{
    need(turn->adapter->submit);
    time_batches(turn, submit_and_join);
}

static long invoke_and_add(const struct adapter *adapter, void *pool, void *const *args,
                           void **values, long count)
{
    long sum = 0;
    adapter->invoke_all(pool, echo_call, args, values, (size_t)count);
    for (long i = 0; i < count; i++)
        sum += as_number(values[i]);
    return sum;
}

static void invoke_all(struct turn *turn)
{
    need(turn->adapter->invoke_all);
    time_batches(turn, invoke_and_add);
}

static long submit_and_take(const struct adapter *adapter, void *pool, void *const *args,
                            void **scratch, long count)
{
    (void)scratch;
    long sum = 0;
    for (long i = 0; i < count; i++)
        adapter->submit_queued(pool, echo_call, args[i]);
    for (long i = 0; i < count; i++)
        sum += as_number(adapter->take(pool));
    return sum;
}

static void completions(struct turn *turn)
{
    /* The pool has one queue, and a second reader would take the first one's values. */
    need(turn->adapter->take && turn->request->producers == 1);
    time_batches(turn, submit_and_take);
}

static atomic_long too_late;

static void produce_and_cancel(struct turn *turn, long first, long count)
{
    (void)first;
    const struct adapter *adapter = turn->adapter;
    long late = 0;
    for (long i = 0; i < count; i++)
        late += !adapter->cancel(turn->pool, adapter->submit(turn->pool, echo_call, NULL));
    too_late += late;
}

static void cancel(struct turn *turn)
{
    need(turn->adapter->cancel);
    run_producers(turn, produce_and_cancel, false);
    await_tasks(turn, atomic_exchange(&too_late, 0));
    watch_stop(turn, turn->count);
}

/* Promises cross to the thread that completes them in two trays, which are filled in turn. */
struct relay {
    struct turn *turn;
    void **trays;
    sem_t empty, full;
};

static void check_value(void *expected, void *value)
{
    if (value != expected)
        expect_equal("a promise's value", as_number(value), as_number(expected));
    empty_task(NULL);
}

static void make_or_complete(void *arg)
{
    struct relay *relay = arg;
    const struct adapter *adapter = relay->turn->adapter;
    void *pool = relay->turn->pool;
    long size = relay->turn->request->size, count = relay->turn->count;
    bool makes = thread_is_producer; /* the thread that started the other */
    thread_is_producer = true;

    for (long side = 0; count > 0; count -= size, side ^= 1) {
        void **tray = relay->trays + side * size;
        long batch = count < size ? count : size;
        while (sem_wait(makes ? &relay->empty : &relay->full) != 0)
            continue;
        for (long i = 0; i < batch; i++) {
            if (makes)
                tray[i] = adapter->promise(pool, check_value, as_pointer(i + 1));
            else
                adapter->complete(tray[i], as_pointer(i + 1));
        }
        sem_post(makes ? &relay->full : &relay->empty);
    }
}

static void promises(struct turn *turn)
{
    need(turn->adapter->promise);
    struct relay relay = {turn, allocate(2 * (size_t)turn->request->size, sizeof(void *))};
    sem_init(&relay.empty, 0, 2);
    sem_init(&relay.full, 0, 0);
    watch_start(turn);
    run_on_threads(2, make_or_complete, &relay);
    await_tasks(turn, turn->count);
    watch_stop(turn, turn->count);
    sem_destroy(&relay.full);
    sem_destroy(&relay.empty);
    free(relay.trays);
}

const struct kernel future_kernels[] = {
    {"futures", futures, false},         {"invoke-all", invoke_all, false},
    {"completions", completions, false}, {"cancel", cancel, false},
    {"promises", promises, false},       {0},
};
