/* How workers come and go: keep-alive, prestart, threads that cannot start, and tasks that exit. */
#include "support/scene.h"
#include "support/trail.h"

#include <limits.h>

TestSuite(workers, .timeout = KIT_TIMEOUT);

Test(workers, extras_leave_after_the_keep_alive_on_the_real_clock)
{
    pool = POOL(.core_workers = 2, .max_workers = 8, .keep_alive = FILCH_MS(40));
    occupy(pool, &gate, 8);
    int64_t opened = kit_now();
    kit_open(&gate);
    KIT_AWAIT(stats_of(pool).workers < 8);
    AT_LEAST(kit_now() - opened, FILCH_MS(40));
    KIT_AWAIT(stats_of(pool).workers == 2);
    finish();
}

TEST_BACKLOGS(workers, the_last_worker_stays_while_work_is_queued)
{
    atomic_store(&threads_left, 1);
    pool = POOL(.max_workers = 1, .queue = queue, .keep_alive = 1,
                .hooks.create_thread = rationed_thread);
    occupy(pool, &gate, 1);
    submit(1000, kit_arrive, &ran);
    kit_open(&gate);
    kit_await(&ran, 1000);
    finish();
}

struct visit {
    kit_gate gate;
    int index;
};

static void visit(void *arg)
{
    struct visit *self = arg;
    self->index = filch_worker_index();
    kit_pass(&self->gate);
}

TEST_QUEUES(workers, the_most_recently_idle_worker_is_used_first)
{
    static struct visit visits[4];
    pool = POOL(.core_workers = 3, .queue = queue, .spin = FILCH_NO_SPIN);
    for (int i = 0; i < 3; i++) {
        submit(1, visit, &visits[i]);
        kit_await(&visits[i].gate.entered, 1);
    }
    static const int order[] = {2, 0, 1};
    for (int i = 0; i < 3; i++) {
        uint64_t parks = stats_of(pool).parks;
        kit_open(&visits[order[i]].gate);
        KIT_AWAIT(stats_of(pool).parks > parks);
    }
    kit_open(&visits[3].gate);
    submit(1, visit, &visits[3]);
    finish();
    EQ(visits[3].index, visits[1].index);
}

Test(workers, prestart_says_how_many_it_started_and_stops_at_core)
{
    pool = POOL(.core_workers = 4, .max_workers = 8);
    EQ(filch_pool_prestart(pool, 0), 0);
    EQ(filch_pool_prestart(pool, 1), 1);
    EQ(filch_pool_prestart(pool, UINT_MAX), 3);
    EQ(filch_pool_prestart(pool, 1), 0);
    EQ(stats_of(pool).workers, 4);
    terminate();
    EQ(filch_pool_prestart(pool, 1), 0);
    finish();
}

Test(workers, prestart_stops_when_a_thread_cannot_be_made)
{
    atomic_store(&threads_left, 2);
    pool = POOL(.core_workers = 4, .hooks.create_thread = rationed_thread);
    EQ(filch_pool_prestart(pool, 4), 2);
    EQ(stats_of(pool).workers, 2);
    finish();
}

TEST_QUEUES(workers, without_a_thread_the_task_is_refused_and_never_runs)
{
    for (unsigned core = 0; core <= 1; core++) {
        size_t accepted = 9;
        pool = POOL(.core_workers = core, .max_workers = 1, .queue = queue,
                    .hooks = {.create_thread = rationed_thread, .dropped = note_dropped});
        GIVES(FILCH_ETHREAD, filch_execute(pool, note, "x"));
        GIVES(FILCH_ETHREAD, filch_offer(pool, note, "x", FILCH_FOREVER));
        GIVES(FILCH_ETHREAD, filch_execute_many(pool, note, (void *[]){"x"}, 1, &accepted));
        GIVES(FILCH_ETHREAD, filch_submit(pool, return_code, NULL, NULL));
        EQ(accepted, 0);
        EQ(stats_of(pool).workers + stats_of(pool).largest + stats_of(pool).queued +
               stats_of(pool).accepted,
           0);
        atomic_store(&threads_left, 1);
        submit_notes(pool, "a");
        finish();
    }
    TRAIL("aa");
}

Test(workers, a_pool_that_never_got_a_thread_terminates)
{
    pool = POOL(.hooks.create_thread = rationed_thread);
    GIVES(FILCH_ETHREAD, filch_execute(pool, do_nothing, NULL));
    terminate();
    finish();
}

Test(workers, a_stack_that_cannot_be_mapped_is_no_thread)
{
    pool = POOL(.stack_size = (size_t)1 << 60);
    GIVES(FILCH_ETHREAD, filch_execute(pool, do_nothing, NULL));
    finish();
}

TEST_BACKLOGS(workers, existing_workers_carry_on_when_no_more_can_start)
{
    atomic_store(&threads_left, 1);
    pool = POOL(.core_workers = 3, .max_workers = 6, .queue = queue,
                .hooks.create_thread = rationed_thread);
    occupy(pool, &gate, 1);
    submit(100, kit_arrive, &ran);
    EQ(stats_of(pool).workers, 1);
    terminate();
    EQ(kit_arrivals(&ran), 100);
    EQ(stats_of(pool).largest, 1);
    finish();
}

Test(workers, a_full_pool_that_cannot_grow_is_saturated)
{
    atomic_store(&threads_left, 1);
    pool = POOL(.core_workers = 1, .max_workers = 4, .queue_capacity = 1,
                .hooks.create_thread = rationed_thread);
    occupy(pool, &gate, 1);
    submit_notes(pool, "a");
    GIVES(FILCH_EFULL, filch_execute(pool, note, "x"));
    finish();
    TRAIL("a");
}

Test(workers, handoff_that_cannot_grow_leaves_no_task_waiting)
{
    atomic_store(&threads_left, 1);
    pool = POOL(.max_workers = 2, .queue = FILCH_QUEUE_HANDOFF,
                .hooks.create_thread = rationed_thread);
    occupy(pool, &gate, 1);
    GIVES(FILCH_EFULL, filch_execute(pool, note, "x"));
    atomic_store(&threads_left, 1);
    occupy(pool, &gate, 1);
    finish();
    TRAIL("");
}

static void count_worker(void *latch, unsigned index)
{
    (void)index;
    kit_arrive(latch);
}

Test(workers, a_task_that_returns_an_error_leaves_its_worker_alive)
{
    pool = POOL(.core_workers = 1, .hooks = {.ctx = &ran, .worker_start = count_worker});
    static int error = 5;
    OK(filch_submit(pool, return_code, &error, NULL));
    submit_notes(pool, "a");
    drain();
    EQ(stats_of(pool).failed, 1);
    finish();
    EQ(kit_arrivals(&ran), 1);
}

TEST_QUEUES(workers, a_task_that_ends_its_thread_fails_and_its_worker_is_replaced)
{
    pool = POOL(.core_workers = 1, .queue = queue,
                .hooks = {.ctx = &ran, .worker_stop = count_worker});
    for (unsigned exits = 1; exits <= 5; exits++) {
        submit(1, end_thread, NULL);
        drain();
        kit_await(&ran, exits);
        KIT_AWAIT(stats_of(pool).workers == 1);
        EQ(stats_of(pool).failed, exits);
        EQ(stats_of(pool).completed, exits);
    }
    EQ(stats_of(pool).largest, 1);
    finish();
    EQ(kit_arrivals(&ran), 6);
}

static int cancel_own_thread(void *arg, void **value)
{
    (void)arg;
    (void)value;
    pthread_cancel(pthread_self());
    pthread_testcancel();
    return 0;
}

Test(workers, the_future_of_a_task_that_exits_or_is_cancelled_by_pthreads_fails)
{
    filch_call_fn *calls[] = {end_thread_call, cancel_own_thread};
    pool = POOL(.core_workers = 1);
    for (size_t i = 0; i < KIT_LENGTH(calls); i++) {
        filch_future *future;
        filch_outcome outcome;
        OK(filch_submit_task(pool, &(filch_task){.call = calls[i], .arg = "c", .cleanup = note},
                             &future));
        GIVES(FILCH_EFAILED, filch_future_join(future, &outcome));
        EQ(outcome.error, -1);
    }
    finish();
    TRAIL("cc");
}

static void fork_children_then_exit(void *arg)
{
    submit(500, kit_arrive, &ran);
    pthread_exit(arg);
}

TEST_BACKLOGS(workers, a_dead_workers_children_and_batch_still_run)
{
    pool = POOL(.core_workers = 1, .queue = queue);
    occupy(pool, &gate, 1);
    submit(2000, kit_arrive, &ran);
    submit(1, fork_children_then_exit, NULL);
    submit(2000, kit_arrive, &ran);
    kit_open(&gate);
    kit_await(&ran, 4500);
    finish();
    EQ(kit_arrivals(&ran), 4500);
}

TEST_BACKLOGS(workers, a_worker_that_dies_after_shutdown_is_replaced_if_work_remains)
{
    pool = POOL(.core_workers = 1, .queue = queue);
    occupy(pool, &gate, 1);
    submit(3, end_thread, NULL);
    submit(10, kit_arrive, &ran);
    submit(1, end_thread, NULL);
    terminate();
    EQ(kit_arrivals(&ran), 10);
    finish();
}

TEST_BACKLOGS(workers, a_replacement_that_cannot_start_strands_no_task)
{
    atomic_store(&threads_left, 1);
    pool = POOL(.core_workers = 1, .queue = queue, .hooks.create_thread = rationed_thread);
    occupy(pool, &gate, 1);
    submit(1, end_thread, NULL);
    submit(10, kit_arrive, &ran);
    kit_open(&gate);
    KIT_AWAIT(stats_of(pool).failed == 1);
    kit_sleep(KIT_MOMENT);
    atomic_store(&threads_left, 100);
    finish();
    EQ(kit_arrivals(&ran), 10);
}
