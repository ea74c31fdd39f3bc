/* Nanoseconds on the monotonic clock. INT64_MAX means never. */
#ifndef FILCH_OS_CLOCK_H
#define FILCH_OS_CLOCK_H

#include <stdint.h>

#define NEVER INT64_MAX
#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

int64_t filch_clock_now(void);
/* Several times cheaper, and behind by up to a tick of the kernel's. */
int64_t filch_clock_coarse(void);

/* Saturates. Neither is negative. */
static inline int64_t time_add(int64_t time, int64_t span)
{
    return span > NEVER - time ? NEVER : time + span;
}

/* Zero, which is always past, for a timeout that only polls. */
static inline int64_t deadline_after(int64_t timeout)
{
    if (timeout <= 0)
        return 0;
    return timeout == NEVER ? NEVER : time_add(filch_clock_now(), timeout);
}

#endif
