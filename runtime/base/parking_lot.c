#include "base/parking_lot.h"

#include "atomics/lock.h"
#include "os/process_local.h"

#include <limits.h>

enum {
    BUCKET_BITS = IS_SIM_BUILD ? 0 : 8, /* addresses must not steer a simulation */
    DEFERRED_WAKES = 16
};

static struct bucket {
    OWN_LINE struct lock lock;
    ATOMIC(unsigned) count; /* relaxed: written under the lock, and read after [lot] */
    struct link entries;
} buckets[1 << BUCKET_BITS];

static struct bucket *bucket_of(const void *key)
{
    uint64_t hash = (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &PROCESS_LOCAL(buckets)[hash >> (32 - BUCKET_BITS)];
}

void filch_lot_enter(struct lot_entry *entry)
{
    if (!entry->key)
        return;
    struct bucket *bucket = bucket_of(entry->key);
    lock_acquire(&bucket->lock);
    list_append(&bucket->entries, &entry->link);
    STORE(bucket->count, LOAD(bucket->count, relaxed) + 1, relaxed);
    lock_release(&bucket->lock);
    FENCE(seq_cst); /* [lot] with wake() */
}

void filch_lot_leave(struct lot_entry *entry)
{
    if (!entry->key)
        return;
    struct bucket *bucket = bucket_of(entry->key);
    lock_acquire(&bucket->lock);
    if (list_is_linked(&entry->link)) {
        list_remove(&entry->link);
        STORE(bucket->count, LOAD(bucket->count, relaxed) - 1, relaxed);
    }
    lock_release(&bucket->lock);
}

static void wake(const void *key, unsigned most, struct ending *ending)
{
    struct bucket *bucket = bucket_of(key);
    FENCE(seq_cst); /* [lot] with filch_lot_enter() */
    if (LOAD(bucket->count, relaxed) == 0)
        return;

    /* System calls wait until the lock is free: the woken thread's first step is to take it. */
    struct parker *deferred[DEFERRED_WAKES];
    unsigned count = 0;
    lock_acquire(&bucket->lock);
    LIST_EACH(link, &bucket->entries) {
        struct lot_entry *entry = CONTAINER_OF(link, struct lot_entry, link);
        if (entry->key != key || (!entry->parker && !ending))
            continue;
        if (!entry->parker)
            entry->alert(entry->arg, ending);
        else if (count == DEFERRED_WAKES)
            parker_unpark(entry->parker);
        else if (parker_notify(entry->parker))
            deferred[count++] = entry->parker;
        if (--most == 0)
            break;
    }
    lock_release(&bucket->lock);
    for (unsigned i = 0; i < count; i++)
        parker_wake(deferred[i]);
}

void filch_wake_all(const void *key)
{
    wake(key, UINT_MAX, NULL);
}

void filch_wake_first(const void *key)
{
    wake(key, 1, NULL);
}

void filch_wake_interrupted(const void *key, struct ending *ending)
{
    wake(key, UINT_MAX, ending);
}

void filch_lot_after_fork(void)
{
    for (unsigned i = 0; i < 1U << BUCKET_BITS; i++) {
        struct bucket *bucket = &PROCESS_LOCAL(buckets)[i];
        /* Other threads' stacks are still mapped. Ours may remove its entries later. */
        struct link *head = &bucket->entries;
        struct link *link = lock_is_held(&bucket->lock) ? NULL : list_next(head, head);
        for (struct link *next; link; link = next) {
            next = list_next(head, link);
            link->next = NULL;
        }
        bucket->entries = (struct link){0};
        STORE(bucket->count, 0, relaxed);
        lock_release(&bucket->lock);
    }
}
