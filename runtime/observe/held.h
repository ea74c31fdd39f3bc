/* The part of a snapshot that says what a pool holds outside its queues. */
#ifndef FILCH_OBSERVE_HELD_H
#define FILCH_OBSERVE_HELD_H

#include "sched/job.h"

enum {
    MOST_LISTED = 32
};

/* The oldest of the named timers, dependents and promises, oldest first. It starts as zero. */
struct held_list {
    size_t count; /* of all of them */
    int64_t now, coarse_now;
    struct held_entry {
        struct held_info info;
        char name[sizeof((filch_worker_info){0}.name)];
    } entries[MOST_LISTED];
};

void filch_held_list_read(filch_pool *pool, struct held_list *list);
void filch_held_list_write(FILE *stream, const struct held_list *list);

#endif
