/* What each worker is doing, read from its activity. The loads are relaxed; see pool/activity.h. */
#include "base/minmax.h"
#include "observe/held.h"
#include "observe/observe.h"
#include "observe/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROUNDS = 1024 /* of backing off, about 50 ms, after which a torn reading will do */
};

/*
 * The function tells a job that is running from one that was left over. It reads all in any case,
 * so that an address that happens to be used again does not steer a simulation.
 */
static int worker_running(filch_pool *pool, struct waiting awaited)
{
    int found = -1;
    for (unsigned i = 0; awaited.job && i < pool_worker_extent(pool); i++) {
        struct worker *worker = pool_worker(pool, i);
        if (worker && worker_depth(worker) > 0) {
            const struct job *job = LOAD(worker->activity.job, relaxed);
            if (LOAD(worker->activity.function, relaxed) == awaited.function && job == awaited.job)
                found = (int)i;
        }
    }
    return found;
}

static void describe(struct worker *worker, enum presence presence, filch_worker_info *info)
{
    struct activity *activity = &worker->activity;
    *info = (filch_worker_info){.index = worker->index, .depth = worker_depth(worker)};
    info->started = counter_read(worker_counters(worker), STARTED);
    info->doing = info->depth > 0       ? FILCH_DOING_TASK
                  : presence == IN_FORK ? FILCH_DOING_FORK
                  : presence == ASLEEP  ? FILCH_DOING_NOTHING
                                        : FILCH_DOING_CHORES;
    if (info->doing >= FILCH_DOING_TASK)
        info->function = LOAD(activity->function, relaxed);

    uint64_t name[NAME_WORDS];
    int64_t named_since;
    struct waiting waiting;
    for (unsigned round = 0;; filch_backoff(&round)) {
        /* ck_sequence_read_begin() would spin for as long as a writer is stopped. */
        unsigned version = ck_pr_load_uint(&activity->sequence.sequence) & ~1U;
        ck_pr_fence_load();
        named_since = LOAD(activity->named_since, relaxed);
        for (int i = 0; i < NAME_WORDS; i++)
            name[i] = LOAD(activity->name[i], relaxed);
        waiting = activity_waiting(activity);
        if (!ck_sequence_read_retry(&activity->sequence, version) || round == MOST_ROUNDS)
            break;
    }

    if (named_since && info->depth > 0)
        memcpy(info->name, name, sizeof info->name);
    if (!waiting.kind && (waiting.since = LOAD(activity->blocked_since, relaxed)))
        waiting.kind = FILCH_WAITING_DECLARED;
    int64_t since = max_of(LOAD(activity->since, relaxed), named_since);
    int64_t now = filch_clock_now();
    info->doing_for = now - since;
    info->waiting = waiting.kind;
    info->waiting_for = waiting.kind ? now - waiting.since : 0;
    info->awaited_function = waiting.function;
    info->awaited_worker = worker_running(worker->pool, waiting);
}

filch_status filch_pool_snapshot(filch_pool *pool, filch_worker_info *workers, size_t room,
                                 size_t *count)
{
    filch_status status = count && (workers || room == 0) ? pool_check(pool) : FILCH_EINVAL;
    if (status)
        return status;
    *count = 0;
    for (unsigned i = 0, extent = pool_worker_extent(pool); i < extent; i++) {
        struct worker *worker = pool_worker(pool, i);
        enum presence presence = worker ? LOAD(worker->activity.presence, relaxed) : ABSENT;
        if (presence != ABSENT && (*count)++ < room)
            describe(worker, presence, &workers[*count - 1]);
    }
    return FILCH_OK;
}

/* ---- As text ---- */

static void write_worker(FILE *stream, const filch_worker_info *worker)
{
    static const char *const doings[] = {[FILCH_DOING_NOTHING] = "idle",
                                         [FILCH_DOING_CHORES] = "between tasks",
                                         [FILCH_DOING_TASK] = "task ",
                                         [FILCH_DOING_FORK] = "fork "};
    fprintf(stream, "worker %u: %s", worker->index, doings[worker->doing]);
    if (*worker->name) {
        fputc('"', stream);
        filch_write_escaped(stream, worker->name);
        fputs("\" ", stream);
    }
    if (worker->function)
        filch_write_function(stream, worker->function);
    if (worker->depth > 1)
        fprintf(stream, " (%u deep)", worker->depth);
    filch_write_time(stream, *worker->name ? " for " : " for up to ", worker->doing_for);

    if (worker->waiting) {
        filch_write_time(stream, ", has waited ", worker->waiting_for);
        fprintf(stream, " %s", filch_waiting_words(worker->waiting));
    }
    if (worker->awaited_function) {
        fputs(": ", stream);
        filch_write_function(stream, worker->awaited_function);
    }
    if (worker->awaited_worker >= 0)
        fprintf(stream, " on worker %d", worker->awaited_worker);
    fputc('\n', stream);
}

filch_status filch_pool_write_snapshot(filch_pool *pool, FILE *stream)
{
    static const char *const states[] = {"running", "shut down", "stopped", "tidying",
                                         "terminated"};
    filch_status status = stream ? pool_check(pool) : FILCH_EINVAL;
    if (status)
        return status;
    /* All is read before anything is written, for the stream may be slow. */
    size_t room = pool_worker_extent(pool), count = 0;
    filch_worker_info *workers = calloc(room + 1, sizeof *workers);
    if (!workers)
        return FILCH_ENOMEM;
    filch_pool_snapshot(pool, workers, room, &count);
    struct held_list held = {0};
    filch_held_list_read(pool, &held);
    filch_stats stats;
    filch_pool_stats(pool, &stats);

    fputs("pool \"", stream);
    filch_write_escaped(stream, pool->config.name);
    fprintf(stream,
            "\": %s, %u workers, %u active, %" PRIu64 " queued, %" PRIu64 " scheduled, %" PRIu64
            " completed\n",
            states[pool_state(pool)], stats.workers, stats.active, stats.queued, stats.scheduled,
            stats.completed);
    for (size_t i = 0; i < count && i < room; i++)
        write_worker(stream, &workers[i]);
    free(workers);
    filch_held_list_write(stream, &held);
    return filch_write_end(stream);
}
