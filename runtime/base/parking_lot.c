#include "base/parking_lot.h"

#include "atomics/lock.h"

#include <limits.h>

enum {
    BUCKET_BITS = 8,
    DEFERRED_WAKES = 16
};

static struct bucket {
    OWN_LINE struct lock lock;
    ATOMIC(unsigned) count; /* relaxed: written under the lock, and read after [watch] */
    struct link watches;
} buckets[1 << BUCKET_BITS];

static struct bucket *bucket_of(const void *key)
{
    return &buckets[(uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

void filch_watch_add(struct watch *watch)
{
    struct bucket *bucket = bucket_of(watch->key);
    lock_acquire(&bucket->lock);
    list_append(&bucket->watches, &watch->link);
    STORE(bucket->count, LOAD(bucket->count, relaxed) + 1, relaxed);
    lock_release(&bucket->lock);
    FENCE(seq_cst); /* [watch] with wake() */
}

void filch_watch_remove(struct watch *watch)
{
    struct bucket *bucket = bucket_of(watch->key);
    lock_acquire(&bucket->lock);
    if (list_is_linked(&watch->link)) {
        list_remove(&watch->link);
        STORE(bucket->count, LOAD(bucket->count, relaxed) - 1, relaxed);
    }
    lock_release(&bucket->lock);
}

static void wake(const void *key, unsigned most)
{
    struct bucket *bucket = bucket_of(key);
    FENCE(seq_cst); /* [watch] with filch_watch_add() */
    if (LOAD(bucket->count, relaxed) == 0)
        return;

    /* System calls wait until the lock is free: the woken thread's first step is to take it. */
    struct parker *deferred[DEFERRED_WAKES];
    unsigned count = 0;
    lock_acquire(&bucket->lock);
    LIST_EACH(link, &bucket->watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        if (watch->key != key)
            continue;
        if (!watch->parker)
            watch->alert(watch);
        else if (count == DEFERRED_WAKES)
            parker_unpark(watch->parker);
        else if (parker_notify(watch->parker))
            deferred[count++] = watch->parker;
        if (--most == 0)
            break;
    }
    lock_release(&bucket->lock);
    for (unsigned i = 0; i < count; i++)
        parker_wake(deferred[i]);
}

void filch_wake_all(const void *key)
{
    wake(key, UINT_MAX);
}

void filch_wake_first(const void *key)
{
    wake(key, 1);
}

void filch_watch_forget_all(void)
{
    for (struct bucket *bucket = buckets; bucket < buckets + (1 << BUCKET_BITS); bucket++) {
        /* Other threads' stacks are still mapped. Ours may remove its watches later. */
        struct link *head = &bucket->watches;
        struct link *link = LOAD(bucket->lock.held, relaxed) ? NULL : list_next(head, head);
        for (struct link *next; link; link = next) {
            next = list_next(head, link);
            link->next = NULL;
        }
        bucket->watches = (struct link){0};
        STORE(bucket->count, 0, relaxed);
        lock_release(&bucket->lock);
    }
}
