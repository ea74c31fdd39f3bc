#include "atomics/lane.h"
#include "atomics/diversion.h"
#include "tasks.h"

static void push_to_lane(struct lane *lane, unsigned number)
{
    model_allow_racing_stores(&lane->seen_tail);
    CHECK(lane_room(lane) > 0 || lane_extend(lane));
    lane_write(lane, make_task(number));
    lane_publish(lane, 1);
}

/* Tasks must have been pushed by rising number, from 0. Returns how many it ran. */
static unsigned run_from_lane(struct lane *lane, unsigned most, task_filter *filter)
{
    struct slot out[MOST_TASKS];
    unsigned count = lane_claim(lane, out, most, filter, NULL);
    for (unsigned i = 0; i < count; i++) {
        unsigned number = run_task(slot_read(&out[i]));
        CHECK(number == 0 || has_run(number - 1));
    }
    return count;
}

SHARED struct lane lane;
SHARED struct pages *garbage;

static void finish(void)
{
    while (!lane_is_empty(&lane))
        CHECK(run_from_lane(&lane, 2, NULL) > 0);
    check_every_task_ran();
    lane_destroy(&lane);
    filch_pages_unmap(garbage);
}

static void claim(unsigned self)
{
    for (int i = 0; i < 3; i++)
        run_from_lane(&lane, 1 + model_choose(2), self == 1 ? take_or_leave : NULL);
}

static void fill_two_blocks(void)
{
    for (unsigned number = 0; number < 4; number++)
        push_to_lane(&lane, number);
}

static void claim_and_reuse(unsigned self)
{
    (void)self;
    run_from_lane(&lane, 2, NULL);
    push_to_lane(&lane, 4);
    SOMETIMES(model_mappings() == 2);
}

static void claim_twice(unsigned self)
{
    (void)self;
    run_from_lane(&lane, 2, take_or_leave);
    run_from_lane(&lane, 2, NULL);
}

MODEL(lane_reuse_against_claim, .before = fill_two_blocks,
      .threads = {claim_and_reuse, claim_twice}, .after = finish, .preemptions = 2)

static void produce(unsigned self)
{
    (void)self;
    for (unsigned number = 0; number < 8; number++) {
        push_to_lane(&lane, number);
        if (model_choose(4) == 0)
            run_from_lane(&lane, 2, NULL);
    }
    SOMETIMES(model_mappings() == 2);
}

static void claim_and_trim(unsigned self)
{
    claim(self);
    lane_trim(&lane, &garbage);
    discard_slots(garbage, offsetof(struct lane_block, slot));
    SOMETIMES(garbage);
}

MODEL(lane_mixed, .threads = {produce, claim, claim_and_trim}, .after = finish)

/* ---- A thread exits, and the next takes its lane over ---- */

static void push_one(void)
{
    push_to_lane(&lane, 0);
}

static void strip_and_push(unsigned self)
{
    (void)self;
    run_from_lane(&lane, 1, NULL);
    bool is_stripped = lane_is_empty(&lane) && lane_strip(&lane, &garbage);
    SOMETIMES(is_stripped);
    discard_slots(garbage, offsetof(struct lane_block, slot));
    push_to_lane(&lane, 1);
}

MODEL(lane_strip_against_claim, .before = push_one, .threads = {strip_and_push, claim_twice},
      .after = finish, .preemptions = 2)

/* ---- Compaction moves the first task to the lane's front ---- */

SHARED struct diversion diversion;
SHARED struct slot moved;
SHARED unsigned has_moved;

static void push_two(void)
{
    push_one();
    push_to_lane(&lane, 1);
}

static void compact(unsigned self)
{
    (void)self;
    diversion_begin(&diversion);
    has_moved = lane_claim(&lane, &moved, 1, NULL, NULL);
}

static void take_past_front(unsigned self)
{
    (void)self;
    struct slot slot;
    for (int i = 0; i < 2 && lane_claim(&lane, &slot, 1, diversion_lets_pass, &diversion); i++) {
        unsigned number = run_task(slot_read(&slot));
        CHECK(number == 0 || has_run(0));
    }
}

static void run_moved_and_finish(void)
{
    SOMETIMES(has_moved && has_run(0));
    if (has_moved)
        run_task(slot_read(&moved));
    finish();
}

MODEL(lane_front_keeps_the_order, .before = push_two, .threads = {compact, take_past_front},
      .after = run_moved_and_finish, .preemptions = 3)
