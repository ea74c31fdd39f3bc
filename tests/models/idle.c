/*
 * The handshake at the top of idle.h, over two counts of tasks. There are as many tasks as workers
 * and each waits for all to start, so any lost wake-up is a deadlock.
 */
#include "atomics/idle.h"
#include "fences.h"

SHARED struct idle idle;
SHARED struct table table;
SHARED struct fence fence;
SHARED struct sleeper sleepers[MODEL_THREADS - 1];
/* Relaxed, so that they lend the handshake no ordering. */
SHARED ATOMIC(unsigned) submitted, left_behind;
GHOST unsigned worker_count, started;

static void begin(unsigned count)
{
    worker_count = count;
    idle.sleepers = &table;
    table_set(&table, count - 1, NULL); /* so that the workers need not raise the extent */
    start_light_or_full(&fence);
}

static struct sleeper *start_search(unsigned self)
{
    struct sleeper *sleeper = &sleepers[self - 1];
    sleeper->id = self;
    table_set(&table, self - 1, sleeper);
    idle_start_search(&idle);
    return sleeper;
}

static void get_up(struct sleeper *sleeper)
{
    if (idle_is_asleep(sleeper))
        idle_withdraw(&idle, sleeper);
    CHECK(idle_searchers(idle_peek(&idle)) > 0);
}

static bool has_work(void)
{
    return LOAD(submitted, relaxed) || LOAD(left_behind, relaxed);
}

/* Takes all of one count, and leaves all but one task in the other. */
static bool find(void)
{
    unsigned count = EXCHANGE(submitted, 0U, relaxed);
    if (count == 0)
        count = EXCHANGE(left_behind, 0U, relaxed);
    if (count > 1)
        FETCH_ADD(left_behind, count - 1, relaxed);
    return count > 0;
}

static void work(unsigned self)
{
    struct sleeper *sleeper = start_search(self);
    while (!find()) {
        idle_announce_sleep(&idle, sleeper);
        fence_seldom(&fence);
        if (has_work())
            SPIN_HINT();
        else
            while (idle_is_asleep(sleeper))
                parker_park(&sleeper->parker, INT64_MAX);
        get_up(sleeper);
    }
    unsigned searchers = idle_searchers(idle_stop_search(&idle));
    CHECK(searchers < MODEL_THREADS * 2);
    if (searchers == 0) {
        fence_seldom(&fence);
        if (has_work())
            idle_wake_one(&idle);
    }
    model_arrive(&started);
    model_await(&started, worker_count);
}

static void submit(unsigned self)
{
    (void)self;
    for (unsigned i = 0; i < worker_count; i++) {
        FETCH_ADD(submitted, 1U, relaxed);
        fence_often(&fence);
        idle_wake_one(&idle);
    }
}

static void finish(void)
{
    CHECK(idle_searchers(idle_peek(&idle)) == 0);
    /* Only those that have left may still be on the stack, and each of them once. */
    for (unsigned i = 0; i < worker_count; i++)
        CHECK(!idle_is_asleep(&sleepers[i]));
    CHECK(!idle_wake_one(&idle) && (uint32_t)idle_peek(&idle) == 0);
    for (unsigned i = 0; i < worker_count; i++)
        CHECK(LOAD(sleepers[i].state, relaxed) == SLEEPER_AWAKE);
}

static void begin_with_one(void)
{
    begin(1);
}

static void begin_with_two(void)
{
    begin(2);
}

static void begin_with_three(void)
{
    begin(3);
}

MODEL(idle_one_worker, .before = begin_with_one, .threads = {submit, work}, .after = finish,
      .preemptions = 3)
MODEL(idle_two_workers, .before = begin_with_two, .threads = {submit, work, work}, .after = finish)
MODEL(idle_three_workers, .before = begin_with_three, .threads = {submit, work, work, work},
      .after = finish)

/* The stack alone, so that sleepers leave it and come back while a waker is at work. */
static void come_and_go(unsigned self)
{
    struct sleeper *sleeper = start_search(self);
    for (int i = 0; i < 2; i++) {
        idle_announce_sleep(&idle, sleeper);
        get_up(sleeper);
    }
    idle_stop_search(&idle);
}

static void wake_some(unsigned self)
{
    (void)self;
    idle_nudge_top(&idle);
    for (int i = 0; i < 3; i++)
        idle_wake_one(&idle);
}

MODEL(idle_stack, .before = begin_with_three,
      .threads = {wake_some, come_and_go, come_and_go, come_and_go}, .after = finish)
