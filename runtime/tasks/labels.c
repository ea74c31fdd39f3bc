/* The two parts that are only there to be observed: a task's name, and its mark as a sample. */
#include "tasks/parts.h"

struct label {
    const char *name;
    int64_t since;
};

static filch_status keep_name(void *part, struct future_task *task,
                              const struct submission *submission)
{
    (void)task;
    *(struct label *)part = (struct label){submission->task->name, filch_clock_coarse()};
    return FILCH_OK;
}

static void show_name(void *part, struct future_task *task, struct frame *frame)
{
    (void)task;
    if (frame->worker)
        filch_note_name(frame, ((struct label *)part)->name);
}

bool filch_describe_name(struct future_task *task, struct held_info *info)
{
    const struct label *label = task_part(task, PART_NAME);
    if (label) {
        info->name = label->name;
        info->since = label->since;
    }
    return label != NULL;
}

const struct part_ops filch_name_part = {
    .size = sizeof(struct label), .prepare = keep_name, .start = show_name};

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
