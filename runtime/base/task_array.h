/* Tasks by value, first in and first out, for one thread at a time. Starts as zero. */
#ifndef FILCH_BASE_TASK_ARRAY_H
#define FILCH_BASE_TASK_ARRAY_H

#include "atomics/slot.h"
#include "base/memory.h"

struct task_array {
    struct task *tasks;
    size_t first, end, room;
};

static inline size_t task_array_length(const struct task_array *array)
{
    return array->end - array->first;
}

/* Makes sure that the next push fits. False without memory. */
static inline bool task_array_reserve(struct task_array *array)
{
    if (array->end < array->room)
        return true;
    size_t length = task_array_length(array);
    size_t room = 2 * length + 8;
    struct task *tasks = memory_uninitialised(room * sizeof *tasks);
    if (!tasks)
        return false;
    if (length > 0)
        memcpy(tasks, array->tasks + array->first, length * sizeof *tasks);
    memory_free(array->tasks);
    *array = (struct task_array){tasks, 0, length, room};
    return true;
}

static inline void task_array_push(struct task_array *array, struct task task)
{
    array->tasks[array->end++] = task;
}

/* If it is empty, frees its memory and returns false. */
static inline bool task_array_pop(struct task_array *array, struct task *task)
{
    if (array->first < array->end) {
        *task = array->tasks[array->first++];
        return true;
    }
    memory_free(array->tasks);
    *array = (struct task_array){0};
    return false;
}

#endif
