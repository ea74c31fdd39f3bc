#include "os/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t filch_clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t filch_clock_coarse(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}
