/* Recording what happens to a task, and how many run at once. */
#ifndef FILCH_TESTS_PROBE_H
#define FILCH_TESTS_PROBE_H

#include "check.h"
#include "tasks.h"

/* A task that does as it is told and records what happened. Its value is its own address. */
struct probe {
    int error;
    kit_gate *gate;
    bool until_interrupted;

    kit_latch started, returned, cleaned;
    int64_t started_at;
    /* Rises with every start of any probe. */
    unsigned order;
    pthread_t thread;
    bool interrupted;
};

int probe_call(void *probe, void **value);
void probe_cleanup(void *probe);
#define PROBE_TASK(probe, ...)                                                                     \
    ((filch_task){.call = probe_call, .arg = (probe), .cleanup = probe_cleanup, __VA_ARGS__})
#define PROBE(pool, ...) submit_task(pool, &PROBE_TASK(__VA_ARGS__, ))
#define RUNS(probe) kit_arrivals(&(probe)->started)
#define CLEANUPS(probe) kit_arrivals(&(probe)->cleaned)
/* Joins its last reference, and checks that it was cancelled unstarted and cleaned up once. */
#define JOIN_DROPPED(future, probe)                                                                \
    do {                                                                                           \
        EQ(JOIN(future), FILCH_ECANCELED);                                                         \
        kit_await(&(probe)->cleaned, 1);                                                           \
        EQ(RUNS(probe), 0);                                                                        \
        EQ(CLEANUPS(probe), 1);                                                                    \
    } while (0)

/* Counts how many are inside at once. */
struct crowd {
    atomic_uint inside, most;
};

void crowd_enter(struct crowd *crowd);
void crowd_leave(struct crowd *crowd);

#endif
