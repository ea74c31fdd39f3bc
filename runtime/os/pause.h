/*
 * Short pauses that last about the same on every processor. A spin hint takes anything from no time
 * to 50 ns, so it is timed as the library is loaded.
 */
#ifndef FILCH_OS_PAUSE_H
#define FILCH_OS_PAUSE_H

#include <stdint.h>

enum {
    PAUSE_UNIT_NS = 16,
    PAUSE_SCALE = 256
};

void filch_pause(unsigned units);

/* How many hints last PAUSE_SCALE units, if so many took that long. */
unsigned filch_pause_rate(unsigned hints, int64_t nanoseconds);

#endif
