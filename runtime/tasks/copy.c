/*
 * A task's private copy of its argument. It lies outside the task's record, which may be freed
 * before the cleanup is called, and is itself freed by the cleanup that stands in for the user's.
 */
#include "pool/unwind.h"
#include "tasks/parts.h"

#include <string.h>

struct copy {
    filch_run_fn *cleanup; /* the user's; or NULL */
    unsigned slab_size;    /* or SLAB_SIZES, if it is from malloc */
    max_align_t bytes[];
};

static void free_copy(void *arg)
{
    struct copy *copy = arg;
    if (copy->slab_size < SLAB_SIZES)
        slab_free(copy, copy->slab_size);
    else
        memory_free(copy);
}

static void call_cleanup(void *arg)
{
    struct copy *copy = arg;
    copy->cleanup(copy->bytes);
}

static void clean_up(void *bytes)
{
    struct copy *copy = CONTAINER_OF(bytes, struct copy, bytes);
    if (copy->cleanup)
        filch_guard(call_cleanup, free_copy, copy);
    free_copy(copy);
}

void filch_clean_up_unsubmitted(void *task)
{
    const filch_task *given = task;
    struct copy *copy =
        given->arg_size ? memory_uninitialised(sizeof *copy + given->arg_size) : NULL;
    if (!copy) {
        given->cleanup(given->arg); /* without memory, the original is better than no call */
        return;
    }
    copy->cleanup = given->cleanup;
    copy->slab_size = SLAB_SIZES;
    clean_up(memcpy(copy->bytes, given->arg, given->arg_size));
}

static filch_status prepare(void *part, struct future_task *task,
                            const struct submission *submission)
{
    (void)part;
    const filch_task *given = submission->task;
    size_t bytes = sizeof(struct copy) + given->arg_size;
    /* A program's ThreadSanitizer would take the slab's reuse of these bytes for a race. */
    unsigned size = bytes <= SLAB_LARGEST && !annotating() ? slab_size_for(bytes) : SLAB_SIZES;
    struct copy *copy = size < SLAB_SIZES ? slab_take_cached(size) : memory_uninitialised(bytes);
    if (!copy && (size == SLAB_SIZES || !(copy = filch_slab_take_for(submission->pool, size))))
        return FILCH_ENOMEM;
    copy->cleanup = given->cleanup;
    copy->slab_size = size;
    task->future.arg = memcpy(copy->bytes, given->arg, given->arg_size);
    task->future.cleanup = clean_up;
    annotate_release(&task->future);
    return FILCH_OK;
}

static void refuse(void *part, struct future_task *task)
{
    (void)part;
    free_copy(CONTAINER_OF(task->future.arg, struct copy, bytes));
}

const struct part_ops filch_copy_part = {.prepare = prepare, .refuse = refuse};
