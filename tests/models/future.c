/*
 * A future's word hands over its argument, its outcome and its storage. It lives in pages of its
 * own, so that freeing it early, twice or never shows.
 */
#include "atomics/future_state.h"
#include "model.h"
#include "os/pages.h"

enum outcome {
    RAN = 1,
    NEVER_STARTED
};

struct future {
    struct pages pages;
    struct future_state state;
    uint64_t outcome;
};

SHARED struct future *future;
SHARED uint64_t argument;
GHOST unsigned endings, cleanups;
GHOST bool is_running, cancel_won;

static void begin(uint64_t word)
{
    future = (struct future *)filch_pages_map(sizeof *future);
    STORE(future->state.word, word, relaxed);
    argument = 1;
}

static void clean_up(void)
{
    argument = 0;
    cleanups++;
}

static void free_if_unused(uint64_t word)
{
    if (state_is_unused(word))
        filch_pages_unmap(&future->pages);
}

static void release(void)
{
    uint64_t word = state_subtract(&future->state, STATE_REFERENCE);
    if (state_is_unreferenced(word))
        clean_up();
    free_if_unused(word);
}

static void settle(enum outcome outcome)
{
    endings++;
    future->outcome = outcome;
    uint64_t word = state_finish(&future->state, 0);
    CHECK(!(word & STATE_CANCELLED) == !cancel_won);
    if (!state_has_aftermath(word))
        return;
    clean_up();
    free_if_unused(state_subtract(&future->state, STATE_PIN));
}

static void work(unsigned self)
{
    (void)self;
    uint64_t word = 0;
    if (!state_claim(&future->state, STATE_SLOTTED, PHASE_RUNNING, STATE_STARTED, &word)) {
        free_if_unused(word);
        return;
    }
    is_running = true;
    CHECK(argument == 1);
    is_running = false;
    settle(RAN);
}

static void check_outcome(uint64_t word)
{
    CHECK(!is_running && future->outcome == (word & STATE_STARTED ? RAN : NEVER_STARTED));
}

static void cancel(unsigned self)
{
    (void)self;
    enum phase met = state_cancel(&future->state, 0);
    cancel_won = met != PHASE_DONE;
    SOMETIMES(met == PHASE_RUNNING);
    if (met == PHASE_HELD || met == PHASE_QUEUED)
        settle(NEVER_STARTED);
    release();
}

static void look(unsigned self)
{
    (void)self;
    uint64_t word = state_load(&future->state);
    SOMETIMES(state_phase(word) == PHASE_DONE);
    if (state_phase(word) == PHASE_DONE)
        check_outcome(word);
    release();
}

/* It may learn of the end from a CAS that fails. */
static void let_go(unsigned self)
{
    uint64_t before = 0;
    if (state_move(&future->state, PHASE_HELD, PHASE_QUEUED, STATE_SLOTTED, &before))
        work(self);
    else if (state_phase(before) == PHASE_DONE)
        check_outcome(before);
    release();
}

static void finish(void)
{
    CHECK(endings == 1 && cleanups == 1);
}

static void begin_queued(void)
{
    begin(PHASE_QUEUED | STATE_SLOTTED | STATE_REFERENCE);
}

static void begin_queued_and_shared(void)
{
    begin(PHASE_QUEUED | STATE_SLOTTED | 2 * STATE_REFERENCE);
}

static void begin_held(void)
{
    begin(PHASE_HELD | 2 * STATE_REFERENCE);
}

MODEL(future_cancel_against_finish, .before = begin_queued, .threads = {work, cancel},
      .after = finish, .preemptions = EXHAUSTIVE)
MODEL(future_polled, .before = begin_queued_and_shared, .threads = {work, cancel, look},
      .after = finish, .preemptions = 3)
MODEL(future_held, .before = begin_held, .threads = {let_go, cancel}, .after = finish,
      .preemptions = 3)
