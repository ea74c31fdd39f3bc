#include "tasks/future.h"

void filch_future_release(filch_future *future)
{
    if (!future)
        return;
    filch_run_fn *cleanup = future->cleanup;
    void *arg = future->arg;
    annotate_release(future);
    if (state_is_unreferenced(future_give_up(future, STATE_REFERENCE)) && cleanup) {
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
    ASSERT(state_phase(word) >= PHASE_ENDING);
    annotate_acquire(future);
    filch_status status = word & STATE_CANCELLED ? FILCH_ECANCELED
                          : word & STATE_FAILED  ? FILCH_EFAILED
                                                 : FILCH_OK;
    if (outcome)
        *outcome = (filch_outcome){.status = status,
                                   .error = future->error,
                                   .value = future->value,
                                   .timed_out = word & STATE_TIMED_OUT,
                                   .started = word & STATE_STARTED};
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

/* ---- Visitors and listeners ---- */

bool filch_future_visit(filch_future *future)
{
    if (future_is_done(future))
        return false;
    lock_acquire(&future->lock);
    if (state_phase(state_flag(&future->state, STATE_VISITED)) != PHASE_DONE)
        return true;
    future_leave(future);
    return false;
}

bool filch_future_listen(filch_future *future, struct listener *listener)
{
    if (!filch_future_visit(future))
        return false;
    ring_append(&future->listeners, &listener->link);
    future_leave(future);
    return true;
}

void filch_future_unlisten(filch_future *future, struct listener *listener)
{
    lock_acquire(&future->lock);
    if (list_is_linked(&listener->link))
        ring_remove(&future->listeners, &listener->link);
    lock_release(&future->lock);
}

void filch_future_tell_listeners(filch_future *future, uint64_t word, struct ending *ending)
{
    ASSERT(state_phase(word) == PHASE_DONE);
    lock_acquire(&future->lock);
    struct ring listeners = future->listeners;
    future->listeners.first = NULL;
    for (struct link *link = listeners.first, *next; link; link = next) {
        next = ring_next(&listeners, link);
        link->next = NULL;
        struct observer *observer = CONTAINER_OF(link, struct listener, link)->observer;
        observer->settled(observer, state_succeeded(word), ending);
    }
    lock_release(&future->lock);
}
