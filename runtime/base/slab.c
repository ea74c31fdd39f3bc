/*
 * The depot is a few stacks of magazines. Pushing is lock-free. Popping tries a stripe's lock, and
 * moves on to the next stripe if it is held; nobody waits.
 *
 * The census is relaxed throughout: it only decides when trimming is worth the time.
 */
#include "base/slab.h"

#include "atomics/lock.h"
#include "base/memory.h"
#include "base/thread_number.h"
#include "os/clock.h"
#include "os/pages.h"

#include <string.h>

enum {
    PAGE_BYTES = 65536,
    STRIPES = 8,
    SPARSE = 2048,        /* one object in use among so many leaves most pages free */
    WORTH_TRIMMING = 2048 /* objects */
};

struct page {
    struct pages pages;
    /* Its objects that the trim under way has come across. */
    unsigned found;
    uint64_t is_found[PAGE_BYTES / SLAB_SMALLEST / 64];
    OWN_LINE char objects[];
};

static struct stripe {
    OWN_LINE struct lock popping;
    ck_stack_t magazines[SLAB_SIZES];
} stripes[STRIPES];

static struct {
    OWN_LINE ATOMIC(int64_t) mapped, in_depot; /* objects */
    ATOMIC(int64_t) peak, peak_at; /* the most in use lately, and when use last came near that */
    ATOMIC(int64_t) trim_below;    /* in use: half of what the last trim had to leave */
    ATOMIC(int64_t) fruitless_at;  /* the last trim, if that freed little */
    struct lock trimming;
} census;

_Thread_local struct slab_cache filch_slab_caches[SLAB_SIZES];

static unsigned objects_per_page(unsigned size)
{
    return (PAGE_BYTES - sizeof(struct page)) / slab_bytes(size);
}

static int64_t objects_in_use(void)
{
    return LOAD(census.mapped, relaxed) - LOAD(census.in_depot, relaxed);
}

/* ---- The depot ---- */

static void deposit(struct free_object *magazine, unsigned count, unsigned size)
{
    /* Not behind a held lock, where it would be out of reach while the holder is preempted. */
    unsigned stripe = filch_thread_number;
    for (int tries = 0; tries < STRIPES && lock_is_held(&stripes[stripe % STRIPES].popping);
         tries++)
        stripe++;
    magazine->count = count;
    FETCH_ADD(census.in_depot, count, relaxed);
    stack_push(&stripes[stripe % STRIPES].magazines[size], &magazine->in_depot);
}

static struct free_object *withdraw(unsigned size)
{
    for (unsigned i = 0; i < STRIPES; i++) {
        struct stripe *stripe = &stripes[(filch_thread_number + i) % STRIPES];
        if (stack_is_empty(&stripe->magazines[size]) || !lock_try(&stripe->popping))
            continue;
        ck_stack_entry_t *entry = stack_pop(&stripe->magazines[size]);
        lock_release(&stripe->popping);
        if (entry) {
            struct free_object *magazine = CONTAINER_OF(entry, struct free_object, in_depot);
            FETCH_SUB(census.in_depot, magazine->count, relaxed);
            return magazine;
        }
    }
    return NULL;
}

/* Gathers loose objects into magazines for the depot. */
struct loader {
    struct free_object *objects;
    unsigned count;
};

static void load(struct loader *loader, struct free_object *object, unsigned size)
{
    if (loader->count == MAGAZINE_OBJECTS) {
        deposit(loader->objects, loader->count, size);
        *loader = (struct loader){0};
    }
    object->next = loader->objects;
    loader->objects = object;
    loader->count++;
}

static struct free_object *map_page(unsigned size)
{
    struct page *page = (struct page *)filch_pages_map_aligned(PAGE_BYTES);
    if (!page)
        return NULL;
    FETCH_ADD(census.mapped, objects_per_page(size), relaxed);

    /* Backwards, so that they are handed out in address order. */
    struct loader loader = {0};
    unsigned i = objects_per_page(size);
    do
        load(&loader, (struct free_object *)(page->objects + --i * slab_bytes(size)), size);
    while (i > 0);
    loader.objects->count = loader.count;
    return loader.objects;
}

/* ---- Giving memory back ---- */

/* Marks objects in their own pages; several magazines at once, so that misses overlap. */
static bool sort_some_by_page(unsigned size, struct pages **touched)
{
    struct free_object *cursors[2 * SLAB_AHEAD] = {0};
    for (size_t i = 0; i < 2 * SLAB_AHEAD && (cursors[i] = withdraw(size)); i++)
        continue;
    if (!cursors[0])
        return false;
    for (size_t step = 0; step < 2 * SLAB_AHEAD * MAGAZINE_OBJECTS; step++) {
        struct free_object *object = cursors[step % (2 * SLAB_AHEAD)];
        if (!object)
            continue;
        __builtin_prefetch(cursors[step % (2 * SLAB_AHEAD)] = object->next);
        struct page *page = (struct page *)((uintptr_t)object & ~(uintptr_t)(PAGE_BYTES - 1));
        if (page->found++ == 0)
            pages_push(touched, &page->pages);
        unsigned index = (unsigned)((char *)object - page->objects) / (unsigned)slab_bytes(size);
        page->is_found[index / 64] |= (uint64_t)1 << index % 64;
    }
    return true;
}

static void unmap_free_pages(unsigned size)
{
    struct pages *touched = NULL, *free_pages = NULL;
    /* Bounded, since other threads may go on freeing. */
    for (int64_t left = LOAD(census.in_depot, relaxed);
         left > 0 && sort_some_by_page(size, &touched);)
        left -= 2 * SLAB_AHEAD;

    struct loader loader = {0};
    while (touched) {
        struct page *page = (struct page *)touched;
        touched = touched->next;
        if (page->found == objects_per_page(size)) {
            pages_push(&free_pages, &page->pages);
            FETCH_SUB(census.mapped, objects_per_page(size), relaxed);
            continue;
        }
        for (unsigned i = objects_per_page(size); i-- > 0;)
            if (page->is_found[i / 64] >> i % 64 & 1)
                load(&loader, (struct free_object *)(page->objects + i * slab_bytes(size)), size);
        page->found = 0;
        memset(page->is_found, 0, sizeof page->is_found);
    }
    if (loader.objects)
        deposit(loader.objects, loader.count, size);
    filch_pages_unmap(free_pages);
}

static void trim_now(void)
{
    if (!lock_try(&census.trimming))
        return;
    int64_t free_before = LOAD(census.in_depot, relaxed);
    for (unsigned size = 0; size < SLAB_SIZES; size++)
        unmap_free_pages(size);
    bool is_fruitless =
        free_before >= WORTH_TRIMMING && LOAD(census.in_depot, relaxed) > free_before / 4 * 3;
    STORE(census.trim_below, objects_in_use() / 2, relaxed);
    STORE(census.fruitless_at, is_fruitless ? filch_clock_coarse() : 0, relaxed);
    lock_release(&census.trimming);
}

static bool peak_is_recent(int64_t now)
{
    return now - LOAD(census.peak_at, relaxed) < BURST_TIME * 3 / 4;
}

static void note_demand(void)
{
    int64_t now = filch_clock_coarse();
    int64_t used = objects_in_use();
    int64_t peak = peak_is_recent(now) ? LOAD(census.peak, relaxed) : 0;
    if (used < peak / 2)
        return;
    STORE(census.peak_at, now, relaxed);
    if (used > peak)
        STORE(census.peak, used, relaxed);
    if (used / 2 > LOAD(census.trim_below, relaxed))
        STORE(census.trim_below, used / 2, relaxed);
}

/* Trimming each time that use has halved keeps the cost near linear. */
bool filch_slab_trim(void)
{
    int64_t mapped = SLAB_FROM_MALLOC ? 0 : LOAD(census.mapped, relaxed);
    if (mapped < WORTH_TRIMMING)
        return false;
    if (mapped < 4 * LOAD(census.peak, relaxed) + WORTH_TRIMMING &&
        peak_is_recent(filch_clock_coarse()))
        return true;
    int64_t used = objects_in_use();
    if (LOAD(census.in_depot, relaxed) < WORTH_TRIMMING || used > LOAD(census.trim_below, relaxed))
        return false;
    /* While use falls in no order, a trim frees no page until hardly any object is left. */
    if (filch_clock_coarse() - LOAD(census.fruitless_at, relaxed) < BURST_TIME / 2 &&
        used > mapped / SPARSE && used > WORTH_TRIMMING)
        return true;
    trim_now();
    return used > WORTH_TRIMMING;
}

void filch_slab_end_burst(void)
{
    if (SLAB_FROM_MALLOC)
        return;
    STORE(census.peak, 0, relaxed);
    trim_now();
}

/* ---- A thread's magazines ---- */

static void *take_from(struct free_object *magazine, unsigned count, unsigned size)
{
    for (int i = 0; i < SLAB_AHEAD; i++)
        slab_prefetch(magazine->first_few[i], size);
    filch_slab_caches[size].loaded = magazine;
    filch_slab_caches[size].room = MAGAZINE_OBJECTS - count;
    return slab_take_cached(size);
}

void *filch_slab_take_fresh(unsigned size)
{
    if (SLAB_FROM_MALLOC)
        return memory_announce(aligned_alloc(SLAB_STEP, slab_bytes(size)));
    if (!filch_thread_enrol())
        return NULL;

    struct slab_cache *cache = &filch_slab_caches[size];
    if (cache->full) {
        struct free_object *full = cache->full;
        cache->full = NULL;
        return take_from(full, MAGAZINE_OBJECTS, size);
    }
    struct free_object *magazine = withdraw(size);
    if (!magazine && !(magazine = map_page(size)))
        return NULL;
    note_demand();
    return take_from(magazine, magazine->count, size);
}

void filch_slab_free_slowly(void *memory, unsigned size)
{
    if (SLAB_FROM_MALLOC) {
        memory_free(memory);
        return;
    }
    struct slab_cache *cache = &filch_slab_caches[size];
    struct free_object *object = memory;
    object->next = NULL;
    if (!filch_thread_enrol()) {
        deposit(object, 1, size);
        return;
    }
    struct free_object *surplus = NULL;
    if (cache->loaded) {
        surplus = cache->full;
        cache->full = cache->loaded;
        for (int i = 0; i < SLAB_AHEAD; i++)
            cache->full->first_few[i] = cache->last_freed[i];
    }
    cache->loaded = object;
    cache->room = MAGAZINE_OBJECTS - 1;
    if (surplus) {
        deposit(surplus, MAGAZINE_OBJECTS, size);
        /* Futures may be released long after their pool fell idle, or after it is gone. */
        filch_slab_trim();
    }
}

void filch_slab_flush(void)
{
    for (unsigned size = 0; size < SLAB_SIZES; size++) {
        struct slab_cache *cache = &filch_slab_caches[size];
        if (cache->loaded)
            deposit(cache->loaded, MAGAZINE_OBJECTS - cache->room, size);
        if (cache->full)
            deposit(cache->full, MAGAZINE_OBJECTS, size);
        *cache = (struct slab_cache){0};
    }
}

void filch_slab_after_fork(void)
{
    /* A trim that was cut short has left counts on its pages, so its lock stays held for good. */
    for (struct stripe *stripe = stripes; stripe < stripes + STRIPES; stripe++)
        lock_release(&stripe->popping);
}
