/* filch_parallel_for() and filch_parallel_reduce(). */
#include <string.h>

#include "support/test.h"

TestSuite(loops, .timeout = KIT_TIMEOUT);

#define FOR(pool, ...) filch_parallel_for(pool, &(filch_loop){__VA_ARGS__})

static void visit(void *visits, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    CHECK(begin < end);
    for (size_t i = begin; i < end; i++)
        ((unsigned char *)visits)[i]++;
}

static void cover_all_shapes(filch_pool *pool)
{
    const size_t counts[] = {0, 1, 2, 3, 63, 64, 65, 1000, 20011};
    const size_t grains[] = {0, 1, 7, 1000, SIZE_MAX};
    for (size_t c = 0; c < KIT_LENGTH(counts); c++) {
        unsigned char *visits = kit_allocate(counts[c] + 1, 1);
        for (size_t g = 0; g < KIT_LENGTH(grains); g++)
            OK(FOR(pool, .count = counts[c], .grain = grains[g], .body = visit, .arg = visits));
        for (size_t i = 0; i <= counts[c]; i++)
            EQ(visits[i], i < counts[c] ? KIT_LENGTH(grains) : 0);
        free(visits);
    }
}

TEST_QUEUES(loops, cover_each_index_once_in_any_state)
{
    for (unsigned workers = 1; workers <= 4; workers *= 2) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = workers);
        cover_all_shapes(pool);
        on_worker(pool, cover_all_shapes);
        EQ(stats_of(pool).accepted, 1);
        kit_gate gate = {0};
        for (unsigned i = 0; i < workers; i++)
            occupy(pool, &gate, 1);
        cover_all_shapes(pool);
        kit_open(&gate);
        filch_pool_shutdown_now(pool);
        cover_all_shapes(pool);
        OK(filch_pool_destroy(pool));
    }
}

/* Ranges that tile 0 to count have hash(end) - hash(begin) add up to hash(count) - hash(0). */
static uint64_t hash(size_t index)
{
    return kit_random(&(kit_rng){index}, UINT64_MAX);
}

static void add_range(void *sum, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    CHECK(begin < end);
    atomic_fetch_add_explicit((_Atomic uint64_t *)sum, hash(end) - hash(begin),
                              memory_order_relaxed);
}

Test(loops, reach_size_max)
{
    const size_t counts[] = {UINT32_MAX, (size_t)UINT32_MAX + 1, SIZE_MAX / 2 + 1, SIZE_MAX - 1,
                             SIZE_MAX};
    for (unsigned workers = 1; workers <= 3; workers++) {
        filch_pool *pool = POOL(.core_workers = workers);
        for (size_t c = 0; c < KIT_LENGTH(counts); c++) {
            const size_t grains[] = {0, counts[c] / 1000, counts[c] / 2 + 1, SIZE_MAX};
            for (size_t g = 0; g < KIT_LENGTH(grains); g++) {
                _Atomic uint64_t sum = 0;
                OK(FOR(pool, .count = counts[c], .grain = grains[g], .body = add_range,
                       .arg = (void *)&sum));
                EQ(sum, hash(counts[c]) - hash(0));
            }
        }
        OK(filch_pool_destroy(pool));
    }
}

#define MOST_SLOTS 4

struct scratch {
    unsigned slots;
    pthread_t caller;
    struct crowd users[MOST_SLOTS];
    size_t handled[MOST_SLOTS], ranges[MOST_SLOTS];
};

static void use_scratch(void *arg, size_t begin, size_t end, unsigned slot)
{
    struct scratch *scratch = arg;
    CHECK(slot < scratch->slots);
    CHECK(scratch->slots > 1 || pthread_equal(scratch->caller, pthread_self()));
    crowd_enter(&scratch->users[slot]);
    scratch->handled[slot] += end - begin;
    scratch->ranges[slot]++;
    kit_sleep(FILCH_US(20));
    crowd_leave(&scratch->users[slot]);
}

static void share_scratch(filch_pool *pool)
{
    for (unsigned slots = 1; slots <= MOST_SLOTS; slots++) {
        struct scratch scratch = {.slots = slots, .caller = pthread_self()};
        OK(FOR(pool, .count = 5000, .grain = 100, .slots = slots, .body = use_scratch,
               .arg = &scratch));
        size_t handled = 0, ranges = 0;
        for (unsigned slot = 0; slot < slots; slot++) {
            LE(scratch.users[slot].most, 1);
            handled += scratch.handled[slot];
            ranges += scratch.ranges[slot];
        }
        EQ(handled, 5000);
        /* On average they are at least half a grain. */
        LE(ranges, 100);
    }
}

TEST_QUEUES(loops, a_slot_is_private_and_ranges_respect_the_grain)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 6);
    share_scratch(pool);
    on_worker(pool, share_scratch);
    OK(filch_pool_destroy(pool));
}

struct sharing {
    pthread_t caller;
    atomic_bool helped;
};

/* Slow until another thread has had a range. */
static void dawdle_until_helped(void *arg, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    struct sharing *sharing = arg;
    if (!pthread_equal(sharing->caller, pthread_self()))
        sharing->helped = true;
    for (size_t i = begin; i < end && !sharing->helped; i++)
        kit_sleep(FILCH_MS(1));
}

static void expect_help(filch_pool *pool)
{
    struct sharing sharing = {.caller = pthread_self()};
    OK(FOR(pool, .count = 10000, .body = dawdle_until_helped, .arg = &sharing));
    CHECK(sharing.helped);
}

TEST_QUEUES(loops, idle_workers_take_part)
{
    for (int inside = 0; inside < 2; inside++) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = 2);
        for (int round = 0; round < 3; round++) {
            if (inside)
                on_worker(pool, expect_help);
            else
                expect_help(pool);
            kit_sleep(FILCH_MS(2));
        }
        OK(filch_pool_destroy(pool));
    }
}

#define EDGE 17

struct box {
    filch_pool *pool;
    unsigned char *cells;
    size_t size;
};

static void visit_layers(void *arg, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    struct box *box = arg;
    for (size_t i = begin; i < end; i++) {
        struct box layer = {box->pool, box->cells + i * (box->size / EDGE), box->size / EDGE};
        if (layer.size == EDGE)
            OK(FOR(box->pool, .count = EDGE, .body = visit, .arg = layer.cells));
        else
            OK(FOR(box->pool, .count = EDGE, .body = visit_layers, .arg = &layer));
    }
}

static void visit_cubes(void *pool)
{
    unsigned char cells[EDGE * EDGE * EDGE] = {0};
    struct box cube = {pool, cells, sizeof cells};
    const size_t rounds = kit_scale(40);
    for (size_t round = 0; round < rounds; round++)
        OK(FOR(pool, .count = EDGE, .body = visit_layers, .arg = &cube));
    for (size_t i = 0; i < sizeof cells; i++)
        EQ(cells[i], rounds % 256);
}

TEST_BACKLOGS(loops, nest_three_deep_from_many_threads)
{
    filch_pool *pool = roomy_pool(queue, 3);
    pthread_t threads[8];
    OK(filch_execute(pool, visit_cubes, pool));
    for (size_t i = 0; i < KIT_LENGTH(threads); i++)
        threads[i] = kit_spawn(visit_cubes, pool);
    for (size_t i = 0; i < KIT_LENGTH(threads); i++)
        kit_join(threads[i]);
    OK(filch_pool_destroy(pool));
}

/* Terms of such different sizes that any other order of adding gives other bits. */
static void add_terms(void *arg, size_t begin, size_t end, void *sum)
{
    (void)arg;
    for (size_t i = begin; i < end; i++)
        *(double *)sum += (double)((int64_t)hash(i) >> i % 60) / 3;
}

static void add_sums(void *arg, void *left, const void *right)
{
    (void)arg;
    *(double *)left += *(const double *)right;
}

static void sum_as_before(filch_pool *pool)
{
    static const size_t grains[] = {0, 1, 333};
    static uint64_t expected[KIT_LENGTH(grains)];
    for (size_t g = 0; g < KIT_LENGTH(grains); g++) {
        filch_reduction sum = {.count = 20011,
                               .grain = grains[g],
                               .size = sizeof(double),
                               .body = add_terms,
                               .combine = add_sums};
        union {
            double number;
            uint64_t bits;
        } result;
        OK(filch_parallel_reduce(pool, &sum, &result));
        if (!expected[g])
            expected[g] = result.bits;
        EQ(result.bits, expected[g]);
    }
    CHECK(expected[1] != expected[2]);
}

TEST_QUEUES(loops, reduce_gives_the_same_bits_at_any_worker_count)
{
    for (unsigned workers = 1; workers <= 7; workers += 1 + workers / 3 * 3) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = workers);
        sum_as_before(pool);
        on_worker(pool, sum_as_before);
        filch_pool_shutdown_now(pool);
        sum_as_before(pool);
        OK(filch_pool_destroy(pool));
    }
}

/* Large, so that partial results cannot all live on a stack. */
struct span {
    size_t begin, end;
    bool empty;
    char padding[KIT_SANITIZED ? 1 << 12 : 1 << 16];
};

static void start_span(void *grain, size_t begin, size_t end, void *partial)
{
    struct span *span = partial;
    CHECK(span->empty && begin < end);
    CHECK(!grain || end - begin <= (size_t)grain);
    span->begin = begin;
    span->end = end;
    span->empty = false;
}

static void extend_span(void *arg, void *left, const void *right)
{
    (void)arg;
    struct span *span = left;
    const struct span *next = right;
    CHECK(!span->empty && !next->empty && span->end == next->begin);
    span->end = next->end;
}

Test(loops, reduce_combines_neighbours_in_order)
{
    filch_pool *pool = POOL(.core_workers = 3, .stack_size = 1 << 19);
    static const struct span identity = {.empty = true};
    static struct span result;
    const size_t shapes[][2] = {{0, 0},    {1, 0},        {2, 1},
                                {300, 1},  {1000, 7},     {1000, SIZE_MAX},
                                {9999, 0}, {SIZE_MAX, 0}, {SIZE_MAX, SIZE_MAX / 100}};
    const size_t sizes[] = {offsetof(struct span, padding), sizeof(struct span)};
    for (size_t i = 0; i < 2 * KIT_LENGTH(shapes); i++) {
        size_t count = shapes[i / 2][0], grain = shapes[i / 2][1];
        filch_reduction spans = {.count = count,
                                 .grain = grain,
                                 .arg = (void *)grain,
                                 .identity = &identity,
                                 .size = sizes[i % 2],
                                 .body = start_span,
                                 .combine = extend_span};
        memset(&result, 0, sizeof result);
        OK(filch_parallel_reduce(pool, &spans, &result));
        CHECK(result.empty == (count == 0) && result.begin == 0 && result.end == count);
    }
    OK(filch_pool_destroy(pool));
}

Test(loops, bad_arguments_run_nothing)
{
    filch_pool *pool = POOL(.core_workers = 1);
    unsigned char visits = 0;
    EQ(filch_parallel_for(pool, NULL), FILCH_EINVAL);
    EQ(FOR(pool, .count = 1), FILCH_EINVAL);
    EQ(FOR(pool, .count = 1, .body = visit, .arg = &visits, .reserved[1] = 1), FILCH_EINVAL);
    EQ(visits, 0);

    double result = 5;
    const filch_reduction good = {.size = sizeof result, .body = add_terms, .combine = add_sums};
    filch_reduction bad[] = {good, good, good, good};
    bad[0].body = NULL;
    bad[1].combine = NULL;
    bad[2].size = 0;
    bad[3].reserved[0] = 1;
    for (size_t i = 0; i < KIT_LENGTH(bad); i++)
        EQ(filch_parallel_reduce(pool, &bad[i], &result), FILCH_EINVAL);
    EQ(filch_parallel_reduce(pool, NULL, &result), FILCH_EINVAL);
    EQ(filch_parallel_reduce(pool, &good, NULL), FILCH_EINVAL);
    CHECK(result == 5);
    OK(filch_parallel_reduce(pool, &good, &result));
    CHECK(result == 0);
    OK(filch_pool_destroy(pool));
}

Test(loops, parallelism_follows_the_pools_size_and_state)
{
    filch_pool *pool;
    OK(filch_pool_create_fixed(2000, &pool));
    EQ(filch_pool_parallelism(pool), 2000);
    OK(filch_pool_resize(pool, 1500, 3000));
    EQ(filch_pool_parallelism(pool), 1500);
    filch_pool_shutdown_now(pool);
    EQ(filch_pool_parallelism(pool), 1);
    EQ(filch_pool_parallelism(NULL), 1);
    OK(filch_pool_destroy(pool));
}

Test(loops, a_body_that_was_always_tiny_still_covers_every_index)
{
    enum {
        RUNS = 250,
        TINY = 8,
        LARGE = 100000
    };
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    unsigned char *visits = kit_allocate(LARGE, 1);
    for (int run = 0; run < RUNS; run++)
        OK(FOR(pool, .count = run == RUNS / 2 ? LARGE : TINY, .body = visit, .arg = visits));
    for (size_t i = 0; i < LARGE; i++)
        EQ(visits[i], i < TINY ? RUNS : 1);
    free(visits);
    OK(filch_pool_destroy(pool));
}
