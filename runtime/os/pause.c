#include "os/pause.h"

#include "os/clock.h"

#include <ck_pr.h>

enum {
    TIMED_NS = 1000, /* many times what reading the clock takes */
    MOST_TIMED_HINTS = 1 << 14,
    SLOWEST_HINT_NS = 128,
    FASTEST_HINTS_PER_NS = 8
};

static unsigned rate = PAUSE_SCALE; /* written before there are other callers */

static void hint(uint64_t count)
{
    while (count-- > 0) {
#ifdef __aarch64__
        __asm__ volatile("isb" ::: "memory"); /* ck's is empty, and most cores ignore `yield` */
#else
        ck_pr_stall();
#endif
    }
}

void filch_pause(unsigned units)
{
    hint(((uint64_t)units * rate + PAUSE_SCALE - 1) / PAUSE_SCALE);
}

unsigned filch_pause_rate(unsigned hints, int64_t nanoseconds)
{
    /* A clock that only ticks, or a preemption, must not make the pauses absurd. */
    int64_t shortest = hints / FASTEST_HINTS_PER_NS + 1, longest = (int64_t)hints * SLOWEST_HINT_NS;
    nanoseconds = nanoseconds < shortest ? shortest : nanoseconds > longest ? longest : nanoseconds;
    return (unsigned)((int64_t)hints * PAUSE_SCALE * PAUSE_UNIT_NS / nanoseconds);
}

/* The best of three, since an interrupt can only make it longer. */
static int64_t time_hints(unsigned count)
{
    int64_t best = NEVER;
    for (int i = 0; i < 3; i++) {
        int64_t start = filch_clock_now();
        hint(count);
        int64_t took = filch_clock_now() - start;
        best = took < best ? took : best;
    }
    return best;
}

__attribute__((constructor(101))) static void calibrate(void)
{
    int64_t overhead = time_hints(0), took;
    unsigned count = 64;
    while ((took = time_hints(count) - overhead) < TIMED_NS && count < MOST_TIMED_HINTS)
        count *= 4;
    rate = filch_pause_rate(count, took);
}
