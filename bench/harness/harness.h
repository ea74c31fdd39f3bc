/*
 * The harness chooses workloads, gives each pool its turns in a process of its own, and reports.
 * Results are kept in their saved form, JSON, so a report reads a run and a file alike.
 */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "driver/adapter.h"

#include <jansson.h>
#include <sys/types.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum {
    EXIT_BAD_INPUT = 2,
    FORMAT_VERSION = 1,
    MAX_POOLS = 16
};

__attribute__((noreturn, format(printf, 2, 3))) void die(int status, const char *format, ...);

/* ---- workloads.c, wide.c ---- */

enum figure {
    FIGURE_WALL,
    FIGURE_CPU,
    FIGURE_LATENCY,           /* two rows: p50 and p99 */
    FIGURE_LATENCY_AND_BATCH, /* those, and the wall time of other work: beside it, and alone */
    FIGURE_BYTES,
    FIGURE_WALL_AND_BYTES
};

struct workload {
    char name[48];
    const char *operation; /* what the figure is "for each" of */
    const char *summary;
    struct request request; /* a size, workers or producers of 0 means the default */
    long task_ns;
    enum figure figure;
    bool has_serial;
    bool heavy; /* each turn gets a new process, and there are fewer of them */
    bool busy;  /* other processes keep every core busy */
};

#define BOUNDED .queue = QUEUE_FIFO, .capacity = 1024

struct workloads {
    struct workload *items;
    size_t count;
};

/* Appends a copy of like under a new name, and returns it, valid until the next addition. */
__attribute__((format(printf, 3, 4))) struct workload *
workloads_add(struct workloads *list, const struct workload *like, const char *name, ...);
const struct workload *standard_workload(const char *name);
void add_standard_workloads(struct workloads *list);
void add_sweep_workloads(struct workloads *list);
void add_wide_workloads(struct workloads *list);

/* ---- pools.c ---- */

struct pool {
    const char *name;
    const char *summary;
    const struct adapter *built_in;
    const char *program; /* a peer's driver */
};

extern const struct pool known_pools[];
const struct pool *find_pool(const char *name);

/* ---- options.c ---- */

struct options {
    struct workloads workloads;
    const struct pool *pools[MAX_POOLS + 1]; /* NULL ends it */
    long workers, producers, task_ns, repeats, timeout;
    double scale;
    const char *json, *compare, *load, *peer_dir;
    const struct pool *serve;
    bool list, wide;
};

void parse_options(struct options *options, int argc, char **argv);

/* ---- process.c ---- */

struct driver {
    const struct pool *pool;
    pid_t pid; /* 0: not running */
    int socket;
    char line[256]; /* its version, or why it is missing or failed */
};

enum verdict {
    VERDICT_OK,
    VERDICT_SKIPPED,
    VERDICT_FAILED
};

bool driver_start(struct driver *driver, const struct options *options);
enum verdict driver_ask(struct driver *driver, const struct request *request, long timeout,
                        struct answer *answer);
void driver_stop(struct driver *driver);
pid_t start_busy_process(void);
int end_process(pid_t pid);

/* ---- machine.c ---- */

int available_cpus(void);
double measure_round_ns(void);        /* of churn() */
double measure_line_round_trip(void); /* 0 with one CPU */
json_t *describe_machine(void);

/* ---- measure.c ---- */

json_t *measure(const struct options *options, bool *all_passed);

/* ---- results.c ---- */

struct spread {
    double median, least, most;
    size_t count;
};

struct spread spread_of(const json_t *samples);
struct spread pool_spread(const json_t *row, const char *pool, const char *series);
const char *text_of(const json_t *object, const char *key);
json_t *load_results(const char *path);

/* ---- table.c, sweep.c, compare.c ---- */

struct text {
    char text[32];
};

struct text figure_text(double value);
void print_report(const json_t *results);
bool is_sweep_point(const char *name);
json_t *summarise_sweep(const json_t *results);
void print_sweep(const json_t *results);
void print_comparison(FILE *out, const json_t *old, const json_t *new);

#endif
