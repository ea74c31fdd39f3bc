/* Numbered tasks for the models of queues. Each must come out once, whole, and with its data. */
#ifndef FILCH_MODELS_TASKS_H
#define FILCH_MODELS_TASKS_H

#include "atomics/slot.h"
#include "model.h"
#include "os/pages.h"

enum {
    MOST_TASKS = 16
};

struct task make_task(unsigned number);
/* Straight after the claim that won it. Returns its number. */
unsigned run_task(struct task task);
bool has_run(unsigned number);
void check_every_task_ran(void);
/* A task_filter that checks that the task is whole, and takes or leaves it. */
bool take_or_leave(struct task task, void *context);
/* What filch_pages_discard() does to the slots, which start at that offset in each mapping. */
void discard_slots(struct pages *list, size_t offset);

#endif
