/* The two parts that are only there to be observed: a task's name, and its mark as a sample. */
#include "tasks/parts.h"

static filch_status keep_name(void *part, struct future_task *task,
                              const struct submission *submission)
{
    (void)task;
    *(const char **)part = submission->task->name;
    return FILCH_OK;
}

static void show_name(void *part, struct future_task *task, struct frame *frame)
{
    (void)task;
    if (frame->worker)
        filch_note_name(frame, *(const char **)part);
}

const struct part_ops filch_name_part = {
    .size = sizeof(const char *), .prepare = keep_name, .start = show_name};

static filch_status keep_mark(void *part, struct future_task *task,
                              const struct submission *submission)
{
    (void)task;
    *(struct mark *)part = submission->mark;
    return FILCH_OK;
}

static void measure_wait(void *part, struct future_task *task, struct frame *frame)
{
    (void)task;
    if (frame->worker)
        pool_measure_wait(frame->pool, *(struct mark *)part);
}

const struct part_ops filch_sample_part = {
    .size = sizeof(struct mark), .prepare = keep_mark, .start = measure_wait};
