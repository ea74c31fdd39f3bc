/* What the harness and a driver say to each other: a line each way for every turn. */
#ifndef BENCH_REQUEST_H
#define BENCH_REQUEST_H

#include <stdbool.h>
#include <stdio.h>

enum queue_kind {
    QUEUE_DEFAULT, /* unbounded, in whatever order the pool is fastest */
    QUEUE_FIFO,
    QUEUE_SINGLE, /* one worker, in order */
    QUEUE_CACHED, /* no queue, and a new thread whenever none is idle */
    QUEUE_HANDOFF /* no queue, and a fixed number of workers */
};

enum reject_rule {
    REJECT_ABORT,
    REJECT_BLOCK,
    REJECT_CALLER_RUNS,
    REJECT_DISCARD,
    REJECT_DISCARD_OLDEST,
    REJECT_CUSTOM
};

enum shape {
    SHAPE_EVEN,
    SHAPE_RAMP,   /* a loop whose items cost from nothing to twice the mean */
    SHAPE_TAIL,   /* a loop whose cost is all in its last tenth */
    SHAPE_NESTED, /* loops three deep */
    SHAPE_DEEP    /* a tree that sheds one leaf at each level */
};

extern const char *const queue_names[], *const reject_names[], *const shape_names[];

struct request {
    char kernel[32];
    long count;  /* operations in one pass */
    long size;   /* the kernel's own: a batch, a board, a loop's length */
    long rounds; /* of churn() in each task */
    int workers, producers;
    enum queue_kind queue;
    long capacity; /* 0: unbounded */
    enum reject_rule reject;
    int hooks;
    enum shape shape;
    long least_ns; /* passes repeat until this much time has gone by */
    int sampling;  /* filch samples its times; other pools run as ever */
};

struct answer {
    double wall, cpu; /* ns for each operation */
    double p50, p99;  /* ns, where the kernel samples latency */
    double bytes;     /* for each operation, where the kernel weighs memory */
    double inline_share;
    double alone; /* wall with nothing beside it, where the kernel has both; may be left out */
};

struct request_line {
    char text[320];
};

struct request_line request_format(const struct request *request);
bool request_parse(const char *line, struct request *request);
void answer_print(FILE *out, const struct answer *answer);
bool answer_parse(const char *line, struct answer *answer);

/* The requests that suit a pool with no settings but its size, and one that is also a FIFO. */
bool request_is_plain(const struct request *request);
bool request_suits_fifo(const struct request *request);

#endif
