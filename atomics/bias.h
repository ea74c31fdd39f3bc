/*
 * A store-load fence between one owner, who runs it often, and thieves, who mostly stay away.
 *
 *     owner                       thief
 *     store X                     load Y
 *     bias_owner_fence()          bias_thief_fence(); if false, bias_revoke() and start again
 *     load Y                      load X
 *
 * It is fence.h's pair with one difference: since there is one owner, a thief first asks it to
 * leave LIGHT, which its next fence does. Only a silent owner costs a heavy fence, so stealing
 * among many busy workers interrupts nobody. The epoch keeps a slow thief's heavy fence from
 * answering a later request.
 */
#ifndef FILCH_ATOMICS_BIAS_H
#define FILCH_ATOMICS_BIAS_H

#include "atomics/fence.h"

#ifndef BIAS_FULL_FENCES
#define BIAS_FULL_FENCES 1024 /* in a row, before the owner goes light */
#endif

enum {
    BIAS_FULL,
    BIAS_ASKED,
    BIAS_LIGHT,
    BIAS_MODE = 3,
    BIAS_EPOCH = 4
};

struct bias {
    ATOMIC(uint64_t) word;
    int full_fences; /* owner only */
};

static inline uint64_t bias_in_mode(uint64_t word, unsigned mode)
{
    return (word & ~(uint64_t)BIAS_MODE) | mode;
}

/* Owner only. Lets thieves in, such as the owner itself. */
static inline void bias_open(struct bias *bias)
{
    uint64_t word = LOAD(bias->word, relaxed); /* a thief can only move it towards FULL */
    /* [bias-full] Release, with bias_thief_fence(): it sees the stores made while LIGHT. */
    if ((word & BIAS_MODE) != BIAS_FULL)
        STORE(bias->word, bias_in_mode(word, BIAS_FULL), release);
    bias->full_fences = 0;
}

static ALWAYS_INLINE void bias_owner_fence(struct bias *bias)
{
    LIGHT_FENCE(); /* [fence-ask] with bias_revoke() */
    uint64_t word = LOAD(bias->word, relaxed);
    if (LIKELY(word & BIAS_LIGHT))
        return;
    if (word & BIAS_ASKED) {
        bias_open(bias);
    } else if (++bias->full_fences == BIAS_FULL_FENCES) {
        bias->full_fences = 0;
        /* Relaxed: a thief that still reads FULL has fenced before the fence below. */
        if (filch_heavy_fence_usable())
            STORE(bias->word, bias_in_mode(word + BIAS_EPOCH, BIAS_LIGHT), relaxed);
    }
    FENCE(seq_cst); /* [bias-race] with bias_thief_fence() */
}

static inline bool bias_thief_fence(struct bias *bias)
{
    FENCE(seq_cst);                                              /* [bias-race] */
    return (LOAD(bias->word, acquire) & BIAS_MODE) == BIAS_FULL; /* [bias-full] */
}

static inline void bias_revoke(struct bias *bias)
{
    /* Relaxed: the heavy fence orders the request. */
    uint64_t word = LOAD(bias->word, relaxed);
    if (word & BIAS_LIGHT &&
        CAS(bias->word, &word, bias_in_mode(word, BIAS_ASKED), relaxed, relaxed))
        word = bias_in_mode(word, BIAS_ASKED);
    if (word & BIAS_ASKED)
        fence_await_answer(&bias->word, word, bias_in_mode(word, BIAS_FULL));
}

#endif
