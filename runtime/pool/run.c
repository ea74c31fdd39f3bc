#include "pool/run.h"

#include "pool/interrupt.h"
#include "pool/unwind.h"
#include "sched/take.h"

void filch_before_task(struct frame *frame, filch_run_fn *run, filch_call_fn *call, void *arg)
{
    const filch_hooks *hooks = &frame->pool->config.hooks;
    annotate_acquire(pool_submissions(frame->pool));
    frame->task.run = run;
    frame->task.call = call;
    frame->task.arg = arg;
    frame->task.name = frame->name;
    frame->is_observed = frame->needs_cleanup = true;
    if (hooks->before)
        hooks->before(hooks->ctx, &frame->task);
    frame->traced_since = pool_probe(frame->pool, OBSERVED_BY_TRACE) ? filch_clock_now() : 0;
}

void filch_clean_frame(struct frame *frame, int error)
{
    if (frame->worker && (frame->traced_since || frame->worker->activity.mark.weight))
        filch_note_end(frame, error);
    if (frame->is_observed) {
        const filch_hooks *hooks = &frame->pool->config.hooks;
        frame->is_observed = false;
        if (hooks->after)
            hooks->after(hooks->ctx, &frame->task, error);
        annotate_release(pool_results(frame->pool));
    }
    if (frame->name)
        filch_forget_name(frame);
    for (; frame->blocks > 0; frame->blocks--)
        filch_worker_unblock(filch_here.worker);
    if (frame->interrupt_event) {
        filch_interrupt_event_close(frame->interrupt_event);
        frame->interrupt_event = NULL;
    }
    struct attachment *ties = LOAD(frame->own_scope.ties, acquire); /* [ties] */
    if (ties) {
        STORE(frame->own_scope.ties, NULL, relaxed);
        ties->end(ties);
    }
    frame->needs_cleanup = false;
}

/*
 * Whoever waits for this task may submit the next at once. If the worker is a searcher by then,
 * that neither wakes a second worker nor starts one.
 */
void filch_worker_become_free(struct worker *worker, const struct frame *frame)
{
    struct ctl_view view = ctl_load(&worker->pool->ctl);
    /* Settling the task is the parent's business, and would need locks that nobody will release. */
    if (view.state == FORKED)
        pthread_exit(NULL);
    if (frame != &worker->frame)
        return;
    if ((worker->was_idle || view.workers < filch_pool_growth_limit(worker->pool, view)) &&
        !worker_has_tasks(&worker->queues, queues_levels(&worker->pool->sched.queues)))
        worker_start_search(worker);
    worker->was_idle = false;
}

void filch_abandon_frame(struct frame *frame)
{
    struct worker *worker = frame->worker;
    filch_clean_frame(frame, THREAD_ENDED);
    bool is_plain = worker && !frame->job && worker_depth(worker) > frame->depth;
    if (worker && worker_depth(worker) > frame->depth)
        finish_task(worker, frame, THREAD_ENDED);
    struct ending ending = {0};
    if (frame->job)
        frame->job->ops->abandon(frame->job, frame, &ending);
    if (frame->slice)
        frame->slice->ops->abandon(frame->slice, frame, &ending);
    if (is_plain)
        count_closed_by_worker(worker_context(worker));
    ending_finish(&ending);
}

/* ---- Inside another call ---- */

struct nested {
    struct frame frame;
    void (*body)(void *arg, struct frame *frame);
    void *arg;
};

static void enter_nested(void *arg)
{
    struct nested *nested = arg;
    nested->body(nested->arg, &nested->frame);
}

static void abandon_nested(void *arg)
{
    filch_abandon_frame(arg);
    frame_pop(arg);
}

void filch_run_nested(struct worker *worker, void (*body)(void *arg, struct frame *frame),
                      void *arg)
{
    struct nested nested = {.body = body, .arg = arg};
    struct frame *frame = &nested.frame;
    frame->scope = &frame->own_scope;
    frame->own_scope.pool = filch_here.pool;
    if (worker) {
        worker_leave_search(worker);
        frame->worker = worker;
        frame->pool = worker->pool;
        frame->depth = worker_depth(worker);
    }
    frame_push(frame);
    filch_guard(enter_nested, abandon_nested, &nested);
    frame_pop(frame);
}

static void run_job_here(void *job, struct frame *frame)
{
    ((struct job *)job)->ops->run(job, frame, 0);
}

void filch_run_job(void *job)
{
    filch_run_nested(NULL, run_job_here, task_job((struct task){filch_run_job, job}));
}

static void run_plain_here(void *arg, struct frame *frame)
{
    const struct task *task = arg;
    call_work(frame, (struct work){.run = task->run, .arg = task->arg});
}

NOINLINE void filch_run_in_caller(struct task task)
{
    filch_run_nested(NULL, run_plain_here, &task);
}
