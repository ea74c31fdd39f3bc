#include "driver/forks.h"
#include "pools/filch_calls.h"
#include "pools/pools.h"

#include <stdlib.h>

static struct {
    _Alignas(128) filch_pool *pool; /* the one that was last entered */
    filch_completions *completions;
    filch_group *levels[URGENCIES];
    then_fn *then;
} shared;

static inline void fork_both(run_fn *run, void *a, void *b)
{
    filch_join(shared.pool, run, a, run, b);
}

static void before_task(void *ctx, const filch_task_info *task)
{
    (void)ctx;
    (void)task;
    tally_hook();
}

static void after_task(void *ctx, const filch_task_info *task, int error)
{
    (void)error;
    before_task(ctx, task);
}

static filch_status refuse_task(void *ctx, filch_run_fn *run, void *arg)
{
    (void)ctx;
    (void)run;
    (void)arg;
    return FILCH_EFULL;
}

static void *create(const struct request *request)
{
    static const filch_queue queues[] = {
        [QUEUE_DEFAULT] = FILCH_QUEUE_STEALING, [QUEUE_FIFO] = FILCH_QUEUE_FIFO,
        [QUEUE_SINGLE] = FILCH_QUEUE_FIFO,      [QUEUE_CACHED] = FILCH_QUEUE_HANDOFF,
        [QUEUE_HANDOFF] = FILCH_QUEUE_HANDOFF,
    };
    static const filch_reject rules[] = {
        [REJECT_ABORT] = FILCH_REJECT_ABORT,
        [REJECT_BLOCK] = FILCH_REJECT_BLOCK,
        [REJECT_CALLER_RUNS] = FILCH_REJECT_CALLER_RUNS,
        [REJECT_DISCARD] = FILCH_REJECT_DISCARD,
        [REJECT_DISCARD_OLDEST] = FILCH_REJECT_DISCARD_OLDEST,
        [REJECT_CUSTOM] = FILCH_REJECT_CUSTOM,
    };
    filch_config config = {
        .core_workers = (unsigned)request->workers,
        .queue = queues[request->queue],
        .queue_capacity = (size_t)request->capacity,
        .reject = rules[request->reject],
        .hooks.before = request->hooks ? before_task : NULL,
        .hooks.after = request->hooks ? after_task : NULL,
        .hooks.reject = request->reject == REJECT_CUSTOM ? refuse_task : NULL,
    };
    filch_pool *pool = NULL;
    if (request->queue == QUEUE_CACHED)
        must(filch_pool_create_cached(&pool));
    else if (request->queue == QUEUE_SINGLE && !request->hooks)
        must(filch_pool_create_single(&pool));
    else
        must(filch_pool_create(&config, &pool));
    if (request->sampling)
        must(filch_pool_set_sampling(pool, true));
    return pool;
}

static void destroy(void *pool)
{
    for (int i = 0; i < URGENCIES; i++) {
        if (shared.levels[i])
            must(filch_group_destroy(shared.levels[i]));
        shared.levels[i] = NULL;
    }
    must(filch_pool_destroy(pool));
}

static int execute(void *pool, run_fn *run, void *arg)
{
    return (int)filch_execute(pool, run, arg);
}

static void execute_many(void *pool, run_fn *run, void *const *args, size_t count)
{
    size_t accepted;
    must(filch_execute_many(pool, run, args, count, &accepted));
}

static void wait_idle(void *pool)
{
    must(filch_pool_wait_idle(pool, FILCH_FOREVER));
}

static void *submit(void *pool, call_fn *call, void *arg)
{
    filch_future *future;
    must(filch_submit(pool, call, arg, &future));
    return future;
}

static void *join(void *future)
{
    filch_outcome outcome;
    must(filch_future_join(future, &outcome));
    return outcome.value;
}

static bool cancel(void *pool, void *future)
{
    (void)pool;
    bool removed = filch_future_cancel(future, false) == FILCH_CANCEL_REMOVED;
    filch_future_release(future);
    return removed;
}

static void invoke_all(void *pool, call_fn *call, void *const *args, void **values, size_t count)
{
    filch_task *tasks = allocate(count, sizeof *tasks);
    filch_outcome *outcomes = allocate(count, sizeof *outcomes);
    for (size_t i = 0; i < count; i++) {
        tasks[i].call = call;
        tasks[i].arg = args[i];
    }
    must(filch_invoke_all(pool, tasks, count, FILCH_FOREVER, outcomes));
    for (size_t i = 0; i < count; i++)
        values[i] = outcomes[i].value;
    free(outcomes);
    free(tasks);
}

static void submit_queued(void *pool, call_fn *call, void *arg)
{
    if (!shared.completions)
        must(filch_completions_create(&shared.completions));
    filch_task task = {.call = call, .arg = arg, .completions = shared.completions};
    must(filch_submit_task(pool, &task, NULL));
}

static void *take(void *pool)
{
    (void)pool;
    filch_future *future;
    must(filch_completions_take(shared.completions, FILCH_FOREVER, &future));
    return join(future);
}

static const filch_priority priorities[URGENCIES] = {
    [URGENCY_LOW] = FILCH_PRIORITY_LOW,
    [URGENCY_NORMAL] = FILCH_PRIORITY_NORMAL,
    [URGENCY_HIGH] = FILCH_PRIORITY_HIGH,
};

/* A plain task gets its priority from a group. */
static int execute_at(void *pool, enum urgency urgency, run_fn *run, void *arg)
{
    if (!shared.levels[urgency]) {
        must(filch_group_create(pool, 0, &shared.levels[urgency]));
        filch_group_set_priority(shared.levels[urgency], priorities[urgency]);
    }
    return (int)filch_group_execute(shared.levels[urgency], run, arg);
}

static void submit_at(void *pool, enum urgency urgency, call_fn *call, void *arg)
{
    filch_task task = {.call = call, .arg = arg, .priority = priorities[urgency]};
    must(filch_submit_task(pool, &task, NULL));
}

static int run_continuation(void *arg, void **value)
{
    (void)value;
    filch_outcome outcome;
    must(filch_future_get(filch_current_after(0), 0, &outcome));
    shared.then(arg, outcome.value);
    return 0;
}

static void *promise(void *pool, then_fn *then, void *arg)
{
    filch_promise *made;
    filch_future *future;
    if (shared.then != then) /* the workers read this line */
        shared.then = then;
    must(filch_promise_create(NULL, NULL, &made, &future));
    filch_task task = {.call = run_continuation, .arg = arg, .after = &future, .after_count = 1};
    must(filch_submit_task(pool, &task, NULL));
    filch_future_release(future);
    return made;
}

static void complete(void *made, void *value)
{
    if (!filch_promise_complete(made, 0, value))
        driver_fail("a promise was already settled");
}

struct entry {
    run_fn *run;
    void *arg;
};

static int run_entry(void *arg, void **value)
{
    (void)value;
    struct entry *entry = arg;
    entry->run(entry->arg);
    return 0;
}

/* An outside caller would take part, and make one thread more than the peers have. */
static void enter(void *pool, run_fn *run, void *arg)
{
    struct entry entry = {run, arg};
    shared.pool = pool;
    join(submit(pool, run_entry, &entry));
}

static void loop(void *pool, size_t count, range_fn *body, void *arg, bool uneven)
{
    (void)uneven;
    must(filch_parallel_for(pool, &(filch_loop){.count = count, .body = body, .arg = arg}));
}

static void add_range(void *sum, size_t begin, size_t end, void *partial)
{
    *(double *)partial += (*(sum_fn **)sum)(begin, end);
}

static void add_partial(void *arg, void *left, const void *right)
{
    (void)arg;
    *(double *)left += *(const double *)right;
}

static double reduce(void *pool, size_t count, sum_fn *sum)
{
    double total = 0;
    filch_reduction reduction = {.count = count,
                                 .body = add_range,
                                 .combine = add_partial,
                                 .arg = &sum,
                                 .size = sizeof total};
    must(filch_parallel_reduce(pool, &reduction, &total));
    return total;
}

static cell_fn *grid_cell;

static int run_cell(void *cell, void **value)
{
    (void)value;
    grid_cell((size_t)as_number(cell));
    return 0;
}

static void wavefront(void *pool, size_t side, cell_fn *cell)
{
    filch_future **newest = allocate(side, sizeof(filch_future *)); /* in each column */
    grid_cell = cell;
    for (size_t row = 0; row < side; row++) {
        for (size_t column = 0; column < side; column++) {
            filch_future *after[2] = {newest[column]};
            filch_task task = {.call = run_cell,
                               .arg = as_pointer((long)(row * side + column)),
                               .after = after,
                               .after_count = row > 0};
            if (column > 0)
                after[task.after_count++] = newest[column - 1];
            must(filch_submit_task(pool, &task, &newest[column]));
            if (row > 0)
                filch_future_release(after[0]);
        }
    }
    for (size_t column = side; column-- > 0;)
        join(newest[column]);
    free(newest);
}

static void *group_create(void *pool, bool serial)
{
    filch_group *group;
    must(filch_group_create(pool, serial ? 1 : 0, &group));
    return group;
}

static int group_execute(void *group, run_fn *run, void *arg)
{
    return (int)filch_group_execute(group, run, arg);
}

static void group_finish(void *group)
{
    must(filch_group_destroy(group));
}

static void *timer_start(void *pool, call_fn *call, void *arg, int64_t delay)
{
    filch_future *future;
    must(filch_schedule(pool, call, arg, delay, &future));
    return future;
}

static void run_after(void *pool, call_fn *call, void *arg, int64_t delay)
{
    must(filch_schedule(pool, call, arg, delay, NULL));
}

const struct adapter filch_adapter = {
    .version = filch_version,
    .create = create,
    .destroy = destroy,
    .execute = execute,
    .execute_many = execute_many,
    .wait_idle = wait_idle,
    .submit = submit,
    .join = join,
    .cancel = cancel,
    .invoke_all = invoke_all,
    .submit_queued = submit_queued,
    .take = take,
    .execute_at = execute_at,
    .submit_at = submit_at,
    .promise = promise,
    .complete = complete,
    .enter = enter,
    .forks = &fork_programs,
    .loop = loop,
    .reduce = reduce,
    .wavefront = wavefront,
    .group_create = group_create,
    .group_execute = group_execute,
    .group_finish = group_finish,
    .timer_start = timer_start,
    .timer_cancel = cancel,
    .run_after = run_after,
    .own_kernels = filch_kernels,
};
