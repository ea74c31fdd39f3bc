/*
 * Each program leaves out a random share of the features, so that those which it has meet often
 * and the model can rule out more. Its times are small multiples of one unit, so that events
 * coincide.
 */
#include "programs/program.h"
#include "support/kit.h"

#include <filch.h>

enum {
    MOST_DEPTH = 5
};

static struct generator {
    struct program *program;
    kit_rng rng;
    unsigned weights[ACTION_KINDS], total_weight;
    bool has_field[FIELD_COUNT], favours_field[FIELD_COUNT];
    bool is_slow; /* most tasks and callbacks take time, so that others pile up */
    int64_t unit;
    int pools;
    int ops_left;
} g;

/* Where a block runs. */
struct place {
    int depth;
    bool has_group, has_completions;
    bool is_repeated, is_invoked;
};

static int64_t below(int64_t bound)
{
    return (int64_t)kit_random(&g.rng, (uint64_t)bound);
}

static bool one_in(int64_t odds)
{
    return below(odds) == 0;
}

/* Sets the field one time in so many, if this program uses it; more often if it favours it. */
#define MAYBE(op, field, odds, value)                                                              \
    ((op)->field = g.has_field[FIELD_##field] &&                                                   \
                           (one_in(odds) || (g.favours_field[FIELD_##field] && !one_in(3)))        \
                       ? (value)                                                                   \
                       : 0)

static int64_t some_time(void)
{
    return one_in(12) ? 1 + below(FILCH_MS(30)) : g.unit * (1 + below(4)) + below(2) * below(4000);
}

static int64_t some_wait(void)
{
    return !one_in(3) ? 0 : one_in(3) ? FILCH_SEC(10) : some_time();
}

static int64_t some_priority(void)
{
    return FILCH_PRIORITY_LOW + below(3);
}

static int64_t some_arg_size(void)
{
    return (int64_t)sizeof(void *) + below(MOST_ARG_BYTES - sizeof(void *) + 1);
}

static struct op *new_op(enum op_kind kind)
{
    struct op *op = &g.program->ops[g.program->op_count++];
    *op = (struct op){.kind = kind};
    g.ops_left--;
    return op;
}

static struct op *block(struct place place, int64_t most);

static struct op *sleep_before(struct op *next)
{
    struct op *op = new_op(OP_sleep);
    op->time = some_time();
    op->next = next;
    return op;
}

/* For another thread, or for later. */
static struct op *task_block(struct place place, bool has_group, int64_t most)
{
    struct op *first =
        block((struct place){place.depth + 1, has_group, false, place.is_repeated}, most);
    return g.is_slow && !one_in(4) ? sleep_before(first) : first;
}

static void fill_task(struct op *op, struct place place)
{
    op->member = place.has_group && !one_in(place.is_invoked ? 2 : 4);
    op->body = task_block(place, op->member || (place.has_group && place.is_invoked), 3);
}

/* What tasks and promises have in common. */
static void fill_future(struct op *op, struct place place)
{
    op->completes = place.has_completions && !one_in(4);
    MAYBE(op, timeout, 4, one_in(6) ? FILCH_SEC(10) : some_time());
    MAYBE(op, fails, 5, 1);
    MAYBE(op, arg_size, 4, some_arg_size());
    MAYBE(op, named, 4, 1);
    MAYBE(op, no_handle, 6, 1);
    if (!MAYBE(op, no_cleanup, 3, 1) && one_in(g.is_slow ? 2 : 4))
        op->other = task_block(place, false, 2);
}

static void fill_promise(struct op *op, struct place place)
{
    op->member = place.has_group && !one_in(4);
    op->time = one_in(6) ? 0 : one_in(5) ? FILCH_SEC(10) : some_time();
    MAYBE(op, no_pool, 3, 1);
    fill_future(op, place);
}

static void fill_task_with_future(struct op *op, struct place place)
{
    fill_task(op, place);
    fill_future(op, place);
    MAYBE(op, delay, 4, some_time());
    if (MAYBE(op, period, 8, some_time()))
        op->repeat = below(3);
    MAYBE(op, last_run, op->period ? 2 : 16, 1 + below(PERIODIC_RUNS));
    if (MAYBE(op, after, 3, 1 + below(3)))
        MAYBE(op, after_when, 2, FILCH_AFTER_ALL + below(2));
    MAYBE(op, start_within, 5, one_in(6) ? FILCH_SEC(10) : some_time());
    MAYBE(op, priority, 2, some_priority());
}

static void fill_group(struct op *op)
{
    MAYBE(op, cap, 2, 1 + one_in(3));
    MAYBE(op, capacity, 5, 1 + below(3));
    MAYBE(op, fails_fast, 4, 1);
    MAYBE(op, priority, 3, some_priority());
}

static void fill_size(struct op *op)
{
    op->core = one_in(8) ? 0 : one_in(12) ? 1 + below(16) : 1 + below(2) * below(4);
    MAYBE(op, extra, 3, 1 + below(3));
}

static void fill_settings(struct op *op)
{
    MAYBE(op, reject, 1, below(FILCH_REJECT_CUSTOM + 1));
    if (MAYBE(op, keep_alive, 2, some_time()))
        op->core_timeout = one_in(2);
}

/* The same little piece of work many times over, which must leave nothing behind. */
static struct op *churn(void)
{
    struct op *task = new_op(one_in(2) ? OP_submit : OP_group);
    if (task->kind == OP_group) {
        fill_group(task);
        task->body = new_op(one_in(2) ? OP_execute : OP_submit);
        task->body->member = task->body->no_handle = true;
        return task;
    }
    task->member = one_in(3);
    MAYBE(task, after, 3, 1);
    MAYBE(task, priority, 2, some_priority());
    MAYBE(task, timeout, 3, FILCH_SEC(10));
    task->next = new_op(one_in(3) ? OP_join : OP_cancel);
    task->next->next = task->next->kind == OP_cancel ? new_op(OP_release) : NULL;
    return task;
}

static void fill_action(struct op *op, struct place place)
{
    struct place inner = place;
    inner.depth++;
    op->pool = g.pools > 1 && one_in(3);
    op->which = one_in(2) ? 0 : below(4);
    switch (op->kind) {
    case OP_execute_many:
        op->count = one_in(4) ? below(40) : below(5);
        op->body = op->count < 5 ? task_block(place, false, 1) : NULL;
        break;
    case OP_offer:
        op->time = some_wait();
        op->body = task_block(place, false, 3);
        break;
    case OP_execute:
        fill_task(op, place);
        break;
    case OP_invoke_all:
    case OP_invoke_any:
        op->time = some_wait();
        place.is_invoked = true;
        for (int64_t count = 1 + below(3); count > 0; count--) {
            struct op *task = new_op(OP_submit);
            fill_task_with_future(task, place);
            task->next = op->body;
            op->body = task;
        }
        break;
    case OP_submit:
        fill_task_with_future(op, place);
        break;
    case OP_promise:
        fill_promise(op, place);
        break;
    case OP_get:
    case OP_take:
    case OP_group_wait:
    case OP_wait_idle:
        op->time = some_wait();
        break;
    case OP_cancel:
        op->interrupts = one_in(2);
        break;
    case OP_sleep:
    case OP_reschedule:
    case OP_declare_block:
        op->time = some_time();
        break;
    case OP_fork:
        inner.has_completions = false;
        op->body = block(inner, 3);
        op->other = block(inner, 3);
        break;
    case OP_loop:
    case OP_reduce:
        inner.has_completions = false;
        op->count = one_in(6) ? below(40) : 2 + below(4);
        op->cap = below(3); /* its grain */
        op->body = block(inner, 2);
        break;
    case OP_group:
        fill_group(op);
        inner.has_group = true;
        op->body = block(inner, 6);
        if (g.weights[OP_group_bind] && place.depth > 0 && one_in(2)) {
            struct op *bind = new_op(OP_group_bind);
            bind->next = op->body;
            op->body = bind;
        }
        if (MAYBE(op, no_wait, 3, 1))
            op->other = task_block(place, false, 1);
        break;
    case OP_group_priority:
        op->priority = below(FILCH_PRIORITY_HIGH + 1);
        break;
    case OP_completions:
        inner.has_completions = true;
        op->body = block(inner, 5);
        MAYBE(op, no_wait, 3, 1);
        break;
    case OP_repeat:
        inner.is_repeated = true;
        op->count = !place.is_repeated && one_in(4) ? 10 + below(150) : 2 + below(4);
        op->body = op->count > 60 ? churn() : block(inner, 3);
        break;
    case OP_resize:
        fill_size(op);
        break;
    case OP_tune:
        fill_settings(op);
        op->capacity = below(4);
        break;
    default:
        break;
    }
}

static enum op_kind some_action(struct place place)
{
    for (;;) {
        int64_t left = below(g.total_weight);
        enum op_kind kind = 0;
        while ((left -= g.weights[kind]) >= 0)
            kind++;
        bool needs_group = kind >= OP_group_wait && kind <= OP_group_priority;
        if ((!needs_group || place.has_group) && (kind != OP_take || place.has_completions))
            return kind;
    }
}

static struct op *block(struct place place, int64_t most)
{
    static const enum op_kind uses[] = {OP_join, OP_join, OP_get, OP_get, OP_cancel, OP_reschedule};
    struct op *first = NULL, **end = &first;
    int64_t count = place.depth == 0 ? most : place.depth > MOST_DEPTH ? 0 : below(most + 1);
    for (; count > 0 && g.ops_left > 0; count--) {
        struct op *op = *end = new_op(some_action(place));
        fill_action(op, place);
        if (op->after && one_in(2)) { /* one that has hardly had time to start */
            *end = new_op(g.weights[OP_promise] && one_in(4) ? OP_promise : OP_submit);
            (*end)->time = (*end)->kind == OP_promise ? some_time() : 0;
            (*end)->next = op;
            op->which = 0;
        }
        end = &op->next;

        enum op_kind use = op->kind >= OP_submit ? uses[below(KIT_LENGTH(uses))] : OP_block_on;
        if (op->kind <= OP_promise && g.weights[use] && one_in(2)) {
            fill_action(*end = new_op(use), place);
            (*end)->which = 0;
            if (use == OP_cancel && one_in(2)) {
                (*end)->next = new_op(OP_release);
                end = &(*end)->next;
            }
            end = &(*end)->next;
        }
    }
    return first;
}

static struct op *pool(void)
{
    struct op *op = new_op(OP_pool);
    op->queue = below(FILCH_QUEUE_HANDOFF + 1);
    op->capacity = op->queue == FILCH_QUEUE_FIFO && !one_in(3) ? 1 + below(4) : 0;
    fill_size(op);
    fill_settings(op);
    MAYBE(op, spares, 4, 1 + below(2));
    MAYBE(op, growth, 2, 1 + below(2));
    MAYBE(op, forwards, 2, g.pools > 1);
    if (op->forwards && one_in(2))
        op->reject = FILCH_REJECT_CUSTOM;
    MAYBE(op, timers, 2, 1 + below(2));
    MAYBE(op, no_spin, 2, 1);
    MAYBE(op, no_notices, 3, 1);
    MAYBE(op, ending, 2, below(POOL_ENDINGS));
    for (int64_t count = g.has_field[FIELD_hook] ? below(3) : 0; count > 0; count--) {
        struct op *hook = new_op(OP_hook);
        hook->hook = below(HOOKS);
        hook->count = below(3);
        hook->body = task_block((struct place){0}, false, 3);
        hook->next = op->body;
        op->body = hook;
    }
    return op;
}

/* Many requests that each wait for a child need a few threads, however they wait. */
static void requests(struct op *machine)
{
    static const enum op_kind waits[] = {OP_join, OP_get, OP_take, OP_group_wait, OP_invoke_any};
    struct op *pool = machine->body = new_op(OP_pool);
    pool->queue = FILCH_QUEUE_STEALING + below(2);
    pool->core = 2 + below(2);
    machine->most_workers = 8 * pool->core;

    struct op *wait = new_op(waits[below(KIT_LENGTH(waits))]);
    struct op *child = new_op(OP_submit), *request = new_op(OP_execute);
    wait->time = one_in(2) ? FILCH_SEC(10) : 0;
    request->body = child;
    if (wait->kind == OP_invoke_any) {
        request->body = wait;
        wait->body = child;
    } else {
        child->next = wait;
    }
    if (wait->kind == OP_take || wait->kind == OP_group_wait) {
        request->body = new_op(wait->kind == OP_take ? OP_completions : OP_group);
        request->body->body = child;
        child->completes = child->member = true;
    }
    machine->other = new_op(OP_thread);
    machine->other->body = new_op(OP_repeat);
    machine->other->body->count = 20 * pool->core;
    machine->other->body->body = request;
}

/* One pool's tasks feed another, which holds them back. */
static struct op *pipeline(void)
{
    struct op *all = new_op(OP_repeat), *feed = new_op(one_in(2) ? OP_offer : OP_submit);
    all->count = 2 + below(10);
    all->body = new_op(OP_execute);
    all->body->body = feed;
    feed->pool = 1;
    feed->body = sleep_before(NULL);
    feed->next = feed->kind == OP_submit ? new_op(OP_join) : NULL;
    return all;
}

/* Tasks of all levels pile up behind one, and are over before a lower level's turn is due. */
static struct op *backlog(struct op *next, bool has_group)
{
    for (int64_t count = 2 + below(8); count > 0; count--) {
        struct op *task = new_op(OP_submit);
        task->priority = below(FILCH_PRIORITY_HIGH + 1);
        task->member = has_group && one_in(2);
        task->body = new_op(OP_sleep);
        task->body->time = FILCH_US(10) * (1 + below(20));
        task->body->next = one_in(3) ? new_op(OP_execute) : NULL;
        task->next = next;
        next = task;
    }
    next->body->time = FILCH_MS(1);
    return next;
}

/* Has a worker wait for the group that the other threads go on adding to. */
static struct op *group_watcher(void)
{
    struct op *thread = new_op(OP_thread), *call = new_op(OP_invoke_all);
    thread->body = one_in(2) ? call : sleep_before(call);
    call->body = new_op(OP_submit);
    struct op *member = call->body->body = new_op(OP_submit);
    member->member = true;
    member->delay = 4 * some_time();
    member->next = new_op(OP_group_wait);
    return thread;
}

#define WEIGHT(name, weight) weight,

static void choose_features(void)
{
    static const unsigned weights[] = {ACTIONS(WEIGHT)};
    static const int64_t units[] = {FILCH_US(1), FILCH_US(5), FILCH_US(50), FILCH_MS(1),
                                    FILCH_MS(10)};
    int64_t tenths = 3 + below(7);
    for (enum op_kind kind = 0; kind < ACTION_KINDS; kind++) {
        bool is_used = kind == OP_submit || below(10) < tenths;
        g.total_weight += g.weights[kind] = is_used ? weights[kind] << below(3) : 0;
    }
    for (int i = 0; i < FIELD_COUNT; i++) {
        g.has_field[i] = below(10) < tenths;
        g.favours_field[i] = one_in(4);
    }
    g.is_slow = one_in(3);
    g.unit = units[below(KIT_LENGTH(units))];
    g.pools = 1 + one_in(3);
}

void program_generate(struct program *program, uint64_t seed)
{
    g = (struct generator){.program = program, .rng = {seed}};
    program->op_count = 0;
    choose_features();
    struct op *machine = program->machine = new_op(OP_machine);
    machine->cpus = one_in(8) ? 1 + below(128) : 1 + below(4);
    if (one_in(100)) {
        requests(machine);
        return;
    }
    MAYBE(machine, threads_fail, 4, 2 + below(4));
    MAYBE(machine, allocations_fail, 4, 4 << below(5));
    MAYBE(machine, stack_is_low, 8, 2 + below(6));
    if (MAYBE(machine, stalls, 2, 100 << below(6)))
        machine->time = 8 * g.unit;

    struct op **end = &machine->body;
    for (int i = 0; i < g.pools; i++, end = &(*end)->next) {
        g.ops_left = 8;
        *end = pool();
    }
    if (MAYBE(machine, has_group, 2, 1))
        fill_group(machine);

    int ops = 4 << below(4);
    end = &machine->other;
    for (int64_t left = one_in(2) ? 1 : 1 + below(MOST_DRIVERS - 1); left > 0; left--) {
        g.ops_left = ops;
        *end = new_op(OP_thread);
        (*end)->body =
            block((struct place){.has_group = machine->has_group}, 1 + below(1 + below(12)));
        if (g.pools > 1 && one_in(8)) {
            struct op *first = pipeline();
            first->next = (*end)->body;
            (*end)->body = first;
        }
        end = &(*end)->next;
    }
    if (one_in(12)) {
        machine->other->body = backlog(machine->other->body, machine->has_group);
        if (!one_in(3)) {
            machine->body->core = 1;
            machine->body->extra = 0;
        }
    }
    if (machine->has_group && one_in(2))
        *end = group_watcher();
}
