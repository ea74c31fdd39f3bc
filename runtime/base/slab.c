/*
 * The depot is a few stacks of magazines. Pushing is lock-free. Popping tries a stripe's lock,
 * which rules out ABA, and moves on to the next stripe if it is held; nobody waits.
 *
 * Counts here are relaxed unless tagged: they only decide when trimming is worth the time.
 */
#include "base/slab.h"

#include "atomics/lock.h"
#include "os/clock.h"
#include "os/pages.h"
#include "os/peek.h"
#include "os/thread.h"

enum {
    PAGE_BYTES = 65536,
    STRIPES = 8,

    WORTH_TRIMMING = 2048 /* cells */
};

struct page {
    struct pages pages;
    /* Its cells that the trim under way has come across. */
    unsigned found;
    struct cell *free;
    OWN_LINE char cells[];
};

static struct stripe {
    OWN_LINE struct lock popping;
    ck_stack_t magazines[CELL_SIZES];
} stripes[STRIPES];

static struct {
    OWN_LINE ATOMIC(int64_t) mapped, in_depot; /* cells */
    ATOMIC(int64_t) last_demand;               /* when a thread last needed a magazine */
    ATOMIC(int64_t) used_at_trim;
    struct lock trimming;
} census;

_Thread_local struct cell_cache filch_cell_caches[CELL_SIZES];
_Thread_local ATOMIC(bool) * filch_cells_surplus_flag;

static unsigned cells_per_page(enum cell_size size)
{
    return (PAGE_BYTES - sizeof(struct page)) / cell_bytes(size);
}

static struct page *page_of(struct cell *cell)
{
    return (struct page *)((uintptr_t)cell & ~(uintptr_t)(PAGE_BYTES - 1));
}

static struct cell *magazine_of(ck_stack_entry_t *entry)
{
    struct cell *magazine = CONTAINER_OF(entry, struct cell, in_depot);
    annotate_ck_acquire(magazine);
    return magazine;
}

static void deposit(struct cell *magazine, unsigned count, enum cell_size size)
{
    /* Not behind a held lock, where it would be out of reach while the holder is preempted. */
    unsigned stripe = filch_thread_number;
    for (int tries = 0; tries < STRIPES && LOAD(stripes[stripe % STRIPES].popping.held, relaxed);
         tries++)
        stripe++;
    magazine->count = count;
    FETCH_ADD(census.in_depot, count, relaxed);
    FENCE(release); /* ck's push orders only stores; our reads of the cells must precede their reuse
                     */
    annotate_ck_release(magazine);
    annotate_ck_enter();
    ck_stack_push_upmc(&stripes[stripe % STRIPES].magazines[size], &magazine->in_depot);
    annotate_ck_leave();
}

static struct cell *withdraw(enum cell_size size)
{
    for (unsigned i = 0; i < STRIPES; i++) {
        struct stripe *stripe = &stripes[(filch_thread_number + i) % STRIPES];
        if (!ck_pr_load_ptr(&stripe->magazines[size].head) || !lock_try(&stripe->popping))
            continue;
        annotate_ck_enter();
        ck_stack_entry_t *entry = ck_stack_pop_upmc(&stripe->magazines[size]);
        annotate_ck_leave();
        lock_release(&stripe->popping);
        if (entry) {
            struct cell *magazine = magazine_of(entry);
            FETCH_SUB(census.in_depot, magazine->count, relaxed);
            return magazine;
        }
    }
    return NULL;
}

/* Gathers loose cells into magazines for the depot. */
struct loader {
    struct cell *cells;
    unsigned count;
};

static void load(struct loader *loader, struct cell *cell, enum cell_size size)
{
    if (loader->count == MAGAZINE_CELLS) {
        deposit(loader->cells, loader->count, size);
        *loader = (struct loader){0};
    }
    cell->next = loader->cells;
    loader->cells = cell;
    loader->count++;
}

static struct cell *map_page(enum cell_size size)
{
    struct page *page = (struct page *)filch_pages_map_aligned(PAGE_BYTES);
    if (!page)
        return NULL;
    FETCH_ADD(census.mapped, cells_per_page(size), relaxed);

    /* Backwards, so that they are handed out in address order. */
    struct loader loader = {0};
    for (unsigned i = cells_per_page(size); i-- > 0;)
        load(&loader, (struct cell *)(page->cells + i * cell_bytes(size)), size);
    loader.cells->count = loader.count;
    return loader.cells;
}

static bool enrol(void)
{
    static _Thread_local bool will_flush;
    if (!will_flush)
        filch_thread_at_exit(filch_cells_flush);
    will_flush = true;
    return filch_thread_enrol();
}

static void *take_from(struct cell *magazine, unsigned count, enum cell_size size)
{
    for (int i = 0; i < CELLS_AHEAD; i++)
        cell_prefetch(magazine->first_few[i], size);
    filch_cell_caches[size].loaded = magazine;
    filch_cell_caches[size].room = MAGAZINE_CELLS - count;
    return cell_take_cached(size);
}

void *filch_cell_take_fresh(enum cell_size size)
{
    if (CELLS_FROM_MALLOC)
        return aligned_alloc(CK_MD_CACHELINE, cell_bytes(size));
    if (!enrol())
        return NULL;

    struct cell_cache *cache = &filch_cell_caches[size];
    if (cache->full) {
        struct cell *full = cache->full;
        cache->full = NULL;
        return take_from(full, MAGAZINE_CELLS, size);
    }
    STORE(census.last_demand, clock_now(), relaxed);
    STORE(census.used_at_trim, INT64_MAX, relaxed);
    struct cell *magazine = withdraw(size);
    if (!magazine && !(magazine = map_page(size)))
        return NULL;
    return take_from(magazine, magazine->count, size);
}

static bool is_worth_trimming(void)
{
    return LOAD(census.in_depot, relaxed) >= WORTH_TRIMMING;
}

static int64_t cells_in_use(void)
{
    return LOAD(census.mapped, relaxed) - LOAD(census.in_depot, relaxed);
}

/*
 * Futures may be released long after their pool fell idle, or after it is gone. Nobody else will
 * trim then. Doing it each time that their number has halved keeps the cost near linear.
 */
static void trim_if_nobody_will(void)
{
    if (filch_cells_surplus_flag) {
        if (is_worth_trimming() && !LOAD(*filch_cells_surplus_flag, relaxed))
            STORE(*filch_cells_surplus_flag, true, relaxed);
    } else if (is_worth_trimming() && cells_in_use() <= LOAD(census.used_at_trim, relaxed) / 2 &&
               clock_now() - LOAD(census.last_demand, relaxed) > CELLS_IDLE_TIME * 3 / 4 &&
               !filch_peek_is_inside())
        filch_cells_trim();
}

void filch_cell_free_slowly(void *memory, enum cell_size size)
{
    if (CELLS_FROM_MALLOC) {
        free(memory);
        return;
    }
    struct cell_cache *cache = &filch_cell_caches[size];
    struct cell *cell = memory;
    cell->next = NULL;
    if (!enrol()) {
        deposit(cell, 1, size);
        return;
    }
    struct cell *surplus = NULL;
    if (cache->loaded) {
        surplus = cache->full;
        cache->full = cache->loaded;
        for (int i = 0; i < CELLS_AHEAD; i++)
            cache->full->first_few[i] = cache->last_freed[i];
    }
    cache->loaded = cell;
    cache->room = MAGAZINE_CELLS - 1;
    if (surplus) {
        deposit(surplus, MAGAZINE_CELLS, size);
        trim_if_nobody_will();
    }
}

void filch_cells_flush(void)
{
    for (enum cell_size size = 0; size < CELL_SIZES; size++) {
        struct cell_cache *cache = &filch_cell_caches[size];
        if (cache->loaded)
            deposit(cache->loaded, MAGAZINE_CELLS - cache->room, size);
        if (cache->full)
            deposit(cache->full, MAGAZINE_CELLS, size);
        *cache = (struct cell_cache){0};
    }
}

bool filch_cells_end_burst(void)
{
    STORE(census.last_demand, 0, relaxed);
    return is_worth_trimming();
}

/* Moves cells to their own pages' lists. Several magazines at once, so that their misses overlap.
 */
static void sort_by_page(ck_stack_entry_t *entry, struct pages **touched)
{
    while (entry) {
        struct cell *cursors[2 * CELLS_AHEAD] = {0};
        for (size_t i = 0; entry && i < 2 * CELLS_AHEAD; i++) {
            cursors[i] = magazine_of(entry);
            entry = ck_pr_load_ptr(&entry->next);
            FETCH_SUB(census.in_depot, cursors[i]->count, relaxed);
        }
        for (size_t step = 0; step < 2 * CELLS_AHEAD * MAGAZINE_CELLS; step++) {
            struct cell *cell = cursors[step % (2 * CELLS_AHEAD)];
            if (!cell)
                continue;
            __builtin_prefetch(cursors[step % (2 * CELLS_AHEAD)] = cell->next, 1);
            struct page *page = page_of(cell);
            if (page->found++ == 0)
                pages_push(touched, &page->pages);
            cell->next = page->free;
            page->free = cell;
        }
    }
}

static void find_free_pages(enum cell_size size, struct pages **free_pages)
{
    struct pages *touched = NULL;
    for (struct stripe *stripe = stripes; stripe < stripes + STRIPES; stripe++) {
        if (!lock_try(&stripe->popping))
            continue;
        ck_stack_entry_t *magazines = ck_stack_batch_pop_upmc(&stripe->magazines[size]);
        lock_release(&stripe->popping);
        sort_by_page(magazines, &touched);
    }

    struct loader loader = {0};
    while (touched) {
        struct page *page = (struct page *)touched;
        touched = touched->next;
        if (page->found == cells_per_page(size)) {
            pages_push(free_pages, &page->pages);
            FETCH_SUB(census.mapped, cells_per_page(size), relaxed);
            continue;
        }
        for (struct cell *cell = page->free, *next; cell; cell = next) {
            next = cell->next;
            load(&loader, cell, size);
        }
        page->found = 0;
        page->free = NULL;
    }
    if (loader.cells)
        deposit(loader.cells, loader.count, size);
}

void filch_cells_trim(void)
{
    if (!lock_try(&census.trimming))
        return;
    struct pages *free_pages = NULL;
    for (enum cell_size size = 0; size < CELL_SIZES; size++)
        find_free_pages(size, &free_pages);
    STORE(census.used_at_trim, cells_in_use(), relaxed);
    lock_release(&census.trimming);

    if (free_pages)
        filch_peek_wait_out();
    filch_pages_unmap(free_pages);
}

void filch_cells_after_fork(void)
{
    /* A trim that was cut short has left counts on its pages, so its lock stays held for good. */
    for (struct stripe *stripe = stripes; stripe < stripes + STRIPES; stripe++)
        lock_release(&stripe->popping);
}
