#include "driver/request.h"

#include <math.h>
#include <string.h>

const char *const queue_names[] = {"default", "fifo", "single", "cached", "handoff", NULL};
const char *const reject_names[] = {"abort",          "block",  "caller-runs", "discard",
                                    "discard-oldest", "custom", NULL};
const char *const shape_names[] = {"even", "ramp", "tail", "nested", "deep", NULL};

static int index_of(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

struct request_line request_format(const struct request *r)
{
    struct request_line line;
    snprintf(line.text, sizeof line.text,
             "kernel=%s count=%ld size=%ld rounds=%ld workers=%d producers=%d queue=%s "
             "capacity=%ld reject=%s hooks=%d shape=%s least_ns=%ld sampling=%d",
             r->kernel, r->count, r->size, r->rounds, r->workers, r->producers,
             queue_names[r->queue], r->capacity, reject_names[r->reject], r->hooks,
             shape_names[r->shape], r->least_ns, r->sampling);
    return line;
}

bool request_parse(const char *line, struct request *r)
{
    char queue_name[16], reject_name[16], shape_name[16];
    /* NOLINTNEXTLINE(cert-err34-c): the harness wrote these numbers */
    if (sscanf(line,
               "kernel=%31s count=%ld size=%ld rounds=%ld workers=%d producers=%d queue=%15s "
               "capacity=%ld reject=%15s hooks=%d shape=%15s least_ns=%ld sampling=%d",
               r->kernel, &r->count, &r->size, &r->rounds, &r->workers, &r->producers, queue_name,
               &r->capacity, reject_name, &r->hooks, shape_name, &r->least_ns, &r->sampling) != 13)
        return false;

    int queue = index_of(queue_names, queue_name);
    int reject = index_of(reject_names, reject_name);
    int shape = index_of(shape_names, shape_name);
    if (queue < 0 || reject < 0 || shape < 0)
        return false;
    r->queue = (enum queue_kind)queue;
    r->reject = (enum reject_rule)reject;
    r->shape = (enum shape)shape;
    return r->count > 0 && r->size > 0 && r->workers > 0 && r->producers > 0;
}

void answer_print(FILE *out, const struct answer *a)
{
    fprintf(out, "ok %g %g %g %g %g %g %g\n", a->wall, a->cpu, a->p50, a->p99, a->bytes,
            a->inline_share, a->alone);
}

bool answer_parse(const char *line, struct answer *a)
{
    a->alone = 0;
    /* NOLINTNEXTLINE(cert-err34-c): a number out of range reads as infinite, and is refused */
    return sscanf(line, "ok %lf %lf %lf %lf %lf %lf %lf", &a->wall, &a->cpu, &a->p50, &a->p99,
                  &a->bytes, &a->inline_share, &a->alone) >= 6 &&
           isfinite(a->wall + a->cpu + a->p50 + a->p99 + a->bytes + a->inline_share + a->alone);
}

bool request_suits_fifo(const struct request *request)
{
    return request->queue <= QUEUE_SINGLE && request->capacity == 0 && !request->hooks;
}

bool request_is_plain(const struct request *request)
{
    return request->queue == QUEUE_DEFAULT && request_suits_fifo(request);
}
