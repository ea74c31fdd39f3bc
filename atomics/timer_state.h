/*
 * One timer's deadline and status in one word.
 *
 * Arming, firing and bringing a deadline forward happen under the lock of the timer's wheel.
 * Pushing it back is one CAS from any thread, with no lock: the wheel finds out when the old
 * deadline comes. Firing is a CAS too, so a push-back that succeeds is never overtaken.
 *
 * Relaxed throughout: the word publishes nothing but itself.
 */
#ifndef FILCH_ATOMICS_TIMER_STATE_H
#define FILCH_ATOMICS_TIMER_STATE_H

#include "atomics/assert.h"
#include "atomics/atomic.h"

enum {
    TIMER_OVER,    /* stopped, or a one-shot that has fired; a zeroed word is no timer */
    TIMER_WAITING, /* to be armed later; it has its first delay, or the last run's deadline */
    TIMER_MOVED,   /* the same, but its next deadline has been set already */
    TIMER_ARMED,
    TIMER_STATUS = 3,
    TIMER_FLAG_BITS = 4, /* two are spare, so that a deadline fits the wheel's 60 bits */
};
/* 36 years on the monotonic clock. Later deadlines saturate to it, and it never comes. */
#define TIMER_NEVER (((int64_t)1 << (64 - TIMER_FLAG_BITS)) - 1)

struct timer_state {
    ATOMIC(uint64_t) word;
};

static inline unsigned timer_status(uint64_t word)
{
    return word & TIMER_STATUS;
}

static inline int64_t timer_deadline(uint64_t word)
{
    return (int64_t)(word >> TIMER_FLAG_BITS);
}

static inline uint64_t timer_word(int64_t deadline, unsigned status)
{
    return (uint64_t)(deadline < TIMER_NEVER ? deadline : TIMER_NEVER) << TIMER_FLAG_BITS | status;
}

static inline uint64_t timer_load(struct timer_state *timer)
{
    return LOAD(timer->word, relaxed);
}

/* While no other thread can reach it; or to stop it, which overrules a racing move. */
static inline void timer_set(struct timer_state *timer, int64_t deadline, unsigned status)
{
    STORE(timer->word, timer_word(deadline, status), relaxed);
}

/* Returns the deadline, which is the one given unless the timer was moved while it waited. */
static inline int64_t timer_arm(struct timer_state *timer, int64_t deadline)
{
    uint64_t word = timer_load(timer);
    for (;;) {
        ASSERT(timer_status(word) == TIMER_WAITING || timer_status(word) == TIMER_MOVED);
        int64_t due = timer_status(word) == TIMER_MOVED ? timer_deadline(word) : deadline;
        if (CAS(timer->word, &word, timer_word(due, TIMER_ARMED), relaxed, relaxed))
            return due;
    }
}

enum timer_move {
    TIMER_TOO_LATE,
    TIMER_MOVED_QUIETLY,
    TIMER_ADVANCES /* its wheel must file it again; without may_advance nothing was changed */
};

static inline enum timer_move timer_move(struct timer_state *timer, int64_t deadline,
                                         bool may_advance)
{
    uint64_t word = timer_load(timer);
    while (timer_status(word) != TIMER_OVER) {
        bool armed = timer_status(word) == TIMER_ARMED;
        bool advances = armed && deadline < timer_deadline(word);
        if ((advances && !may_advance) ||
            CAS(timer->word, &word, timer_word(deadline, armed ? TIMER_ARMED : TIMER_MOVED),
                relaxed, relaxed))
            return advances ? TIMER_ADVANCES : TIMER_MOVED_QUIETLY;
    }
    return TIMER_TOO_LATE;
}

/* True if it was due by now; it then has the status given. */
static inline bool timer_fire(struct timer_state *timer, int64_t now, unsigned status)
{
    uint64_t word = timer_load(timer);
    ASSERT(timer_status(word) == TIMER_ARMED);
    while (timer_deadline(word) <= now)
        if (CAS(timer->word, &word, timer_word(timer_deadline(word), status), relaxed, relaxed))
            return true;
    return false;
}

#endif
