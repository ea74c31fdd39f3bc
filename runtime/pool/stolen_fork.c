#include "pool/stolen_fork.h"

#include "os/fp_mode.h"
#include "pool/run.h"
#include "pool/unwind.h"
#include "pool/wait.h"
#include "sched/take.h"

/* ---- The thief ---- */

struct theft {
    struct fork *fork;
    uint64_t own_fp_mode;
    struct frame frame;
};

static void run_fork(void *arg)
{
    struct theft *theft = arg;
    theft->fork->task.run(theft->fork->task.arg);
}

static void end_theft(struct theft *theft, uintptr_t flags)
{
    if (UNLIKELY(theft->frame.needs_cleanup))
        filch_clean_frame(&theft->frame, 0);
    frame_pop(&theft->frame);
    fp_mode_swap(theft->own_fp_mode);
    annotate_release(theft->fork);
    if (fork_finish(theft->fork, flags))
        filch_wake_all(theft->fork);
}

static void abandon_theft(void *theft)
{
    end_theft(theft, FORK_ABANDONED);
}

void filch_run_stolen_fork(struct fork *fork)
{
    annotate_acquire(fork);
    const struct fork_origin *origin = fork->origin;
    struct theft theft = {
        fork, fp_mode_swap(origin->fp_mode), {.origin = origin->frame, .pool = filch_here.pool}};
    struct frame *frame = &theft.frame;
    frame->scope = frame->origin && frame->origin->scope ? frame->origin->scope : &frame->own_scope;
    frame_push(frame);
    filch_here.level = origin->level;
    filch_guard(run_fork, abandon_theft, &theft);
    end_theft(&theft, 0);
}

/* ---- The owner ---- */

struct joiner {
    struct context *context; /* NULL if it does not help */
    struct fork *fork;
    struct fork *stolen_back;
};

static bool is_ready(void *arg, bool sleepy)
{
    struct joiner *joiner = arg;
    if (sleepy)
        fork_await(joiner->fork);
    if (fork_is_done(joiner->fork))
        return true;
    if (joiner->context && !sleepy)
        joiner->stolen_back = filch_sched_steal_back(joiner->context, joiner->fork);
    return joiner->stolen_back != NULL;
}

/*
 * An external thread does not help: the worker would then wait for it, while it might wait for a
 * task that only that worker can run.
 */
bool filch_await_thief(filch_pool *pool, struct forks *forks, uint32_t depth)
{
    struct joiner joiner = {.fork = &forks->fork[depth]};
    bool is_worker = pool && filch_here.pool == pool;
    if (is_worker && !filch_thread_stack_is_low())
        joiner.context = worker_context(filch_here.worker);
    for (;;) {
        filch_wait(&(struct wait){.is_ready = is_ready,
                                  .arg = &joiner,
                                  .shown.kind = FILCH_WAITING_JOIN,
                                  .keys = {joiner.fork},
                                  .pool = is_worker ? NULL : pool,
                                  .deadline = NEVER,
                                  .spin_limit = pool ? pool->spin_limit : 0});
        if (!joiner.stolen_back)
            break;
        filch_run_stolen_fork(joiner.stolen_back);
        joiner.stolen_back = NULL;
    }
    annotate_acquire(joiner.fork);
    bool was_abandoned = fork_was_abandoned(joiner.fork);
    forks_rejoin(forks, depth);
    return !was_abandoned;
}

void filch_abandon_forks(uint32_t left)
{
    struct forks *forks = filch_here.forks;
    for (uint32_t depth = forks ? forks_depth(forks) : 0; depth-- > left;)
        if (!forks_pop_owned(forks, depth) && !forks_pop_shared(forks, depth))
            filch_await_thief(NULL, forks, depth);
}
