/* filch_simulate, and its report of a failure. */
#include "base/memory.h"
#include "filch/sim.h"
#include "observe/text.h"
#include "os/clock.h"
#include "pool/process.h"
#include "sim/calls.h"
#include "sim/world.h"
#include "tasks/group.h"

#include <inttypes.h>
#include <sched.h>

/* Not zero, which the library takes for "not yet". */
#define START_TIME SECOND

enum {
    USUAL_CPUS = 4
};

struct run {
    struct world world;
    filch_run_fn *test;
    void *arg;
    ck_stack_entry_t among_failed;
};

static ck_stack_t failed_runs; /* only so that leak checkers can reach what they hold */

filch_pool *filch_sim_own_pool(filch_pool *pool)
{
    return pool && filch_process_owns(pool) ? pool : NULL;
}

filch_group *filch_sim_own_group(filch_group *group)
{
    return group && filch_process_owns(group->pool) ? group : NULL;
}

filch_pool *const *filch_sim_own_pools(filch_pool *const *pools, size_t count)
{
    for (size_t i = 0; pools && i < count; i++)
        if (!filch_sim_own_pool(pools[i]))
            return NULL;
    return pools;
}

/* ---- The test's thread ---- */

/* Passing the baton to another core takes several times as long. Later threads inherit this. */
static void stay_on_this_cpu(void)
{
    int cpu = sched_getcpu();
    cpu_set_t *set = cpu < 0 ? NULL : CPU_ALLOC(cpu + 1);
    if (!set)
        return;
    CPU_ZERO_S(CPU_ALLOC_SIZE(cpu + 1), set);
    CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), set);
    sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), set);
    CPU_FREE(set);
}

static void end_if_owned(filch_pool *pool, void *world)
{
    if (pool->life_cycle.is_shared)
        return;
    filch_sim_end(world, FILCH_EINVAL);
    filch_sim_reschedule(filch_sim_self); /* for good, so the report finds no count half moved */
}

/* The test's frame is gone, so no step comes between it and the check of the pools that it left. */
static void check_pools(void *world)
{
    for (;;) {
        filch_sim_join_detached(world);
        filch_visit_pools(end_if_owned, world);
        filch_pool *shared = filch_shared_pool_if_any();
        if (!shared)
            return;
        filch_shared_pool_destroy(shared);
    }
}

static void *run_test(void *arg)
{
    struct run *run = arg;
    stay_on_this_cpu();
    pthread_cleanup_push(check_pools, &run->world);
    run->test(run->arg);
    pthread_cleanup_pop(true);
    return NULL;
}

/* ---- The report ---- */

static void write_snapshot(filch_pool *pool, void *stream)
{
    /* Whoever has these will never run again. */
    lock_release(&pool->sched.contexts.lock);
    for (int i = 0; i < SHARDS; i++)
        shard_unlock(&pool->held.shards[i]);
    filch_pool_write_snapshot(pool, stream);
}

static void report(struct world *world, const filch_simulation *simulation)
{
    fprintf(simulation->report, "simulation with seed %" PRIu64 " and %u CPUs failed after ",
            simulation->seed, world->cpus);
    filch_write_decimal(simulation->report, (world->now - START_TIME) / MICROSECOND, 6);
    fprintf(simulation->report, " s: %s\n",
            world->verdict == FILCH_EDEADLK     ? "deadlock: every thread waits, with no deadline"
            : world->verdict == FILCH_ETIMEDOUT ? "the time limit has passed"
                                                : "the test has left a pool");
    filch_sim_self = &world->host;
    filch_visit_pools(write_snapshot, simulation->report);
    filch_sim_self = NULL;
    fflush(simulation->report);
}

/* ---- The call ---- */

static void set_up(struct world *world, const filch_simulation *simulation)
{
    policy_init(&world->policy, simulation->seed);
    world->host.world = world;
    world->now = START_TIME;
    world->time_limit =
        simulation->time_limit ? time_add(START_TIME, simulation->time_limit) : NEVER;
    world->next_deadline = NEVER;
    world->cpus = simulation->cpus ? simulation->cpus : USUAL_CPUS;
    world->has_heavy_fence = policy_draw(&world->policy, 4) != 0;
}

static bool is_valid(const filch_simulation *simulation)
{
    const uint64_t *reserved = simulation->reserved;
    return simulation->time_limit >= 0 && !(reserved[0] | reserved[1] | reserved[2] | reserved[3]);
}

/* The declarations are hidden in this build; see wrap_calls.py. */
__attribute__((visibility("default"))) filch_status
filch_simulate(const filch_simulation *simulation, filch_run_fn *test, void *arg)
{
    const filch_simulation settings = simulation ? *simulation : (filch_simulation){0};
    if (!test || filch_sim_self || !is_valid(&settings))
        return FILCH_EINVAL;
    struct run *run = memory_zeroed(sizeof *run);
    if (!run)
        return FILCH_ENOMEM;
    struct world *world = &run->world;
    set_up(world, &settings);
    run->test = test;
    run->arg = arg;

    struct sim_thread *first = filch_sim_spawn(world, &(struct thread_factory){0}, run_test, run);
    if (!first) {
        memory_free(run);
        return FILCH_ETHREAD;
    }
    filch_sim_reschedule(&world->host);

    filch_status verdict = world->verdict;
    if (first->standing == ENDED)
        filch_thread_join(first->id);
    for (size_t i = 0; i < QUARANTINE_SLOTS; i++)
        memory_free(world->quarantine[i]);
    if (!verdict) {
        memory_free(first);
        memory_free(run);
        return FILCH_OK;
    }
    annotate_acquire(world);
    if (settings.report)
        report(world, &settings);
    stack_push(&failed_runs, &run->among_failed);
    return verdict;
}
