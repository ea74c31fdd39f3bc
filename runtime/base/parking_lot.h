/*
 * Wake-ups by address. A thread enters any number of keys and sleeps on its parker; a waker names a
 * key, and never touches what it points to, which may be gone by then. So no object needs a list of
 * waiters, and one sleep can end by result, interruption or shutdown.
 *
 * filch_lot_enter() and the wakes each fence, so a waiter that enters and then checks its
 * condition, and a waker that changes the condition and then wakes, cannot miss each other.
 */
#ifndef FILCH_BASE_PARKING_LOT_H
#define FILCH_BASE_PARKING_LOT_H

#include "atomics/parker.h"
#include "base/list.h"

struct ending;

struct lot_entry {
    const void *key; /* NULL: entering and leaving do nothing */
    struct parker *parker;
    /* If there is no parker: called under a lock, by filch_wake_interrupted() only. */
    void (*alert)(void *arg, struct ending *ending);
    void *arg;
    struct link link;
};

void filch_lot_enter(struct lot_entry *entry);
void filch_lot_leave(struct lot_entry *entry);

void filch_wake_all(const void *key);
/* The entry that came first. */
void filch_wake_first(const void *key);
/* filch_wake_all() for an interruption. What the alerts cancel becomes part of the ending. */
void filch_wake_interrupted(const void *key, struct ending *ending);

/* In a child process, where the sleepers no longer exist. */
void filch_lot_after_fork(void);

#endif
