/*
 * Spinning before a sleep, for as long as it has been paying.
 *
 * A spin that ends in a sleep anyway was waste, and multiplies the number of later waits that do
 * not spin at all. A spin that is rewarded divides it. So a trickle of tasks costs no spinning, and
 * a quick exchange costs no sleeps.
 */
#ifndef FILCH_BASE_SPIN_H
#define FILCH_BASE_SPIN_H

#include "atomics/parker.h"
#include "base/distance.h"
#include "os/clock.h"

#define SPIN_DEFAULT_LIMIT (50 * MICROSECOND)

/* One thread's record at one kind of wait. Starts as zero. */
struct spin_history {
    unsigned penalty; /* waits to skip after the next waste */
    unsigned waits_to_skip;
    int64_t long_yield_at; /* when a yield last took long, and count_work() then */
    uint64_t work;
};

struct spin {
    struct spin_history *history;
    int64_t limit;   /* <= 0: no spinning */
    unsigned gap;    /* spin hints between looks; more for a line that a busy thread writes */
    unsigned hints;  /* since the clock was read */
    int64_t started; /* 0 until the clock was read */
    int64_t next_yield;
    /* If set: how many tasks the threads that it waits for have submitted so far. */
    uint64_t (*count_work)(void *arg);
    void *arg;
};

static inline struct spin spin_begin(struct spin_history *history, int64_t limit, unsigned gap)
{
    return (struct spin){.history = history, .limit = limit, .gap = gap};
}

/* Waits a moment. False when it is time to sleep. */
bool filch_spin_step(struct spin *spin);
/* The wait ended without a sleep. */
void filch_spin_rewarded(struct spin *spin);
/* The wait, which began at since, ended after a sleep. */
void filch_spin_slept(struct spin *spin, int64_t since);

static inline void nap_until(int64_t deadline)
{
    parker_park(&(struct parker){0}, deadline);
}

#endif
