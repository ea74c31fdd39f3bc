#include "base/spin.h"

#include "base/minmax.h"

enum {
    HINTS_PER_CLOCK_READ = 16,
    PENALTY_FACTOR = 8,
    LARGEST_PENALTY = 511,
    NEAR_MISS_CREDIT = 64,
    SWITCHES_BEFORE_NAP = 8,
    SWITCHES_PER_NAP = 128
};

/* The thread that we wait for may be waiting for this core. */
#define YIELD_EVERY (2 * MICROSECOND)

#define LONG_YIELD (200 * MICROSECOND)
#define SHORTEST_NO_YIELD_TIME (64 * MILLISECOND)

#define BUSY_INTERVAL (2 * MICROSECOND)

static _Thread_local int64_t no_yield_until, no_yield_time;

/* True if our producers kept submitting during the last long yield. */
static bool producers_are_busy(struct spin *spin, int64_t now)
{
    if (!spin->count_work)
        return false;
    struct spin_history *history = spin->history;
    uint64_t work = spin->count_work(spin->arg);
    int64_t since = history->long_yield_at ? history->long_yield_at : spin->started;
    bool is_busy = work - history->work > (uint64_t)((now - since) / BUSY_INTERVAL);
    history->work = work;
    history->long_yield_at = now;
    return is_busy;
}

/*
 * A long yield means that a busy thread shares this core. If that is one of our own producers, all
 * is well: it was better off without us. If not, each further yield would lose a time slice,
 * whereas a sleeper that is woken gets the core at once. So the thread then sleeps in place of
 * yielding, for longer each time that a long yield soon follows.
 *
 * Another core may even be idle. The kernel is slow to move a thread that never sleeps, but one
 * that wakes from a nap it places at once.
 */
static void yield_core(struct spin *spin, int64_t now)
{
    filch_yield();
    int64_t after = filch_clock_now();
    if (after - now < LONG_YIELD) {
        /* Two threads can also pass one core back and forth for ever. Then the worker moves. */
        static _Thread_local unsigned switches;
        switches = after - now > YIELD_EVERY ? switches + 1 : 0;
        if (!spin->count_work || switches % SWITCHES_PER_NAP != SWITCHES_BEFORE_NAP)
            return;
    } else if (!producers_are_busy(spin, after)) {
        bool again = now - no_yield_until < no_yield_time;
        no_yield_time = again ? min_of(4 * no_yield_time, SECOND) : SHORTEST_NO_YIELD_TIME;
        no_yield_until = after + no_yield_time;
    }
    nap_until(after + MICROSECOND);
}

bool filch_spin_step(struct spin *spin)
{
    struct spin_history *history = spin->history;
    if (spin->limit <= 0)
        return false;
    if (history->waits_to_skip > 0) {
        history->waits_to_skip--;
        return false;
    }

    SPIN_HINTS(spin->gap);
    spin->hints += spin->gap;
    if (spin->hints < HINTS_PER_CLOCK_READ)
        return true;
    spin->hints = 0;

    int64_t now = filch_clock_now();
    if (!spin->started) {
        spin->started = now;
        spin->next_yield = now + YIELD_EVERY;
    } else if (now - spin->started >= spin->limit) {
        history->waits_to_skip = history->penalty;
        history->penalty = (PENALTY_FACTOR * (history->penalty + 1) - 1) & LARGEST_PENALTY;
        return false;
    } else if (now >= spin->next_yield && now >= no_yield_until) {
        yield_core(spin, now);
        spin->next_yield = now + YIELD_EVERY;
    }
    return true;
}

void filch_spin_rewarded(struct spin *spin)
{
    if (spin->hints || spin->started)
        spin->history->penalty /= PENALTY_FACTOR;
}

void filch_spin_slept(struct spin *spin, int64_t since)
{
    /* So short a sleep suggests that the load has changed. */
    unsigned *waits_to_skip = &spin->history->waits_to_skip;
    if (*waits_to_skip > 0 && (filch_clock_now() - since) / 2 < spin->limit)
        *waits_to_skip -= *waits_to_skip < NEAR_MISS_CREDIT ? *waits_to_skip : NEAR_MISS_CREDIT;
}
