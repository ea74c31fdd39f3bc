#include "pool/ending.h"

#include "pool/run.h"
#include "pool/unwind.h"

/* An ending whose callbacks this thread is running. They nest, since callbacks may cancel. */
struct calling {
    struct ending *ending;
    struct calling *outer;
    struct deferred *current;
};

static void call_each(void *arg)
{
    struct calling *calling = arg;
    filch_here.calling = calling;
    while (calling->current || (calling->current = ending_take_callback(calling->ending))) {
        calling->current->ops->run(calling->current, calling->ending);
        calling->current = NULL;
        ending_settle(calling->ending);
    }
    filch_here.calling = calling->outer;
}

void filch_ending_call_back(struct ending *ending)
{
    struct calling calling = {ending, filch_here.calling, NULL};
    filch_guard(call_each, call_each, &calling);
}

static void move_matching(struct deferred_list *from, struct deferred_list *to, const void *object)
{
    struct deferred_list rest = {0};
    for (struct deferred *callback; (callback = deferred_take(from));)
        deferred_append(callback->ops->holds_up(callback, object) ? to : &rest, callback);
    *from = rest;
}

void filch_run_callbacks_for(const void *pool_or_group, bool is_pool)
{
    struct ending early = {0};
    for (struct calling *calling = filch_here.calling; calling; calling = calling->outer) {
        struct ending *ending = calling->ending;
        ending->notices = NULL;
        move_matching(&ending->member_callbacks, &early.member_callbacks, pool_or_group);
        if (is_pool)
            move_matching(&ending->callbacks, &early.callbacks, pool_or_group);
    }
    ending_finish(&early);
}

void filch_call_back(filch_pool *pool, filch_group *group, filch_run_fn *function, void *arg)
{
    if (filch_here.pool)
        worker_leave_search(filch_here.worker);
    /* Between members, a slice must not hold up a callback that its group does not wait for. */
    struct frame *below = filch_here.frame;
    if (below && below->slice && below->group != group && !below->job && !below->own_scope.cancels)
        below->slice->ops->abandon(below->slice, below);
    struct frame frame = {.pool = pool, .group = group};
    frame_push(&frame);
    if (pool)
        annotate_acquire(pool_submissions(pool));
    call_work(&frame, (struct work){.run = function, .arg = arg});
    if (pool)
        annotate_release(pool_results(pool));
    if (filch_here.pool) /* whose waiters have waited for this too */
        annotate_release(pool_results(filch_here.pool));
    frame_pop(&frame);
}
