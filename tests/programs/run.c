/* One run of a program, from making its pools to accounting for every task. */
#include "programs/actor.h"
#include "programs/machine.h"

#include <filch/sim.h>

struct run {
    const struct op *machine;
    uint64_t schedule, digest;
};

static struct group_model *shared_group;

static void *drive(void *op)
{
    actor_run((struct actor){.role = AS_THREAD, .view.group = shared_group},
              ((const struct op *)op)->body);
    return NULL;
}

static void open_pools(void)
{
    static const struct op default_pool = {.kind = OP_pool};
    const struct op *ops[MOST_POOLS] = {&default_pool};
    for (const struct op *op = model.machine->body; op; op = op->next)
        if (op->kind == OP_pool)
            ops[model.pool_count++] = op;
    model.pool_count += model.pool_count == 0;
    EACH_POOL(pool)
        pool_open(pool, ops[pool - model.pools]);
}

static void run_threads(void)
{
    pthread_t threads[MOST_DRIVERS];
    size_t count = 0;
    for (struct op *op = model.machine->other; op; op = op->next)
        if (op->kind == OP_thread)
            threads[count++] = machine_spawn(drive, op);
    while (count > 0)
        machine_join(threads[--count]);
}

/* On a thread of its own, so that all which the library keeps for a thread is given back. */
static void *direct(void *unused)
{
    (void)unused;
    open_pools();
    shared_group = model.machine->has_group ? group_open(model.pools, model.machine) : NULL;
    run_threads();
    if (shared_group)
        group_close(&(struct actor){.role = AS_THREAD}, shared_group);
    EACH_POOL(pool)
        pool_close(pool);
    EACH_POOL(pool)
        pool_await_end(pool);
    promises_finish();
    /* Threads that were unwound never gave back what they had borrowed. */
    EACH_RECORD(record) {
        record->borrowers = 0;
        record_let_go(record);
    }
    return NULL;
}

static void simulate(void *arg)
{
    struct run *run = arg;
    machine_start(run->machine, run->schedule);
    model.began_at = machine_now();
    machine_join(machine_spawn(direct, NULL));
    model_check_fates();
    run->digest = machine_stop();
}

uint64_t program_run(const struct program *program, uint64_t schedule, FILE *trace)
{
    struct run run = {.machine = program->machine, .schedule = schedule};
    model =
        (struct model){.machine = program->machine, .trace = trace, .has_spares = true, .rests = 1};
    filch_simulation simulation = {.seed = schedule,
                                   .cpus = (unsigned)program->machine->cpus,
                                   .report = stderr,
                                   .time_limit = FILCH_SEC(100000)};
    filch_status status = filch_simulate(&simulation, simulate, &run);
    REQUIRE(status != FILCH_EDEADLK);
    REQUIRE(status == FILCH_OK);
    return run.digest;
}
