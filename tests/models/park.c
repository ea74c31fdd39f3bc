/*
 * Park against submit, by the steps of runtime/pool/search.c and signal.c. There are as many
 * tasks as workers and each waits for all to start, so any lost wake-up is a deadlock.
 */
#include "atomics/batch.h"
#include "atomics/idle.h"
#include "fences.h"
#include "lanes.h"

struct worker {
    struct sleeper sleeper;
    struct batch batch;
};

SHARED struct idle idle;
SHARED struct table sleepers;
SHARED struct fence fence;
SHARED struct lane lane;
SHARED struct worker workers[MODEL_THREADS - 1];
GHOST unsigned worker_count, started;
GHOST bool may_time_out;

static void begin(unsigned count)
{
    worker_count = count;
    idle.sleepers = &sleepers;
    table_set(&sleepers, count - 1, NULL); /* so that the workers need not raise the extent */
    start_light_or_full(&fence);
}

static struct worker *sit_down(unsigned self)
{
    struct worker *worker = &workers[self - 1];
    worker->sleeper.id = self;
    table_set(&sleepers, self - 1, worker);
    return worker;
}

static void get_up(struct sleeper *sleeper)
{
    if (idle_is_asleep(sleeper))
        idle_withdraw(&idle, sleeper);
    CHECK(idle_searchers(idle_peek(&idle)) > 0);
}

static bool needs_signal(void)
{
    uint64_t word = idle_peek(&idle);
    return idle_searchers(word) == 0 && idle_top(word) != 0;
}

static void announce(void)
{
    fence_often(&fence);
    if (needs_signal())
        idle_wake_one(&idle);
}

static bool has_work(void)
{
    for (unsigned i = 0; i < worker_count; i++)
        if (!batch_is_empty(&workers[i].batch))
            return true;
    return !lane_is_empty(&lane);
}

/* How many tasks it claimed. It starts the first, and offers the rest in its batch. */
static unsigned find(struct worker *worker)
{
    unsigned count = lane_claim(&lane, worker->batch.slot, BATCH_SLOTS, NULL, NULL);
    for (unsigned i = 0; i < worker_count && count == 0; i++)
        if (&workers[i] != worker)
            count = batch_steal(&workers[i].batch, worker->batch.slot, BATCH_SLOTS);
    if (count > 0)
        run_task(slot_read(&worker->batch.slot[0]));
    if (count > 1)
        batch_publish(&worker->batch, 1, count);
    return count;
}

static void rest(struct sleeper *sleeper, int64_t deadline)
{
    idle_announce_sleep(&idle, sleeper);
    fence_seldom(&fence);
    if (has_work())
        SPIN_HINT();
    else
        while (idle_is_asleep(sleeper) && parker_park(&sleeper->parker, deadline))
            continue;
    get_up(sleeper);
}

static void stop_search(void)
{
    uint64_t word = idle_stop_search(&idle);
    CHECK(idle_searchers(word) < MODEL_THREADS * 2);
    if (idle_searchers(word) > 0 || idle_top(word) == 0)
        return;
    fence_seldom(&fence);
    if (needs_signal() && has_work())
        idle_wake_one(&idle);
}

static void work(unsigned self)
{
    struct worker *worker = sit_down(self);
    unsigned count = find(worker);
    if (count > 1) {
        announce();
    } else if (count == 0) {
        idle_start_search(&idle);
        for (unsigned timeouts = may_time_out ? model_choose(3) : 0; !find(worker);) {
            rest(&worker->sleeper, timeouts > 0 ? 0 : INT64_MAX);
            timeouts -= timeouts > 0;
        }
        stop_search();
    }
    model_arrive(&started);
    model_await(&started, worker_count);
}

static void submit(unsigned self)
{
    (void)self;
    for (unsigned number = 0; number < worker_count; number++) {
        push_to_lane(&lane, number);
        announce();
        if (may_time_out) {
            fence_relax(&fence);
            idle_nudge_top(&idle);
        }
    }
}

static void finish(void)
{
    CHECK(idle_searchers(idle_peek(&idle)) == 0);
    /* Only those that have left may still be on the stack, and each of them once. */
    for (unsigned i = 0; i < worker_count; i++)
        CHECK(!idle_is_asleep(&workers[i].sleeper));
    CHECK(!idle_wake_one(&idle) && (uint32_t)idle_peek(&idle) == 0);
    for (unsigned i = 0; i < worker_count; i++)
        CHECK(LOAD(workers[i].sleeper.state, relaxed) == SLEEPER_AWAKE);
    check_every_task_ran();
    lane_destroy(&lane);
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
    may_time_out = model_choose(2);
    begin(3);
}

MODEL(park_one_worker, .before = begin_with_one, .threads = {submit, work}, .after = finish,
      .preemptions = 3)
MODEL(park_two_workers, .before = begin_with_two, .threads = {submit, work, work}, .after = finish)
MODEL(park_three_workers, .before = begin_with_three, .threads = {submit, work, work, work},
      .after = finish)

/* The stack alone, so that sleepers leave it and come back while a waker is at work. */
static void come_and_go(unsigned self)
{
    struct sleeper *sleeper = &sit_down(self)->sleeper;
    idle_start_search(&idle);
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

MODEL(park_stack, .before = begin_with_three,
      .threads = {wake_some, come_and_go, come_and_go, come_and_go}, .after = finish)
