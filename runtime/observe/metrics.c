/* Statistics in Prometheus's text format. */
#include "observe/observe.h"
#include "observe/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct metric {
    const char *name, *type, *help;
} metrics[] = {
    {"workers", "gauge", "Workers now."},
    {"workers_active", "gauge", "Workers that are running a task."},
    {"workers_largest", "gauge", "The most workers there have been at once."},
    {"workers_max", "gauge", "The setting max_workers."},
    {"queue_capacity", "gauge", "The most tasks that may wait; 0 is unbounded."},
    {"tasks_queued", "gauge", "Tasks that wait for a worker, or for their group's cap."},
    {"tasks_scheduled", "gauge", "Timers not yet due, and tasks that wait for prerequisites."},
    {"tasks_accepted_total", "counter", "Tasks taken in."},
    {"tasks_completed_total", "counter", "Runs that ended."},
    {"tasks_failed_total", "counter", "Runs that returned non-zero or ended their thread."},
    {"tasks_dropped_total", "counter", "Accepted tasks that never started."},
    {"tasks_rejected_total", "counter", "Submissions that met a full or a closed pool."},
    {"steals_total", "counter", "Tasks and forks taken from another thread."},
    {"parks_total", "counter", "Times that a worker went to sleep."},
};

static const struct metric by_priority = {"tasks_queued_by_priority", "gauge",
                                          "The same tasks as filch_tasks_queued, by priority."};
static const char *const priorities[LEVELS] = {
    [LEVEL_LOW] = "low", [LEVEL_NORMAL] = "normal", [LEVEL_HIGH] = "high"};

static const struct metric histograms[MEASURES] = {
    [QUEUE_WAIT] = {"queue_wait_seconds", "histogram", "From submission to start; sampled."},
    [RUN_TIME] = {"run_time_seconds", "histogram", "From a task's start to its end; sampled."},
};

enum {
    METRICS = sizeof metrics / sizeof *metrics
};

/* The buckets' bounds in nanoseconds go from 256 ns to 69 s, by factors of four. */
#define LOWEST_BOUND (INT64_C(1) << 8)
#define HIGHEST_BOUND (INT64_C(1) << 36)

struct reading {
    char *name;   /* escaped */
    unsigned nth; /* among the pools of that name, from 1 */
    uint64_t values[METRICS];
    uint64_t queued[LEVELS];
    struct histogram *histograms; /* NULL if it has never sampled */
};

static void read_values(filch_pool *pool, struct reading *reading)
{
    filch_stats stats;
    filch_pool_stats(pool, &stats);
    uint64_t capacity =
        pool->config.queue_capacity ? LOAD(pool->sched.queues.capacity.limit, relaxed) : 0;
    uint64_t values[] = {stats.workers,   stats.active, stats.largest,   ctl_load(&pool->ctl).max,
                         capacity,        stats.queued, stats.scheduled, stats.accepted,
                         stats.completed, stats.failed, stats.dropped,   stats.rejected,
                         stats.steals,    stats.parks};
    _Static_assert(sizeof values == sizeof reading->values, "one for each metric, in order");
    memcpy(reading->values, values, sizeof values);
    reading->queued[LEVEL_LOW] = stats.queued_low;
    reading->queued[LEVEL_HIGH] = stats.queued_high;
    reading->queued[LEVEL_NORMAL] = stats.queued - stats.queued_low - stats.queued_high;

    struct observatory *observatory = observatory_of(pool);
    if (observatory && LOAD(observatory->has_sampled, relaxed))
        reading->histograms = observatory->histograms;
}

/* Names are compared as escaped, for that is how Prometheus tells series apart. */
static bool read_name(filch_pool *pool, struct reading *readings, size_t index)
{
    struct reading *reading = &readings[index];
    size_t size;
    FILE *stream = open_memstream(&reading->name, &size);
    if (!stream)
        return false;
    filch_write_escaped(stream, pool->config.name);
    bool is_whole = filch_write_end(stream) == FILCH_OK;
    if (fclose(stream) != 0 || !is_whole || !reading->name)
        return false;
    for (size_t i = 0; i <= index; i++)
        reading->nth += strcmp(readings[i].name, reading->name) == 0;
    return true;
}

static void write_heading(FILE *stream, const struct metric *metric)
{
    fprintf(stream, "# HELP filch_%s %s\n# TYPE filch_%s %s\n", metric->name, metric->help,
            metric->name, metric->type);
}

/* Leaves the labels open. */
static void write_series(FILE *stream, const struct metric *metric, const char *suffix,
                         const struct reading *reading)
{
    fprintf(stream, "filch_%s%s{pool=\"%s\"", metric->name, suffix, reading->name);
    if (reading->nth > 1)
        fprintf(stream, ",nth=\"%u\"", reading->nth);
}

static void write_histogram(FILE *stream, enum measure measure, const struct reading *reading)
{
    const struct metric *metric = &histograms[measure];
    struct distribution distribution;
    filch_histogram_read(&reading->histograms[measure], &distribution);
    for (int64_t bound = LOWEST_BOUND; bound <= HIGHEST_BOUND; bound *= 4) {
        write_series(stream, metric, "_bucket", reading);
        fputs(",le=\"", stream);
        filch_write_decimal(stream, bound, 9);
        fprintf(stream, "\"} %" PRIu64 "\n", filch_distribution_within(&distribution, bound));
    }
    write_series(stream, metric, "_bucket", reading);
    fprintf(stream, ",le=\"+Inf\"} %" PRIu64 "\n", distribution.tasks);
    write_series(stream, metric, "_sum", reading);
    fprintf(stream, "} %.0fe-9\n", distribution.sum); /* no point, which a locale could change */
    write_series(stream, metric, "_count", reading);
    fprintf(stream, "} %" PRIu64 "\n", distribution.tasks);
}

static void write_readings(FILE *stream, const struct reading *readings, size_t count)
{
    for (int metric = 0; metric < METRICS; metric++) {
        write_heading(stream, &metrics[metric]);
        for (size_t i = 0; i < count; i++) {
            write_series(stream, &metrics[metric], "", &readings[i]);
            fprintf(stream, "} %" PRIu64 "\n", readings[i].values[metric]);
        }
    }
    write_heading(stream, &by_priority);
    for (size_t i = 0; i < count; i++) {
        LEVELS_EACH(level, ALL_LEVELS) {
            write_series(stream, &by_priority, "", &readings[i]);
            fprintf(stream, ",priority=\"%s\"} %" PRIu64 "\n", priorities[level],
                    readings[i].queued[level]);
        }
    }
    for (int measure = 0; measure < MEASURES; measure++) {
        write_heading(stream, &histograms[measure]);
        for (size_t i = 0; i < count; i++)
            if (readings[i].histograms)
                write_histogram(stream, measure, &readings[i]);
    }
}

filch_status filch_write_metrics(filch_pool *const *pools, size_t count, FILE *stream)
{
    filch_status status = stream && (pools || count == 0) ? FILCH_OK : FILCH_EINVAL;
    for (size_t i = 0; !status && i < count; i++)
        status = pool_check(pools[i]);
    if (status)
        return status;

    struct reading *readings = calloc(count + 1, sizeof *readings);
    if (!readings)
        return FILCH_ENOMEM;
    for (size_t i = 0; !status && i < count; i++) {
        read_values(pools[i], &readings[i]);
        status = read_name(pools[i], readings, i) ? FILCH_OK : FILCH_ENOMEM;
    }
    if (!status) {
        write_readings(stream, readings, count);
        status = filch_write_end(stream);
    }
    for (size_t i = 0; i < count; i++)
        free(readings[i].name);
    free(readings);
    return status;
}
