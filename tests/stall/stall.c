/*
 * Stalls one thread at each atomic step in turn, and sees whether another thread's calls return and
 * its tasks run. A step counts as new for each step that it can follow.
 */
#include "pool/record.h"
#include "sched/take.h"
#include "stall/step.h"
#include "support/kit.h"

#include <criterion/criterion.h>
#include <sched.h>

TestSuite(stall, .timeout = KIT_TIMEOUT);

enum {
    MOST_STEPS = 4096,
    CHILDREN = 5,
    QUIET_ROUNDS = 100 /* with no new step, after which the search is over */
};

/* A probe that has taken this long is held up, if there is a known reason why it should be. */
#define HELD_UP FILCH_MS(20)

/* One thread's rounds of work. */
struct client {
    kit_latch ran;
    atomic_uint due, rounds;
    atomic_bool has_submitted;
};

static filch_pool *pool;
static void (*submit_round)(struct client *client);
static struct client load, probe;
static kit_latch probes_wanted;
static atomic_bool is_over;

/* ---- Stalling ---- */

static _Atomic(uintptr_t) seen[MOST_STEPS];
static atomic_bool is_armed;
static const char *_Atomic stalled_at, *_Atomic stalled_in;
static kit_latch resumptions;
static _Thread_local bool is_exempt;

static _Atomic(uintptr_t) *entry_for(uintptr_t name)
{
    size_t index = name % MOST_STEPS;
    while (seen[index] && seen[index] != name)
        index = (index + 1) % MOST_STEPS;
    return &seen[index];
}

static void stall_if_new(const char *place, const char *function, bool is_after)
{
    static _Thread_local uintptr_t previous;
    if (is_after || is_exempt)
        return;
    uintptr_t name = previous * 1000003 + (uintptr_t)place;
    previous = (uintptr_t)place;
    if (!is_armed || *entry_for(name) != 0 || !atomic_exchange(&is_armed, false))
        return;
    *entry_for(name) = name;
    unsigned resumed = kit_arrivals(&resumptions);
    stalled_in = function;
    stalled_at = place;
    kit_await(&resumptions, resumed + 1);
}

/* However long they may spin, only so many workers do. The others must find a reason to stay up. */
static atomic_bool keeps_workers_awake;
__typeof__(filch_sched_has_work) __real_filch_sched_has_work, __wrap_filch_sched_has_work;

bool __wrap_filch_sched_has_work(struct sched *sched, struct context *context)
{
    bool has_work = __real_filch_sched_has_work(sched, context);
    if (has_work || !keeps_workers_awake)
        return has_work;
    sched_yield();
    return true;
}

/* ---- The two clients, and the test's own thread ---- */

static void do_round(struct client *client)
{
    submit_round(client);
    client->has_submitted = true;
    kit_await(&client->ran, client->due);
    client->rounds++;
}

static void keep_loading(void *unused)
{
    (void)unused;
    while (!is_over)
        do_round(&load);
}

static void keep_probing(void *unused)
{
    (void)unused;
    is_exempt = true;
    for (kit_await(&probes_wanted, 1); !is_over; kit_await(&probes_wanted, probe.rounds + 1))
        do_round(&probe);
}

static void start_probe(void)
{
    probe.has_submitted = false;
    kit_arrive(&probes_wanted);
}

static bool probe_is_done(void)
{
    return probe.rounds == kit_arrivals(&probes_wanted);
}

/* A step at which the probe is held up fails the test, unless is_excused(). */
static void stall_everywhere(filch_config config, void (*round)(struct client *client),
                             bool (*is_excused)(void))
{
    is_exempt = true;
    step_set_handler(stall_if_new);
    submit_round = round;
    keeps_workers_awake = config.spin > 0;
    config.core_workers = 3;
    cr_assert_eq(filch_pool_create(&config, &pool), FILCH_OK);
    cr_assert_eq(filch_pool_prestart(pool, 3), 3);

    /* A thread's first call on a pool takes locks. */
    pthread_t prober = kit_spawn(keep_probing, NULL);
    start_probe();
    KIT_AWAIT(probe_is_done());
    pthread_t loader = kit_spawn(keep_loading, NULL);
    KIT_AWAIT(load.rounds > 0);

    unsigned steps = 0, held_up = 0;
    for (;;) {
        unsigned enough = load.rounds + kit_scale(QUIET_ROUNDS);
        is_armed = true;
        for (unsigned rounds; !stalled_at && (rounds = load.rounds) < enough;)
            KIT_AWAIT(stalled_at || load.rounds > rounds);
        if (atomic_exchange(&is_armed, false))
            break;
        KIT_AWAIT(stalled_at);
        steps++;

        start_probe();
        int64_t since = kit_now();
        while (!probe_is_done() && !(is_excused && kit_now() - since > HELD_UP && is_excused())) {
            if (kit_now() - since > KIT_PATIENCE / 2)
                cr_assert_fail("a thread stalled in %s, %s, stops others", stalled_in, stalled_at);
            kit_sleep(FILCH_US(20));
        }
        if (!probe_is_done()) {
            held_up++;
            cr_log_info("held up by a thread in %s, %s", stalled_in, stalled_at);
        }
        stalled_at = NULL;
        kit_arrive(&resumptions);
        KIT_AWAIT(probe_is_done());
    }

    is_over = true;
    keeps_workers_awake = false;
    start_probe();
    kit_join(loader);
    kit_join(prober);
    cr_log_info("%u steps, of which %u hold others up", steps, held_up);
    cr_assert_gt(steps, 20);
}

static void end_pool(void)
{
    cr_assert_eq(filch_pool_destroy(pool), FILCH_OK);
    cr_assert_eq(kit_arrivals(&load.ran), load.due);
    cr_assert_eq(kit_arrivals(&probe.ran), probe.due);
}

/* ---- Lock-free: while workers are awake, a stalled thread holds up only what it has claimed ----
 */

#define AWAKE .spin = FILCH_SEC(1000)

static void must(filch_status status)
{
    if (status)
        cr_expect_fail("%s", filch_strerror(status));
}

static void run_parent(void *latch)
{
    for (int i = 0; i < CHILDREN; i++)
        must(filch_execute(pool, kit_arrive, latch));
}

static void execute_round(struct client *client)
{
    void *args[] = {&client->ran, &client->ran, &client->ran, &client->ran};
    for (int i = 0; i < 4; i++) {
        must(filch_execute(pool, run_parent, &client->ran));
        must(filch_execute_many(pool, kit_arrive, args, KIT_LENGTH(args), NULL));
        client->due += CHILDREN + KIT_LENGTH(args);
    }
}

static int call(void *latch, void **value)
{
    (void)value;
    kit_arrive(latch);
    return 0;
}

static void future_round(struct client *client)
{
    filch_future *futures[8];
    for (size_t i = 0; i < KIT_LENGTH(futures); i++) {
        must(filch_submit(pool, call, &client->ran, &futures[i]));
        client->due += i % 3 || filch_future_cancel(futures[i], false) != FILCH_CANCEL_REMOVED;
    }
    for (size_t i = 0; i < KIT_LENGTH(futures); i++) {
        KIT_AWAIT(filch_future_done(futures[i]));
        filch_future_release(futures[i]);
    }
}

static void nap_and_arrive(void *latch)
{
    kit_sleep(1); /* a thief's chance */
    kit_arrive(latch);
}

static void join_leaves(void *latch)
{
    filch_join(pool, nap_and_arrive, latch, nap_and_arrive, latch);
}

static void join_round(struct client *client)
{
    filch_join(pool, join_leaves, &client->ran, join_leaves, &client->ran);
    client->due += 4;
}

static void expect_lock_free(filch_config config, void (*round)(struct client *client))
{
    stall_everywhere(config, round, NULL);
    end_pool();
}

Test(stall, submitting_taking_and_stealing_wait_for_nobody)
{
    expect_lock_free((filch_config){AWAKE}, execute_round);
}

Test(stall, a_fifo_waits_for_nobody)
{
    expect_lock_free((filch_config){AWAKE, .queue = FILCH_QUEUE_FIFO}, execute_round);
}

Test(stall, a_bounded_fifo_with_room_waits_for_nobody)
{
    expect_lock_free((filch_config){AWAKE, .queue_capacity = 100}, execute_round);
}

Test(stall, futures_and_cancels_wait_for_nobody)
{
    expect_lock_free((filch_config){AWAKE}, future_round);
}

Test(stall, joins_wait_for_nobody_but_their_thief)
{
    expect_lock_free((filch_config){AWAKE}, join_round);
}

/* ---- Waking: submitters never wait, but they leave sleepers to whoever counts as searching ----
 */

static bool somebody_is_to_wake_the_sleepers(void)
{
    return probe.has_submitted && idle_searchers(atomic_load(&pool->sched.idle.word)) > 0;
}

Test(stall, sleeping_workers_wait_only_for_a_searcher_or_its_waker)
{
    stall_everywhere((filch_config){.spin = FILCH_NO_SPIN}, execute_round,
                     somebody_is_to_wake_the_sleepers);
    end_pool();
}
