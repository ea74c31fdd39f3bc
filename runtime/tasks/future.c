/* What can be done with a future's handle, short of waiting. */
#include "tasks/future.h"

#include "base/memory.h"
#include "pool/run.h"

_Static_assert(sizeof(filch_future) <= CELL_SMALL_BYTES, "a future fits a small cell");
_Static_assert(sizeof(struct extended) <= CELL_LARGE_BYTES, "an extended one fits a large cell");
_Static_assert(offsetof(filch_future, state) == offsetof(struct cell, untouched),
               "freeing leaves the state");

/* In place of the listeners of a future that is done. */
#define LISTENERS_TOLD ((struct listener *)(uintptr_t)1)

void filch_future_free(filch_future *future, uint64_t word)
{
    if (LIKELY(!(word & STATE_EXTENDED))) {
        cell_free(future, CELL_SMALL);
        return;
    }
    if (extension_of(future)->edge_count > INLINE_EDGES)
        memory_free(extension_of(future)->edges);
    cell_free(future, CELL_LARGE);
}

/* Gives up a reference or a hold. The only user of a done future needs no atomic operation. */
static ALWAYS_INLINE uint64_t give_up(filch_future *future, uint64_t share)
{
    uint64_t word = state_load(&future->state) - share;
    return state_is_unused(word) ? word : state_subtract(&future->state, share);
}

void filch_future_drop_hold(filch_future *future)
{
    uint64_t word = give_up(future, STATE_HOLD);
    if (state_is_unused(word))
        filch_future_free(future, word);
}

void filch_future_release(filch_future *future)
{
    if (!future)
        return;
    filch_run_fn *cleanup = future->cleanup;
    void *arg = future->arg;
    annotate_release(future);
    uint64_t word = give_up(future, STATE_REFERENCE);
    if (state_is_unused(word))
        filch_future_free(future, word);
    if (cleanup && state_is_unreferenced(word)) {
        annotate_acquire(future);
        filch_call_back(NULL, NULL, cleanup, arg);
    }
}

filch_future *filch_future_retain(filch_future *future)
{
    if (future)
        state_add(&future->state, STATE_REFERENCE);
    return future;
}

filch_status filch_future_outcome(filch_future *future, uint64_t word, filch_outcome *outcome)
{
    annotate_acquire(future);
    filch_status status = word & STATE_CANCELLED ? FILCH_ECANCELED
                          : word & STATE_FAILED  ? FILCH_EFAILED
                                                 : FILCH_OK;
    if (outcome)
        *outcome = (filch_outcome){.status = status,
                                   .error = future->error,
                                   .value = future->value,
                                   .timed_out = word & STATE_TIMED_OUT};
    return status;
}

bool filch_future_done(filch_future *future)
{
    if (!future || !future_is_done(future))
        return false;
    annotate_acquire(future);
    return true;
}

void *filch_future_arg(filch_future *future)
{
    return future ? future->arg : NULL;
}

filch_future *filch_current_future(void)
{
    return filch_here.frame ? (filch_future *)filch_here.frame->job : NULL;
}

filch_cancel filch_future_cancel(filch_future *future, bool interrupt)
{
    if (!future || future->fork_generation != filch_fork_generation ||
        state_load(&future->state) & STATE_CANCELLED)
        return FILCH_CANCEL_TOO_LATE;
    annotate_release(future);
    return filch_future_cancel_with(future, interrupt ? STATE_INTERRUPTED : 0);
}

bool filch_future_listen(filch_future *future, struct listener *listener)
{
    /* The flag makes whoever finishes it look at the list. */
    uint64_t word = state_load(&future->state);
    if (state_phase(word) != PHASE_DONE && !(word & STATE_LISTENED))
        word = state_flag(&future->state, STATE_LISTENED);
    if (state_phase(word) == PHASE_DONE)
        return false;

    /* [listeners] Acquire-release, with the exchange: it sees our record, or we its outcome. */
    listener->next = LOAD(future->listeners, acquire);
    while (listener->next != LISTENERS_TOLD) {
        struct listener *head = listener->next;
        if (CAS(future->listeners, &head, listener, acq_rel, acquire))
            return true;
        listener->next = head;
    }
    return false;
}

void filch_future_tell_listeners(filch_future *future, bool succeeded, struct chain *chain)
{
    struct listener *newest =
        EXCHANGE(future->listeners, LISTENERS_TOLD, acq_rel); /* [listeners] */
    struct listener *oldest = NULL;
    for (struct listener *next; newest; oldest = newest, newest = next) {
        next = newest->next;
        newest->next = oldest;
    }
    for (struct listener *next; oldest; oldest = next) {
        next = oldest->next;
        oldest->observer->settled(oldest->observer, oldest, succeeded, chain);
    }
}
