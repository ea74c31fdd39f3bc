/*
 * filch_parallel_for.
 *
 * A tree of joins offers one share for each thread that may take part; a share's number is its
 * slot. Shares draw ranges from one cursor, so uneven work evens out, and a share that nobody stole
 * finds the cursor at the end and costs a few nanoseconds.
 *
 * With no grain given, each thread remembers what an iteration of each body cost last time, and
 * keeps ranges long enough to be worth drawing. A loop too short for the cursor is cut into equal
 * parts, two at least, since the estimate may be wrong. Only a body that has been tiny many times
 * in a row is not offered at all, and never again once that has proved a mistake.
 */
#include "base/minmax.h"
#include "pool/here.h"
#include "pool/process.h"

enum {
    RANGES_PER_SHARE = 32,
    ESTIMATES = 8,
    TRUSTED_STREAK = 16, /* tiny runs; eight times as many later, one is timed again */
    PART_TIME = 1000,    /* nanoseconds: less than this is not worth a steal */
    DRAW_TIME =
        1500, /* nanoseconds a share: a range should outlast everyone's turn at the cursor */
};

#define LONGEST_TICK (10 * MILLISECOND)

struct run {
    const filch_loop *loop;
    filch_pool *pool;
    unsigned shares;
    bool draws;
    size_t shortest, longest;
    OWN_LINE ATOMIC(size_t) cursor;
    int64_t first_part_time; /* if it does not draw; the first part is always the caller's */
};

struct shares {
    struct run *run;
    unsigned first, count;
};

static void draw_ranges(struct run *run, unsigned slot)
{
    const filch_loop *loop = run->loop;
    /* Relaxed: it only deals out indexes, and the joins order the bodies' work. */
    size_t begin = LOAD(run->cursor, relaxed);
    while (begin < loop->count) {
        /* Shorter towards the end, so that all finish together. */
        size_t left = loop->count - begin;
        size_t length = left / (2 * (size_t)run->shares);
        length = length > run->longest ? run->longest : length;
        length = length < run->shortest ? run->shortest : length;
        length = length > left || left - length < run->shortest / 2 ? left : length;
        if (CAS(run->cursor, &begin, begin + length, relaxed, relaxed)) {
            loop->body(loop->arg, begin, begin + length, slot);
            begin = LOAD(run->cursor, relaxed);
        }
    }
}

static size_t part_start(const struct run *run, unsigned part)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): only loops of two grains are planned */
    size_t extra = run->loop->count % run->shares;
    return run->loop->count / run->shares * part + (part < extra ? part : extra);
}

static void run_shares(void *context)
{
    const struct shares *shares = context;
    struct run *run = shares->run;

    if (shares->count > 1) {
        if (run->draws && LOAD(run->cursor, relaxed) == run->loop->count)
            return;
        unsigned half = shares->count / 2;
        struct shares left = {run, shares->first, half};
        struct shares right = {run, shares->first + half, shares->count - half};
        filch_join(run->pool, run_shares, &left, run_shares, &right);

    } else if (run->draws) {
        draw_ranges(run, shares->first);
    } else {
        int64_t started = shares->first == 0 ? filch_clock_now() : 0;
        run->loop->body(run->loop->arg, part_start(run, shares->first),
                        part_start(run, shares->first + 1), shares->first);
        if (started)
            run->first_part_time = filch_clock_now() - started;
    }
}

/* More threads than cores only get in each other's way, unless the user asked for them. */
unsigned filch_pool_parallelism(filch_pool *pool)
{
    if (!pool || pool_state(pool) >= STOP)
        return 1;
    struct ctl_view view = ctl_load(&pool->ctl);
    unsigned cpus = filch_pool_cpus(pool);
    unsigned threads = max_of(view.core, min_of(view.max, cpus));
    return threads + (filch_here.pool != pool && threads < cpus);
}

static _Thread_local struct estimate {
    const void *body;
    float iteration_time; /* nanoseconds of one thread */
    unsigned tiny_runs;   /* in a row */
    bool is_erratic;
} estimates[ESTIMATES];

static void plan(struct run *run, unsigned threads, float iteration_time)
{
    size_t count = run->loop->count;
    size_t grain = run->loop->grain;
    float time = iteration_time * (float)count;
    size_t parts = grain ? count / grain : count;
    run->shortest = grain ? grain : 1;

    if (iteration_time > 0 && !grain) {
        float draw_time = (float)DRAW_TIME * (float)threads;
        if (time < 2 * draw_time * (float)threads) {
            size_t worthwhile = (size_t)(time / PART_TIME);
            parts = worthwhile < 2 ? 2 : worthwhile < parts ? worthwhile : parts;
            run->shares = parts < threads ? (unsigned)parts : threads;
            return;
        }
        /* Bounded, so that a body whose cost has changed is still shared out. */
        float shortest = draw_time / iteration_time;
        size_t bound = count / (4 * (size_t)threads);
        run->shortest = shortest < (float)bound ? (size_t)shortest + 1 : bound + 1;
    }
    run->shares = parts < threads ? (unsigned)parts : threads;
    run->draws = parts > threads;
    run->longest = count / (RANGES_PER_SHARE * (size_t)threads);
}

static void share_out(struct estimate *estimate, struct run *run, unsigned threads)
{
    here_note_fp_mode();
    plan(run, threads, estimate->iteration_time);
    int64_t started = run->draws ? filch_clock_now() : 0;
    run_shares(&(struct shares){run, 0, run->shares});

    int64_t took = run->draws ? filch_clock_now() - started : run->first_part_time;
    float time = (float)(took + 1) * (float)run->shares;
    estimate->iteration_time = time / (float)run->loop->count;
    estimate->is_erratic |= estimate->tiny_runs > TRUSTED_STREAK && time > 16 * PART_TIME;
    estimate->tiny_runs = time < PART_TIME ? estimate->tiny_runs + 1 : 0;
}

static bool is_known_tiny(const struct estimate *estimate, const filch_loop *loop)
{
    return !loop->grain && !estimate->is_erratic && estimate->tiny_runs > TRUSTED_STREAK &&
           estimate->tiny_runs % (8 * TRUSTED_STREAK) != 0 &&
           estimate->iteration_time * (float)loop->count < PART_TIME;
}

/* The coarse clock is nearly free. A tiny loop may cross one of its ticks, but hardly two. */
static void run_alone(struct estimate *estimate, const filch_loop *loop)
{
    int64_t started = filch_clock_coarse();
    loop->body(loop->arg, 0, loop->count, 0);
    int64_t took = filch_clock_coarse() - started;
    estimate->is_erratic = took > LONGEST_TICK;
    estimate->tiny_runs = took > 0 ? 0 : estimate->tiny_runs + 1;
}

filch_status filch_parallel_for(filch_pool *pool, const filch_loop *loop)
{
    if (!pool || !loop || !loop->body || loop->reserved[0] || loop->reserved[1])
        return FILCH_EINVAL;
    unsigned threads = filch_pool_parallelism(pool);
    if (loop->slots && loop->slots < threads)
        threads = loop->slots;
    if (threads == 1 || loop->count / 2 < (loop->grain ? loop->grain : 1)) {
        if (loop->count > 0)
            loop->body(loop->arg, 0, loop->count, 0);
        return FILCH_OK;
    }

    const void *body = (const void *)(uintptr_t)loop->body;
    struct estimate *slot = &estimates[(uintptr_t)body / 16 % ESTIMATES];
    /* A copy, since a nested loop may take the slot. */
    struct estimate estimate = slot->body == body ? *slot : (struct estimate){.body = body};
    if (is_known_tiny(&estimate, loop))
        run_alone(&estimate, loop);
    else
        share_out(&estimate, &(struct run){.loop = loop, .pool = pool}, threads);
    *slot = estimate;
    return FILCH_OK;
}
