#include "pool/unwind.h"

#include "pool/process.h"
#include "pool/stolen_fork.h"

/* It stands among the undos as one with no function. */
struct guard {
    struct undo mark;
    void (*on_exit)(void *arg);
    struct frame *frame;
    uint32_t fork_depth;
    uint8_t fork_generation;
};

/* What lies above the next guard, whose frames the unwinding is about to skip. */
static void undo_to_next_guard(void)
{
    struct undo *undo;
    while ((undo = filch_here.undo) && undo->run) {
        filch_here.undo = undo->outer;
        undo->run(undo->arg);
    }
    filch_abandon_forks(undo ? CONTAINER_OF(undo, struct guard, mark)->fork_depth : 0);
}

static void unwind(void *arg)
{
    struct guard *guard = arg;
    if (guard->fork_generation != filch_fork_generation)
        return; /* what it has in hand is the parent's, and so are the locks */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    filch_here.frame = guard->frame;
    filch_here.undo = guard->mark.outer;
    filch_abandon_forks(guard->fork_depth);
    guard->on_exit(guard->mark.arg);
    undo_to_next_guard();
}

NOINLINE void filch_guard(void (*body)(void *arg), void (*on_exit)(void *arg), void *arg)
{
    struct guard guard = {.on_exit = on_exit,
                          .frame = filch_here.frame,
                          .fork_depth = filch_here.forks ? forks_depth(filch_here.forks) : 0,
                          .fork_generation = filch_fork_generation};
    undo_push(&guard.mark, NULL, arg);
    pthread_cleanup_push(unwind, &guard);
    body(arg);
    pthread_cleanup_pop(false);
    undo_pop(&guard.mark);
}

void filch_end_thread(void)
{
    undo_to_next_guard();
    pthread_exit(NULL);
}
