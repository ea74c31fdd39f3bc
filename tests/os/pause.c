#include "os/pause.h"
#include "support/test.h"

static int64_t nanoseconds_a_unit(int64_t picoseconds_a_hint)
{
    unsigned hints = 16384;
    int64_t rate = filch_pause_rate(hints, hints * picoseconds_a_hint / 1000);
    return (rate * picoseconds_a_hint / PAUSE_SCALE + 500) / 1000;
}

Test(pause, lasts_the_same_whatever_a_hint_takes)
{
    for (int64_t picoseconds = 200; picoseconds <= 100000; picoseconds *= 2)
        EQ(nanoseconds_a_unit(picoseconds), PAUSE_UNIT_NS);
}

Test(pause, stays_within_reason_if_the_clock_is_of_no_use)
{
    WITHIN(filch_pause_rate(16384, 0) / PAUSE_SCALE, 1, 128);
    WITHIN(filch_pause_rate(16384, -5) / PAUSE_SCALE, 1, 128);
    WITHIN(filch_pause_rate(64, FILCH_MS(10)), PAUSE_SCALE / 8, PAUSE_SCALE);
}
