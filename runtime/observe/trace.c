/*
 * The latest events of a pool's workers, and their JSON.
 *
 * Workers draw entries in one ring from a counter. Each entry has a lock, which is contended only
 * by a reader, or by a worker that has been lapped. A ring that is replaced is freed once a moment
 * has come with no recorder inside; recording is off meanwhile.
 */
#include "base/memory.h"
#include "base/minmax.h"
#include "observe/observe.h"
#include "observe/text.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    DEFAULT_EVENTS = 65536
};

struct record {
    int64_t since, until; /* until is 0 in an empty entry */
    int64_t detail;
    uintptr_t function;
    enum event_kind kind;
    unsigned worker;
    char name[FILCH_NAME_SIZE];
};

struct trace_buffer {
    size_t size;
    int64_t started_at;
    ATOMIC(uint64_t) drawn; /* relaxed: the entries' locks order their contents */
    struct entry {
        struct lock lock;
        struct record record;
    } entries[];
};

_Static_assert(sizeof(struct entry) <= 112, "as trace.h says");

void filch_trace_record(struct probe *probe, unsigned worker, const struct event *event)
{
    struct observatory *observatory = (struct observatory *)probe;
    if (pool_state(observatory->pool) == FORKED)
        return; /* an entry may have been locked at the fork */
    struct record record = {.until = filch_clock_now(),
                            .detail = event->detail,
                            .function = event->function,
                            .kind = event->kind,
                            .worker = worker};
    if (event->name)
        filch_copy_name(record.name, event->name);

    /* [ring] Sequentially consistent: we see that the ring is gone, or are waited for. */
    FETCH_ADD(observatory->recorders, 1, seq_cst);
    struct trace_buffer *ring = LOAD(observatory->trace, seq_cst);
    if (ring && record.until >= ring->started_at) {
        record.since = event->since ? max_of(event->since, ring->started_at) : record.until;
        struct entry *entry = &ring->entries[FETCH_ADD(ring->drawn, 1, relaxed) % ring->size];
        lock_acquire(&entry->lock);
        entry->record = record;
        lock_release(&entry->lock);
    }
    FETCH_SUB(observatory->recorders, 1, release); /* [ring] */
}

static struct trace_buffer *make_ring(size_t size)
{
    if (size > (PTRDIFF_MAX - sizeof(struct trace_buffer)) / sizeof(struct entry))
        return NULL;
    struct trace_buffer *ring = memory_zeroed(sizeof *ring + size * sizeof ring->entries[0]);
    if (ring) {
        ring->size = size;
        ring->started_at = filch_clock_now();
    }
    return ring;
}

filch_status filch_pool_start_trace(filch_pool *pool, const filch_trace_config *config)
{
    static const filch_trace_config defaults;
    config = config ? config : &defaults;
    if (memcmp(config->reserved, defaults.reserved, sizeof defaults.reserved) != 0)
        return FILCH_EINVAL;
    struct observatory *observatory;
    filch_status status = filch_observatory_lock(pool, &observatory);
    if (status)
        return status;

    struct trace_buffer *ring = make_ring(config->events ? config->events : DEFAULT_EVENTS);
    if (ring) {
        filch_observatory_switch(observatory, OBSERVED_BY_TRACE, false);
        struct trace_buffer *earlier = EXCHANGE(observatory->trace, ring, seq_cst); /* [ring] */
        for (unsigned round = 0; LOAD(observatory->recorders, seq_cst) > 0;)
            filch_backoff(&round);
        filch_observatory_switch(observatory, OBSERVED_BY_TRACE, true);
        memory_free(earlier);
    }
    mutex_unlock(&observatory->lock);
    return ring ? FILCH_OK : FILCH_ENOMEM;
}

void filch_pool_stop_trace(filch_pool *pool)
{
    struct observatory *observatory;
    if (filch_observatory_lock(pool, &observatory) != FILCH_OK)
        return;
    filch_observatory_switch(observatory, OBSERVED_BY_TRACE, false);
    mutex_unlock(&observatory->lock);
}

/* ---- Writing ---- */

/* Workers would overtake a slow stream, so it is given a copy. */
struct copy {
    struct record *records;
    size_t count;
    uint64_t overwritten;
};

static filch_status copy_ring(struct trace_buffer *ring, struct copy *copy)
{
    if (!ring)
        return FILCH_EINVAL;
    uint64_t end = LOAD(ring->drawn, relaxed);
    copy->overwritten = end > ring->size ? end - ring->size : 0;
    copy->records = calloc(end - copy->overwritten + 1, sizeof *copy->records);
    if (!copy->records)
        return FILCH_ENOMEM;
    for (uint64_t i = copy->overwritten; i < end; i++) {
        struct entry *entry = &ring->entries[i % ring->size];
        lock_acquire(&entry->lock);
        if (entry->record.until)
            copy->records[copy->count++] = entry->record;
        lock_release(&entry->lock);
    }
    return FILCH_OK;
}

static void write_title(FILE *stream, const struct record *record, const char *category)
{
    if (*record->name)
        filch_write_escaped(stream, record->name);
    else if (record->kind == EVENT_WAIT)
        fprintf(stream, "waits %s", filch_waiting_words((filch_waiting)record->detail));
    else if (record->function)
        filch_write_function(stream, record->function);
    else
        fputs(category, stream);
}

static void write_record(FILE *stream, int process, const struct record *record)
{
    static const char *const categories[] = {[EVENT_TASK] = "task",
                                             [EVENT_FORK] = "fork",
                                             [EVENT_WAIT] = "wait",
                                             [EVENT_SLEEP] = "sleep",
                                             [EVENT_STEAL] = "steal"};
    /* Perfetto keeps thread 0 for the kernel's idle task. */
    fprintf(stream, ",\n{\"pid\":%d,\"tid\":%u,\"cat\":\"%s\",\"name\":\"", process,
            record->worker + 1, categories[record->kind]);
    write_title(stream, record, categories[record->kind]);
    fputs("\",\"ts\":", stream);
    filch_write_decimal(stream, record->since, 3);
    if (record->kind == EVENT_STEAL) {
        fprintf(stream, ",\"ph\":\"i\",\"s\":\"t\",\"args\":{\"tasks\":%" PRId64 "}}",
                record->detail);
        return;
    }
    fputs(",\"ph\":\"X\",\"dur\":", stream);
    filch_write_decimal(stream, record->until - record->since, 3);
    if (record->kind == EVENT_TASK && record->detail)
        fprintf(stream, ",\"args\":{\"error\":%" PRId64 "}", record->detail);
    fputc('}', stream);
}

static void write_copy(FILE *stream, filch_pool *pool, const struct copy *copy)
{
    int process = getpid();
    fprintf(stream,
            "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"overwritten\":%" PRIu64
            "},\"traceEvents\":[\n"
            "{\"pid\":%d,\"ph\":\"M\",\"name\":\"process_name\",\"args\":{\"name\":\"",
            copy->overwritten, process);
    filch_write_escaped(stream, pool->config.name);
    fputs("\"}}", stream);
    for (unsigned i = 0, extent = pool_worker_extent(pool); i < extent; i++)
        fprintf(stream,
                ",\n{\"pid\":%d,\"tid\":%u,\"ph\":\"M\",\"name\":\"thread_name\","
                "\"args\":{\"name\":\"worker %u\"}}",
                process, i + 1, i);
    for (size_t i = 0; i < copy->count; i++)
        write_record(stream, process, &copy->records[i]);
    fputs("\n]}\n", stream);
}

filch_status filch_pool_write_trace(filch_pool *pool, FILE *stream)
{
    struct observatory *observatory;
    filch_status status = stream ? filch_observatory_lock(pool, &observatory) : FILCH_EINVAL;
    if (status)
        return status;
    struct copy copy = {0};
    status = copy_ring(LOAD(observatory->trace, relaxed), &copy); /* the lock orders it */
    mutex_unlock(&observatory->lock);
    if (status)
        return status;
    write_copy(stream, pool, &copy);
    free(copy.records);
    return filch_write_end(stream);
}
