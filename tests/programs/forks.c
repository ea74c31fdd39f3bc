/* Joins, loops and reductions. Each side and range is an actor with its origin's view. */
#include "programs/actor.h"

#include <fenv.h>

enum {
    MOST_ITEMS = 64,
    ACTING_ITEMS = 4 /* the others do nothing, or a program would soon use up its tasks */
};

struct side {
    struct actor *origin;
    const struct op *block;
    unsigned runs;
};

static void act_for(struct actor *origin, const struct op *block)
{
    REQUIRE(fegetround() == origin->rounding);
    actor_run(
        (struct actor){
            .role = AS_SIDE, .rounding = origin->rounding, .view = origin->view, .origin = origin},
        block);
}

/* NULL if the pool may be gone. */
static struct pool_model *begin(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = &model.pools[op->pool % model.pool_count];
    if (!actor_enter_pool(actor, pool))
        return NULL;
    actor_begin_wait(actor,
                     (struct wait){.kind = FOR_FORK, .timeout = FILCH_FOREVER, .pool = pool});
    if (actor->role != AS_SIDE) {
        actor->rounding = op->which % 2 ? FE_UPWARD : FE_DOWNWARD;
        actor->own_rounding = fegetround();
        fesetround(actor->rounding);
    }
    pool_add_waits(pool, (int)op->count); /* a thief of several ranges may wait for their thieves */
    return pool;
}

static void end(struct actor *actor, struct pool_model *pool, const struct op *op)
{
    if (actor->role != AS_SIDE)
        fesetround(actor->own_rounding);
    pool_add_waits(pool, -(int)op->count);
    actor_end_wait(actor, FILCH_OK);
    actor_leave_pool(actor, pool);
}

static void run_side(void *arg)
{
    struct side *side = arg;
    act_for(side->origin, side->block);
    side->runs++;
}

void do_fork(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = begin(actor, op);
    if (!pool)
        return;
    struct side a = {actor, op->body, 0}, b = {actor, op->other, 0};
    filch_join(pool->pool, run_side, &a, run_side, &b);
    REQUIRE(a.runs == 1 && b.runs == 1);
    end(actor, pool, op);
}

struct items {
    struct actor *origin;
    const struct op *op;
    unsigned runs[MOST_ITEMS];
    bool slot_is_used[MOST_ITEMS];
};

static void run_items(struct items *items, size_t begin, size_t end)
{
    REQUIRE(begin < end && end <= (size_t)items->op->count);
    for (size_t i = begin; i < end; i++) {
        act_for(items->origin, i < ACTING_ITEMS ? items->op->body : NULL);
        items->runs[i]++;
    }
}

static void check_each_ran_once(const struct items *items)
{
    for (int64_t i = 0; i < items->op->count; i++)
        REQUIRE(items->runs[i] == 1);
}

static void run_range(void *arg, size_t begin, size_t end, unsigned slot)
{
    struct items *items = arg;
    REQUIRE(slot < MOST_ITEMS && !items->slot_is_used[slot]);
    items->slot_is_used[slot] = true;
    run_items(items, begin, end);
    items->slot_is_used[slot] = false;
}

void do_loop(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = begin(actor, op);
    if (!pool)
        return;
    struct items items = {.origin = actor, .op = op};
    filch_loop loop = {.count = (size_t)op->count,
                       .body = run_range,
                       .arg = &items,
                       .grain = (size_t)op->cap,
                       .slots = MOST_ITEMS};
    REQUIRE(filch_parallel_for(pool->pool, &loop) == FILCH_OK);
    check_each_ran_once(&items);
    end(actor, pool, op);
}

/* The result is the span that has been folded, so combining checks the order. */
struct span {
    size_t begin, end;
};

static void fold(void *items, size_t begin, size_t end, void *partial)
{
    run_items(items, begin, end);
    *(struct span *)partial = (struct span){begin, end};
}

static void combine(void *items, void *left, const void *right)
{
    (void)items;
    REQUIRE(((struct span *)left)->end == ((const struct span *)right)->begin);
    ((struct span *)left)->end = ((const struct span *)right)->end;
}

void do_reduce(struct actor *actor, const struct op *op)
{
    struct pool_model *pool = begin(actor, op);
    if (!pool)
        return;
    struct items items = {.origin = actor, .op = op};
    struct span span;
    filch_reduction reduction = {.count = (size_t)op->count,
                                 .body = fold,
                                 .combine = combine,
                                 .arg = &items,
                                 .size = sizeof span,
                                 .grain = (size_t)op->cap};
    REQUIRE(filch_parallel_reduce(pool->pool, &reduction, &span) == FILCH_OK);
    REQUIRE(span.begin == 0 && span.end == reduction.count);
    check_each_ran_once(&items);
    end(actor, pool, op);
}
