/* A pool's hooks, its life cycle, and the actions that change it. */
#include "programs/actor.h"
#include "programs/machine.h"

enum {
    STACK_BYTES = 1 << 20
};

/* ---- Hooks. Each runs its block the first few times. ---- */

static const struct op *find_hook(const struct pool_model *pool, enum hook hook)
{
    const struct op *op = pool->op->body;
    while (op && (op->kind != OP_hook || op->hook != hook))
        op = op->next;
    return op;
}

static void run_hook(struct pool_model *pool, enum hook hook)
{
    const struct op *op = find_hook(pool, hook);
    if (op && pool->hook_calls[hook]++ <= op->count)
        actor_run((struct actor){.role = AS_HOOK}, op->body);
}

static void worker_starts(void *ctx, unsigned index)
{
    struct pool_model *pool = worker_of = ctx;
    REQUIRE(index < pool->most_workers + pool->config.max_spares);
    REQUIRE(!pool->has_index[index] && !pool->terminations);
    pool->has_index[index] = true;
    run_hook(pool, HOOK_WORKER_START);
}

static void worker_stops(void *ctx, unsigned index)
{
    struct pool_model *pool = ctx;
    if (!is_unwinding) /* then it counts as a worker until it has been replaced */
        worker_of = NULL;
    run_hook(pool, HOOK_WORKER_STOP);
    REQUIRE(pool->has_index[index]);
    pool->has_index[index] = false;
}

static void before(void *pool, const filch_task_info *task)
{
    REQUIRE(!record_of(task->arg)->is_running && worker_of == pool);
    run_hook(pool, HOOK_BEFORE);
}

static void after(void *pool, const filch_task_info *task, int error)
{
    const struct record *record = record_of(task->arg);
    REQUIRE(!record->is_running && record->starts);
    REQUIRE(error == (record->has_ended_thread ? -1 : record->has_failed * TASK_ERROR));
    run_hook(pool, HOOK_AFTER);
}

static void dropped(void *pool, filch_run_fn *run, void *arg)
{
    (void)run;
    record_noticed(record_of(arg));
    run_hook(pool, HOOK_DROPPED);
}

static void check_last_stats(const struct pool_model *pool)
{
    filch_stats stats;
    filch_pool_stats(pool->pool, &stats);
    REQUIRE(stats.queued_low == 0 && stats.queued_high == 0);
    REQUIRE(stats.largest <= pool->most_workers + pool->most_waits + pool->stalled_waits);
    REQUIRE(stats.largest <= pool->most_workers + pool->config.max_spares);
    REQUIRE(!model.machine->most_workers || stats.largest <= model.machine->most_workers);
}

static void terminated(void *ctx)
{
    struct pool_model *pool = ctx;
    REQUIRE(pool->may_be_shut_down && pool->terminations++ == 0);
    for (size_t i = 0; i < MOST_INDEXES; i++)
        REQUIRE(!pool->has_index[i]);
    check_last_stats(pool);
    run_hook(pool, HOOK_TERMINATED);
}

static filch_status reject(void *ctx, filch_run_fn *run, void *arg)
{
    static _Thread_local bool is_forwarding;
    struct pool_model *pool = ctx, *other = &model.pools[pool == model.pools];
    run_hook(pool, HOOK_REJECT);
    if (!pool->may_forward) {
        is_in_rejection_hook = true;
        run(arg);
        is_in_rejection_hook = false;
        return FILCH_OK;
    }
    if (is_forwarding || other->may_block || other->is_closing)
        return FILCH_EFULL;
    is_forwarding = true;
    other->users++;
    filch_status status = filch_execute(other->pool, run, arg);
    if (--other->users == 0)
        machine_wake(&other->users);
    is_forwarding = false;
    return status;
}

/* ---- Settings ---- */

static filch_reject policy_for(const struct op *op, filch_queue queue)
{
    return op->reject == FILCH_REJECT_DISCARD_OLDEST && queue == FILCH_QUEUE_HANDOFF
               ? FILCH_REJECT_BLOCK
               : (filch_reject)op->reject;
}

/* Over the whole program, so that no submission meets a policy that it had not allowed for. */
static void allow_policies(struct pool_model *pool, const struct op *op)
{
    bool is_limited = pool->config.queue_capacity || pool->config.queue == FILCH_QUEUE_HANDOFF;
    for (; op; op = op->next) {
        allow_policies(pool, op->body);
        allow_policies(pool, op->other);
        if (op != pool->op && op->kind != OP_tune)
            continue;
        filch_reject policy = policy_for(op, pool->config.queue);
        pool->may_block |= policy == FILCH_REJECT_BLOCK;
        if (!is_limited)
            continue;
        pool->may_discard |=
            policy == FILCH_REJECT_DISCARD || policy == FILCH_REJECT_DISCARD_OLDEST;
        pool->may_run_in_caller |=
            policy == FILCH_REJECT_CALLER_RUNS || policy >= FILCH_REJECT_BLOCK;
        pool->may_forward |=
            policy == FILCH_REJECT_CUSTOM && pool->op->forwards && model.pool_count > 1;
    }
    model.may_forward |= pool->may_forward;
}

static void allow_size(struct pool_model *pool, unsigned core, unsigned max)
{
    if (!pool->most_workers || core < pool->least_core)
        pool->least_core = core;
    if (max > pool->most_workers)
        pool->most_workers = max;
}

void pool_open(struct pool_model *pool, const struct op *op)
{
    pool->op = op;
    bool has_task_hooks = find_hook(pool, HOOK_BEFORE) || find_hook(pool, HOOK_AFTER);
    filch_config config = {.core_workers = (unsigned)op->core,
                           .max_workers = (unsigned)(op->core + op->extra),
                           .keep_alive = op->keep_alive,
                           .core_timeout = op->core_timeout,
                           .queue = (filch_queue)op->queue,
                           .queue_capacity =
                               op->queue == FILCH_QUEUE_FIFO ? (size_t)op->capacity : 0,
                           .growth = (filch_growth)op->growth,
                           .reject = policy_for(op, (filch_queue)op->queue),
                           .timers_on_shutdown = (filch_timers_on_shutdown)op->timers,
                           .max_spares = (unsigned)op->spares,
                           .spin = op->no_spin ? FILCH_NO_SPIN : 0,
                           .stack_size = STACK_BYTES,
                           .hooks = {.ctx = pool,
                                     .create_thread = machine_create_thread,
                                     .worker_start = worker_starts,
                                     .worker_stop = worker_stops,
                                     .before = has_task_hooks ? before : NULL,
                                     .after = has_task_hooks ? after : NULL,
                                     .dropped = op->no_notices ? NULL : dropped,
                                     .reject = reject,
                                     .terminated = terminated}};
    while (filch_pool_create(&config, &pool->pool))
        REQUIRE(model.machine->allocations_fail && !filch_config_check(&config));
    filch_pool_config(pool->pool, &pool->config);
    allow_size(pool, pool->config.core_workers, pool->config.max_workers);
    allow_policies(pool, model.machine);
    if (op->spares || (pool->config.queue == FILCH_QUEUE_FIFO && pool->config.max_workers == 1))
        model.has_spares = false;
}

/* ---- Its end ---- */

static void shut_down(struct pool_model *pool, bool now)
{
    pool->may_be_shut_down = true;
    pool->may_be_stopped |= now;
    if (now)
        filch_pool_shutdown_now(pool->pool);
    else
        filch_pool_shutdown(pool->pool);
    pool->is_shut_down = true;
    pool->is_stopped |= now;
}

static void check_counts(const struct pool_model *pool)
{
    filch_stats stats;
    filch_pool_stats(pool->pool, &stats);
    REQUIRE(stats.workers == 0 && stats.active == 0 && stats.queued == 0 && stats.scheduled == 0);
    REQUIRE(stats.accepted + pool->repeats == stats.completed + stats.dropped);
}

static void note_gone(void *arg)
{
    struct pool_model *pool = arg;
    REQUIRE(!pool->is_gone && pool->terminations == 1);
    for (const struct actor *actor = actors; actor; actor = actor->next)
        REQUIRE(actor->worker_of != pool);
    pool->pool = NULL;
    pool->is_gone = true;
    machine_wake(&pool->is_gone);
}

void pool_await_end(struct pool_model *pool)
{
    machine_wait(&pool->is_gone, false);
}

void pool_close(struct pool_model *pool)
{
    bool shuts_down = pool->op->ending >= BY_SHUTDOWN;
    if (shuts_down) {
        shut_down(pool, pool->op->ending == BY_SHUTDOWN_NOW);
        REQUIRE(filch_pool_await_termination(pool->pool, FILCH_FOREVER) == FILCH_OK);
        REQUIRE(pool->terminations == 1);
    } else if (model.pool_count > 1) { /* or its tasks would mostly find the other one closing */
        REQUIRE(filch_pool_wait_idle(pool->pool, FILCH_FOREVER) == FILCH_OK);
    }
    pool->is_closing = true;
    while (pool->users > 0)
        machine_wait(&pool->users, pool->users);
    if (shuts_down)
        check_counts(pool);
    pool->may_be_shut_down = true;
    if (pool->op->ending == BY_RELEASE) {
        filch_pool_release(pool->pool, note_gone, pool);
        return;
    }
    REQUIRE(filch_pool_destroy(pool->pool) == FILCH_OK);
    note_gone(pool);
}

/* ---- Actions ---- */

static void on_pool(struct actor *actor, const struct op *op,
                    void (*action)(struct pool_model *pool, const struct op *op))
{
    struct pool_model *pool = &model.pools[op->pool % model.pool_count];
    if (!actor_enter_pool(actor, pool))
        return;
    action(pool, op);
    actor_leave_pool(actor, pool);
}

static void resize(struct pool_model *pool, const struct op *op)
{
    unsigned core = (unsigned)op->core, max = (unsigned)(op->core + op->extra);
    unsigned least = model.has_spares && pool->config.queue == FILCH_QUEUE_FIFO ? 2 : 1;
    max = max > least ? max : least;
    allow_size(pool, core, max);
    REQUIRE(filch_pool_resize(pool->pool, core, max) == FILCH_OK);
    if (op->which == 1)
        filch_pool_prestart(pool->pool, core);
}

static void tune(struct pool_model *pool, const struct op *op)
{
    REQUIRE(!filch_pool_set_reject(pool->pool, policy_for(op, pool->config.queue)));
    REQUIRE(
        !filch_pool_set_keep_alive(pool->pool, op->keep_alive, op->keep_alive && op->core_timeout));
    if (op->capacity && pool->config.queue_capacity)
        REQUIRE(!filch_pool_set_capacity(pool->pool, (size_t)op->capacity));
}

static void end(struct pool_model *pool, const struct op *op)
{
    shut_down(pool, op->kind == OP_shutdown_now);
}

static bool may_have_had(const struct pool_model *pool, filch_priority priority)
{
    EACH_RECORD(record)
        if (record->pool == pool &&
            (record->priority == priority || record->priority == UNKNOWN_PRIORITY))
            return true;
    return model.may_forward;
}

/* Sampled and traced tasks take other paths through the pool. */
static void observe(struct pool_model *pool, const struct op *op)
{
    uint64_t accepted = pool->most_accepted;
    filch_stats stats;
    filch_pool_stats(pool->pool, &stats);
    REQUIRE(stats.accepted >= accepted);
    REQUIRE(!stats.queued_low || may_have_had(pool, FILCH_PRIORITY_LOW));
    REQUIRE(!stats.queued_high || may_have_had(pool, FILCH_PRIORITY_HIGH));
    if (stats.accepted > pool->most_accepted)
        pool->most_accepted = stats.accepted;

    filch_worker_info workers[4];
    size_t count;
    REQUIRE(!filch_pool_snapshot(pool->pool, workers, KIT_LENGTH(workers), &count));
    filch_status status =
        op->which == 1   ? filch_pool_start_trace(pool->pool, &(filch_trace_config){.events = 16})
        : op->which == 2 ? filch_pool_set_sampling(pool->pool, false)
                         : filch_pool_set_sampling(pool->pool, true);
    REQUIRE(!status || model.machine->allocations_fail);
}

void do_resize(struct actor *actor, const struct op *op)
{
    on_pool(actor, op, resize);
}

void do_tune(struct actor *actor, const struct op *op)
{
    on_pool(actor, op, tune);
}

void do_shutdown(struct actor *actor, const struct op *op)
{
    on_pool(actor, op, end);
}

void do_shutdown_now(struct actor *actor, const struct op *op)
{
    on_pool(actor, op, end);
}

void do_observe(struct actor *actor, const struct op *op)
{
    on_pool(actor, op, observe);
}

void do_wait_idle(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = &model.pools[op->pool % model.pool_count];
    if (!actor_enter_pool(actor, pool))
        return;
    bool is_own = actor->worker_of == pool;
    bool is_untimed = !op->time && (actor->role == AS_THREAD || is_own);
    int64_t timeout = is_untimed ? FILCH_FOREVER : op->time ? op->time : FILCH_MS(1);
    bool was_queued[MOST_RECORDS] = {0};
    EACH_RECORD(record)
        was_queued[record - records] = record->pool == pool && record->admission == ACCEPTED &&
                                       record_is_queued_at_once(record) && !model.may_forward;
    actor_begin_wait(actor, (struct wait){.kind = FOR_POOL,
                                          .timeout = timeout,
                                          .is_interruptible = true,
                                          .is_for_itself = is_own,
                                          .pool = pool});
    filch_status status = filch_pool_wait_idle(pool->pool, timeout);
    if (actor_end_wait(actor, status)) {
        REQUIRE(status == FILCH_OK);
        EACH_RECORD(record)
            if (was_queued[record - records])
                record_must_be_over(record);
    }
    actor_leave_pool(actor, pool);
}
