/* Submit against retiring and shutdown, by the steps of runtime/pool/submit.h and its two partners.
 */
#include "atomics/gate.h"
#include "atomics/ctl.h"
#include "fences.h"
#include "lanes.h"
#include "sched/counters.h"

SHARED struct ctl ctl;
SHARED ATOMIC(int) live;
SHARED struct fence fence;
SHARED struct gate gate;
SHARED struct lane lane;
SHARED struct tally tallies[MODEL_THREADS];
GHOST unsigned accepted;

static void begin(int workers)
{
    STORE(live, workers, relaxed);
    start_light_or_full(&fence);
}

/* A refusal for want of a live worker is where the pool would start one. */
static void submit(unsigned self)
{
    for (int i = 0; i < 2; i++) {
        gate_enter(&gate);
        fence_often(&fence);
        if (ctl_load(&ctl).state == RUNNING && LOAD(live, relaxed) > 0) {
            tally_add(&tallies[self], ACCEPTED, 1);
            push_to_lane(&lane, accepted++);
        }
        gate_leave(&gate);
    }
}

static void drain(unsigned self)
{
    while (run_from_lane(&lane, 1, NULL))
        tally_add(&tallies[self], COMPLETED, 1);
}

static void finish(void)
{
    SOMETIMES(accepted == 1);
    check_every_task_ran();
    lane_destroy(&lane);
}

static bool is_drained(void)
{
    uint64_t completed = tally_read(&tallies[1], COMPLETED) + tally_read(&tallies[2], COMPLETED);
    return tally_read(&tallies[0], ACCEPTED) == completed;
}

static bool retire(void)
{
    if (FETCH_SUB(live, 1, acq_rel) > 1)
        return true;
    fence_seldom(&fence);
    gate_wait_out(&gate);
    if (is_drained())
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

/* It frees the lane's blocks at once, so the submitter's last access must have come before. */
static void shut_down(unsigned self)
{
    CHECK(ctl_advance(&ctl, SHUTDOWN));
    fence_seldom(&fence);
    gate_wait_out(&gate);
    drain(self);
    lane_destroy(&lane);
}

static void finish_after_shutdown(void)
{
    SOMETIMES(accepted == 1);
    check_every_task_ran();
}

MODEL(shutdown_against_submit, .before = begin_with_one, .threads = {submit, shut_down},
      .after = finish_after_shutdown, .preemptions = 2)
