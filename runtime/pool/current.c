/* What a task can ask about itself, and its interruption. */
#include "base/memory.h"
#include "os/event.h"
#include "pool/wait.h"

_Thread_local struct here filch_here;

/* Exists from a task's first filch_interrupt_fd() to its end, so it never reaches the next task. */
struct interrupt_event {
    int fd;
    const struct frame *frame;
    filch_pool *pool;
    struct interrupt_watch {
        struct watch watch;
        struct interrupt_event *event;
    } watches[INTERRUPT_KEYS];
};

filch_pool *filch_current_pool(void)
{
    return filch_here.worker ? filch_here.worker->pool : NULL;
}

int filch_worker_index(void)
{
    return filch_here.worker ? (int)filch_here.worker->index : -1;
}

static struct frame *task_frame(void)
{
    return filch_here.frame && !filch_here.frame->is_notice ? filch_here.frame : NULL;
}

/* There is no flag to set or clear: it is read off the things that can interrupt this task. */
static bool is_interrupted(const struct frame *frame, filch_pool *pool)
{
    enum run_state state = pool ? pool_state(pool) : RUNNING;
    return (state >= STOP && state != FORKED) ||
           (frame->job && frame->job->ops->is_interrupted(frame->job, frame)) ||
           (frame->ticket && frame->ticket->ops->is_interrupted(frame->ticket, frame));
}

bool filch_interrupted(void)
{
    struct frame *frame = task_frame();
    return frame && is_interrupted(frame, filch_here.pool);
}

void filch_interrupt_keys(const void *keys[INTERRUPT_KEYS])
{
    struct frame *frame = task_frame();
    keys[0] = frame && filch_here.pool ? &filch_here.pool->ctl : NULL;
    keys[1] = frame ? frame->job : NULL;
    keys[2] = frame ? frame->ticket : NULL;
}

static void raise_if_interrupted(struct watch *watch)
{
    struct interrupt_event *event = ((struct interrupt_watch *)watch)->event;
    annotate_acquire(event);
    if (is_interrupted(event->frame, event->pool))
        event_raise(event->fd);
    annotate_release(event);
}

static struct interrupt_event *open_interrupt_event(const struct frame *frame)
{
    struct interrupt_event *event = memory_zeroed(sizeof *event);
    if (!event || (event->fd = event_open()) < 0) {
        memory_free(event);
        return NULL;
    }
    event->frame = frame;
    event->pool = filch_here.pool;
    annotate_release(event);

    const void *keys[INTERRUPT_KEYS];
    filch_interrupt_keys(keys);
    for (int i = 0; i < INTERRUPT_KEYS; i++) {
        event->watches[i].event = event;
        filch_watch_keys(&event->watches[i].watch, &keys[i], 1,
                         (struct watch){.alert = raise_if_interrupted});
    }
    raise_if_interrupted(&event->watches[0].watch);
    return event;
}

void filch_interrupt_event_close(struct interrupt_event *event)
{
    for (int i = 0; i < INTERRUPT_KEYS; i++)
        filch_unwatch_keys(&event->watches[i].watch, 1);
    annotate_acquire(event);
    event_close(event->fd);
    memory_free(event);
}

int filch_interrupt_fd(void)
{
    struct frame *frame = task_frame();
    if (!frame)
        return -1;
    if (!frame->interrupt_event)
        frame->interrupt_event = open_interrupt_event(frame);
    frame->untidy = true;
    return frame->interrupt_event ? frame->interrupt_event->fd : -1;
}

static bool never_ready(void *context, bool sleepy)
{
    (void)context;
    (void)sleepy;
    return false;
}

filch_status filch_sleep(int64_t time)
{
    filch_status status = filch_wait(&(struct wait){.is_ready = never_ready,
                                                    .shown.kind = FILCH_WAITING_SLEEP,
                                                    .deadline = deadline_after(time),
                                                    .interruptible = true,
                                                    .no_stand_in = true});
    return status == FILCH_ETIMEDOUT ? FILCH_OK : status;
}

void filch_block_begin(void)
{
    if (!filch_here.pool)
        return;
    filch_here.frame->blocks++;
    filch_here.frame->untidy = true;
    filch_worker_block(filch_here.worker);
}

void filch_block_end(void)
{
    if (!filch_here.pool || filch_here.frame->blocks == 0)
        return;
    filch_here.frame->blocks--;
    filch_worker_unblock(filch_here.worker);
}
