/* libdispatch. It sizes its own pool to the CPUs, so it runs only when that is the size asked for.
 */
#include "driver/cpus.h"
#include "driver/turn.h"

/* Its headers take for granted two tests that older gcc lacks. */
#ifndef __has_feature
#define __has_feature(name) 0
#define __has_extension(name) 0
#endif

#include <dispatch/dispatch.h>
#include <stdlib.h>

static size_t workers;
static dispatch_queue_t levels[URGENCIES];

static const char *version(void)
{
    static char text[48];
    snprintf(text, sizeof text, "libdispatch, API %d", DISPATCH_API_VERSION);
    return text;
}

static void *create(const struct request *request)
{
    struct cpus cpus;
    workers = (size_t)request->workers;
    if (request->queue == QUEUE_SINGLE && request_suits_fifo(request))
        return dispatch_queue_create("single", DISPATCH_QUEUE_SERIAL);
    if (!request_suits_fifo(request) || read_allowed_cpus(&cpus) != request->workers)
        return NULL;
    levels[URGENCY_LOW] = dispatch_get_global_queue(DISPATCH_QUEUE_PRIORITY_LOW, 0);
    levels[URGENCY_NORMAL] = dispatch_get_global_queue(DISPATCH_QUEUE_PRIORITY_DEFAULT, 0);
    levels[URGENCY_HIGH] = dispatch_get_global_queue(DISPATCH_QUEUE_PRIORITY_HIGH, 0);
    return levels[URGENCY_NORMAL];
}

static void destroy(void *queue)
{
    dispatch_release((dispatch_queue_t)queue); /* which a global queue ignores */
}

static int execute(void *queue, run_fn *run, void *arg)
{
    dispatch_async_f(queue, arg, run);
    return 0;
}

static int execute_at(void *queue, enum urgency urgency, run_fn *run, void *arg)
{
    (void)queue;
    return execute(levels[urgency], run, arg);
}

struct split_loop {
    range_fn *body;
    void *arg;
    size_t count, parts;
};

static void run_part(void *arg, size_t part)
{
    const struct split_loop *loop = arg;
    loop->body(loop->arg, loop->count * part / loop->parts, loop->count * (part + 1) / loop->parts,
               0);
}

static void loop(void *queue, size_t count, range_fn *body, void *arg, bool uneven)
{
    struct split_loop split = {body, arg, count, workers * (uneven ? 64 : 1)};
    dispatch_apply_f(split.parts, queue, &split, run_part);
}

struct group {
    dispatch_queue_t queue;
    dispatch_group_t members; /* NULL for a serial queue */
};

static void *group_create(void *queue, bool serial)
{
    struct group *group = allocate(1, sizeof *group);
    group->queue = serial ? dispatch_queue_create("serial", DISPATCH_QUEUE_SERIAL) : queue;
    if (serial) /* or each busy queue would get a thread of its own */
        dispatch_set_target_queue(group->queue, queue);
    else
        group->members = dispatch_group_create();
    return group;
}

static int group_execute(void *arg, run_fn *run, void *run_arg)
{
    struct group *group = arg;
    if (!group->members)
        return execute(group->queue, run, run_arg);
    dispatch_group_async_f(group->members, group->queue, run_arg, run);
    return 0;
}

static void group_finish(void *arg)
{
    struct group *group = arg;
    if (group->members) {
        dispatch_group_wait(group->members, DISPATCH_TIME_FOREVER);
        dispatch_release(group->members);
    }
    destroy(group->queue);
    free(group);
}

struct timer {
    dispatch_source_t source;
    call_fn *call;
    void *arg;
};

static bool timer_cancel(void *queue, void *arg)
{
    (void)queue;
    dispatch_source_t source = ((struct timer *)arg)->source;
    dispatch_source_cancel(source);
    dispatch_release(source);
    return true; /* it does not say; the tally shows a timer that fired after all */
}

static void fire(void *arg)
{
    struct timer *timer = arg;
    void *value;
    timer->call(timer->arg, &value);
    timer_cancel(NULL, timer);
}

/* A source, because dispatch_after cannot be cancelled and allows itself a leeway. */
static void *timer_start(void *queue, call_fn *call, void *arg, int64_t delay)
{
    dispatch_time_t due = dispatch_time(DISPATCH_TIME_NOW, delay);
    dispatch_source_t source = dispatch_source_create(DISPATCH_SOURCE_TYPE_TIMER, 0, 0, queue);
    struct timer *timer = allocate(1, sizeof *timer);
    *timer = (struct timer){source, call, arg};
    dispatch_set_context(source, timer);
    dispatch_set_finalizer_f(source, free);
    dispatch_source_set_event_handler_f(source, fire);
    dispatch_source_set_timer(source, due, DISPATCH_TIME_FOREVER, 0);
    dispatch_activate(source);
    return timer;
}

static void run_after(void *queue, call_fn *call, void *arg, int64_t delay)
{
    timer_start(queue, call, arg, delay);
}

int main(void)
{
    return driver_serve(&(struct adapter){
        .version = version,
        .create = create,
        .destroy = destroy,
        .execute = execute,
        .execute_at = execute_at,
        .loop = loop,
        .loops_need_no_entry = true,
        .group_create = group_create,
        .group_execute = group_execute,
        .group_finish = group_finish,
        .timer_start = timer_start,
        .timer_cancel = timer_cancel,
        .run_after = run_after,
    });
}
