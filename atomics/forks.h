/*
 * One thread's forks: a Chase-Lev deque whose owner needs no fence while nobody steals.
 *
 * Forks nest, so a fork's index is its depth, and its slot stays in place until it is joined. One
 * word holds top, a mode and an epoch.
 *
 *   OWNED   Stealing is barred. A pop is a store, a compiler barrier and a load.
 *   ASKED   A thief wants in. The owner's next pop answers SHARED. If the owner is silent, the
 *           thief runs a heavy fence and answers for it: from then on either it sees the lowered
 *           bottom, or the owner sees that the mode is not OWNED. So no fork stays hidden.
 *   SHARED  Plain Chase-Lev, with a real fence on each side. After a run of pops the owner goes
 *           back to OWNED.
 *
 * Top falls again when a stolen fork is joined. That, taking the last fork, and going back to OWNED
 * all raise the epoch, so that a thief that was held up loses its CAS.
 */
#ifndef FILCH_ATOMICS_FORKS_H
#define FILCH_ATOMICS_FORKS_H

#include "atomics/fence.h"
#include "atomics/slot.h"
#include "os/pages.h"

#ifndef FORKS_DEPTH
#define FORKS_DEPTH 32768
#define FORKS_SHARED_POPS 256
#endif

/* The mode sits above top in the low half, so one comparison tests both. */
enum {
    FORKS_TOP = 0xffff,
    FORKS_OWNED = 0,
    FORKS_ASKED = 0x10000,
    FORKS_SHARED = 0x20000,
    FORKS_MODE = 0x30000,
    FORKS_EPOCH_SHIFT = 32,
};

/* Flags beside the thief's address. */
enum {
    FORK_DONE = 1,
    FORK_AWAITED = 2,
    FORK_ABANDONED = 4, /* its thief's thread ended half-way */
    FORK_FLAGS = 7
};

struct fork {
    struct task task;
    void *origin;            /* what its owner was running */
    ATOMIC(uintptr_t) thief; /* zero unless stolen */
};

struct forks {
    struct pages pages;
    ATOMIC(uint64_t) word;
    ATOMIC(uint32_t) bottom;
    int shared_pops; /* owner only: how many are left before OWNED */
    struct fork fork[FORKS_DEPTH];
};

/* The rest of it must be zero. */
static inline void forks_init(struct forks *forks)
{
    STORE(forks->word, (uint64_t)(filch_heavy_fence_usable() ? FORKS_OWNED : FORKS_SHARED),
          relaxed);
}

static inline uint64_t forks_next_epoch(uint64_t word, unsigned mode, uint32_t top)
{
    return ((word >> FORKS_EPOCH_SHIFT) + 1) << FORKS_EPOCH_SHIFT | mode | top;
}

/* Owner only, as is all that follows up to forks_are_empty(). */
static inline uint32_t forks_depth(struct forks *forks)
{
    return LOAD(forks->bottom, relaxed);
}

/* depth is forks_depth(), and below FORKS_DEPTH. */
static inline void forks_push(struct forks *forks, uint32_t depth, struct task task, void *origin)
{
    forks->fork[depth].task = task;
    forks->fork[depth].origin = origin;
    /* [forks-fill] Release, with forks_steal(). Without it a thief could read a stale fork. */
    STORE(forks->bottom, depth + 1, release);
}

/* True if the fork is the owner's again. If not, forks_pop_shared() must follow. */
static inline bool forks_pop_owned(struct forks *forks, uint32_t depth)
{
    STORE(forks->bottom, depth, release); /* [forks-fill] for the forks still below it */
    LIGHT_FENCE();                        /* [fence-ask] with forks_ask() */
    return (uint32_t)LOAD(forks->word, relaxed) <= depth;
}

/* False if the fork was stolen. forks_rejoin() must then follow, once it is done. */
static inline bool forks_pop_shared(struct forks *forks, uint32_t depth)
{
    FENCE(seq_cst); /* [forks-race] with forks_steal(); it also releases for the CASes below */
    uint64_t word = LOAD(forks->word, relaxed);
    for (;;) {
        uint32_t top = word & FORKS_TOP;
        if (top > depth) {
            STORE(forks->bottom, depth + 1, relaxed); /* empty, so it publishes nothing */
            return false;
        }
        unsigned mode = FORKS_SHARED;
        if ((word & FORKS_MODE) == FORKS_ASKED) {
            forks->shared_pops = FORKS_SHARED_POPS;
        } else if (--forks->shared_pops < 0) {
            forks->shared_pops = FORKS_SHARED_POPS;
            mode = filch_heavy_fence_usable() ? FORKS_OWNED : FORKS_SHARED;
        } else if (top < depth) {
            return true;
        }
        if (CAS(forks->word, &word, forks_next_epoch(word, mode, top), relaxed, relaxed))
            return true;
    }
}

static inline void forks_rejoin(struct forks *forks, uint32_t depth)
{
    STORE(forks->fork[depth].thief, (uintptr_t)0, relaxed); /* the next push publishes it */
    STORE(forks->bottom, depth, relaxed);
    /*
     * [forks-word] Release, with forks_steal(). Without it a thief could see the lower top with the
     * old bottom. A store will do: at most a thief's ASKED is lost, and this answers it.
     */
    STORE(forks->word, forks_next_epoch(LOAD(forks->word, relaxed), FORKS_SHARED, depth), release);
    forks->shared_pops = FORKS_SHARED_POPS;
}

/* A hint for anyone; callers that need it fresh fence first. */
static inline bool forks_are_empty(struct forks *forks)
{
    uint32_t top = LOAD(forks->word, relaxed) & FORKS_TOP;
    return LOAD(forks->bottom, relaxed) <= top;
}

/* Brings about SHARED, though the owner may leave it again. */
static inline void forks_ask(struct forks *forks)
{
    /* Relaxed: forks_steal() reads the word again, and the heavy fence orders the request. */
    uint64_t word = LOAD(forks->word, relaxed);
    if ((word & FORKS_MODE) == FORKS_OWNED &&
        CAS(forks->word, &word, word | FORKS_ASKED, relaxed, relaxed))
        word |= FORKS_ASKED;
    if ((word & FORKS_MODE) == FORKS_ASKED)
        fence_await_answer(&forks->word, word, word - FORKS_ASKED + FORKS_SHARED);
}

static inline bool fork_is_done(struct fork *fork)
{
    /* [fork-done] Acquire, with fork_finish(): the joiner sees what the fork wrote. */
    return LOAD(fork->thief, acquire) & FORK_DONE;
}

/*
 * The oldest fork, or NULL. The thief must then call fork_finish().
 *
 * A joiner passes the fork that it waits for, and the deque of that fork's thief. That deque was
 * empty when its owner stole, so until the fork is done it holds only the fork's descendants.
 */
static inline struct fork *forks_steal(struct forks *forks, const void *thief, struct fork *awaited)
{
    uint64_t word = LOAD(forks->word, relaxed);
    /* [forks-race] with forks_pop_shared(). It also acquires [forks-word]. */
    FENCE(seq_cst);
    uint32_t top = word & FORKS_TOP;
    if ((word & FORKS_MODE) != FORKS_SHARED ||
        LOAD(forks->bottom, acquire) <= top || /* [forks-fill] */
        (awaited && fork_is_done(awaited)) || !CAS(forks->word, &word, word + 1, relaxed, relaxed))
        return NULL;
    /*
     * [fork-thief] With fork_thief(): our own deque is seen, and seen empty of earlier forks.
     * Keep release: the fence above would do, but ThreadSanitizer ignores fences.
     */
    FETCH_OR(forks->fork[top].thief, (uintptr_t)thief, release);
    return &forks->fork[top];
}

/* NULL until the thief has signed. */
static inline void *fork_thief(struct fork *fork)
{
    /* [fork-thief] Keep acquire: the fences of [forks-race] synchronise in Relacy, not in C11. */
    return (void *)(LOAD(fork->thief, acquire) & ~(uintptr_t)FORK_FLAGS);
}

/* Before the joiner's last fork_is_done() ahead of a sleep. */
static inline void fork_await(struct fork *fork)
{
    /* Relaxed: it only asks for a wake-up, and going to sleep and waking have their own fences. */
    FETCH_OR(fork->thief, (uintptr_t)FORK_AWAITED, relaxed);
}

/* After fork_is_done(), which ordered it. */
static inline bool fork_was_abandoned(struct fork *fork)
{
    return LOAD(fork->thief, relaxed) & FORK_ABANDONED;
}

/* The thief's last access. flags is 0 or FORK_ABANDONED. True if it must wake the joiner. */
static inline bool fork_finish(struct fork *fork, uintptr_t flags)
{
    return FETCH_OR(fork->thief, FORK_DONE | flags, release) & FORK_AWAITED; /* [fork-done] */
}

#endif
