/* The tour, with each request for memory, a thread or a descriptor refused in turn. */
#include "faults/inject.h"
#include "host/tour.h"

#include <criterion/criterion.h>
#include <stdio.h>

static void begin(void)
{
    tour_excuse = inject_explains;
    tour_create_thread = __real_pthread_create;
}

TestSuite(shortages, .init = begin, .timeout = 5 * KIT_TIMEOUT);

/* Returns how many requests were refused. */
static unsigned visit(const struct tour_stop *stop, enum tour_kind kind, enum resource resource,
                      unsigned first, int64_t duration)
{
    snprintf(tour_circumstances, sizeof tour_circumstances, "resource %d, from %u, for %lld ns",
             resource, first, (long long)duration);
    inject_shortage(resource, first, duration);
    tour_visit(stop, kind);
    unsigned refused = inject_end_shortage();
    for (enum resource held = 0; held < RESOURCES; held++)
        if (inject_outstanding(held) != 0)
            check_fail(KIT_HERE, (const char *[]){"leaked memory", "leaked a thread",
                                                  "leaked a descriptor"}[held]);
    return refused;
}

static void refuse_in_turn(enum resource resource, bool lasting)
{
    unsigned visits = 0;
    bool is_brief = kit_instrumented() && !kit_long();
    for (const struct tour_stop *stop = tour_stops; stop->name; stop++) {
        if (is_brief && stop->is_large)
            continue;
        int64_t duration = !lasting ? 0 : stop->waits_out_shortages ? FILCH_MS(3) : FILCH_SEC(1000);
        enum tour_kind last = is_brief ? TOUR_DEFAULT : stop->last_kind;
        for (enum tour_kind kind = 0; kind <= last; kind++)
            for (unsigned first = 0; visit(stop, kind, resource, first, duration); first++)
                visits++;
    }
    cr_assert_gt(visits, 0);
    cr_log_info("%u visits met a refusal", visits);
}

Test(shortages, one_allocation_fails)
{
    refuse_in_turn(MEMORY, false);
}

Test(shortages, memory_runs_out)
{
    refuse_in_turn(MEMORY, true);
}

Test(shortages, one_thread_cannot_start)
{
    refuse_in_turn(THREADS, false);
}

Test(shortages, threads_run_out)
{
    refuse_in_turn(THREADS, true);
}

Test(shortages, one_descriptor_is_refused)
{
    refuse_in_turn(DESCRIPTORS, false);
}

Test(shortages, descriptors_run_out)
{
    refuse_in_turn(DESCRIPTORS, true);
}

/* Setting up, which a process does once, is tried again after a failure. */
Test(shortages, a_first_pool_that_found_no_memory_is_not_the_last)
{
    filch_pool *pool;
    inject_shortage(MEMORY, 0, FILCH_SEC(1000));
    cr_assert_eq(filch_pool_create_single(&pool), FILCH_ENOMEM);
    inject_end_shortage();
    cr_assert_eq(filch_pool_create_single(&pool), FILCH_OK);

    kit_latch ran = {0};
    inject_shortage(MEMORY, 0, FILCH_SEC(1000));
    cr_assert_eq(filch_execute(pool, kit_arrive, &ran), FILCH_ENOMEM);
    inject_end_shortage();
    cr_assert_eq(filch_execute(pool, kit_arrive, &ran), FILCH_OK);
    cr_assert_eq(filch_pool_destroy(pool), FILCH_OK);
    cr_assert_eq(kit_arrivals(&ran), 1);
}
