/*
 * A future's cancel against its start and finish, by the steps of runtime/tasks/end.c. It lives
 * in pages of its own, so that freeing it early, twice or never shows.
 */
#include "atomics/future_state.h"
#include "atomics/parker.h"
#include "model.h"
#include "os/pages.h"

enum outcome {
    RAN = 1,
    NEVER_STARTED
};

struct future {
    struct pages pages;
    struct future_state state;
    uint64_t outcome, listener;
};

SHARED struct future *future;
SHARED struct parker waiter;
SHARED uint64_t argument;
GHOST unsigned endings, cleanups, notices, listeners;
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
    if (word & STATE_AWAITED)
        parker_unpark(&waiter);
    if (!state_has_aftermath(word))
        return;
    if (word & STATE_VISITED)
        notices += future->listener;
    if (state_is_unreferenced(word))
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
    if (model_choose(2))
        state_end(&future->state, 0);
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

static void await(unsigned self)
{
    (void)self;
    uint64_t word = state_load(&future->state);
    if (state_phase(word) != PHASE_DONE)
        word = state_flag(&future->state, STATE_AWAITED);
    for (; state_phase(word) != PHASE_DONE; word = state_load(&future->state))
        parker_park(&waiter, INT64_MAX);
    check_outcome(word);
    release();
}

static void listen(unsigned self)
{
    (void)self;
    future->listener = listeners = 1;
    state_add(&future->state, STATE_REFERENCE);
    uint64_t word = state_flag(&future->state, STATE_VISITED);
    if (state_phase(word) == PHASE_DONE) {
        check_outcome(word);
        notices++;
    }
    release();
    release();
}

/* As a timer or the last prerequisite does. It has a pin, which it keeps until the end. */
static void let_go(unsigned self)
{
    uint64_t before = 0;
    if (state_move(&future->state, PHASE_HELD, PHASE_MOVING, 0, &before)) {
        if (state_move(&future->state, PHASE_MOVING, PHASE_QUEUED, STATE_SLOTTED, &before))
            work(self);
        else
            settle(NEVER_STARTED);
    } else if (state_phase(before) == PHASE_DONE) {
        check_outcome(before);
    }
    free_if_unused(state_subtract(&future->state, STATE_PIN));
}

static void finish(void)
{
    CHECK(endings == 1 && cleanups == 1 && notices == listeners);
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
    begin(PHASE_HELD | STATE_PIN | 2 * STATE_REFERENCE);
}

MODEL(future_cancel_against_finish, .before = begin_queued, .threads = {work, cancel},
      .after = finish, .preemptions = EXHAUSTIVE)
MODEL(future_awaited, .before = begin_queued_and_shared, .threads = {work, cancel, await},
      .after = finish, .preemptions = 3)
MODEL(future_held, .before = begin_held, .threads = {let_go, cancel, listen}, .after = finish,
      .preemptions = 3)
