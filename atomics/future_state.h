/*
 * A future's whole life in one word: its phase, why it is ending, and who still needs it.
 *
 *   HELD     waits for a timer, prerequisites or a promise -> MOVING, ENDING
 *   MOVING   one thread is putting it where it waits next  -> HELD, QUEUED, RUNNING, ENDING
 *   QUEUED   anyone may start it                           -> RUNNING, MOVING, ENDING
 *   RUNNING                                                -> ENDING, DONE, or HELD if it repeats
 *   ENDING   its outcome is fixed, and one thread is settling it -> DONE
 *
 * Every step is a CAS, so of a start and a cancel exactly one wins. In MOVING, RUNNING and ENDING
 * one thread is in charge. A cancel then only sets a flag, and that thread acts on it at its next
 * step. That is why a future never reads done while its function runs.
 *
 * References are the user's, and keep the argument: whoever makes the word DONE with no reference
 * calls the cleanup. Pins are the library's, and keep only the storage, as does SLOTTED. Whoever
 * removes the last of all these frees it.
 *
 * [future] Every change but state_add() is acquire-release and every read acquires, so each thread
 * in charge sees what the one before it wrote, and a reader of DONE sees the outcome.
 */
#ifndef FILCH_ATOMICS_FUTURE_STATE_H
#define FILCH_ATOMICS_FUTURE_STATE_H

#include "atomics/assert.h"
#include "atomics/atomic.h"

enum phase {
    PHASE_HELD,
    PHASE_MOVING,
    PHASE_QUEUED,
    PHASE_RUNNING,
    PHASE_ENDING,
    PHASE_DONE
};

enum {
    STATE_PHASE = 7,
    STATE_STARTED = 1 << 3, /* at least once */
    STATE_FAILED = 1 << 4,
    STATE_CANCELLED = 1 << 5,
    STATE_INTERRUPTED = 1 << 6,
    STATE_TIMED_OUT = 1 << 7,
    STATE_AWAITED = 1 << 8, /* a thread sleeps until it is done, or can run */
    STATE_VISITED = 1 << 9, /* it has had listeners or visitors, so settling takes its lock */
    STATE_HAS_PARTS = 1 << 10,
    STATE_OWNED = 1 << 11,     /* a pool counts it */
    STATE_PERMIT = 1 << 12,    /* it has a permit of that pool's capacity */
    STATE_WANTED = 1 << 13,    /* a stand-in is to take it first */
    STATE_LISTED = 1 << 14,    /* it may be on a list beside the queues */
    STATE_HAS_LEVEL = 1 << 15, /* other than the normal one; this spares the record's second line */
    STATE_SLOTTED = 1 << 16,   /* a queue has a slot for it */
    STATE_PIN = 1 << 17,
};
#define STATE_REFERENCE ((uint64_t)1 << 33)

struct future_state {
    ATOMIC(uint64_t) word;
};

static inline enum phase state_phase(uint64_t word)
{
    return (enum phase)(word & STATE_PHASE);
}

static inline uint64_t state_in_phase(uint64_t word, enum phase phase)
{
    return (word & ~(uint64_t)STATE_PHASE) | phase;
}

static inline bool state_succeeded(uint64_t word)
{
    return !(word & (STATE_CANCELLED | STATE_FAILED));
}

static inline bool state_is_unreferenced(uint64_t word)
{
    return state_phase(word) == PHASE_DONE && word < STATE_REFERENCE;
}

static inline bool state_is_unused(uint64_t word)
{
    return state_phase(word) == PHASE_DONE && word < STATE_SLOTTED;
}

/* Whether the word counts a share of that kind: STATE_SLOTTED, STATE_PIN or STATE_REFERENCE. */
static inline bool state_has_share(uint64_t word, uint64_t share)
{
    return share == STATE_SLOTTED ? word & STATE_SLOTTED
           : share == STATE_PIN   ? word % STATE_REFERENCE >= STATE_PIN
                                  : word >= share;
}

static inline uint64_t state_load(struct future_state *state)
{
    return LOAD(state->word, acquire); /* [future] */
}

static ALWAYS_INLINE bool state_replace(struct future_state *state, uint64_t *word, uint64_t next)
{
    if (!CAS(state->word, word, next, acq_rel, acquire)) /* [future] */
        return false;
    *word = next;
    return true;
}

/* Relaxed: the caller keeps the future already, and one more share publishes nothing. */
static inline void state_add(struct future_state *state, uint64_t share)
{
    FETCH_ADD(state->word, share, relaxed);
}

/* These two return the word as they left it. */
static inline uint64_t state_subtract(struct future_state *state, uint64_t share)
{
    uint64_t word = FETCH_SUB(state->word, share, acq_rel); /* [future] */
    ASSERT(state_has_share(word, share));
    return word - share;
}

static inline uint64_t state_flag(struct future_state *state, uint64_t flags)
{
    uint64_t word = state_load(state);
    while ((word & flags) != flags && !state_replace(state, &word, word | flags))
        continue;
    return word;
}

/*
 * Gives up a share, which may be 0. If the future is QUEUED, also moves it to `phase` with `flags`,
 * and returns true. *word is left as the result either way.
 */
static ALWAYS_INLINE bool state_claim(struct future_state *state, uint64_t share, enum phase phase,
                                      uint64_t flags, uint64_t *word)
{
    *word = state_load(state);
    for (;;) {
        ASSERT(state_has_share(*word, share));
        bool queued = state_phase(*word) == PHASE_QUEUED;
        uint64_t next = (queued ? state_in_phase(*word, phase) | flags : *word) - share;
        if (next == *word || state_replace(state, word, next))
            return queued;
    }
}

/*
 * Moves it between two phases before its end, with flags and perhaps a pin. False if it is in
 * another phase, or a cancel has flagged it. *before is the word that it met.
 */
static inline bool state_move(struct future_state *state, enum phase from, enum phase to,
                              uint64_t flags, uint64_t *before)
{
    ASSERT(from < PHASE_ENDING && to < PHASE_ENDING);
    uint64_t word = state_load(state);
    do {
        *before = word;
        if (state_phase(word) != from || (word & STATE_CANCELLED))
            return false;
    } while (!state_replace(state, &word,
                            (state_in_phase(word, to) | (flags & (STATE_PIN - 1))) +
                                (flags & STATE_PIN)));
    return true;
}

/* Among a cancel's flags: it comes too late if the function has ever been called. */
#define UNLESS_STARTED STATE_STARTED

/*
 * Returns the phase that the cancel met, or DONE if it came too late. On HELD and QUEUED the caller
 * is now in charge of an ENDING future.
 */
static inline enum phase state_cancel(struct future_state *state, uint64_t flags)
{
    uint64_t word = state_load(state);
    for (;;) {
        enum phase phase = state_phase(word);
        /* One that was flagged before it was queued is still to be taken out. */
        if (phase >= PHASE_ENDING || (word & STATE_CANCELLED && phase != PHASE_QUEUED) ||
            (word & flags & UNLESS_STARTED))
            return PHASE_DONE;
        bool unattended = phase == PHASE_HELD || phase == PHASE_QUEUED;
        uint64_t next = unattended ? state_in_phase(word, PHASE_ENDING) : word;
        if (state_replace(state, &word, next | STATE_CANCELLED | (flags & ~UNLESS_STARTED)))
            return phase;
    }
}

/* For a promise. If it is HELD, gives up a reference, and the caller is in charge of it, ENDING. */
static inline bool state_fulfil(struct future_state *state)
{
    uint64_t word = state_load(state);
    while (state_phase(word) == PHASE_HELD)
        if (state_replace(state, &word, state_in_phase(word, PHASE_ENDING) - STATE_REFERENCE))
            return true;
    return false;
}

static inline bool state_is_in_charge(uint64_t word)
{
    enum phase phase = state_phase(word);
    return phase == PHASE_MOVING || phase == PHASE_RUNNING || phase == PHASE_ENDING;
}

/* For the thread in charge: fixes the outcome. */
static inline uint64_t state_end(struct future_state *state, uint64_t flags)
{
    uint64_t word = state_load(state);
    ASSERT(state_is_in_charge(word));
    while ((state_phase(word) != PHASE_ENDING || (word & flags) != flags) &&
           !state_replace(state, &word, state_in_phase(word, PHASE_ENDING) | flags))
        continue;
    return word;
}

/* Whether the thread that made it DONE has more to do with its storage, and so kept a pin. */
static inline bool state_has_aftermath(uint64_t word)
{
    return word & (STATE_VISITED | STATE_HAS_PARTS) || word < STATE_REFERENCE;
}

/* For the thread in charge: makes it DONE. */
static ALWAYS_INLINE uint64_t state_finish(struct future_state *state, uint64_t flags)
{
    uint64_t word = state_load(state);
    ASSERT(state_is_in_charge(word));
    while (!state_replace(state, &word,
                          (state_in_phase(word, PHASE_DONE) | flags) +
                              (state_has_aftermath(word) ? STATE_PIN : 0)))
        continue;
    return word;
}

#endif
