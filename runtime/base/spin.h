/*
 * Spinning before a sleep, for as long as it has been paying.
 *
 * A spin that ends in a sleep anyway was waste, and multiplies the number of later waits that do
 * not spin at all. A spin that is rewarded divides it. So a trickle of tasks costs no spinning, and
 * a quick exchange costs no sleeps.
 */
#ifndef FILCH_BASE_SPIN_H
#define FILCH_BASE_SPIN_H

#include "atomics/atomic.h"
#include "os/clock.h"

#define SPIN_DEFAULT_LIMIT (50 * MICROSECOND)

/* One thread's record at one kind of wait. Starts as zero. */
struct spin_history {
    unsigned penalty; /* waits to sit out after the next waste */
    unsigned sitting_out;
    int64_t put_off_at; /* when a yield last took long, and count_work() then */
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
    uint64_t (*count_work)(void *context);
    void *context;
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

static inline void spin_hints(unsigned count)
{
    while (count-- > 0)
        SPIN_HINT();
}

/*
 * A taker on the heels of a fast producer pulls each cache line away while it is still being
 * written, and both then crawl. So a taker that has used up what it saw of a stream pauses, and
 * lets the next items gather. If few came, it was no such stream, and it leaves off for a while.
 */
enum {
    STREAM_PAUSE = 64,    /* spin hints: about a microsecond */
    STREAM_ITEMS = 8,     /* a pause that gathers fewer was in vain */
    STREAM_BACKLOG = 256, /* so many are distance enough */
    STREAM_RESPITE = 32,
};

struct stream {
    bool should_pause, has_paused;
    uint8_t respite;
};

static inline void stream_before_look(struct stream *stream)
{
    stream->has_paused = stream->should_pause;
    stream->should_pause = false;
    if (stream->has_paused)
        spin_hints(STREAM_PAUSE);
}

static inline void stream_saw(struct stream *stream, size_t items)
{
    if (stream->has_paused && items < STREAM_ITEMS)
        stream->respite = STREAM_RESPITE;
    else if (items > 0 && stream->respite > 0)
        stream->respite--;
    stream->has_paused = false;
    stream->should_pause = items > 1 && items < STREAM_BACKLOG && stream->respite == 0;
}

#endif
