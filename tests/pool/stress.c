/* Seeded races. Each accounts for every task: refused, run once, or dropped with notice. */
#include "support/scene.h"

#include <sched.h>

TestSuite(stress, .timeout = 5 * KIT_TIMEOUT);

#define PRODUCERS 3

static kit_ledger ledger;
static size_t share;
static uint64_t round_number;
static kit_latch under_way;

static kit_rng rng_for(unsigned thread)
{
    return kit_rng_stream(round_number * 100 + thread);
}

static void begin_round(size_t producers, size_t tasks_each)
{
    round_number++;
    share = tasks_each;
    under_way = (kit_latch){0};
    ledger = kit_ledger_create(producers * share);
}

static void record_refusal(filch_status status, kit_entry *entry)
{
    if (status == FILCH_OK)
        return;
    CHECK(status == FILCH_ESHUTDOWN || status == FILCH_EFULL);
    kit_record(entry, KIT_REFUSED);
}

static void produce(unsigned producer)
{
    kit_arrive(&under_way);
    for (size_t i = 0; i < share; i++) {
        kit_entry *entry = &ledger.entries[producer * share + i];
        record_refusal(filch_execute(pool, kit_ran, entry), entry);
    }
}

/* The ledger must be complete at termination, and agree with the pool's own counts. */
static kit_totals end_round(void)
{
    terminate();
    kit_totals totals = kit_ledger_close(&ledger);
    filch_stats counts = stats_of(pool);
    EQ(counts.dropped, totals.dropped);
    EQ(counts.accepted, counts.completed + counts.dropped);
    EQ(counts.workers + counts.active + counts.queued, 0);
    return totals;
}

static size_t fates_at_termination;

static void count_fates(void *ctx)
{
    (void)ctx;
    kit_totals totals = kit_ledger_totals(&ledger);
    fates_at_termination = totals.ran + totals.dropped;
}

static void produce_or_shut_down(unsigned number)
{
    if (number > 0) {
        produce(number - 1);
        return;
    }
    kit_rng rng = rng_for(number);
    kit_await(&under_way, 1 + kit_random(&rng, PRODUCERS));
    kit_jitter(&rng);
    if (kit_random(&rng, 2))
        filch_pool_shutdown(pool);
    else
        filch_pool_shutdown_now(pool);
}

TEST_QUEUES(stress, submit_against_shutdown)
{
    kit_rng rng = rng_for(0);
    for (size_t round = kit_scale(200); round > 0; round--) {
        begin_round(PRODUCERS, 2000);
        pool = POOL(.core_workers = kit_random(&rng, 3), .max_workers = 2, .queue = queue,
                    .hooks = {.dropped = kit_dropped, .terminated = count_fates});
        kit_in_threads(PRODUCERS + 1, produce_or_shut_down);
        kit_totals totals = end_round();
        EQ(fates_at_termination, totals.ran + totals.dropped);
        EQ(stats_of(pool).completed, totals.ran);
        EQ(stats_of(pool).rejected, totals.refused);
        finish();
    }
}

struct errand {
    kit_entry *entry;
    kit_latch *done;
};

static void run_errand(void *arg)
{
    struct errand *errand = arg;
    kit_ran(errand->entry);
    kit_arrive(errand->done);
}

/* Makes no further call while it waits, so nothing repairs a lost wake-up. */
static void submit_one_at_a_time(unsigned producer)
{
    kit_rng rng = rng_for(producer);
    kit_latch done = {0};
    for (size_t i = 0; i < share; i++) {
        struct errand errand = {&ledger.entries[producer * share + i], &done};
        submit(1, run_errand, &errand);
        /* A short spin first, to submit again just as the worker gives up. */
        for (int64_t until = kit_now() + FILCH_US(30); kit_now() < until;)
            if (kit_arrivals(&done) > i)
                break;
        kit_await(&done, i + 1);
        kit_jitter(&rng);
    }
}

static void run_one_at_a_time(filch_config config, size_t tasks)
{
    config.reject = FILCH_REJECT_BLOCK;
    for (unsigned producers = 1; producers <= 2; producers++) {
        for (config.max_workers = 1; config.max_workers <= 3; config.max_workers += 2) {
            begin_round(producers, kit_scale(tasks) / producers);
            OK(filch_pool_create(&config, &pool));
            kit_in_threads(producers, submit_one_at_a_time);
            EQ(end_round().ran, producers * share);
            WITHIN(stats_of(pool).largest, 1, config.max_workers);
            finish();
        }
    }
}

TEST_QUEUES(stress, park_against_submit)
{
    run_one_at_a_time((filch_config){.queue = queue, .spin = FILCH_NO_SPIN}, 2000);
    run_one_at_a_time((filch_config){.queue = queue}, 1000);
}

TEST_QUEUES(stress, retirement_against_submit)
{
    run_one_at_a_time((filch_config){.queue = queue, .spin = FILCH_NO_SPIN, .keep_alive = 1}, 600);
}

static size_t fan_out;

/* Entry i is the parent of entries i * fan_out + 1 and onwards. */
static void grow_tree(void *arg)
{
    size_t first = (size_t)((kit_entry *)arg - ledger.entries) * fan_out + 1;
    for (size_t child = first; child < first + fan_out && child < ledger.size; child++)
        submit(1, grow_tree, &ledger.entries[child]);
    kit_ran(arg);
}

static void grow_trees(size_t rounds, size_t size, size_t least_fan_out, size_t most_fan_out)
{
    kit_rng rng = rng_for(0);
    while (rounds--) {
        begin_round(1, size);
        fan_out = least_fan_out + kit_random(&rng, most_fan_out - least_fan_out + 1);
        pool = POOL(.core_workers = 2 + kit_random(&rng, 3));
        filch_pool_prestart(pool, kit_random(&rng, 5));
        submit(1, grow_tree, ledger.entries);
        drain();
        EQ(kit_ledger_totals(&ledger).ran, size);
        EQ(end_round().ran, size);
        finish();
    }
}

Test(stress, steal_against_pop)
{
    grow_trees(kit_scale(40), 50000, 1, 3);
}

Test(stress, steal_against_growth_of_the_deque)
{
    grow_trees(kit_scale(40), 50000, 200, 50000);
}

Test(stress, steal_against_a_deque_that_overflows)
{
    grow_trees(kit_scale(2), 400000, 390000, 400000);
}

static void submit_last_task(void *done)
{
    /* A copy, for the test clears the global as soon as the task has run. */
    filch_pool *target = pool;
    OK(filch_execute(target, kit_arrive, done));
}

TEST_QUEUES(stress, destroy_against_a_submitters_last_access)
{
    kit_rng rng = rng_for(0);
    for (size_t round = kit_scale(600); round > 0; round--) {
        kit_latch done = {0};
        pool = POOL(.core_workers = kit_random(&rng, 3), .max_workers = 2, .queue = queue,
                    .spin = kit_random(&rng, 2) ? FILCH_NO_SPIN : 0);
        filch_pool_prestart(pool, kit_random(&rng, 3));
        pthread_t submitter = kit_spawn(submit_last_task, &done);
        kit_await(&done, 1);
        finish();
        kit_join(submitter);
        EQ(kit_arrivals(&done), 1);
    }
}

static void produce_then_wait_idle(unsigned producer)
{
    kit_rng rng = rng_for(producer);
    kit_entry *entries = &ledger.entries[producer * share];
    for (size_t done = 0; done < share;) {
        size_t count = 1 + kit_random(&rng, 1 << kit_random(&rng, 10));
        kit_ledger burst = {entries + done, count < share - done ? count : share - done};
        for (size_t i = 0; i < burst.size; i++)
            submit(1, kit_ran, &burst.entries[i]);
        OK(filch_pool_wait_idle(pool, KIT_PATIENCE));
        EQ(kit_ledger_totals(&burst).ran, burst.size);
        done += burst.size;
    }
}

TEST_BACKLOGS(stress, idleness_against_tasks_in_transit)
{
    begin_round(2, kit_scale(200000));
    pool = POOL(.core_workers = 3, .queue = queue);
    kit_in_threads(2, produce_then_wait_idle);
    EQ(end_round().ran, 2 * share);
    finish();
}

static void produce_in_a_crowd(unsigned producer)
{
    kit_arrive(&ran);
    kit_await(&ran, 64);
    produce(producer);
}

static void crowd(filch_config config, size_t tasks_each)
{
    config.core_workers = 64;
    config.reject = FILCH_REJECT_BLOCK;
    begin_round(64, kit_scale(tasks_each));
    OK(filch_pool_create(&config, &pool));
    kit_in_threads(64, produce_in_a_crowd);
    EQ(end_round().ran, 64 * share);
    WITHIN(stats_of(pool).largest, 1, 64);
    finish();
}

TEST_QUEUES(stress, sixty_four_workers_and_sixty_four_producers)
{
    crowd((filch_config){.queue = queue}, queue == FILCH_QUEUE_HANDOFF ? 300 : 10000);
}

Test(stress, sixty_four_workers_and_sixty_four_producers_on_a_small_queue)
{
    crowd((filch_config){.queue_capacity = 16}, 1000);
}

/* ---- Everything at once ---- */

#define MOST_WORKERS 4

static atomic_uint running;

static void run_within_max(void *entry)
{
    bool on_worker = filch_current_pool() != NULL;
    if (on_worker)
        WITHIN(atomic_fetch_add_explicit(&running, 1, memory_order_relaxed), 0, MOST_WORKERS - 1);
    if ((uintptr_t)entry % 64 == 0)
        sched_yield();
    kit_ran(entry);
    if (on_worker)
        atomic_fetch_sub_explicit(&running, 1, memory_order_relaxed);
}

/* Takes two entries: its own, and the next for its child. */
static void run_as_parent(void *arg)
{
    kit_entry *child = (kit_entry *)arg + 1;
    record_refusal(filch_execute(pool, run_within_max, child), child);
    run_within_max(arg);
}

static void drop_with_child(void *ctx, filch_run_fn *run, void *entry)
{
    kit_dropped(ctx, run, entry);
    if (run == run_as_parent)
        kit_record((kit_entry *)entry + 1, KIT_REFUSED);
}

static int call_within_max(void *entry, void **value)
{
    (void)value;
    run_within_max(entry);
    return 0;
}

static void clean_up(void *entry)
{
    if (kit_ledger_totals(&(kit_ledger){entry, 1}).ran == 0)
        kit_record(entry, KIT_DROPPED);
}

static filch_status run_or_refuse(void *ctx, filch_run_fn *run, void *arg)
{
    (void)ctx;
    static _Thread_local unsigned calls;
    if (calls++ % 2)
        return FILCH_EFULL;
    run(arg);
    return FILCH_OK;
}

static void submit_future(kit_rng *rng, kit_entry *entry)
{
    filch_future *future;
    filch_task task = {.call = call_within_max, .arg = entry, .cleanup = clean_up};
    filch_status status = filch_submit_task(pool, &task, &future);
    record_refusal(status, entry);
    if (status != FILCH_OK)
        return;
    if (kit_random(rng, 3) == 0)
        filch_future_cancel(future, true);
    filch_future_release(future);
}

static void submit_pair(kit_rng *rng, kit_entry *pair)
{
    filch_status status;
    size_t accepted = 0;
    switch (kit_random(rng, 4)) {
    case 0:
        status = filch_execute(pool, run_as_parent, pair);
        break;
    case 1:
        status = filch_execute_many(pool, run_within_max, (void *[]){pair, pair + 1}, 2, &accepted);
        break;
    case 2:
        submit_future(rng, pair);
        accepted = 1;
        status = filch_execute(pool, run_within_max, pair + 1);
        break;
    default:
        submit_future(rng, pair);
        accepted = 1;
        status = filch_offer(pool, run_within_max, pair + 1, kit_random(rng, FILCH_US(20)));
    }
    for (size_t i = accepted; i < 2; i++)
        record_refusal(status, &pair[i]);
}

static void change_a_setting(kit_rng *rng)
{
    filch_config config = config_of(pool);
    unsigned max = 1 + kit_random(rng, MOST_WORKERS);
    filch_reject reject = kit_random(rng, FILCH_REJECT_CUSTOM + 1);
    bool suits = reject != FILCH_REJECT_DISCARD_OLDEST || config.queue != FILCH_QUEUE_HANDOFF;
    WITHIN(config.core_workers, 0, config.max_workers);
    switch (kit_random(rng, 5)) {
    case 0:
        OK(filch_pool_resize(pool, kit_random(rng, max + 1), max));
        break;
    case 1:
        OK(filch_pool_set_keep_alive(pool, 1 + kit_random(rng, FILCH_US(100)), kit_random(rng, 2)));
        break;
    case 2:
        GIVES(config.queue_capacity ? FILCH_OK : FILCH_EINVAL,
              filch_pool_set_capacity(pool, 1 + kit_random(rng, 16)));
        break;
    case 3:
        GIVES(suits ? FILCH_OK : FILCH_EINVAL, filch_pool_set_reject(pool, reject));
        break;
    default:
        filch_pool_prestart(pool, max);
    }
    WITHIN(stats_of(pool).workers, 0, MOST_WORKERS);
}

static void mix_everything(unsigned producer)
{
    kit_rng rng = rng_for(producer);
    size_t shutdown_at = share / 2 + kit_random(&rng, 2 * share);
    for (size_t i = 0; i < share; i += 2) {
        submit_pair(&rng, &ledger.entries[producer * share + i]);
        if (kit_random(&rng, 16) == 0)
            change_a_setting(&rng);
        if (kit_random(&rng, 64) == 0)
            kit_sleep(kit_random(&rng, FILCH_US(200)));
        if (i == shutdown_at)
            filch_pool_shutdown(pool);
        if (i + 1 == shutdown_at)
            filch_pool_shutdown_now(pool);
    }
}

static void mix_under_every_rule(filch_queue queue, size_t capacity)
{
    for (size_t round = kit_scale(8) * 12; round > 0; round--) {
        filch_reject reject = round % 6;
        if (reject == FILCH_REJECT_DISCARD_OLDEST && queue == FILCH_QUEUE_HANDOFF)
            continue;
        begin_round(PRODUCERS, 400);
        pool = POOL(.core_workers = 1, .max_workers = 3, .keep_alive = FILCH_US(50), .queue = queue,
                    .queue_capacity = capacity, .reject = reject,
                    .growth = round / 6 % 2 ? FILCH_GROW_WHEN_FULL : FILCH_GROW_WHEN_BUSY,
                    .hooks = {.dropped = drop_with_child, .reject = run_or_refuse});
        kit_in_threads(PRODUCERS, mix_everything);
        end_round();
        WITHIN(stats_of(pool).largest, 1, MOST_WORKERS);
        finish();
    }
}

TEST_QUEUES(stress, submit_resize_policy_changes_timeouts_and_shutdown)
{
    mix_under_every_rule(queue, 0);
}

Test(stress, submit_resize_policy_changes_timeouts_and_shutdown_bounded)
{
    mix_under_every_rule(FILCH_QUEUE_FIFO, 4);
}
