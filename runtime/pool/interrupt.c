#include "pool/interrupt.h"

#include "base/memory.h"
#include "os/event.h"

static bool is_stopped(filch_pool *pool)
{
    enum run_state state = pool ? pool_state(pool) : RUNNING;
    return state >= STOP && state != FORKED;
}

static bool is_interrupted(struct scope *scope, filch_pool *pool)
{
    if (is_stopped(pool) || (scope->pool != pool && is_stopped(scope->pool)))
        return true;
    if (scope->future) {
        if (!(state_load(scope->future) & STATE_INTERRUPTED))
            return false;
        annotate_acquire(scope->future);
        return true;
    }
    if (!scope->cancels)
        return false;
    /* [cancels] Acquire, with the group's cancel, which sets the other first if it spares us. */
    uint64_t cancels = LOAD(*scope->cancels, acquire);
    return cancels > LOAD(scope->cancels_at_start, relaxed);
}

bool filch_frame_is_interrupted(const struct frame *frame)
{
    return frame && frame->scope && is_interrupted(frame->scope, filch_here.pool);
}

bool filch_interrupted(void)
{
    return filch_frame_is_interrupted(filch_here.frame);
}

bool filch_interrupt_has_come(const struct interrupt_watch *watch)
{
    return watch->scope && is_interrupted(watch->scope, watch->pool);
}

static void start_watch(struct interrupt_watch *watch, struct lot_entry model, filch_pool *pool,
                        const filch_pool *ignored)
{
    struct scope *scope = watch->scope = current_scope();
    watch->pool = pool;
    const void *keys[INTERRUPT_KEYS] = {0};
    if (scope) {
        keys[0] = scope->future ? (const void *)scope->future : scope->cancels;
        keys[1] = pool && pool != ignored ? &pool->ctl : NULL;
        keys[2] =
            scope->pool && scope->pool != pool && scope->pool != ignored ? &scope->pool->ctl : NULL;
    }
    annotate_release(watch);
    for (int i = 0; i < INTERRUPT_KEYS; i++) {
        watch->entries[i] = model;
        watch->entries[i].key = keys[i];
        filch_lot_enter(&watch->entries[i]);
    }
}

void filch_interrupt_watch(struct interrupt_watch *watch, struct lot_entry model,
                           const filch_pool *ignored)
{
    start_watch(watch, model, filch_here.pool, ignored);
}

void filch_interrupt_unwatch(struct interrupt_watch *watch)
{
    for (int i = 0; i < INTERRUPT_KEYS; i++)
        filch_lot_leave(&watch->entries[i]);
    annotate_acquire(watch);
}

/* ---- Relays ---- */

static void pass_on(struct deferred *step, struct ending *ending)
{
    struct interrupt_relay *relay = CONTAINER_OF(step, struct interrupt_relay, step);
    annotate_acquire(relay);
    relay->pass_on(relay, ending);
    annotate_release(relay);
    STORE(relay->progress, RELAY_PASSED, release); /* [relayed] our last access */
}

void filch_relay_check(void *arg, struct ending *ending)
{
    static const struct deferred_ops ops = {.run = pass_on};
    struct interrupt_relay *relay = arg;
    enum relay_progress calm = RELAY_CALM;
    /* Relaxed: it only picks one of the threads that interrupt. */
    if (filch_interrupt_has_come(&relay->watch) &&
        CAS(relay->progress, &calm, RELAY_PASSING, relaxed, relaxed))
        ending_add_step(ending, &relay->step, &ops);
}

void filch_relay_start(struct interrupt_relay *relay, filch_pool *own, const filch_pool *ignored)
{
    start_watch(&relay->watch, (struct lot_entry){.alert = filch_relay_check, .arg = relay}, own,
                ignored);
}

bool filch_relay_stop(struct interrupt_relay *relay)
{
    if (relay->watch.scope) {
        filch_interrupt_unwatch(&relay->watch);
        relay->watch.scope = NULL;
    }
    enum relay_progress progress;
    for (unsigned round = 0;
         (progress = LOAD(relay->progress, acquire)) == RELAY_PASSING;) /* [relayed] */
        filch_backoff(&round);
    return progress == RELAY_PASSED;
}

/* ---- The descriptor ---- */

/* Exists from a task's first filch_interrupt_fd() to its end, so it never reaches the next task. */
struct interrupt_event {
    struct interrupt_watch watch;
    int fd;
};

static void raise_if_interrupted(void *arg, struct ending *ending)
{
    (void)ending;
    struct interrupt_event *event = arg;
    annotate_acquire(&event->watch);
    if (filch_interrupt_has_come(&event->watch))
        event_raise(event->fd);
    annotate_release(&event->watch);
}

static struct interrupt_event *open_interrupt_event(void)
{
    struct interrupt_event *event = memory_zeroed(sizeof *event);
    if (!event || (event->fd = event_open()) < 0) {
        memory_free(event);
        return NULL;
    }
    filch_interrupt_watch(&event->watch,
                          (struct lot_entry){.alert = raise_if_interrupted, .arg = event}, NULL);
    raise_if_interrupted(event, NULL);
    return event;
}

void filch_interrupt_event_close(struct interrupt_event *event)
{
    filch_interrupt_unwatch(&event->watch);
    event_close(event->fd);
    memory_free(event);
}

int filch_interrupt_fd(void)
{
    struct frame *frame = filch_here.frame;
    if (!current_scope())
        return -1;
    if (!frame->interrupt_event)
        frame->interrupt_event = open_interrupt_event();
    frame->needs_cleanup = true;
    return frame->interrupt_event ? frame->interrupt_event->fd : -1;
}
