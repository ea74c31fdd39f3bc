/*
 * The ctl word: a pool's run state, its worker count and the limits on that count, changed together
 * by one CAS. So a resize is all or nothing, and no worker is added past a limit or after the end.
 *
 * Hot paths only read it, and test one bit. STEADY says that the pool is running and that no worker
 * need be added or retired; every CAS works it out afresh.
 */
#ifndef FILCH_ATOMICS_CTL_H
#define FILCH_ATOMICS_CTL_H

#include "atomics/assert.h"
#include "atomics/atomic.h"

/* They only rise. FORKED is set in a child process, on the pools that it inherited. */
enum run_state {
    RUNNING,
    SHUTDOWN,
    STOP,
    TIDYING,
    TERMINATED,
    FORKED
};

enum {
    CTL_COUNT_BITS = 15,
    CTL_COUNT_MAX = (1 << CTL_COUNT_BITS) - 1,
    CTL_STEADY = 1
};

struct ctl {
    ATOMIC(uint64_t) word;
    bool grows_when_busy; /* fixed at creation */
};

struct ctl_view {
    uint64_t word; /* what was read; the other fields may be edited for ctl_replace() */
    enum run_state state;
    unsigned workers; /* those being started included */
    unsigned blocked; /* workers in a wait, or between filch_block_begin() and its end */
    unsigned core, max;
};

static ALWAYS_INLINE unsigned ctl_count(uint64_t word, unsigned position)
{
    return (unsigned)(word >> (4 + position * CTL_COUNT_BITS)) & CTL_COUNT_MAX;
}

static ALWAYS_INLINE struct ctl_view ctl_unpack(uint64_t word)
{
    struct ctl_view view = {word,
                            (enum run_state)(word >> 1 & 7),
                            ctl_count(word, 0),
                            ctl_count(word, 1),
                            ctl_count(word, 2),
                            ctl_count(word, 3)};
    return view;
}

/* [ctl] Acquire, with ctl_replace(): who sees a state sees what led to it. */
static ALWAYS_INLINE struct ctl_view ctl_load(struct ctl *ctl)
{
    return ctl_unpack(LOAD(ctl->word, acquire));
}

static ALWAYS_INLINE bool ctl_is_steady(struct ctl *ctl)
{
    return LOAD(ctl->word, acquire) & CTL_STEADY; /* [ctl] */
}

static inline uint64_t ctl_pack(const struct ctl *ctl, struct ctl_view view)
{
    unsigned enough = ctl->grows_when_busy ? view.max : view.core > 0 ? view.core : 1;
    bool steady = view.state == RUNNING && view.blocked == 0 && view.workers >= enough &&
                  view.workers <= view.max;
    uint64_t counts = view.max;
    counts = counts << CTL_COUNT_BITS | view.core;
    counts = counts << CTL_COUNT_BITS | view.blocked;
    counts = counts << CTL_COUNT_BITS | view.workers;
    return counts << 4 | (uint64_t)view.state << 1 | (steady ? CTL_STEADY : 0);
}

/* Stores the edited view if the word is still as it was read. If not, reads the view again. */
static inline bool ctl_replace(struct ctl *ctl, struct ctl_view *view)
{
    uint64_t word = view->word;
    ASSERT(view->state >= ctl_unpack(word).state && view->core <= view->max);
    ASSERT(view->workers <= CTL_COUNT_MAX && view->blocked <= view->workers);
    if (CAS(ctl->word, &word, ctl_pack(ctl, *view), acq_rel, acquire)) /* [ctl] */
        return true;
    *view = ctl_unpack(word);
    return false;
}

/* True if this call raised the state. */
static inline bool ctl_advance(struct ctl *ctl, enum run_state state)
{
    struct ctl_view view = ctl_load(ctl);
    while (view.state < state) {
        view.state = state;
        if (ctl_replace(ctl, &view))
            return true;
    }
    return false;
}

/* Returns the counts as this call left them. */
static inline struct ctl_view ctl_adjust(struct ctl *ctl, int workers, int blocked)
{
    struct ctl_view view = ctl_load(ctl);
    do {
        view.workers += (unsigned)workers;
        view.blocked += (unsigned)blocked;
    } while (!ctl_replace(ctl, &view));
    return view;
}

#endif
