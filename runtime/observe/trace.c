/*
 * The latest events of a pool's workers, and their JSON.
 *
 * Workers draw places in one ring from a counter. Each place has a lock, which is contended only by
 * a reader, or by a worker that has been lapped. A ring that is replaced is freed after the
 * peekers.
 */
#include "base/memory.h"
#include "observe/observe.h"
#include "observe/text.h"
#include "os/peek.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    DEFAULT_EVENTS = 65536
};

struct record {
    int64_t since, until; /* until is 0 in an empty place */
    int64_t detail;
    uintptr_t function;
    enum event_kind kind;
    unsigned worker;
    char name[FILCH_NAME_SIZE];
};

struct ring {
    size_t size;
    int64_t started_at;
    ATOMIC(uint64_t) drawn; /* relaxed: the places' locks order their contents */
    struct place {
        struct lock lock;
        struct record record;
    } places[];
};

_Static_assert(sizeof(struct place) <= 112, "as filch.h says");

void filch_trace_record(struct probe *probe, unsigned worker, const struct event *event)
{
    struct observatory *observatory = (struct observatory *)probe;
    if (pool_state(observatory->pool) == FORKED)
        return; /* a place may have been locked at the fork */
    struct record record = {.until = clock_now(),
                            .detail = event->detail,
                            .function = event->function,
                            .kind = event->kind,
                            .worker = worker};
    if (event->name)
        filch_copy_name(record.name, event->name);

    unsigned section = filch_peek_begin();
    struct ring *ring = LOAD(observatory->ring, acquire); /* [ring] */
    if (ring && record.until >= ring->started_at) {
        record.since = event->since ? time_max(event->since, ring->started_at) : record.until;
        struct place *place = &ring->places[FETCH_ADD(ring->drawn, 1, relaxed) % ring->size];
        lock_acquire(&place->lock);
        place->record = record;
        lock_release(&place->lock);
    }
    filch_peek_end(section);
}

static struct ring *make_ring(size_t size)
{
    if (size > (PTRDIFF_MAX - sizeof(struct ring)) / sizeof(struct place))
        return NULL;
    struct ring *ring = memory_zeroed(sizeof *ring + size * sizeof ring->places[0]);
    if (ring) {
        ring->size = size;
        ring->started_at = clock_now();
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

    struct ring *ring = make_ring(config->events ? config->events : DEFAULT_EVENTS);
    if (ring) {
        /* [ring] Release, with filch_trace_record(). Without it the size could be stale. */
        struct ring *earlier = EXCHANGE(observatory->ring, ring, release);
        filch_observatory_switch(observatory, OBSERVED_BY_TRACE, true);
        filch_peek_wait_out();
        memory_free(earlier);
    }
    pthread_mutex_unlock(&observatory->lock);
    return ring ? FILCH_OK : FILCH_ENOMEM;
}

void filch_pool_stop_trace(filch_pool *pool)
{
    struct observatory *observatory;
    if (filch_observatory_lock(pool, &observatory) != FILCH_OK)
        return;
    filch_observatory_switch(observatory, OBSERVED_BY_TRACE, false);
    pthread_mutex_unlock(&observatory->lock);
}

/* ---- Writing ---- */

/* Workers would overtake a slow stream, so it is given a copy. */
struct copy {
    struct record *records;
    size_t count;
    uint64_t overwritten;
};

static filch_status copy_ring(struct ring *ring, struct copy *copy)
{
    if (!ring)
        return FILCH_EINVAL;
    uint64_t end = LOAD(ring->drawn, relaxed);
    copy->overwritten = end > ring->size ? end - ring->size : 0;
    copy->records = calloc(end - copy->overwritten + 1, sizeof *copy->records);
    if (!copy->records)
        return FILCH_ENOMEM;
    for (uint64_t i = copy->overwritten; i < end; i++) {
        struct place *place = &ring->places[i % ring->size];
        lock_acquire(&place->lock);
        if (place->record.until)
            copy->records[copy->count++] = place->record;
        lock_release(&place->lock);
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
    for (unsigned i = 0, extent = table_extent(&pool->sched.runners); i < extent; i++)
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
    status = copy_ring(LOAD(observatory->ring, relaxed), &copy); /* the lock orders it */
    pthread_mutex_unlock(&observatory->lock);
    if (status)
        return status;
    write_copy(stream, pool, &copy);
    free(copy.records);
    return filch_write_end(stream);
}
