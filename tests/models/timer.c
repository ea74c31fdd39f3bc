/* Pushing a deadline back takes no lock, so it races with firing. */
#include "atomics/timer_state.h"
#include "model.h"

enum {
    FIRST = 1,
    LATER = 2
};

SHARED struct timer_state timer;
GHOST bool has_fired, has_moved;

static void begin(void)
{
    timer_set(&timer, 0, TIMER_WAITING);
}

static void arm_and_fire(unsigned self)
{
    (void)self;
    timer_arm(&timer, FIRST);
    has_fired = timer_fire(&timer, FIRST, TIMER_OVER);
}

static void push_back(unsigned self)
{
    (void)self;
    has_moved = timer_move(&timer, LATER, false) == TIMER_MOVED_QUIETLY;
}

static void finish(void)
{
    SOMETIMES(has_fired);
    SOMETIMES(has_moved);
    CHECK(has_fired != has_moved);
    CHECK(has_fired || timer_deadline(timer_load(&timer)) == LATER);
}

MODEL(timer_move_against_fire, .before = begin, .threads = {arm_and_fire, push_back},
      .after = finish, .preemptions = EXHAUSTIVE)
