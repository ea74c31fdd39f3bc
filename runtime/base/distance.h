/*
 * Keeping a distance: short pauses that stop two threads from pulling one cache line back and
 * forth, which costs more than a short task.
 */
#ifndef FILCH_BASE_DISTANCE_H
#define FILCH_BASE_DISTANCE_H

#include "atomics/atomic.h"

enum {
    DISTANCE_PAUSE = 64,    /* spin hints: about a microsecond */
    DISTANCE_ITEMS = 8,     /* a pause that gathers fewer was in vain */
    DISTANCE_BACKLOG = 256, /* so many items are distance enough */
    DISTANCE_RESPITE = 32,  /* looks with no pause, after one that was in vain */
    DISTANCE_MOST_LOSSES = 5,
};

/* One taker's record at one queue. Starts as zero. */
struct distance {
    bool should_pause, has_paused;
    uint8_t respite;
    uint8_t losses;
};

/* From a fast producer: a taker that has used up what it saw lets the next items gather. */
static inline void distance_before_look(struct distance *distance)
{
    distance->has_paused = distance->should_pause;
    distance->should_pause = false;
    if (distance->has_paused)
        SPIN_HINTS(DISTANCE_PAUSE);
}

static inline void distance_saw(struct distance *distance, size_t items)
{
    if (distance->has_paused && items < DISTANCE_ITEMS)
        distance->respite = DISTANCE_RESPITE;
    else if (items > 0 && distance->respite > 0)
        distance->respite--;
    distance->has_paused = false;
    distance->should_pause = items > 1 && items < DISTANCE_BACKLOG && distance->respite == 0;
}

/* From another taker: the loser of a race pauses, and the winner has the line to itself. */
static inline void distance_lost(struct distance *distance)
{
    distance->losses += distance->losses < DISTANCE_MOST_LOSSES;
    SPIN_HINTS(DISTANCE_PAUSE / 4 << distance->losses);
}

#endif
