/* Gives the pools their turns, interleaved, and gathers the answers into rows. */
#include "driver/clock.h"
#include "harness/harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    USUAL_REPEATS = 5,
    FEW_REPEATS = 3,
    LEAST_TURN_NS = 20 * MILLISECOND
};

struct run {
    const struct options *options;
    const struct pool *present[MAX_POOLS + 1];
    double round_ns;
    json_t *rows, *failures;
};

struct contestant {
    struct driver driver;
    struct answer *answers;
    bool out; /* skipped or failed */
};

/* One workload, with the options applied. */
struct contest {
    struct workload workload;
    long repeats;
    struct contestant contestants[MAX_POOLS];
    size_t count;
    json_t *line_round_trips;
};

static void show_progress(const char *text)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K%s", text);
}

/* The kernels whose work can be shared among producers. */
#define SHARED_KERNELS ",burst,many,refuse,futures,invoke-all,cancel,outside-loops,group,timeouts,"

static bool kernel_is_among(const struct request *request, const char *kernels)
{
    char name[sizeof request->kernel + 2];
    snprintf(name, sizeof name, ",%s,", request->kernel);
    return strstr(kernels, name);
}

static struct workload apply_options(const struct run *run, struct workload workload)
{
    const struct options *options = run->options;
    struct request *request = &workload.request;
    double length = options->scale;

    if (options->task_ns >= 0 && !is_sweep_point(workload.name) &&
        (workload.task_ns || kernel_is_among(request, ",burst,many,"))) {
        /* Fewer of larger tasks, so that a turn stays about as long. */
        length *= fmin(1, (double)(workload.task_ns + 100) / (double)(options->task_ns + 100));
        workload.task_ns = options->task_ns;
    }
    if (!request->workers)
        request->workers = request->queue == QUEUE_SINGLE ? 1 : (int)options->workers;
    if (options->producers && kernel_is_among(request, SHARED_KERNELS))
        request->producers = (int)options->producers;
    request->producers += !request->producers;
    request->size += !request->size;
    request->count = lround(fmax(1, (double)request->count * length));
    request->rounds = lround((double)workload.task_ns / run->round_ns);
    /* Beside busy processes, a turn must span many time slices. */
    request->least_ns = lround(LEAST_TURN_NS * options->scale * (workload.busy ? 4 : 1));
    return workload;
}

static void note_failure(struct run *run, const struct contest *contest,
                         const struct driver *driver)
{
    const char *workload = contest->workload.name, *pool = driver->pool->name;
    show_progress("");
    fprintf(stderr, "filch-bench: %s failed on %s: %s\n  its request: %s\n", pool, workload,
            driver->line, request_format(&contest->workload.request).text);
    json_array_append_new(run->failures, json_pack("{ss ss ss}", "workload", workload, "pool", pool,
                                                   "reason", driver->line));
}

static void give_turn(struct run *run, struct contest *contest, struct contestant *contestant,
                      struct answer *answer)
{
    struct driver *driver = &contestant->driver;
    enum verdict verdict = VERDICT_FAILED;
    if (driver->pid || driver_start(driver, run->options))
        verdict = driver_ask(driver, &contest->workload.request, run->options->timeout, answer);
    if (verdict == VERDICT_FAILED)
        note_failure(run, contest, driver);
    contestant->out = verdict != VERDICT_OK;
    if (contest->workload.heavy)
        driver_stop(driver);
}

/* A different pool goes first each time. Round -1 warms the process up, and does not count. */
static void play_round(struct run *run, struct contest *contest, long round)
{
    size_t busy_count = contest->workload.busy ? (size_t)available_cpus() : 0;
    pid_t *busy = allocate(busy_count, sizeof *busy);
    if (round >= 0)
        json_array_append_new(contest->line_round_trips, json_real(measure_line_round_trip()));
    for (size_t i = 0; i < busy_count; i++)
        busy[i] = start_busy_process();

    for (size_t i = 0; i < contest->count; i++) {
        struct contestant *next = &contest->contestants[(i + (size_t)(round + 1)) % contest->count];
        if (!next->out)
            give_turn(run, contest, next, &next->answers[round < 0 ? 0 : round]);
    }

    for (size_t i = 0; i < busy_count; i++)
        end_process(busy[i]);
    free(busy);
}

static json_t *series(const struct contest *contest, const struct contestant *contestant,
                      size_t field)
{
    json_t *samples = json_array();
    for (long i = 0; i < contest->repeats; i++) {
        double value;
        memcpy(&value, (const char *)&contestant->answers[i] + field, sizeof value);
        json_array_append_new(samples, json_real(fmax(0, value)));
    }
    return samples;
}

#define FIELD(name) offsetof(struct answer, name)

static void add_row(struct run *run, const struct contest *contest, const char *suffix,
                    const char *unit, size_t field)
{
    const struct workload *workload = &contest->workload;
    const struct request *request = &workload->request;
    json_t *pools = json_object();
    for (size_t i = 0; i < contest->count; i++) {
        const struct contestant *contestant = &contest->contestants[i];
        if (contestant->out)
            continue;
        const char *name = contestant->driver.pool->name;
        json_t *shares = series(contest, contestant, FIELD(inline_share));
        double share = strcmp(name, "serial") == 0 ? 0 : spread_of(shares).median;
        json_decref(shares);
        json_object_set_new(pools, name,
                            json_pack("{so so sf}", "samples", series(contest, contestant, field),
                                      "cpu", series(contest, contestant, FIELD(cpu)),
                                      "inline_share", share));
    }
    json_array_append_new(
        run->rows, json_pack("{ss+ ss++ s{si si sI sI} sO so}", "name", workload->name, suffix,
                             "unit", unit, "/", workload->operation, "settings", "workers",
                             request->workers, "producers", request->producers, "task_ns",
                             (json_int_t)workload->task_ns, "count", (json_int_t)request->count,
                             "line_round_trip_ns", contest->line_round_trips, "pools", pools));
}

static void add_rows(struct run *run, const struct contest *contest)
{
    switch (contest->workload.figure) {
    case FIGURE_WALL:
        add_row(run, contest, "", "ns", FIELD(wall));
        break;
    case FIGURE_CPU:
        add_row(run, contest, "", "cpu-ns", FIELD(cpu));
        break;
    case FIGURE_LATENCY:
        add_row(run, contest, ":p50", "ns", FIELD(p50));
        add_row(run, contest, ":p99", "ns", FIELD(p99));
        break;
    case FIGURE_LATENCY_AND_BATCH:
        add_row(run, contest, ":p50", "ns", FIELD(p50));
        add_row(run, contest, ":p99", "ns", FIELD(p99));
        add_row(run, contest, ":batch", "ns", FIELD(wall));
        add_row(run, contest, ":alone", "ns", FIELD(alone));
        break;
    case FIGURE_BYTES:
        add_row(run, contest, "", "bytes", FIELD(bytes));
        break;
    case FIGURE_WALL_AND_BYTES:
        add_row(run, contest, "", "ns", FIELD(wall));
        add_row(run, contest, ":memory", "bytes", FIELD(bytes));
        break;
    }
}

static long repeats_for(const struct options *options, const struct workload *workload)
{
    if (options->repeats)
        return options->repeats;
    if (workload->figure == FIGURE_BYTES)
        return 1;
    return workload->heavy || options->wide ? FEW_REPEATS : USUAL_REPEATS;
}

static void measure_workload(struct run *run, size_t index)
{
    const struct workloads *workloads = &run->options->workloads;
    const struct workload *workload = &workloads->items[index];
    struct contest contest = {.workload = apply_options(run, *workload),
                              .repeats = repeats_for(run->options, workload),
                              .line_round_trips = json_array()};
    for (const struct pool **pool = run->present; *pool; pool++)
        if (workload->has_serial || strcmp((*pool)->name, "serial") != 0)
            contest.contestants[contest.count++] = (struct contestant){
                .driver.pool = *pool,
                .answers = allocate((size_t)contest.repeats, sizeof(struct answer))};

    /* A pool that mostly sleeps gains nothing from a warm heap. */
    bool warms_up = !workload->heavy && !run->options->wide && workload->figure == FIGURE_WALL;
    for (long round = warms_up ? -1 : 0; round < contest.repeats; round++) {
        char text[128];
        snprintf(text, sizeof text, "[%zu/%zu] %s, round %ld of %ld", index + 1, workloads->count,
                 workload->name, round + 1, contest.repeats);
        show_progress(text);
        play_round(run, &contest, round);
    }

    add_rows(run, &contest);
    for (size_t i = 0; i < contest.count; i++) {
        driver_stop(&contest.contestants[i].driver);
        free(contest.contestants[i].answers);
    }
    json_decref(contest.line_round_trips);
}

static json_t *call_the_roll(struct run *run)
{
    json_t *pools = json_object();
    size_t present = 0;
    for (const struct pool *const *pool = run->options->pools; *pool; pool++) {
        struct driver driver = {.pool = *pool};
        bool started = driver_start(&driver, run->options);
        if (!started && (*pool)->built_in)
            die(EXIT_FAILURE, "cannot start %s: %s", (*pool)->name, driver.line);
        if (started)
            run->present[present++] = *pool;
        json_object_set_new(pools, (*pool)->name,
                            json_pack("{ss}", started ? "version" : "missing", driver.line));
        driver_stop(&driver);
    }
    return pools;
}

json_t *measure(const struct options *options, bool *all_passed)
{
    char date[32];
    struct tm today;
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &today));

    struct run run = {.options = options,
                      .round_ns = measure_round_ns(),
                      .rows = json_array(),
                      .failures = json_array()};
    json_t *results =
        json_pack("{ss si ss so so so so}", "format", "filch-bench", "version", FORMAT_VERSION,
                  "date", date, "machine", describe_machine(), "pools", call_the_roll(&run), "rows",
                  run.rows, "failures", run.failures);
    if (!results)
        die(EXIT_FAILURE, "cannot describe this machine");
    for (size_t i = 0; i < options->workloads.count; i++)
        measure_workload(&run, i);
    show_progress("");

    json_t *sweep = summarise_sweep(results);
    if (sweep)
        json_object_set_new(results, "half_speed_task_ns", sweep);
    *all_passed = json_array_size(run.failures) == 0;
    return results;
}
