/*
 * A lane: one producer's unbounded queue, from which any thread claims a run of tasks by one CAS.
 *
 * Tasks have 64-bit positions, and live in a chain of blocks that each know their first position. A
 * claimer copies tasks out and then moves head; positions never repeat, so a CAS that succeeds
 * proves that what it copied was still there.
 *
 * Blocks are reused with no grace period. A block is set aside once head has passed it, and gets a
 * new, higher base when it is linked again. A claimer that still holds it finds that the base does
 * not fit its position, or loses its CAS. It only needs the block to stay mapped, which is why the
 * caller of lane_trim() must outwait the claimers.
 *
 * Setting aside and reusing happen under a lock that is only ever tried. While its holder is held
 * up, claimers walk a longer chain and the producer maps new blocks; nobody waits.
 */
#ifndef FILCH_ATOMICS_LANE_H
#define FILCH_ATOMICS_LANE_H

#include "atomics/lock.h"
#include "atomics/slot.h"
#include "os/pages.h"

/* Blocks double from the first size to the largest as long as none comes free. */
#ifndef LANE_FIRST_BYTES
#define LANE_FIRST_BYTES 4096
#define LANE_LARGEST_BYTES 65536
#endif

struct lane_block {
    struct pages pages;
    uint64_t slots; /* fixed when it is mapped */
    ATOMIC(uint64_t) base;
    ATOMIC(struct lane_block *) next;
    OWN_LINE struct slot slot[];
};

struct lane {
    /* The producer's. */
    struct slot *cursor, *end;
    struct lane_block *last;
    uint64_t pushed; /* a copy of tail, whose line the claimers keep taking away */

    OWN_LINE ATOMIC(uint64_t) tail;

    OWN_LINE ATOMIC(uint64_t) head;
    ATOMIC(uint64_t) seen_tail; /* spares the producer's line while there is a backlog */
    ATOMIC(struct lane_block *) first;
    struct lock tending;
    struct pages *spare;
};

/* A hint for anyone; callers that need it fresh fence first. */
static inline bool lane_is_empty(struct lane *lane)
{
    uint64_t head = LOAD(lane->head, relaxed);
    return LOAD(lane->seen_tail, relaxed) <= head && LOAD(lane->tail, relaxed) <= head;
}

/* A hint, like that. */
static inline uint64_t lane_length(struct lane *lane)
{
    uint64_t head = LOAD(lane->head, relaxed);
    uint64_t tail = LOAD(lane->tail, relaxed);
    return tail > head ? tail - head : 0;
}

/* Under the tending lock: sets aside the blocks that head has passed. */
static inline void lane_set_aside(struct lane *lane)
{
    /* [lane-free] Acquire, with lane_claim(). Without it reuse could overwrite a winner's reads. */
    uint64_t head = LOAD(lane->head, acquire);
    struct lane_block *block = LOAD(lane->first, acquire); /* [lane-link] */
    struct lane_block *next;
    while (block && head >= LOAD(block->base, relaxed) + block->slots &&
           (next = LOAD(block->next, acquire))) { /* [lane-link] */
        STORE(lane->first, next, release);        /* [lane-link] */
        pages_push(&lane->spare, &block->pages);
        block = next;
    }
}

/* Producer only. */
static inline size_t lane_room(const struct lane *lane)
{
    return (size_t)(lane->end - lane->cursor);
}

static inline struct lane_block *lane_find_spare(struct lane *lane)
{
    if (!lock_try(&lane->tending))
        return NULL;
    lane_set_aside(lane);
    struct pages *spare = lane->spare;
    if (spare)
        lane->spare = spare->next;
    lock_release(&lane->tending);
    return (struct lane_block *)spare;
}

/* Producer only, when there is no room. False for lack of memory. */
static inline bool lane_extend(struct lane *lane)
{
    struct lane_block *block = lane_find_spare(lane);
    if (!block) {
        size_t bytes = lane->last ? 2 * lane->last->pages.bytes : LANE_FIRST_BYTES;
        block = (struct lane_block *)filch_pages_map_eager(
            bytes < LANE_LARGEST_BYTES ? bytes : LANE_LARGEST_BYTES);
        if (!block)
            return false;
        block->slots = (block->pages.bytes - sizeof *block) / sizeof block->slot[0];
    }
    FENCE(release); /* [slot-whole] */
    STORE(block->next, (struct lane_block *)NULL, relaxed);
    STORE(block->base, lane->pushed, relaxed);

    /* [lane-link] Release, with whoever follows the link. Without it the header could be stale. */
    STORE(*(lane->last ? &lane->last->next : &lane->first), block, release);
    lane->last = block;
    lane->cursor = block->slot;
    lane->end = block->slot + block->slots;
    return true;
}

/* Producer only, when there is room. Nobody sees the task before lane_publish(). */
static inline void lane_write(struct lane *lane, struct task task)
{
    slot_prefetch_ahead(lane->cursor);
    slot_write(lane->cursor++, task);
}

static inline void lane_publish(struct lane *lane, size_t count)
{
    /* [lane-fill] Release, with lane_available(). Without it a claimer could copy a stale slot. */
    STORE(lane->tail, lane->pushed += count, release);
}

static inline uint64_t lane_available(struct lane *lane, uint64_t head, unsigned wanted)
{
    uint64_t tail = LOAD(lane->seen_tail, acquire); /* [lane-fill] passed on */
    if (tail < head + wanted) {
        tail = LOAD(lane->tail, acquire); /* [lane-fill] */
        if (tail > head + wanted)
            STORE(lane->seen_tail, tail, release); /* [lane-fill] passed on */
    }
    return tail > head ? tail - head : 0;
}

/* The block that holds a published position, and its index there. NULL if it has been claimed. */
static inline struct lane_block *lane_locate(struct lane *lane, uint64_t position, uint64_t *index)
{
    struct lane_block *first = LOAD(lane->first, acquire); /* [lane-link] */
    for (struct lane_block *block = first; block; block = LOAD(block->next, acquire)) {
        uint64_t base = LOAD(block->base, relaxed);
        if (base > position)
            break;
        if (position - base < block->slots) {
            if (block != first && lock_try(&lane->tending)) {
                lane_set_aside(lane);
                lock_release(&lane->tending);
            }
            *index = position - base;
            return block;
        }
    }
    return NULL;
}

/* Copies the oldest tasks, up to most, to out, and returns how many it took. */
static inline unsigned lane_claim(struct lane *lane, struct slot *out, unsigned most,
                                  task_filter *filter, void *context)
{
    for (;;) {
        uint64_t head = LOAD(lane->head, relaxed); /* the CAS checks it */
        uint64_t count = lane_available(lane, head, most);
        if (count == 0)
            return 0;

        uint64_t index = 0;
        struct lane_block *block = lane_locate(lane, head, &index);
        if (!block) {
            SPIN_HINT();
            continue;
        }
        uint64_t ahead = count < block->slots - index ? count : block->slots - index;
        count = ahead < most ? ahead : most;
        for (uint64_t i = 0; i < count; i++)
            slot_write(&out[i], slot_read(&block->slot[index + i]));

        /* The next claim's lines can be on their way while these tasks run. */
        for (uint64_t i = count; ahead >= 2 * count && i < 2 * count; i += SLOTS_PER_LINE)
            __builtin_prefetch(&block->slot[index + i]);
        if (filter && SLOT_READ_WHOLE(lane->head, head) && !filter(slot_read(out), context))
            return 0;
        if (CAS(lane->head, &head, head + count, release, relaxed)) /* [lane-free] */
            return (unsigned)count;
    }
}

/* Moves the blocks that hold nothing to garbage. */
static inline void lane_trim(struct lane *lane, struct pages **garbage)
{
    if (!lock_try(&lane->tending))
        return;
    lane_set_aside(lane);
    FENCE(release); /* [slot-whole] garbage may be zeroed at once */
    pages_move_all(garbage, &lane->spare);
    lock_release(&lane->tending);
}

/* For the producer of an empty lane: moves all its blocks to garbage. False if it cannot now. */
static inline bool lane_strip(struct lane *lane, struct pages **garbage)
{
    if (!lock_try(&lane->tending))
        return false;
    lane_set_aside(lane);
    if (lane->last)
        pages_push(&lane->spare, &lane->last->pages);
    STORE(lane->first, (struct lane_block *)NULL, relaxed); /* the grace period orders it */
    lane->last = NULL;
    lane->cursor = lane->end = NULL;
    lock_release(&lane->tending);
    lane_trim(lane, garbage);
    return true;
}

/* When no other thread can touch it. */
static inline void lane_destroy(struct lane *lane)
{
    for (struct lane_block *block = LOAD(lane->first, relaxed); block;
         block = LOAD(block->next, relaxed))
        pages_push(&lane->spare, &block->pages);
    filch_pages_unmap(lane->spare);
}

#endif
