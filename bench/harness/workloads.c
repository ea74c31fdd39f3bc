/* The workloads of a default run, and of the sweep. */
#include "harness/harness.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const struct workload standard[] = {
    {"empty", "task", "a burst of empty tasks from an outside thread",
     .request = {"burst", 500000}},
    {"empty-4", "task", "the same from 4 threads", .request = {"burst", 500000, .producers = 4}},
    {"task-100ns", "task", "a burst of 100 ns tasks", .request = {"burst", 200000}, .task_ns = 100,
     .has_serial = true},
    {"task-1us", "task", "a burst of 1 us tasks", .request = {"burst", 30000}, .task_ns = 1000,
     .has_serial = true},
    {"task-10us", "task", "a burst of 10 us tasks", .request = {"burst", 4000}, .task_ns = 10000,
     .has_serial = true},
    {"tree", "task", "a tree of tasks that each submit two children", .request = {"tree", 524287}},
    {"round-trip", "round", "submit a task and spin until it has run, back to back",
     .request = {"round-trip", 2000}},
    {"wake", "task", "from submission to start, on a pool that has been idle for 1 ms",
     .request = {"trickle", 101}, .figure = FIGURE_LATENCY},
    {"trickle", "task", "CPU spent on one task a millisecond", .request = {"trickle", 60},
     .figure = FIGURE_CPU},

    {"bounded", "task", "a FIFO of capacity 1024 that blocks when full",
     .request = {"burst", 200000, BOUNDED, .reject = REJECT_BLOCK}},
    {"bounded-4", "task", "the same from 4 threads",
     .request = {"burst", 200000, .producers = 4, BOUNDED, .reject = REJECT_BLOCK}},
    {"fifo", "task", "an unbounded FIFO", .request = {"burst", 400000, .queue = QUEUE_FIFO}},
    {"single", "task", "the single-worker preset",
     .request = {"burst", 400000, .queue = QUEUE_SINGLE}},
    {"many", "task", "empty tasks, submitted 256 in a call", .request = {"many", 500000, 256}},
    {"caller-runs", "task", "4 threads overload a FIFO of 64, and run what it cannot take",
     .request = {"burst", 400000, .producers = 4, .queue = QUEUE_FIFO, .capacity = 64,
                 .reject = REJECT_CALLER_RUNS}},
    {"refuse", "call", "submitting to a full pool", .request = {"refuse", 1000000, BOUNDED}},
    {"hooks", "task", "empty tasks with before and after hooks",
     .request = {"burst", 500000, .hooks = true}},
    {"empty-sampled", "task", "empty, with filch's sampling on",
     .request = {"burst", 500000, .sampling = true}},
    {"tree-sampled", "task", "tree, with filch's sampling on",
     .request = {"tree", 524287, .sampling = true}},
    {"handoff", "round", "round-trip on the cached preset",
     .request = {"round-trip", 2000, .queue = QUEUE_CACHED}},

    {"futures", "task", "submit 1,000 and join them all", .request = {"futures", 100000, 1000}},
    {"invoke-all", "task", "invoke_all with 1,000 tasks", .request = {"invoke-all", 100000, 1000}},
    {"join", "round", "submit and join, back to back", .request = {"futures", 1000}},
    {"completions", "task", "submit 1,000 and take them from a completion queue",
     .request = {"completions", 100000, 1000}},
    {"cancel", "pair", "submit and cancel", .request = {"cancel", 100000}},
    {"promises", "promise", "make one, add a continuation, and complete it from another thread",
     .request = {"promises", 200000, 1000}},

    {"levels", "task", "empty tasks, dealt in turn to three priorities",
     .request = {"levels", 300000}},
    {"levels-each", "task", "the same, where each task names its own priority",
     .request = {"levels-each", 300000}},
    {"urgent", "task", "urgent 20 us requests beside a backlog of 1 ms low tasks",
     .request = {"urgent", 501, 50}, .task_ns = 1000000, .figure = FIGURE_LATENCY_AND_BATCH},

    {"fib", "fork", "fib(30), forking with no cut-off", .request = {"fib", 1, 30},
     .has_serial = true},
    {"queens", "run", "12 queens, forking in the first 4 rows", .request = {"queens", 1, 12},
     .has_serial = true},
    {"sort", "key", "merge sort of 500,000 keys, with parallel merges", .request = {"sort", 500000},
     .has_serial = true},
    {"lopsided", "leaf", "a tree that splits 1 to 7, with 1 us leaves",
     .request = {"lopsided", 1, 10000}, .task_ns = 1000, .has_serial = true},
    {"loop-4us", "loop", "a loop of 200 items of 20 ns, repeated", .request = {"loop", 2000, 200},
     .task_ns = 20, .has_serial = true},
    {"loop-1ms", "loop", "a loop of 10,000 items of 100 ns", .request = {"loop", 16, 10000},
     .task_ns = 100, .has_serial = true},
    {"loop-uneven", "loop", "the same, with costs that rise from 0 to 200 ns",
     .request = {"loop", 16, 10000, .shape = SHAPE_RAMP}, .task_ns = 100, .has_serial = true},
    {"reduce", "loop", "a sum over 10,000 items of 100 ns", .request = {"reduce", 16, 10000},
     .task_ns = 100, .has_serial = true},
    {"group", "task", "empty tasks in a group", .request = {"group", 500000}},
    {"wavefront", "task", "a 1,000 by 1,000 grid of dependent tasks, built and run",
     .request = {"wavefront", 1000000}, .has_serial = true, .heavy = true},
    {"serial-groups", "task", "tasks dealt in turn to 1,000 serial groups",
     .request = {"serial-groups", 200000, 1000}},

    {"timers", "timer", "schedule 200,000 and cancel them", .request = {"timeouts", 200000}},
    {"timers-4", "timer", "the same from 4 threads",
     .request = {"timeouts", 200000, .producers = 4}},
    {"timers-10m", "timer", "the same from 1 thread, with 10 million more pending",
     .request = {"crowded-timeouts", 200000, 50}, .figure = FIGURE_WALL_AND_BYTES, .heavy = true},
    {"fire", "timer", "CPU to schedule and fire a million that fall due in a second",
     .request = {"fire", 1000000}, .figure = FIGURE_CPU, .heavy = true},
    {"lateness", "timer", "lateness of a 1 ms delay on an idle pool", .request = {"lateness", 101},
     .figure = FIGURE_LATENCY, .has_serial = true},
};

struct workload *workloads_add(struct workloads *list, const struct workload *like,
                               const char *name, ...)
{
    list->items = reallocarray(list->items, list->count + 1, sizeof *list->items);
    if (!list->items)
        die(EXIT_FAILURE, "out of memory");
    struct workload *added = &list->items[list->count++];
    *added = *like;

    va_list args;
    va_start(args, name);
    vsnprintf(added->name, sizeof added->name, name, args);
    va_end(args);
    return added;
}

const struct workload *standard_workload(const char *name)
{
    for (size_t i = 0; i < LENGTH(standard); i++)
        if (strcmp(standard[i].name, name) == 0)
            return &standard[i];
    die(EXIT_FAILURE, "no standard workload is called '%s'", name);
}

void add_standard_workloads(struct workloads *list)
{
    for (size_t i = 0; i < LENGTH(standard); i++)
        workloads_add(list, &standard[i], "%s", standard[i].name);
}

void add_sweep_workloads(struct workloads *list)
{
    static const long sizes[] = {10,   20,   50,    100,   200,   500,   1000,
                                 2000, 5000, 10000, 20000, 50000, 100000};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        long size = sizes[i];
        struct workload *point =
            workloads_add(list, standard_workload("empty"), "sweep/%ld%s",
                          size < 1000 ? size : size / 1000, size < 1000 ? "ns" : "us");
        point->summary = "a burst of tasks of that size";
        point->task_ns = size;
        point->request.count = 40000000 / (size + 150);
    }
}
