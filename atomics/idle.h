/*
 * The sleep handshake: who is searching for work, who sleeps, and who must be woken.
 *
 * One word holds the number of searchers and the top of a stack of sleepers, so the most recent
 * sleeper wakes first and the others can time out.
 *
 *     submitter                   worker
 *     publish a task              idle_announce_sleep(), or idle_stop_search() as the last searcher
 *     fence_often()               fence_seldom()
 *     idle_wake_one()             look at every queue again
 *
 * Either the worker sees the task, or the submitter sees that nobody searches and wakes a sleeper.
 * A submitter that sees a searcher does nothing: that searcher has yet to take the steps on the
 * right. A last searcher that leaves work behind takes the submitter's part, and so wake-ups spread
 * one by one for as long as there is work. A woken worker counts as a searcher from the CAS that
 * unstacks it, so a burst wakes one worker, not one a task.
 *
 * A sleeper cannot unlink itself from the middle of the stack. It marks itself LEFT, and the waker
 * that reaches it passes on to the next. If it sleeps again before that, it takes its old place.
 */
#ifndef FILCH_ATOMICS_IDLE_H
#define FILCH_ATOMICS_IDLE_H

#include "atomics/parker.h"
#include "atomics/table.h"

enum {
    SLEEPER_AWAKE,
    SLEEPER_ASLEEP,
    SLEEPER_LEFT
};

struct sleeper {
    ATOMIC(unsigned) state;
    ATOMIC(unsigned) below; /* an id, or 0; relaxed, as the CAS on the word checks it */
    unsigned id;            /* its index in the table, plus one */
    struct parker parker;
};

struct idle {
    /* From the low end: searchers (16 bits), the top's id (16), pushes so far (32). */
    OWN_LINE ATOMIC(uint64_t) word;
    struct table *sleepers; /* each entry starts with a struct sleeper */
};

static inline unsigned idle_searchers(uint64_t word)
{
    return word & 0xffff;
}

static inline unsigned idle_top(uint64_t word)
{
    return word >> 16 & 0xffff;
}

static inline uint64_t idle_with_top(uint64_t word, unsigned id)
{
    return (word & ~(uint64_t)0xffff0000) | (uint64_t)id << 16;
}

static inline struct sleeper *idle_sleeper(struct idle *idle, uint64_t word)
{
    return (struct sleeper *)table_get(idle->sleepers, idle_top(word) - 1);
}

/* Relaxed here and in the next: the fences of the handshake order the count. */
static inline uint64_t idle_peek(struct idle *idle)
{
    return LOAD(idle->word, relaxed);
}

static inline void idle_start_search(struct idle *idle)
{
    FETCH_ADD(idle->word, 1, relaxed);
}

/* Returns the word as this left it. */
static inline uint64_t idle_stop_search(struct idle *idle)
{
    /* [idle-batch] Release, with the last searcher's fence: it sees a batch that we have left. */
    return FETCH_SUB(idle->word, 1, release) - 1;
}

/* A searcher becomes a sleeper. It may park until idle_is_asleep() is false. */
static inline void idle_announce_sleep(struct idle *idle, struct sleeper *self)
{
    unsigned state = SLEEPER_LEFT;
    /*
     * [idle-wake] Keep acquire, failure: a waker that passed us by has finished reading `below`.
     * Relacy never lets that read see our later store, so no model can show it.
     */
    if (CAS(self->state, &state, (unsigned)SLEEPER_ASLEEP, acquire, acquire)) {
        idle_stop_search(idle);
        return;
    }
    STORE(self->state, (unsigned)SLEEPER_ASLEEP, relaxed);
    uint64_t word = idle_peek(idle);
    do
        STORE(self->below, idle_top(word), relaxed);
    /* [idle-stack] Release, with idle_wake_one(). Without it a waker could follow a stale link. */
    while (!CAS(idle->word, &word, idle_with_top(word - 1 + ((uint64_t)1 << 32), self->id), release,
                relaxed));
}

/* False once a waker has made it a searcher. */
static inline bool idle_is_asleep(struct sleeper *self)
{
    return LOAD(self->state, acquire) == SLEEPER_ASLEEP; /* [idle-wake] */
}

/* A sleeper becomes a searcher of its own accord, whether or not a waker is doing the same. */
static inline void idle_withdraw(struct idle *idle, struct sleeper *self)
{
    /* Relaxed: the link is our own writing. */
    uint64_t word = idle_peek(idle);
    while (idle_top(word) == self->id) {
        if (CAS(idle->word, &word, idle_with_top(word + 1, LOAD(self->below, relaxed)), relaxed,
                relaxed)) {
            STORE(self->state, (unsigned)SLEEPER_AWAKE, relaxed);
            return;
        }
    }
    unsigned state = SLEEPER_ASLEEP;
    if (CAS(self->state, &state, (unsigned)SLEEPER_LEFT, acquire, acquire)) /* [idle-wake] */
        idle_start_search(idle);
}

/* Makes sure that somebody searches. False if nobody does and nobody sleeps. */
static inline bool idle_wake_one(struct idle *idle)
{
    bool counted = false; /* whether we have added a searcher that no worker has become yet */
    uint64_t word = LOAD(idle->word, acquire); /* [idle-stack] */
    for (;;) {
        if (!counted && idle_searchers(word) > 0)
            return true;
        if (idle_top(word) == 0) {
            /* In one CAS with seeing no sleeper, so that a later sleeper looks for itself. */
            if (!counted || CAS(idle->word, &word, word - 1, acquire, acquire))
                return false;
            continue;
        }
        struct sleeper *top = idle_sleeper(idle, word);
        if (!CAS(idle->word, &word, idle_with_top(word + !counted, LOAD(top->below, relaxed)),
                 acquire, acquire)) /* [idle-stack] */
            continue;
        counted = true;
        /* [idle-wake] Release, with the sleeper: its count as a searcher precedes its leaving. */
        if (EXCHANGE(top->state, (unsigned)SLEEPER_AWAKE, release) == SLEEPER_ASLEEP) {
            parker_unpark(&top->parker);
            return true;
        }
        word = LOAD(idle->word, acquire); /* [idle-stack] */
    }
}

/* Has the most recent sleeper look around, without making it a searcher. */
static inline void idle_nudge_top(struct idle *idle)
{
    uint64_t word = LOAD(idle->word, acquire); /* [idle-stack] */
    if (idle_top(word) != 0)
        parker_unpark(&idle_sleeper(idle, word)->parker);
}

#endif
