/* The hooks, and what a worker knows of itself: its pool, index, name and stack. */
#include "support/scene.h"
#include "support/trail.h"

TestSuite(hooks, .timeout = KIT_TIMEOUT);

static void note_start(void *ctx, unsigned index)
{
    CHECK(ctx == &ran && filch_current_pool() == pool);
    EQ(filch_worker_index(), index);
    note("[");
}

static void note_stop(void *ctx, unsigned index)
{
    CHECK(ctx == &ran);
    EQ(filch_worker_index(), index);
    note("]");
}

static void note_before(void *ctx, const filch_task_info *task)
{
    CHECK(ctx == &ran && !task->run != !task->call);
    EQ(filch_worker_index(), 0);
    note("(");
}

static void note_after(void *ctx, const filch_task_info *task, int error)
{
    CHECK(ctx == &ran && !task->run != !task->call);
    EQ(filch_worker_index(), 0);
    note(error == 0 ? ")" : error == -1 ? "!" : &(char){(char)('0' + error)});
}

static void note_terminated(void *ctx)
{
    CHECK(ctx == &ran);
    note(".");
}

static void start_noting(filch_queue queue)
{
    pool = POOL(.core_workers = 1, .queue = queue,
                .hooks = {.ctx = &ran,
                          .worker_start = note_start,
                          .worker_stop = note_stop,
                          .before = note_before,
                          .after = note_after,
                          .terminated = note_terminated});
}

TEST_QUEUES(hooks, they_bracket_each_task_and_worker_and_after_gets_the_real_error)
{
    static int error = 7;
    start_noting(queue);
    submit_notes(pool, "a");
    drain();
    OK(filch_submit(pool, return_code, &error, NULL));
    drain();
    submit_notes(pool, "b");
    finish();
    TRAIL("[(a)(7(b)].");
}

Test(hooks, a_task_that_ends_its_thread_still_gets_after_and_worker_stop)
{
    start_noting(FILCH_QUEUE_FIFO);
    submit(1, end_thread, NULL);
    submit_notes(pool, "a");
    finish();
    TRAIL("[(!][(a)].");
}

static void note_in_hook(void *ctx, const filch_task_info *task)
{
    (void)ctx;
    if (task->run) {
        CHECK(task->run == do_nothing && !task->name);
        note(task->arg);
    } else {
        CHECK(task->call == kit_pass_call && task->arg == &gate);
        note((void *)task->name);
    }
}

Test(hooks, they_are_told_the_function_argument_and_name)
{
    pool = POOL(.core_workers = 1, .hooks.before = note_in_hook);
    submit(1, do_nothing, "a");
    OK(filch_submit_task(pool, &(filch_task){.call = kit_pass_call, .arg = &gate, .name = "n"},
                         NULL));
    finish();
    TRAIL("an");
}

static int fail_third_run(void *arg, void **value)
{
    (void)value;
    kit_arrive(arg);
    return kit_arrivals(arg) == 3 ? 3 : 0;
}

Test(hooks, they_bracket_every_run_of_a_periodic_task)
{
    filch_future *future;
    start_noting(FILCH_QUEUE_FIFO);
    filch_task task = {
        .call = fail_third_run, .arg = &ran, .period = FILCH_US(100), .repeat = FILCH_FIXED_DELAY};
    OK(filch_submit_task(pool, &task, &future));
    GIVES(FILCH_EFAILED, filch_future_join(future, NULL));
    TRAIL("[()()(3");
    finish();
}

static void hold_in_after(void *held, const filch_task_info *task, int error)
{
    (void)task;
    (void)error;
    kit_pass(held);
}

Test(hooks, one_that_blocks_holds_its_worker_and_the_future)
{
    filch_future *future;
    pool = POOL(.core_workers = 1, .hooks = {.ctx = &gate, .after = hold_in_after});
    OK(filch_submit(pool, return_code, NULL, &future));
    submit_notes(pool, "a");
    kit_await(&gate.entered, 1);
    GIVES(FILCH_ETIMEDOUT, filch_future_get(future, FILCH_MS(15), NULL));
    TRAIL("");
    finish();
    OK(filch_future_join(future, NULL));
}

/* The calls that a hook is likely to make. None may meet a lock that the hook's caller holds. */
static void call_filch(void *ctx)
{
    (void)ctx;
    WITHIN(stats_of(pool).workers, 0, 1);
    OK(filch_pool_resize(pool, 1, config_of(pool).max_workers));
    OK(filch_pool_set_keep_alive(pool, FILCH_SEC(1), false));
    if (filch_pool_state(pool) != FILCH_RUNNING) {
        GIVES(FILCH_ESHUTDOWN, filch_execute(pool, do_nothing, NULL));
        filch_pool_shutdown_now(pool);
    }
    kit_arrive(&ran);
}

static void call_from_worker_hook(void *ctx, unsigned index)
{
    (void)index;
    call_filch(ctx);
}

static void call_from_before(void *ctx, const filch_task_info *task)
{
    (void)task;
    call_filch(ctx);
}

static void call_from_dropped(void *ctx, filch_run_fn *run, void *arg)
{
    (void)run;
    (void)arg;
    call_filch(ctx);
}

TEST_BACKLOGS(hooks, they_may_call_filch)
{
    pool = POOL(.core_workers = 1, .queue = queue,
                .hooks = {.worker_start = call_from_worker_hook,
                          .worker_stop = call_from_worker_hook,
                          .before = call_from_before,
                          .dropped = call_from_dropped,
                          .terminated = call_filch});
    occupy(pool, &gate, 1);
    submit(3, do_nothing, NULL);
    filch_pool_shutdown_now(pool);
    finish();
    EQ(kit_arrivals(&ran), 7);
}

static void submit_from_stop(void *ctx, unsigned index)
{
    (void)index;
    kit_arrive(ctx);
    if (kit_arrivals(ctx) == 1)
        submit(1, kit_arrive, &ran);
}

TEST_QUEUES(hooks, a_task_submitted_by_the_last_workers_stop_hook_runs)
{
    static kit_latch stops;
    pool = POOL(.max_workers = 1, .queue = queue, .keep_alive = 1,
                .hooks = {.ctx = &stops, .worker_stop = submit_from_stop});
    submit(1, do_nothing, NULL);
    kit_await(&ran, 1);
    finish();
}

static atomic_uint indexes_held;

static void take_index(void *bound, unsigned index)
{
    WITHIN(index, 0, (intptr_t)bound - 1);
    CHECK(!(atomic_fetch_or(&indexes_held, 1U << index) & 1U << index));
}

static void give_up_index(void *ctx, unsigned index)
{
    (void)ctx;
    kit_sleep(FILCH_US(200));
    CHECK(atomic_fetch_and(&indexes_held, ~(1U << index)) & 1U << index);
}

Test(hooks, a_new_worker_takes_the_lowest_free_index)
{
    EQ(filch_worker_index(), -1);
    CHECK(filch_current_pool() == NULL);
    pool = POOL(.core_workers = 5, .hooks = {.ctx = (void *)5, .worker_start = take_index});
    for (unsigned workers = 1; workers <= 5; workers++) {
        occupy(pool, &gate, 1);
        EQ(atomic_load(&indexes_held), (1U << workers) - 1);
    }
    finish();
}

TEST_QUEUES(hooks, an_index_is_held_until_worker_stop_returns_and_stays_below_max_plus_spares)
{
    kit_rng rng = kit_rng_stream(0);
    unsigned rounds = kit_scale(600);
    pool =
        POOL(.max_workers = 2, .max_spares = 1, .queue = queue, .keep_alive = 1,
             .reject = FILCH_REJECT_BLOCK,
             .hooks = {.ctx = (void *)3, .worker_start = take_index, .worker_stop = give_up_index});
    for (unsigned round = 1; round <= rounds; round++) {
        submit(2, kit_arrive, &ran);
        kit_await(&ran, 2 * round);
        kit_jitter(&rng);
    }
    finish();
    EQ(atomic_load(&indexes_held), 0);
}

static void read_name(void *name)
{
    EQ(pthread_getname_np(pthread_self(), name, 16), 0);
}

Test(hooks, threads_are_named_and_a_long_name_is_cut_to_fit_its_number)
{
    static const char *const cases[][2] = {
        {"mail", "mail-0"}, {"a-very-long-name-indeed", "a-very-long-n-0"}, {"%s%n", "%s%n-0"}};
    for (size_t i = 0; i < KIT_LENGTH(cases); i++) {
        char name[16];
        pool = POOL(.name = cases[i][0]);
        submit(1, read_name, name);
        finish();
        cr_assert_str_eq(name, cases[i][1]);
    }
}

static void read_stack_size(void *size)
{
    pthread_attr_t attr;
    EQ(pthread_getattr_np(pthread_self(), &attr), 0);
    EQ(pthread_attr_getstacksize(&attr, size), 0);
    pthread_attr_destroy(&attr);
}

Test(hooks, threads_get_the_stack_size_asked_for)
{
    size_t size, wanted = 24 << 20;
    pool = POOL(.stack_size = wanted);
    submit(1, read_stack_size, &size);
    finish();
    WITHIN(size, wanted, wanted + (4 << 20));
}
