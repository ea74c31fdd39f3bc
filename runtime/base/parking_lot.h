/*
 * Wake-ups by address. A thread watches any number of keys and sleeps on its parker; a waker names
 * a key, and never touches what it points to, which may be gone by then. So no object needs a list
 * of waiters, and one sleep can end by result, interruption or shutdown.
 *
 * filch_watch_add() and the wakes each fence, so a waiter that adds and then checks its condition,
 * and a waker that changes the condition and then wakes, cannot miss each other.
 */
#ifndef FILCH_BASE_PARKING_LOT_H
#define FILCH_BASE_PARKING_LOT_H

#include "atomics/parker.h"
#include "base/list.h"

struct watch {
    const void *key;
    struct parker *parker;
    /* Called in place of an unpark if parker is NULL, under a lock. */
    void (*alert)(struct watch *watch);
    struct link link;
};

void filch_watch_add(struct watch *watch);
void filch_watch_remove(struct watch *watch);

void filch_wake_all(const void *key);
/* The watch that was added first. */
void filch_wake_first(const void *key);

/* In a child process, where the watchers no longer exist. */
void filch_watch_forget_all(void);

#endif
