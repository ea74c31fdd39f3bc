/* The seam's calls: the simulation's inside one, and the real ones outside. */
#include "atomics/assert.h"
#include "base/memory.h"
#include "base/rcu.h"
#include "base/spin.h"
#include "os/cpus.h"
#include "os/membarrier.h"
#include "os/pages.h"
#include "os/process_local.h"
#include "sim/world.h"

NATIVE(backoff);
NATIVE(clock_coarse);
NATIVE(clock_now);
NATIVE(cpus_available_to);
NATIVE(futex_wait);
NATIVE(futex_wake);
NATIVE(heavy_fence);
NATIVE(heavy_fence_cost);
NATIVE(heavy_fence_usable);
NATIVE(mutex_lock);
NATIVE(pages_map);
NATIVE(pages_map_aligned);
NATIVE(pages_map_eager);
NATIVE(pages_unmap);
NATIVE(rcu_enter);
NATIVE(rcu_leave);
NATIVE(rcu_synchronize);
NATIVE(rcu_usable);
NATIVE(spin_step);
NATIVE(yield);

enum {
    YIELDING_ROUNDS = 2
};

/* ---- The machine ---- */

int64_t filch_clock_now(void)
{
    return filch_sim_self ? filch_sim_self->world->now : filch_native_clock_now();
}

int64_t filch_clock_coarse(void)
{
    return filch_sim_self ? filch_clock_now() / MILLISECOND * MILLISECOND
                          : filch_native_clock_coarse();
}

unsigned filch_cpus_available_to(const struct traits *thread)
{
    return filch_sim_self ? filch_sim_self->world->cpus : filch_native_cpus_available_to(thread);
}

void *filch_sim_local(void *variable, size_t bytes)
{
    if (!filch_sim_self)
        return variable;
    struct world *world = filch_sim_self->world;
    struct local *local = world->locals;
    while (local->variable && local->variable != variable)
        local++;
    if (!local->variable) {
        char *copy = world->local_room + world->local_bytes;
        copy += -(uintptr_t)copy % CK_MD_CACHELINE;
        world->local_bytes = (size_t)(copy + bytes - world->local_room);
        ASSERT(local + 1 < world->locals + MOST_LOCALS && world->local_bytes <= LOCAL_BYTES);
        *local = (struct local){variable, copy};
    }
    return local->copy;
}

/* ---- Pages. A failure leaves tasks in queues, where LeakSanitizer would not look. ---- */

void __lsan_register_root_region(const void *start, size_t bytes)
    __attribute__((weak, visibility("default")));
void __lsan_unregister_root_region(const void *start, size_t bytes)
    __attribute__((weak, visibility("default")));

static struct pages *show_to_leak_checker(struct pages *pages)
{
    if (pages && __lsan_register_root_region)
        __lsan_register_root_region(pages, pages->bytes);
    return pages;
}

struct pages *filch_pages_map(size_t bytes)
{
    return show_to_leak_checker(filch_native_pages_map(bytes));
}

struct pages *filch_pages_map_eager(size_t bytes)
{
    return show_to_leak_checker(filch_native_pages_map_eager(bytes));
}

struct pages *filch_pages_map_aligned(size_t bytes)
{
    return show_to_leak_checker(filch_native_pages_map_aligned(bytes));
}

void filch_pages_unmap(struct pages *list)
{
    for (struct pages *pages = list; pages && __lsan_unregister_root_region; pages = pages->next)
        __lsan_unregister_root_region(pages, pages->bytes);
    filch_native_pages_unmap(list);
}

void __asan_init(void) __attribute__((weak, visibility("default")));

/*
 * A wake-up may come for a record that has been freed. If malloc had used its address again, which
 * differs from run to run, that would reach another's waiter. AddressSanitizer has its own delay.
 */
void *filch_sim_quarantine(void *memory)
{
    if (!filch_sim_self || !memory || __asan_init)
        return memory;
    struct world *world = filch_sim_self->world;
    void **slot = &world->quarantine[world->quarantined++ % QUARANTINE_SLOTS];
    void *oldest = *slot;
    annotate_acquire(memory);
    *slot = memory_announce(memory);
    return oldest;
}

/* ---- Giving way ---- */

bool filch_futex_wait(ATOMIC(uint32_t) * word, uint32_t expected, int64_t deadline)
{
    return filch_sim_self ? filch_sim_wait(filch_sim_self, word, expected, deadline)
                          : filch_native_futex_wait(word, expected, deadline);
}

void filch_futex_wake(ATOMIC(uint32_t) * word)
{
    if (!filch_sim_self) {
        filch_native_futex_wake(word);
        return;
    }
    filch_sim_wake(filch_sim_self->world);
    filch_sim_offer_baton(filch_sim_self);
}

void filch_yield(void)
{
    if (filch_sim_self)
        filch_sim_yield(filch_sim_self);
    else
        filch_native_yield();
}

/* Polling lets the clock jump, and shows threads that back off for each other to be a deadlock. */
void filch_backoff(unsigned *round)
{
    if (!filch_sim_self)
        filch_native_backoff(round);
    else if (++*round <= YIELDING_ROUNDS || filch_sim_self->world->is_over)
        filch_sim_yield(filch_sim_self);
    else
        filch_sim_poll(filch_sim_self);
}

void filch_mutex_lock(pthread_mutex_t *mutex)
{
    if (!filch_sim_self) {
        filch_native_mutex_lock(mutex);
        return;
    }
    filch_sim_step();
    for (unsigned round = 0; pthread_mutex_trylock(mutex) != 0;)
        filch_backoff(&round);
}

/* A spin takes no virtual time, so it is a few looks. */
bool filch_spin_step(struct spin *spin)
{
    if (!filch_sim_self)
        return filch_native_spin_step(spin);
    int64_t choice = spin->limit > 0 ? policy_draw(&filch_sim_self->world->policy, 4) : 0;
    if (choice == 3 && policy_preempts(&filch_sim_self->world->policy))
        filch_yield();
    return choice >= 2;
}

/* ---- Fences, which order nothing that the baton does not ---- */

bool filch_heavy_fence_usable(void)
{
    return filch_sim_self ? filch_sim_self->world->has_heavy_fence
                          : filch_native_heavy_fence_usable();
}

void filch_heavy_fence(void)
{
    if (filch_sim_self)
        filch_sim_step();
    else
        filch_native_heavy_fence();
}

int64_t filch_heavy_fence_cost(void)
{
    return filch_sim_self ? MICROSECOND : filch_native_heavy_fence_cost();
}

/* ---- RCU. liburcu would wait for a stopped reader without passing the baton. ---- */

void filch_rcu_enter(void)
{
    if (filch_sim_self)
        filch_sim_self->is_in_read_section = true;
    else
        filch_native_rcu_enter();
}

void filch_rcu_leave(void)
{
    if (filch_sim_self)
        filch_sim_self->is_in_read_section = false;
    else
        filch_native_rcu_leave();
}

static bool has_readers(struct world *world)
{
    LIST_EACH(link, &world->threads)
        if (CONTAINER_OF(link, struct sim_thread, link)->is_in_read_section)
            return true;
    return false;
}

void filch_rcu_synchronize(void)
{
    if (!filch_sim_self)
        filch_native_rcu_synchronize();
    for (unsigned round = 0; filch_sim_self && has_readers(filch_sim_self->world);)
        filch_backoff(&round);
}

bool filch_rcu_usable(void)
{
    return filch_sim_self || filch_native_rcu_usable();
}
