/*
 * A group's plain members, by value, in a chain of chunks. One thread at a time pushes and one
 * at a time takes, and the two share only each chunk's count. An empty queue can give up its
 * memory.
 */
#ifndef FILCH_TASKS_MEMBER_QUEUE_H
#define FILCH_TASKS_MEMBER_QUEUE_H

#include "base/memory.h"
#include "tasks/parts.h"

struct chunk {
    ATOMIC(struct chunk *) next;
    uint32_t capacity;
    ATOMIC(uint32_t) filled;
    struct task tasks[];
};

enum {
    SMALL_CHUNK = (SLAB_SMALLEST - sizeof(struct chunk)) / sizeof(struct task),
    LARGE_CHUNK = (4096 - 2 * sizeof(struct chunk)) / sizeof(struct task),
};

struct queue_tail {
    struct chunk *chunk;
    uint32_t filled, capacity; /* copies, since takers keep reading the chunk's first line */
    size_t pushed;
};

struct queue_head {
    ATOMIC(struct chunk *) chunk;
    uint32_t index, seen_filled;
    ATOMIC(size_t) taken; /* relaxed: a pusher that reads it stale only counts too many */
};

static inline struct chunk *chunk_new(filch_pool *pool, bool is_large)
{
    struct chunk *chunk =
        is_large ? memory_uninitialised(sizeof *chunk + LARGE_CHUNK * sizeof(struct task))
                 : slab_take_cached(0);
    if (!chunk && (is_large || !(chunk = filch_slab_take_for(pool, 0))))
        return NULL;
    for (int i = 0; is_large && i < LARGE_CHUNK / 4; i += SLOTS_PER_LINE)
        __builtin_prefetch(&chunk->tasks[i], 1);
    STORE(chunk->next, NULL, relaxed);
    chunk->capacity = is_large ? LARGE_CHUNK : SMALL_CHUNK;
    STORE(chunk->filled, 0, relaxed);
    return chunk;
}

static inline void chunk_free(struct chunk *chunk)
{
    if (chunk->capacity == LARGE_CHUNK)
        memory_free(chunk);
    else
        slab_free(chunk, 0);
}

/* Pusher only, as are the next three. */
static inline bool queue_has_room(const struct queue_tail *tail)
{
    return tail->filled < tail->capacity;
}

static inline size_t queue_length(struct queue_head *head, const struct queue_tail *tail)
{
    return tail->pushed - LOAD(head->taken, relaxed);
}

static inline void queue_extend(struct queue_head *head, struct queue_tail *tail,
                                struct chunk *chunk)
{
    /* [chunk] Release, with queue_peek(), as is the count below. */
    if (tail->chunk)
        STORE(tail->chunk->next, chunk, release);
    else
        STORE(head->chunk, chunk, release);
    tail->chunk = chunk;
    tail->filled = 0;
    tail->capacity = chunk->capacity;
}

static inline void queue_push(struct queue_tail *tail, struct task task)
{
    if (tail->filled + LARGE_CHUNK / 4 < tail->capacity)
        slot_prefetch_ahead(&tail->chunk->tasks[tail->filled]);
    tail->chunk->tasks[tail->filled] = task;
    STORE(tail->chunk->filled, ++tail->filled, release); /* [chunk] */
    tail->pushed++;
}

/* Taker only, as are the next two. NULL if there is none. */
static inline struct task *queue_peek(struct queue_head *head)
{
    struct chunk *chunk = LOAD(head->chunk, acquire); /* [chunk] */
    while (chunk && head->index == head->seen_filled) {
        if (head->index < chunk->capacity) {
            head->seen_filled = LOAD(chunk->filled, acquire); /* [chunk] */
            for (uint32_t i = head->index + SLOTS_PER_LINE; i < head->seen_filled;
                 i += SLOTS_PER_LINE)
                __builtin_prefetch(&chunk->tasks[i]);
            return head->index < head->seen_filled ? &chunk->tasks[head->index] : NULL;
        }
        struct chunk *next = LOAD(chunk->next, acquire); /* [chunk] */
        if (!next)
            return NULL;
        chunk_free(chunk);
        STORE(head->chunk, chunk = next, relaxed);
        head->index = head->seen_filled = 0;
    }
    return chunk ? &chunk->tasks[head->index] : NULL;
}

/* How many the last queue_peek() knew of, or `plenty` if they fill most of a large chunk. */
static inline size_t queue_seen(struct queue_head *head, size_t plenty)
{
    size_t seen = head->seen_filled - head->index;
    return seen > LARGE_CHUNK / 2 && head->seen_filled == LARGE_CHUNK ? plenty : seen;
}

static inline void queue_skip(struct queue_head *head)
{
    head->index++;
    STORE(head->taken, LOAD(head->taken, relaxed) + 1, relaxed);
}

/* For a thread that is both. Leaves the queue empty and without memory, and returns what it had. */
static inline struct queue_head queue_detach(struct queue_head *head, struct queue_tail *tail)
{
    struct queue_head detached = {LOAD(head->chunk, relaxed), head->index, head->seen_filled, 0};
    STORE(head->chunk, NULL, relaxed);
    STORE(head->taken, tail->pushed, relaxed);
    head->index = head->seen_filled = 0;
    *tail = (struct queue_tail){.pushed = tail->pushed};
    return detached;
}

/* For a detached queue whose tasks have all been taken. */
static inline void queue_free(struct queue_head *detached)
{
    queue_peek(detached);
    if (LOAD(detached->chunk, relaxed))
        chunk_free(LOAD(detached->chunk, relaxed));
}

#endif
