/*
 * pthread_exit() below the library's own frames. A task cannot know that its waiter runs it, so
 * all that the thread has in hand must still be settled, innermost first.
 *
 * Wherever the library calls a task or a callback from inside another call, it does so under a
 * guard. What needs no order among the program's own handlers, and must not cost a guard, is an
 * undo: the guard above it does it, and sees to the forks between, while their frames are intact.
 */
#ifndef FILCH_POOL_UNWIND_H
#define FILCH_POOL_UNWIND_H

#include "pool/here.h"

struct undo {
    void (*run)(void *arg);
    void *arg;
    struct undo *outer;
};

static inline void undo_push(struct undo *undo, void (*run)(void *arg), void *arg)
{
    *undo = (struct undo){run, arg, filch_here.undo};
    filch_here.undo = undo;
}

static inline void undo_pop(struct undo *undo)
{
    ASSERT(filch_here.undo == undo);
    filch_here.undo = undo->outer;
}

/* Calls body(arg); and on_exit(arg) if that ends the thread, except in a forked child. */
void filch_guard(void (*body)(void *arg), void (*on_exit)(void *arg), void *arg);
/* Does the undos down to the next guard, and then ends the thread. */
_Noreturn void filch_end_thread(void);

#endif
