/*
 * A part is one feature of a task: some bytes behind its record, and calls at the turns of its
 * life. A task pays only for the parts that it names. A new feature is a file with a part_ops, a
 * kind below with its row in submit.c, and the test there of whether a task names it.
 */
#ifndef FILCH_TASKS_PARTS_H
#define FILCH_TASKS_PARTS_H

#include "tasks/task.h"

/* In the order of their calls. */
enum part_kind {
    PART_NAME,
    PART_COPY,
    PART_PROMISE,
    PART_SAMPLE,
    PART_PERIOD,
    PART_TIMEOUT,
    PART_START_WITHIN,
    PART_AFTER,
    PART_GROUP,
    PART_INVOCATION,
    PART_COMPLETION,
    PART_KINDS
};

struct submission {
    filch_pool *pool;       /* NULL only for a promise */
    const filch_task *task; /* it may be freed as soon as the task is public */
    int64_t deadline;       /* of a wait for room */
    struct invocation *invocation;
    bool has_deadline; /* of its invoker's */
    /* Filled in on the way. */
    struct context *context;
    struct mark mark;
};

/* Any of the calls may be NULL. None but release may call user code. */
struct part_ops {
    size_t size;
    /* Before admission. */
    filch_status (*prepare)(void *part, struct future_task *task,
                            const struct submission *submission);
    /* Undoes that, and publish if it has come, for a task that is refused. */
    void (*refuse)(void *part, struct future_task *task);
    /* It is accepted, or goes to the rejection policy. It cannot start before this returns. */
    void (*publish)(void *part, struct future_task *task);
    /* Before each run. */
    void (*start)(void *part, struct future_task *task, struct frame *frame);
    /* Its outcome is fixed, and nobody can read it as done yet. */
    void (*end)(void *part, struct future_task *task, uint64_t word, struct ending *ending);
    /* It reads done. */
    void (*done)(void *part, struct future_task *task);
    /* Before its cleanup, and as a callback if calls_back is set. May be called again. */
    void (*release)(void *part);
    /* After its cleanup. */
    void (*leave)(void *part, struct ending *ending);
};

extern const struct part_ops filch_name_part, filch_copy_part, filch_promise_part,
    filch_start_within_part, filch_sample_part, filch_period_part, filch_timeout_part,
    filch_after_part, filch_group_part, filch_invocation_part, filch_completion_part;
extern const struct part_ops *const filch_part_ops[PART_KINDS];

#define PART_BIT(kind) (1U << (kind))

static inline bool task_has(const struct future_task *task, enum part_kind kind)
{
    return task->parts & PART_BIT(kind);
}

/* How far behind the record's start the part after these would lie. */
static inline size_t parts_end(unsigned parts)
{
    size_t offset = sizeof(struct future_task);
    for (; parts; parts &= parts - 1)
        offset += filch_part_ops[__builtin_ctz(parts)]->size;
    return offset;
}

/* NULL if it has none of that kind. */
static inline void *task_part(struct future_task *task, enum part_kind kind)
{
    return task_has(task, kind) ? (char *)task + parts_end(task->parts & (PART_BIT(kind) - 1))
                                : NULL;
}

/* Makes that call of each part that has it, with the part and then the other arguments. */
#define PARTS_CALL(task, call, ...)                                                                \
    for (size_t left_ = (task)->parts, offset_ = sizeof(struct future_task); left_;                \
         left_ &= left_ - 1) {                                                                     \
        const struct part_ops *ops_ = filch_part_ops[__builtin_ctzl(left_)];                       \
        void *part = (char *)(task) + offset_;                                                     \
        offset_ += ops_->size;                                                                     \
        if (ops_->call)                                                                            \
            ops_->call(__VA_ARGS__);                                                               \
    }

/* ---- labels.c ---- */

/* Fills in the name and the time of submission. False if it has no name. */
bool filch_describe_name(struct future_task *task, struct held_info *info);

/* ---- submit.c ---- */

/* All but call. */
bool filch_task_fields_are_valid(const filch_pool *pool, const filch_task *task);
bool filch_task_is_valid(filch_pool *pool, const filch_task *task);
/* The task is valid. */
filch_status filch_submit_valid(struct submission *submission, filch_future **future);
/* Prepared and MOVING, with that many references, and no pool's yet. The task has no call. */
filch_status filch_promise_new(const struct submission *submission, unsigned references,
                               struct future_task **promise);
/* For one that is refused before it is public. */
void filch_task_discard(struct future_task *task);
/* filch_slab_take_fresh(), and the pool, if there is one, sees to the trimming. */
void *filch_slab_take_for(filch_pool *pool, unsigned size);

/* Calls a filch_task's cleanup, with a copy if it asks for one. */
void filch_clean_up_unsubmitted(void *task);

#endif
