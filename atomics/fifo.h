/*
 * The shared FIFO: unbounded, any number of producers and takers, one task at a time, lock-free.
 *
 * A producer reserves an index in the last block and then fills that slot by CAS. A taker takes
 * the first block's next slot by a CAS on its index. If that slot is reserved but empty while later
 * ones are reserved too, the taker spoils it, so a preempted producer holds nobody up; the producer
 * loses its CAS and reserves again. Its push had not returned, so the order is still one order.
 *
 * Each thread names the two blocks that it works on in its hazards, and leaves them there between
 * calls, so the fence that this needs is paid once a block. A block behind head is reused, or
 * unmapped, only if no hazard names it. That is done under a lock that is only ever tried.
 */
#ifndef FILCH_ATOMICS_FIFO_H
#define FILCH_ATOMICS_FIFO_H

#include "atomics/lock.h"
#include "atomics/slot.h"
#include "atomics/table.h"
#include "os/pages.h"

#ifndef FIFO_BLOCK_BYTES
#define FIFO_BLOCK_BYTES 32768
#define FIFO_PATIENCE 16 /* spin hints before a slot is spoiled */
#endif

struct fifo_block {
    struct pages pages;
    size_t slots;
    uint64_t base; /* how many slots the blocks before it had */
    struct slot *slot;
    ATOMIC(struct fifo_block *) next;
    OWN_LINE ATOMIC(size_t) reserved; /* may overshoot slots */
    OWN_LINE ATOMIC(size_t) taken;
};

struct fifo_hazards {
    ATOMIC(struct fifo_block *) head;
    ATOMIC(struct fifo_block *) tail;
};

struct fifo {
    OWN_LINE ATOMIC(struct fifo_block *) head;
    ATOMIC(struct fifo_block *) tail;
    struct table *users; /* each entry starts with a struct fifo_hazards */

    OWN_LINE struct lock tending;
    struct fifo_block *oldest; /* the chain from here up to head has been emptied */
    struct pages *passed;      /* emptied and unchained, but perhaps named by a hazard */

    struct fifo_block start; /* has no slots, so that an unused queue maps nothing */
};

/* Marks a spoiled slot. Never called, and no task's function. */
#define FIFO_SPOILED ((task_fn *)(uintptr_t)1)

/* The rest of it must be zero. */
static inline void fifo_init(struct fifo *fifo, struct table *users)
{
    STORE(fifo->head, &fifo->start, relaxed);
    STORE(fifo->tail, &fifo->start, relaxed);
    fifo->oldest = &fifo->start;
    fifo->users = users;
}

static inline struct fifo_block *fifo_protect(ATOMIC(struct fifo_block *) * end,
                                              ATOMIC(struct fifo_block *) * hazard)
{
    /* Relaxed: a block that the hazard names was acquired below, and cannot have been reused. */
    struct fifo_block *block = LOAD(*end, relaxed);
    while (UNLIKELY(LOAD(*hazard, relaxed) != block)) {
        /* [fifo-done] Release, with fifo_is_named(): we have finished with the earlier block. */
        STORE(*hazard, block, release);
        FENCE(seq_cst); /* [fifo-hazard] with fifo_unchain() */
        /* [fifo-link] Acquire, with fifo_advance(). Without it a reused block could look old. */
        block = LOAD(*end, acquire);
    }
    return block;
}

static inline void fifo_advance(ATOMIC(struct fifo_block *) * end, struct fifo_block *from,
                                struct fifo_block *to)
{
    CAS(*end, &from, to, release, relaxed); /* [fifo-link] and [fifo-passed] */
}

/* Under the tending lock, as are the next two. */
static inline void fifo_unchain(struct fifo *fifo)
{
    /* [fifo-passed] Acquire, with fifo_advance(): tail has left these blocks too. */
    struct fifo_block *head = LOAD(fifo->head, acquire);
    while (fifo->oldest != head) {
        struct fifo_block *block = fifo->oldest;
        fifo->oldest = LOAD(block->next, relaxed);
        if (block != &fifo->start)
            pages_push(&fifo->passed, &block->pages);
    }
    FENCE(seq_cst); /* [fifo-hazard] with fifo_protect() */
}

static inline bool fifo_is_named(struct fifo *fifo, const struct fifo_block *block)
{
    for (unsigned i = table_extent(fifo->users); i-- > 0;) {
        struct fifo_hazards *user = (struct fifo_hazards *)table_get(fifo->users, i);
        if (LOAD(user->head, acquire) == block || LOAD(user->tail, acquire) == block)
            return true; /* [fifo-done] */
    }
    return false;
}

/* Removes the first unnamed block at or after *link. Returns where to go on from. */
static inline struct pages **fifo_find_unnamed(struct fifo *fifo, struct pages **link,
                                               struct pages **found)
{
    while (*link && fifo_is_named(fifo, (struct fifo_block *)*link))
        link = &(*link)->next;
    *found = *link;
    if (*found)
        *link = (*found)->next;
    return link;
}

static inline struct fifo_block *fifo_new_block(struct fifo *fifo)
{
    struct pages *pages = NULL;
    if (lock_try(&fifo->tending)) {
        fifo_unchain(fifo);
        fifo_find_unnamed(fifo, &fifo->passed, &pages);
        lock_release(&fifo->tending);
    }
    struct fifo_block *block = (struct fifo_block *)pages;
    if (block) {
        /* Relaxed: ours alone until it is linked. */
        for (size_t i = 0; i < block->slots; i++)
            STORE(block->slot[i].run, (task_fn *)NULL, relaxed);
        STORE(block->next, (struct fifo_block *)NULL, relaxed);
        STORE(block->reserved, (size_t)0, relaxed);
        STORE(block->taken, (size_t)0, relaxed);
    } else if ((block = (struct fifo_block *)filch_pages_map_eager(FIFO_BLOCK_BYTES))) {
        block->slot = (struct slot *)(block + 1);
        block->slots = (block->pages.bytes - sizeof *block) / sizeof(struct slot);
    }
    return block;
}

/* Moves tail past a full block. False for lack of memory. */
static inline bool fifo_extend(struct fifo *fifo, struct fifo_block *full)
{
    struct fifo_block *next = LOAD(full->next, acquire); /* [fifo-link] */
    if (!next) {
        struct fifo_block *block = fifo_new_block(fifo);
        if (!block)
            return false;
        block->base = full->base + full->slots;
        if (CAS(full->next, &next, block, acq_rel, acquire)) { /* [fifo-link] */
            next = block;
        } else {
            block->pages.next = NULL;
            filch_pages_unmap(&block->pages);
        }
    }
    fifo_advance(&fifo->tail, full, next);
    return true;
}

enum fifo_push {
    FIFO_NO_MEMORY,
    FIFO_PUSHED,
    FIFO_EXTENDED /* pushed, into a further block */
};

static inline enum fifo_push fifo_push(struct fifo *fifo, struct fifo_hazards *hazards,
                                       struct task task)
{
    enum fifo_push result = FIFO_PUSHED;
    for (;;) {
        struct fifo_block *block = fifo_protect(&fifo->tail, &hazards->tail);
        size_t index = FETCH_ADD(block->reserved, (size_t)1, relaxed); /* only deals out indexes */
        if (LIKELY(index < block->slots)) {
            task_fn *empty = NULL;
            slot_prefetch_ahead(&block->slot[index]);
            STORE(block->slot[index].arg, task.arg, relaxed);
            /* [fifo-fill] Release, with fifo_take(). Without it the taker could read a stale arg.
             */
            if (LIKELY(CAS(block->slot[index].run, &empty, task.run, release, relaxed)))
                return result;
        } else if (fifo_extend(fifo, block)) {
            result = block == &fifo->start ? result : FIFO_EXTENDED;
        } else {
            return FIFO_NO_MEMORY;
        }
    }
}

/* Whether a task may lie behind the empty slot at index. */
static inline bool fifo_is_overtaken(struct fifo_block *block, size_t index)
{
    /* Relaxed: who knows of a later push, by any ordering, also sees its reservation. */
    return LOAD(block->reserved, relaxed) > index + 1;
}

/* Waits a moment for the producer, and returns what the slot then holds for good. */
static inline task_fn *fifo_spoil(struct slot *slot)
{
    task_fn *run = NULL;
    for (int i = 0; i < FIFO_PATIENCE && !LOAD(slot->run, relaxed); i++)
        SPIN_HINT();
    return CAS(slot->run, &run, FIFO_SPOILED, acquire, acquire) ? FIFO_SPOILED /* [fifo-fill] */
                                                                : run;
}

static ALWAYS_INLINE enum take fifo_take(struct fifo *fifo, struct fifo_hazards *hazards,
                                         struct task *task, task_filter *filter, void *context)
{
    for (;;) {
        struct fifo_block *block = fifo_protect(&fifo->head, &hazards->head);
        size_t index = LOAD(block->taken, relaxed); /* the CAS checks it */
        if (UNLIKELY(index == block->slots)) {
            struct fifo_block *next = LOAD(block->next, acquire); /* [fifo-link] */
            if (!next)
                return TAKE_EMPTY;
            fifo_advance(&fifo->tail, block, next);
            fifo_advance(&fifo->head, block, next);
            continue;
        }

        task->run = LOAD(block->slot[index].run, acquire); /* [fifo-fill] */
        if (!task->run) {
            if (!fifo_is_overtaken(block, index))
                return TAKE_EMPTY;
            task->run = fifo_spoil(&block->slot[index]);
        }
        task->arg = LOAD(block->slot[index].arg, relaxed);
        bool spoiled = task->run == FIFO_SPOILED;
        if (filter && !spoiled && !filter(*task, context))
            return LOAD(block->taken, relaxed) == index ? TAKE_EMPTY : TAKE_LOST;

        /* Relaxed: it only picks the winner, and the hazard keeps the slot from reuse. */
        bool won = CAS(block->taken, &index, index + 1, relaxed, relaxed);
        if (LIKELY(!spoiled))
            return won ? TAKE_GOT : TAKE_LOST;
    }
}

/* May err towards false. Callers that need it fresh fence first. */
static inline bool fifo_is_empty(struct fifo *fifo, struct fifo_hazards *hazards)
{
    struct fifo_block *block = fifo_protect(&fifo->head, &hazards->head);
    size_t index = LOAD(block->taken, relaxed);
    if (index == block->slots)
        return !LOAD(block->next, relaxed);
    return !LOAD(block->slot[index].run, relaxed) && !fifo_is_overtaken(block, index);
}

/* About how many tasks wait, or `plenty` if they go on in the next block. 0 as fifo_is_empty(). */
static inline size_t fifo_backlog(struct fifo *fifo, struct fifo_hazards *hazards, size_t plenty)
{
    if (fifo_is_empty(fifo, hazards))
        return 0;
    struct fifo_block *block =
        LOAD(hazards->head, relaxed); /* our own writing; the rest are hints */
    size_t taken = LOAD(block->taken, relaxed);
    size_t reserved = LOAD(block->reserved, relaxed);
    return reserved > block->slots ? plenty : reserved > taken ? reserved - taken : 1;
}

/* About how many slots are in use. */
static inline uint64_t fifo_length(struct fifo *fifo, struct fifo_hazards *hazards)
{
    struct fifo_block *head = fifo_protect(&fifo->head, &hazards->head);
    uint64_t taken = head->base + LOAD(head->taken, relaxed);
    struct fifo_block *tail = fifo_protect(&fifo->tail, &hazards->tail);
    uint64_t reserved = tail->base + LOAD(tail->reserved, relaxed);
    return reserved > taken ? reserved - taken : 0;
}

/* For a thread that will not be back soon: lets its two blocks go. */
static inline void fifo_leave(struct fifo_hazards *hazards)
{
    STORE(hazards->head, (struct fifo_block *)NULL, release); /* [fifo-done] */
    /* Keep release: as above. A model seldom sees this store without that one. */
    STORE(hazards->tail, (struct fifo_block *)NULL, release); /* [fifo-done] */
}

/* Moves the blocks that nobody uses to garbage. */
static inline void fifo_trim(struct fifo *fifo, struct pages **garbage)
{
    if (!lock_try(&fifo->tending))
        return;
    fifo_unchain(fifo);
    struct pages *found = NULL;
    for (struct pages **link = &fifo->passed; link = fifo_find_unnamed(fifo, link, &found), found;)
        pages_push(garbage, found);
    lock_release(&fifo->tending);
}

/* When no other thread can touch it. */
static inline void fifo_destroy(struct fifo *fifo)
{
    for (struct fifo_block *block = fifo->oldest; block; block = LOAD(block->next, relaxed))
        if (block != &fifo->start)
            pages_push(&fifo->passed, &block->pages);
    filch_pages_unmap(fifo->passed);
}

#endif
