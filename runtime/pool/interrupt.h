/* Interruption. There is no flag to set or clear: it is read off a scope's sources. */
#ifndef FILCH_POOL_INTERRUPT_H
#define FILCH_POOL_INTERRUPT_H

#include "base/parking_lot.h"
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

/* filch_interrupted() for one of the caller's frames, or for none. */
bool filch_frame_is_interrupted(const struct frame *frame);

void filch_interrupt_event_close(struct interrupt_event *event);

#endif
