#include "pool/ending.h"

#include "pool/run.h"
#include "pool/unwind.h"

/* An ending whose callbacks this thread is running. They nest, since callbacks may cancel. */
struct calling {
    struct ending *ending;
    struct calling *outer;
    struct deferred *current;
};

/* Between members, a slice must not hold up a callback that its group does not wait for. */
static void end_slice_unless_for(struct deferred *callback, struct ending *ending)
{
    struct frame *frame = filch_here.frame;
    if (!frame || !frame->slice || frame->job || frame->own_scope.cancels ||
        callback->ops->holds_up(callback, frame->group))
        return;
    frame->slice->ops->abandon(frame->slice, frame, ending);
    ending_settle(ending);
}

static void call_each(void *arg)
{
    struct calling *calling = arg;
    filch_here.calling = calling;
    while (calling->current || (calling->current = ending_take_callback(calling->ending))) {
        end_slice_unless_for(calling->current, calling->ending);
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
    struct frame frame = {.pool = pool, .group = group};
    frame_push(&frame);
    filch_here.level = LEVEL_NORMAL;
    if (pool)
        annotate_acquire(pool_submissions(pool));
    call_work(&frame, (struct work){.run = function, .arg = arg});
    if (pool)
        annotate_release(pool_results(pool));
    if (filch_here.pool) /* whose waiters have waited for this too */
        annotate_release(pool_results(filch_here.pool));
    frame_pop(&frame);
}
