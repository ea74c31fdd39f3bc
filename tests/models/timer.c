/*
 * One timer is armed, moved and stopped while its wheel fires it, by the steps of
 * runtime/tasks/ready.c and schedule.c. One deadline stands for the wheel.
 */
#include "atomics/lock.h"
#include "atomics/timer_state.h"
#include "model.h"

enum {
    EARLY = 1,
    FIRST = 2,
    LATE = 3
};

SHARED struct timer_state timer;
SHARED struct lock lock;
SHARED uint64_t filed_at; /* 0: it is in no wheel */
GHOST unsigned firings;
GHOST bool has_stopped, is_periodic;
GHOST int64_t moved_to;

static void arm(unsigned self)
{
    (void)self;
    lock_acquire(&lock);
    if (!has_stopped)
        filed_at = (uint64_t)timer_arm(&timer, FIRST);
    lock_release(&lock);
}

static void move(unsigned self)
{
    (void)self;
    int64_t deadline = model_choose(2) ? EARLY : LATE;
    enum timer_move result = timer_move(&timer, deadline, false);
    if (result == TIMER_MOVED_QUIETLY)
        moved_to = deadline;
    if (result != TIMER_ADVANCES)
        return;
    lock_acquire(&lock);
    result = timer_move(&timer, deadline, true);
    if (result != TIMER_TOO_LATE)
        moved_to = deadline;
    if (result == TIMER_ADVANCES)
        filed_at = (uint64_t)deadline;
    lock_release(&lock);
}

static void stop(unsigned self)
{
    (void)self;
    lock_acquire(&lock);
    filed_at = 0;
    timer_set(&timer, 0, TIMER_OVER);
    has_stopped = true;
    lock_release(&lock);
}

static void fire_until(int64_t now)
{
    lock_acquire(&lock);
    bool is_due = filed_at && (int64_t)filed_at <= now;
    bool has_fired = is_due && timer_fire(&timer, now, is_periodic ? TIMER_WAITING : TIMER_OVER);
    if (has_fired) {
        CHECK(!has_stopped && now >= (moved_to ? moved_to : FIRST));
        moved_to = 0;
        firings++;
    }
    if (is_due)
        filed_at = has_fired ? 0 : (uint64_t)timer_deadline(timer_load(&timer));
    CHECK(!filed_at || (int64_t)filed_at <= timer_deadline(timer_load(&timer)));
    lock_release(&lock);
    if (has_fired && is_periodic)
        arm(0);
}

static void fire(unsigned self)
{
    (void)self;
    fire_until(EARLY);
    fire_until(FIRST);
}

static void begin_unarmed(void)
{
    is_periodic = model_choose(2);
    model_allow_racing_stores(&timer.word);
    timer_set(&timer, 0, TIMER_WAITING);
}

static void begin_armed(void)
{
    begin_unarmed();
    arm(0);
}

static void finish(void)
{
    fire_until(LATE);
    CHECK(has_stopped ? timer_status(timer_load(&timer)) == TIMER_OVER : firings > 0);
    CHECK(is_periodic || firings <= 1);
}

MODEL(timer_move_against_fire, .before = begin_armed, .threads = {fire, move}, .after = finish,
      .preemptions = 3)
MODEL(timer_mixed, .before = begin_unarmed, .threads = {fire, arm, move, stop}, .after = finish,
      .preemptions = 1)
