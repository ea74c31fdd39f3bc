/* Submit against retiring, shutdown and destroy, by the steps of runtime/pool/liveness.h. */
#include "atomics/ctl.h"
#include "atomics/hold.h"
#include "fences.h"
#include "lanes.h"
#include "sched/counters.h"

SHARED struct ctl ctl;
SHARED ATOMIC(int) live;
SHARED struct fence fence;
SHARED struct hold hold;
SHARED struct lane lane;
SHARED struct counters counters[MODEL_THREADS];
SHARED uint64_t pool_memory;
GHOST unsigned accepted;

static void begin(int workers)
{
    STORE(live, workers, relaxed);
    start_light_or_full(&fence);
    pool_memory = 1;
}

/* A refusal for want of a live worker is where the pool would start one. */
static void submit(unsigned self)
{
    for (int i = 0; i < 2; i++) {
        counter_add(&counters[self], OPENED, 1);
        fence_often(&fence);
        if (ctl_load(&ctl).state == RUNNING && LOAD(live, relaxed) > 0)
            push_to_lane(&lane, accepted++);
        else
            counter_add(&counters[self], CLOSED, 1);
    }
}

static void drain(unsigned self)
{
    while (run_from_lane(&lane, 1, NULL))
        counter_add(&counters[self], CLOSED, 1);
}

static void finish(void)
{
    SOMETIMES(accepted == 1);
    check_every_task_ran();
    lane_destroy(&lane);
}

static bool has_no_tasks(void)
{
    uint64_t closed = 0;
    for (int i = 0; i < 3; i++)
        closed += counter_read(&counters[i], CLOSED);
    return counter_read(&counters[0], OPENED) == closed;
}

static bool retire(void)
{
    if (FETCH_SUB(live, 1, acq_rel) > 1)
        return true;
    fence_seldom(&fence);
    if (has_no_tasks())
        return true;
    FETCH_ADD(live, 1, relaxed);
    return false;
}

static void work_and_retire(unsigned self)
{
    while (!retire()) {
        SPIN_HINT();
        drain(self);
    }
}

static void begin_with_one(void)
{
    begin(1);
}

static void begin_with_two(void)
{
    begin(2);
}

MODEL(retire_against_submit, .before = begin_with_one, .threads = {submit, work_and_retire},
      .after = finish, .preemptions = 2)
MODEL(retire_two_against_submit, .before = begin_with_two,
      .threads = {submit, work_and_retire, work_and_retire}, .after = finish, .preemptions = 1)

static void shut_down(unsigned self)
{
    CHECK(ctl_advance(&ctl, SHUTDOWN));
    fence_seldom(&fence);
    for (drain(self); !has_no_tasks(); drain(self))
        SPIN_HINT();
}

MODEL(shutdown_against_submit, .before = begin_with_one, .threads = {submit, shut_down},
      .after = finish, .preemptions = 2)

/* It goes on reading the pool after its task can run, as it does to wake a worker. */
static void submit_with_hold(unsigned self)
{
    (void)self;
    bool is_shared = model_choose(2);
    (is_shared ? hold_take_shared : hold_take)(&hold);
    push_to_lane(&lane, 0);
    CHECK(pool_memory == 1);
    (is_shared ? hold_release_shared : hold_release)(&hold);
}

static void run_and_destroy(unsigned self)
{
    (void)self;
    while (!run_from_lane(&lane, 1, NULL))
        SPIN_HINT();
    hold_wait_out(&hold);
    pool_memory = 0;
    lane_destroy(&lane);
}

MODEL(destroy_against_last_access, .before = begin_with_one,
      .threads = {submit_with_hold, run_and_destroy}, .after = check_every_task_ran,
      .preemptions = 3)
