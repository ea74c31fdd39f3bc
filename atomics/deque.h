/*
 * A growable Chase-Lev deque. The owner pushes and pops at the bottom; any thread steals at the
 * top.
 *
 * Pop against steal. The owner lowers bottom and then reads top; a thief reads top and then bottom;
 * each fences between the two. So if both are after one task, the owner sees that it is the last
 * one, and they settle it by a CAS on top. While nobody steals, the owner's fence is free: see
 * bias.h.
 *
 * Growth against steal. An outgrown array is never written again, so a thief that still reads it
 * finds the same task there. It stays mapped until deque_shrink() hands it out, and the caller of
 * that must outwait the thieves. Positions are 64 bits wide and never repeat.
 */
#ifndef FILCH_ATOMICS_DEQUE_H
#define FILCH_ATOMICS_DEQUE_H

#include "atomics/bias.h"
#include "atomics/slot.h"
#include "os/pages.h"

#ifndef DEQUE_FIRST_SLOTS
#define DEQUE_FIRST_SLOTS 256
#endif

struct deque_array {
    struct pages pages; /* next: the array that this one outgrew */
    int64_t mask;
    OWN_LINE struct slot slot[];
};

struct deque {
    OWN_LINE ATOMIC(int64_t) top;
    ATOMIC(int64_t) bottom;
    struct bias bias;
    ATOMIC(struct deque_array *) array;
    int64_t full_at; /* owner only: pushes below this position need not look at top */
};

static inline struct slot *deque_slot(struct deque_array *array, int64_t position)
{
    return &array->slot[position & array->mask];
}

/* A hint for anyone; callers that need it fresh fence first. */
static inline int64_t deque_size(struct deque *deque)
{
    int64_t top = LOAD(deque->top, relaxed);
    return LOAD(deque->bottom, relaxed) - top;
}

/* Owner only, as is all that follows up to deque_steal(). Its own fields need no ordering. */
static inline bool deque_has_room(struct deque *deque)
{
    return LOAD(deque->bottom, relaxed) < deque->full_at;
}

/* Makes deque_has_room() true, or returns false for lack of memory. */
static inline bool deque_make_room(struct deque *deque)
{
    struct deque_array *old = LOAD(deque->array, relaxed);
    int64_t bottom = LOAD(deque->bottom, relaxed);
    /* [deque-free] Acquire, with a thief's CAS. Without it a push could overwrite what it read. */
    int64_t top = LOAD(deque->top, acquire);
    int64_t slots = old ? old->mask + 1 : 0;

    if (bottom - top >= slots) {
        slots = old ? 2 * slots : DEQUE_FIRST_SLOTS;
        struct deque_array *array = (struct deque_array *)filch_pages_map(
            sizeof *array + (size_t)slots * sizeof array->slot[0]);
        if (!array)
            return false;
        array->pages.next = (struct pages *)old;
        array->mask = slots - 1;
        for (int64_t position = top; old && position < bottom; position++)
            slot_write(deque_slot(array, position), slot_read(deque_slot(old, position)));
        /* [deque-array] Release, with deque_steal(). Without it a thief could read an empty copy.
         */
        STORE(deque->array, array, release);
    }
    FENCE(release); /* [slot-whole] */
    deque->full_at = top + slots;
    return true;
}

static ALWAYS_INLINE void deque_push(struct deque *deque, struct task task)
{
    int64_t bottom = LOAD(deque->bottom, relaxed);
    slot_write(deque_slot(LOAD(deque->array, relaxed), bottom), task);
    /* [deque-fill] Release, with deque_steal(). Without it a thief could read a stale slot. */
    STORE(deque->bottom, bottom + 1, release);
}

/* The task that deque_pop() would return, if no thief is quicker. */
static inline bool deque_peek(struct deque *deque, struct task *task)
{
    if (deque_size(deque) <= 0)
        return false;
    *task = slot_read(deque_slot(LOAD(deque->array, relaxed), LOAD(deque->bottom, relaxed) - 1));
    return true;
}

static ALWAYS_INLINE bool deque_pop(struct deque *deque, struct task *task)
{
    int64_t last = LOAD(deque->bottom, relaxed) - 1;
    if (LOAD(deque->top, relaxed) > last)
        return false;

    STORE(deque->bottom, last, release); /* [deque-fill] for the tasks still below it */
    bias_owner_fence(&deque->bias);      /* [deque-race] with deque_steal() */
    int64_t top = LOAD(deque->top, relaxed);
    *task = slot_read(deque_slot(LOAD(deque->array, relaxed), last));
    if (LIKELY(top < last))
        return true;

    /* Relaxed: it only picks the winner, and the slot is our own writing. */
    bool won = top == last && CAS(deque->top, &top, top + 1, relaxed, relaxed);
    /* [deque-fill] It is empty, but a thief with an old top may show the slot to its filter. */
    STORE(deque->bottom, last + 1, release);
    return won;
}

static inline bool deque_has_grown(struct deque *deque)
{
    struct deque_array *array = LOAD(deque->array, relaxed);
    return array && array->pages.next;
}

/* If it is empty, moves all its arrays to garbage. */
static inline void deque_shrink(struct deque *deque, struct pages **garbage)
{
    /* [deque-free] Acquire: every thief that will win has done its reading. */
    if (LOAD(deque->top, acquire) < LOAD(deque->bottom, relaxed))
        return;
    struct pages *arrays = (struct pages *)LOAD(deque->array, relaxed);
    STORE(deque->array, (struct deque_array *)NULL, relaxed); /* the grace period orders it */
    FENCE(release); /* [slot-whole] garbage may be zeroed at once */
    deque->full_at = 0;
    pages_move_all(garbage, &arrays);
}

static inline enum take deque_steal(struct deque *deque, struct task *task, task_filter *filter,
                                    void *context)
{
    int64_t top = LOAD(deque->top, relaxed);
    if (!bias_thief_fence(&deque->bias)) { /* [deque-race] with deque_pop() */
        bias_revoke(&deque->bias);
        return TAKE_LOST;
    }
    if (LOAD(deque->bottom, acquire) <= top) /* [deque-fill] */
        return TAKE_EMPTY;

    struct deque_array *array = LOAD(deque->array, acquire); /* [deque-array] */
    if (!array)
        return TAKE_LOST;
    *task = slot_read(deque_slot(array, top));
    if (filter) {
        if (!SLOT_READ_WHOLE(deque->top, top))
            return TAKE_LOST;
        if (!filter(*task, context))
            return TAKE_EMPTY;
    }
    /* [deque-free] Release, with deque_make_room(). */
    return CAS(deque->top, &top, top + 1, release, relaxed) ? TAKE_GOT : TAKE_LOST;
}

/* When no other thread can touch it. */
static inline void deque_destroy(struct deque *deque)
{
    filch_pages_unmap((struct pages *)LOAD(deque->array, relaxed));
}

#endif
