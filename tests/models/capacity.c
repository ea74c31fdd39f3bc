#include "atomics/capacity.h"
#include "atomics/parker.h"
#include "model.h"

enum {
    PERMITS_WANTED = 3
};

SHARED struct capacity capacity;
SHARED struct parker producer;
GHOST unsigned inside, admissions;

static void begin(void)
{
    STORE(capacity.limit, 1, relaxed);
    model_allow_racing_stores(&capacity.seen_released);
    model_allow_racing_stores(&capacity.wanted);
}

static bool admit(void)
{
    if (!capacity_acquire(&capacity))
        return false;
    CHECK(++inside == 1);
    model_arrive(&admissions);
    return true;
}

static bool release(void)
{
    inside--;
    return capacity_release(&capacity);
}

static void come_and_go(unsigned self)
{
    (void)self;
    for (int i = 0; i < 2; i++)
        if (admit())
            release();
}

static void check_empty(void)
{
    CHECK(admissions > 0 && capacity_used(&capacity) == 0);
}

MODEL(capacity_is_exact, .before = begin, .threads = {come_and_go, come_and_go, come_and_go},
      .after = check_empty, .preemptions = 1)

/* It looks again either by asking for a permit, or as a producer that passes the turn on does. */
static void produce(unsigned self)
{
    (void)self;
    bool looks_only = model_choose(2);
    while (admissions < PERMITS_WANTED) {
        if (admit())
            continue;
        capacity_want(&capacity);
        if (!(looks_only ? capacity_has_permit(&capacity) : admit()))
            parker_park(&producer, INT64_MAX);
    }
}

static void consume(unsigned self)
{
    (void)self;
    for (unsigned taken = 1; taken <= PERMITS_WANTED; taken++) {
        model_await(&admissions, taken);
        if (release())
            parker_unpark(&producer);
    }
}

MODEL(capacity_sleep_against_release, .before = begin, .threads = {produce, consume},
      .after = check_empty, .preemptions = 3)
