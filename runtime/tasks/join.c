/* filch_join: the owner's side of fork/join. */
#include "os/fp_mode.h"
#include "pool/signal.h"
#include "pool/stolen_fork.h"
#include "pool/unwind.h"
#include "sched/take.h"

static NOINLINE void join_contested(filch_pool *pool, struct forks *forks, uint32_t depth)
{
    struct fork *fork = &forks->fork[depth];
    if (forks_pop_shared(forks, depth)) {
        fork->task.run(fork->task.arg);
        return;
    }
    /* As it would have, had it run that side itself. Going on would give a wrong result. */
    if (!filch_await_thief(pool, forks, depth))
        filch_end_thread();
}

static NOINLINE void announce_fork(filch_pool *pool)
{
    if (pool_state(pool) < STOP)
        pool_announce(pool, pool_context(pool));
}

static ALWAYS_INLINE void fork_and_join(filch_pool *pool, struct forks *forks, uint32_t depth,
                                        struct task a, struct task b)
{
    forks_push(forks, depth, b, filch_here.fork_origin);
    if (UNLIKELY(!fence_is_light(&pool->sched.fence) || pool_needs_signal(pool)))
        announce_fork(pool);
    a.run(a.arg);
    if (LIKELY(forks_pop_owned(forks, depth)))
        forks->fork[depth].task.run(forks->fork[depth].task.arg);
    else
        join_contested(pool, forks, depth);
}

/* What an outermost join has displaced. */
struct outer_forks {
    filch_pool *pool;
    struct forks *forks;
    struct fork_origin *origin;
    struct context *context;
    enum level level;
    uint32_t depth; /* of the join's own */
};

static void set_fork_level(struct context *context, enum level level)
{
    if (UNLIKELY(LOAD(context->fork_level, relaxed) != level))
        STORE(context->fork_level, level, relaxed);
}

static void restore_forks(const struct outer_forks *outer)
{
    filch_here.fork_pool = outer->pool;
    filch_here.forks = outer->forks;
    filch_here.fork_origin = outer->origin;
    set_fork_level(outer->context, outer->level);
}

static void abandon_join(void *arg)
{
    const struct outer_forks *outer = arg;
    filch_abandon_forks(outer->depth);
    restore_forks(outer);
}

/* A frame's outermost join on a pool, which lends it that pool's forks; and all the odd cases. */
static NOINLINE void join_slowly(filch_pool *pool, filch_run_fn *a, void *a_arg, filch_run_fn *b,
                                 void *b_arg)
{
    struct context *context = a && b && !pool_check(pool) ? pool_context(pool) : NULL;
    struct forks *forks = context ? filch_sched_forks(&pool->sched, context) : NULL;
    if (!forks || forks_depth(forks) == FORKS_DEPTH) {
        if (a)
            a(a_arg);
        if (b)
            b(b_arg);
        return;
    }

    struct outer_forks outer = {filch_here.fork_pool,
                                filch_here.forks,
                                filch_here.fork_origin,
                                context,
                                LOAD(context->fork_level, relaxed),
                                forks_depth(forks)};
    struct fork_origin origin = {filch_here.frame, fp_mode_get(), filch_here.level};
    struct undo undo;
    undo_push(&undo, abandon_join, &outer);
    filch_here.fork_pool = annotating() ? NULL : pool;
    filch_here.forks = forks;
    filch_here.fork_origin = &origin;
    set_fork_level(context, origin.level);
    queues_note_work(&pool->sched.queues, origin.level);
    annotate_release(&forks->fork[outer.depth]);
    fork_and_join(pool, forks, outer.depth, (struct task){a, a_arg}, (struct task){b, b_arg});
    undo_pop(&undo);
    restore_forks(&outer);
    here_note_ties();
}

void filch_join(filch_pool *pool, filch_run_fn *a, void *a_arg, filch_run_fn *b, void *b_arg)
{
    struct forks *forks = filch_here.forks;
    if (UNLIKELY(pool != filch_here.fork_pool || !pool || !a || !b ||
                 forks_depth(forks) == FORKS_DEPTH))
        join_slowly(pool, a, a_arg, b, b_arg);
    else
        fork_and_join(pool, forks, forks_depth(forks), (struct task){a, a_arg},
                      (struct task){b, b_arg});
}
