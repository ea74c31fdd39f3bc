/* The small parts that the protocols are built of. */
#include "atomics/lock.h"
#include "atomics/parker.h"
#include "atomics/table.h"
#include "model.h"

SHARED struct lock lock;
SHARED uint64_t guarded;

static void count_under_lock(unsigned self)
{
    (void)self;
    lock_acquire(&lock);
    guarded++;
    lock_release(&lock);
}

static void check_count(void)
{
    CHECK(guarded == 3);
}

MODEL(lock_excludes, .threads = {count_under_lock, count_under_lock, count_under_lock},
      .after = check_count, .preemptions = 2)

SHARED struct parker parker;
SHARED ATOMIC(bool) causes[MODEL_THREADS];

static void park_for_both(unsigned self)
{
    (void)self;
    while (!LOAD(causes[1], relaxed) || !LOAD(causes[2], relaxed))
        CHECK(parker_park(&parker, INT64_MAX));
}

static void unpark(unsigned self)
{
    STORE(causes[self], true, relaxed);
    parker_unpark(&parker);
}

MODEL(parker_loses_no_notice, .threads = {park_for_both, unpark, unpark}, .preemptions = 4)

enum {
    ENTRIES = 2
};

static const unsigned indexes[ENTRIES] = {0, TABLE_FIRST};
SHARED struct table table;
SHARED uint64_t entries[ENTRIES];

static void set_entries(unsigned self)
{
    (void)self;
    for (unsigned i = 0; i < ENTRIES; i++) {
        CHECK(table_reserve(&table, indexes[i]));
        entries[i] = 1;
        table_set(&table, indexes[i], &entries[i]);
    }
}

static void get_entries(unsigned self)
{
    (void)self;
    for (unsigned i = 0; i < ENTRIES; i++) {
        bool is_covered = table_extent(&table) > indexes[i];
        uint64_t *entry = table_get(&table, indexes[i]);
        CHECK(entry ? entry == &entries[i] && *entry == 1 : !is_covered);
    }
}

static void destroy_table(void)
{
    table_destroy(&table);
}

MODEL(table_set_against_get, .threads = {set_entries, get_entries}, .after = destroy_table,
      .preemptions = EXHAUSTIVE)

static void set_two_entries(void)
{
    for (unsigned i = 0; i < 2; i++)
        table_set(&table, i, &entries[i]);
}

static void remove_first_and_add(unsigned self)
{
    (void)self;
    table_remove(&table, 0);
    CHECK(table_reserve(&table, 1));
    table_set(&table, 1, &entries[0]);
}

static void walk_downwards(unsigned self)
{
    (void)self;
    bool has_met = false;
    for (unsigned i = table_extent(&table); i-- > 0;)
        has_met |= table_get(&table, i) == &entries[1];
    CHECK(has_met);
}

MODEL(table_remove_against_walk, .before = set_two_entries,
      .threads = {remove_first_and_add, walk_downwards}, .after = destroy_table,
      .preemptions = EXHAUSTIVE)
