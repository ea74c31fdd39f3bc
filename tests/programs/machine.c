/* The linker sends the library's calls of the __wrap_ functions here. */
#include "programs/machine.h"

#include "base/memory.h"
#include "os/clock.h"
#include "programs/model.h"
#include "sim/world.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST_STEPS = 3000000, /* hundreds of times the usual, so a livelock */
    SMALL_BYTES = 512,
    STACK_BYTES = 1 << 20
};

static struct machine {
    const struct op *op;
    struct world *world;
    kit_rng rng;
    long steps, next_stall;
    unsigned stalled_threads;
    bool is_counting;
    long mapped_bytes;
    atomic_long allocations, small_allocations; /* a new thread frees one before it has the baton */
} machine;

static bool one_in(int64_t odds)
{
    return odds > 0 && kit_random(&machine.rng, (uint64_t)odds) == 0;
}

static void plan_stall(void)
{
    int64_t gap = machine.op->stalls;
    machine.next_stall =
        gap ? machine.steps + 1 + (long)kit_random(&machine.rng, 2 * (uint64_t)gap) : -1;
}

void machine_start(const struct op *op, uint64_t seed)
{
    machine = (struct machine){.op = op, .world = filch_sim_self->world, .rng = {seed}};
    machine.is_counting = true;
    plan_stall();
    machine.world->before_jump = model_check_rest;
}

uint64_t machine_stop(void)
{
    struct world *world = machine.world;
    filch_sim_join_detached(world); /* those that ended released pools */
    REQUIRE(machine.allocations == 0 && machine.mapped_bytes == 0);
    world->before_jump = NULL;
    machine.is_counting = false;
    return world->policy.random ^ (uint64_t)world->now ^ (uint64_t)machine.steps << 32;
}

/* ---- Time and threads ---- */

int64_t machine_now(void)
{
    return machine.world->now;
}

void machine_wake(atomic_uint *word)
{
    (void)word;
    filch_sim_wake(machine.world);
}

void machine_wait(atomic_uint *word, unsigned value)
{
    while (*word == value)
        filch_sim_wait(filch_sim_self, word, value, NEVER);
}

/* The clock stands still while a thread can run, so only a stall lets a deadline pass it by. */
void machine_step(void);
void machine_step(void)
{
    if (!filch_sim_self || machine.world->is_over) {
        filch_sim_step();
        return;
    }
    REQUIRE(++machine.steps < MOST_STEPS);
    if (machine.steps == machine.next_stall) {
        plan_stall();
        int64_t time = (int64_t)kit_random(&machine.rng, (uint64_t)machine.op->time + 1);
        machine.stalled_threads++;
        static atomic_uint never_changes;
        filch_sim_wait(filch_sim_self, &never_changes, 0, machine_now() + time);
        machine.stalled_threads--;
    }
    filch_sim_step();
}

bool machine_has_stalled_thread(void)
{
    return machine.stalled_threads > 0;
}

pthread_t machine_spawn(void *(*start)(void *), void *arg)
{
    pthread_t thread;
    while (!filch_thread_start(&(struct thread_factory){.stack_size = STACK_BYTES}, &thread, start,
                               arg))
        REQUIRE(machine.op->allocations_fail);
    return thread;
}

void machine_join(pthread_t thread)
{
    filch_thread_join(thread);
}

int machine_create_thread(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                          void *(*start)(void *), void *arg)
{
    (void)ctx;
    /* Never all of them, or the program would hang through no fault of the library's. */
    int64_t odds = machine.op->threads_fail == 1 ? 2 : machine.op->threads_fail;
    return one_in(odds) ? EAGAIN : pthread_create(thread, attr, start, arg);
}

__typeof__(filch_thread_stack_is_low) __real_filch_thread_stack_is_low,
    __wrap_filch_thread_stack_is_low;

bool __wrap_filch_thread_stack_is_low(void)
{
    return one_in(machine.op->stack_is_low) || __real_filch_thread_stack_is_low();
}

/* ---- Memory ---- */

__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(realloc) __real_realloc, __wrap_realloc;
__typeof__(aligned_alloc) __real_aligned_alloc, __wrap_aligned_alloc;
__typeof__(strdup) __real_strdup, __wrap_strdup;
__typeof__(free) __real_free, __wrap_free;
__typeof__(filch_sim_quarantine) __real_filch_sim_quarantine, __wrap_filch_sim_quarantine;
__typeof__(mmap) __real_mmap64, __wrap_mmap64;
__typeof__(munmap) __real_munmap, __wrap_munmap;

long machine_small_allocations(void)
{
    return machine.small_allocations;
}

static bool is_short(void)
{
    int64_t odds = filch_sim_self && !machine.world->is_over ? machine.op->allocations_fail : 0;
    return one_in(odds == 1 ? 2 : odds);
}

static void *count(void *memory, int change)
{
    if (memory && machine.is_counting) {
        machine.allocations += change;
        machine.small_allocations += malloc_usable_size(memory) <= SMALL_BYTES ? change : 0;
    }
    return memory;
}

void *__wrap_malloc(size_t bytes)
{
    return is_short() ? NULL : count(__real_malloc(bytes), 1);
}

void *__wrap_calloc(size_t items, size_t bytes)
{
    return is_short() ? NULL : count(__real_calloc(items, bytes), 1);
}

void *__wrap_realloc(void *memory, size_t bytes)
{
    return is_short() ? NULL : count(__real_realloc(count(memory, -1), bytes), 1);
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes)
{
    return is_short() ? NULL : count(__real_aligned_alloc(alignment, bytes), 1);
}

char *__wrap_strdup(const char *text)
{
    return is_short() ? NULL : count(__real_strdup(text), 1);
}

/* What comes out of the quarantine was counted as it went in. */
static _Thread_local void *released;

void *__wrap_filch_sim_quarantine(void *memory)
{
    return released = __real_filch_sim_quarantine(count(memory, -1));
}

void __wrap_free(void *memory)
{
    __real_free(memory == released ? memory : count(memory, -1));
    released = NULL;
}

void *__wrap_mmap64(void *at, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    if (is_short())
        return MAP_FAILED;
    machine.mapped_bytes += filch_sim_self ? (long)bytes : 0;
    return __real_mmap64(at, bytes, protection, flags, fd, offset);
}

int __wrap_munmap(void *at, size_t bytes)
{
    machine.mapped_bytes -= filch_sim_self ? (long)bytes : 0;
    return __real_munmap(at, bytes);
}
