/* Interruption. There is no flag to set or clear: it is read off a scope's sources. */
#ifndef FILCH_POOL_INTERRUPT_H
#define FILCH_POOL_INTERRUPT_H

#include "base/parking_lot.h"
#include "pool/ending.h"
#include "pool/here.h"

enum {
    INTERRUPT_KEYS = 3
};

/* Hears of the interruption of what the calling thread is running. */
struct interrupt_watch {
    struct scope *scope;
    filch_pool *pool; /* the thread's own */
    struct lot_entry entries[INTERRUPT_KEYS];
};

/* Each entry is a copy of the model. `ignored` is a pool whose stopping it need not hear of. */
void filch_interrupt_watch(struct interrupt_watch *watch, struct lot_entry model,
                           const filch_pool *ignored);
void filch_interrupt_unwatch(struct interrupt_watch *watch);
/* From any thread: filch_interrupted() of the one that watches. */
bool filch_interrupt_has_come(const struct interrupt_watch *watch);

enum relay_progress {
    RELAY_CALM,
    RELAY_PASSING,
    RELAY_PASSED
};

/* Passes an interruption on, once, as a step of the ending that has brought it. */
struct interrupt_relay {
    struct interrupt_watch watch;
    void (*pass_on)(struct interrupt_relay *relay, struct ending *ending);
    struct deferred step;
    ATOMIC(enum relay_progress) progress;
};

/* It is zero but for pass_on. `own` is the pool whose stopping counts beside the scope's. */
void filch_relay_start(struct interrupt_relay *relay, filch_pool *own, const filch_pool *ignored);
/* Passes on an interruption that has come already. arg is the relay. */
void filch_relay_check(void *arg, struct ending *ending);
/* Afterwards pass_on is not, and will not be, called. True if it has been. May be called again. */
bool filch_relay_stop(struct interrupt_relay *relay);

/* filch_interrupted() for one of the caller's frames, or for none. */
bool filch_frame_is_interrupted(const struct frame *frame);

void filch_interrupt_event_close(struct interrupt_event *event);

#endif
