/* What a saturated pool does with one more task. */
#include "support/scene.h"
#include "support/trail.h"

TestSuite(rejection, .timeout = KIT_TIMEOUT);

static pthread_t submitter;
static filch_pool *overflow;
static filch_status verdict;

static void note_before(void *ctx, const filch_task_info *task)
{
    (void)ctx;
    (void)task;
    kit_arrive(&ran);
}

static filch_status judge(void *ctx, filch_run_fn *run, void *arg)
{
    CHECK(ctx == &verdict);
    CHECK(pthread_equal(pthread_self(), submitter));
    if (overflow)
        return filch_execute(overflow, run, arg);
    if (verdict == FILCH_OK)
        run(arg);
    return verdict;
}

/* One worker at the gate, and a queue of two. `ran` counts the before hook's calls. */
static void start_busy(filch_reject reject)
{
    submitter = pthread_self();
    pool =
        POOL(.core_workers = 1, .queue_capacity = 2, .reject = reject,
             .hooks = {
                 .ctx = &verdict, .before = note_before, .dropped = note_dropped, .reject = judge});
    occupy(pool, &gate, 1);
}

static void saturate(filch_reject reject)
{
    start_busy(reject);
    submit_notes(pool, "ab");
}

static void expect_counts(uint64_t accepted, uint64_t dropped, uint64_t rejected)
{
    drain();
    EQ(stats_of(pool).accepted, accepted);
    EQ(stats_of(pool).dropped, dropped);
    EQ(stats_of(pool).completed, accepted - dropped);
    EQ(stats_of(pool).rejected, rejected);
    EQ(kit_arrivals(&ran), accepted - dropped);
    finish();
}

static int note_call(void *letter, void **value)
{
    (void)value;
    note(letter);
    return 0;
}

static filch_future *submit_with_cleanup(char *letter)
{
    filch_future *future;
    OK(filch_submit_task(pool, &(filch_task){.call = note_call, .arg = letter, .cleanup = note},
                         &future));
    return future;
}

Test(rejection, abort_returns_full_and_calls_nothing)
{
    saturate(FILCH_REJECT_ABORT);
    GIVES(FILCH_EFULL, filch_execute(pool, note, "c"));
    GIVES(FILCH_EFULL,
          filch_submit_task(pool, &(filch_task){.call = note_call, .arg = "d", .cleanup = note},
                            NULL));
    expect_counts(3, 0, 2);
    TRAIL("ab");
}

static void note_in_submitter(void *letter)
{
    CHECK(pthread_equal(pthread_self(), submitter));
    CHECK(filch_current_pool() == NULL);
    EQ(filch_worker_index(), -1);
    note(letter);
}

Test(rejection, caller_runs_inside_the_call_unhooked_and_uncounted)
{
    saturate(FILCH_REJECT_CALLER_RUNS);
    submit(1, note_in_submitter, "c");
    TRAIL("c");
    expect_counts(3, 0, 1);
}

Test(rejection, a_failure_under_caller_runs_is_in_the_future)
{
    filch_future *future;
    filch_outcome outcome;
    saturate(FILCH_REJECT_CALLER_RUNS);
    OK(filch_submit(pool, return_code, &(int){7}, &future));
    CHECK(filch_future_done(future));
    GIVES(FILCH_EFAILED, filch_future_join(future, &outcome));
    EQ(outcome.error, 7);
    EQ(stats_of(pool).failed, 0);
    expect_counts(3, 0, 1);
}

Test(rejection, discard_drops_the_new_task_with_notice)
{
    saturate(FILCH_REJECT_DISCARD);
    submit_notes(pool, "c");
    TRAIL("C");
    expect_counts(4, 1, 1);
    TRAIL("Cab");
}

Test(rejection, discard_cancels_the_new_future_and_cleans_up)
{
    saturate(FILCH_REJECT_DISCARD);
    GIVES(FILCH_ECANCELED, filch_future_join(submit_with_cleanup("c"), NULL));
    TRAIL("c");
    expect_counts(4, 1, 1);
    TRAIL("cab");
}

Test(rejection, discard_oldest_drops_the_head_with_notice)
{
    saturate(FILCH_REJECT_DISCARD_OLDEST);
    submit_notes(pool, "cde");
    TRAIL("ABC");
    expect_counts(6, 3, 3);
    TRAIL("ABCde");
}

Test(rejection, discard_oldest_cancels_the_victims_future)
{
    start_busy(FILCH_REJECT_DISCARD_OLDEST);
    filch_future *victim = submit_with_cleanup("a");
    submit_notes(pool, "bc");
    GIVES(FILCH_ECANCELED, filch_future_join(victim, NULL));
    expect_counts(4, 1, 1);
    TRAIL("abc");
}

Test(rejection, after_shutdown_every_policy_refuses_and_leaves_the_queue_alone)
{
    saturate(FILCH_REJECT_ABORT);
    filch_pool_shutdown(pool);
    for (int policy = FILCH_REJECT_ABORT; policy <= FILCH_REJECT_CUSTOM; policy++) {
        OK(filch_pool_set_reject(pool, policy));
        GIVES(FILCH_ESHUTDOWN, filch_execute(pool, note, "c"));
    }
    GIVES(FILCH_ESHUTDOWN, filch_offer(pool, note, "c", FILCH_FOREVER));
    expect_counts(3, 0, 7);
    TRAIL("ab");
}

Test(rejection, a_custom_hook_gives_the_submitter_its_error)
{
    saturate(FILCH_REJECT_CUSTOM);
    verdict = FILCH_ETIMEDOUT;
    GIVES(FILCH_ETIMEDOUT, filch_execute(pool, note, "c"));
    GIVES(FILCH_ETIMEDOUT,
          filch_submit_task(pool, &(filch_task){.call = note_call, .arg = "d", .cleanup = note},
                            NULL));
    expect_counts(3, 0, 2);
    TRAIL("ab");
}

Test(rejection, a_custom_hook_may_run_the_task)
{
    saturate(FILCH_REJECT_CUSTOM);
    submit(1, note_in_submitter, "c");
    OK(filch_future_join(submit_with_cleanup("d"), NULL));
    TRAIL("cdd");
    expect_counts(3, 0, 2);
}

Test(rejection, a_custom_hook_may_pass_the_task_to_another_pool)
{
    OK(filch_pool_create_single(&overflow));
    saturate(FILCH_REJECT_CUSTOM);
    submit_notes(pool, "c");
    OK(filch_future_join(submit_with_cleanup("d"), NULL));
    OK(filch_pool_destroy(overflow));
    TRAIL("cdd");
    expect_counts(3, 0, 2);
}

static kit_latch returned;

static void execute_c(void *wanted)
{
    GIVES((filch_status)(uintptr_t)wanted, filch_execute(pool, note, "c"));
    kit_arrive(&returned);
}

static void offer_c(void *wanted)
{
    GIVES((filch_status)(uintptr_t)wanted, filch_offer(pool, note, "c", FILCH_FOREVER));
    kit_arrive(&returned);
}

static pthread_t blocked_submitter(filch_run_fn *submission, filch_status wanted)
{
    pthread_t thread = kit_spawn(submission, (void *)(uintptr_t)wanted);
    kit_sleep(KIT_MOMENT);
    EQ(kit_arrivals(&returned), 0);
    return thread;
}

Test(rejection, block_waits_for_room)
{
    saturate(FILCH_REJECT_BLOCK);
    pthread_t thread = blocked_submitter(execute_c, FILCH_OK);
    KIT_AWAIT(stats_of(pool).rejected == 1);
    kit_open(&gate);
    kit_join(thread);
    expect_counts(4, 0, 1);
    TRAIL("abc");
}

Test(rejection, block_waits_for_a_handoff_worker)
{
    pool = POOL(.max_workers = 1, .queue = FILCH_QUEUE_HANDOFF, .reject = FILCH_REJECT_BLOCK);
    occupy(pool, &gate, 1);
    pthread_t thread = blocked_submitter(execute_c, FILCH_OK);
    kit_open(&gate);
    kit_join(thread);
    finish();
    TRAIL("c");
}

Test(rejection, shutdown_turns_away_every_waiting_submitter_and_counts_each_once)
{
    saturate(FILCH_REJECT_BLOCK);
    pthread_t threads[] = {blocked_submitter(execute_c, FILCH_ESHUTDOWN),
                           blocked_submitter(execute_c, FILCH_ESHUTDOWN),
                           blocked_submitter(offer_c, FILCH_ESHUTDOWN)};
    filch_pool_shutdown(pool);
    kit_await(&returned, 3);
    for (size_t i = 0; i < KIT_LENGTH(threads); i++)
        kit_join(threads[i]);
    expect_counts(3, 0, 3);
    TRAIL("ab");
}

Test(rejection, raising_the_capacity_lets_waiting_submitters_in)
{
    saturate(FILCH_REJECT_BLOCK);
    pthread_t first = blocked_submitter(execute_c, FILCH_OK);
    pthread_t second = blocked_submitter(offer_c, FILCH_OK);
    OK(filch_pool_set_capacity(pool, 4));
    kit_await(&returned, 2);
    kit_join(first);
    kit_join(second);
    finish();
    TRAIL("abcc");
}

Test(rejection, raising_max_lets_a_waiting_handoff_submitter_in)
{
    pool = POOL(.max_workers = 1, .queue = FILCH_QUEUE_HANDOFF);
    occupy(pool, &gate, 1);
    pthread_t thread = blocked_submitter(offer_c, FILCH_OK);
    OK(filch_pool_resize(pool, 0, 2));
    KIT_AWAIT(stats_of(pool).completed == 1);
    kit_join(thread);
    finish();
}

Test(rejection, one_freed_place_admits_a_waiting_submitter_though_the_worker_blocks_again)
{
    kit_gate first = {0};
    pool = POOL(.core_workers = 1, .queue_capacity = 100, .reject = FILCH_REJECT_BLOCK);
    submit(1, kit_pass, &first);
    kit_await(&first.entered, 1);
    submit(100, kit_pass, &gate);
    pthread_t thread = blocked_submitter(execute_c, FILCH_OK);
    kit_open(&first);
    kit_await(&returned, 1);
    kit_join(thread);
    finish();
}

static void submit_three_notes(void *arg)
{
    (void)arg;
    submit_notes(pool, "abc");
}

Test(rejection, under_block_the_pools_own_worker_runs_the_task)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 2, .reject = FILCH_REJECT_BLOCK);
    submit(1, submit_three_notes, NULL);
    finish();
    TRAIL("cab");
}

Test(rejection, offer_ignores_the_policy_and_never_gives_up_early)
{
    saturate(FILCH_REJECT_CALLER_RUNS);
    GIVES(FILCH_EFULL, filch_offer(pool, note, "c", 0));
    GIVES(FILCH_EFULL, filch_offer(pool, note, "c", INT64_MIN));
    int64_t start = kit_now();
    GIVES(FILCH_EFULL, filch_offer(pool, note, "c", FILCH_MS(20)));
    AT_LEAST(kit_now() - start, FILCH_MS(20));
    expect_counts(3, 0, 3);
    TRAIL("ab");
}

Test(rejection, offer_takes_room_that_comes_in_time)
{
    saturate(FILCH_REJECT_DISCARD);
    pthread_t thread = blocked_submitter(offer_c, FILCH_OK);
    kit_open(&gate);
    kit_join(thread);
    expect_counts(4, 0, 0);
    TRAIL("abc");
}

static void offer_to_own_pool(void *arg)
{
    (void)arg;
    submit_notes(pool, "a");
    GIVES(FILCH_EDEADLK, filch_offer(pool, note, "x", FILCH_FOREVER));
}

Test(rejection, the_only_worker_cannot_wait_for_ever_for_room)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 1);
    submit(1, offer_to_own_pool, NULL);
    finish();
    TRAIL("a");
}

Test(rejection, execute_many_applies_the_policy_to_each_task)
{
    void *letters[] = {"a", "b", "c", "d"};
    size_t accepted;
    start_busy(FILCH_REJECT_DISCARD);
    OK(filch_execute_many(pool, note, letters, 4, &accepted));
    EQ(accepted, 4);
    expect_counts(5, 2, 2);
    TRAIL("CDab");
}

Test(rejection, execute_many_under_block_wakes_workers_before_it_waits)
{
    void *args[100];
    for (size_t i = 0; i < KIT_LENGTH(args); i++)
        args[i] = &ran;
    pool = POOL(.core_workers = 1, .queue_capacity = 2, .reject = FILCH_REJECT_BLOCK);
    EQ(filch_pool_prestart(pool, 1), 1);
    KIT_AWAIT(stats_of(pool).parks > 0);
    OK(filch_execute_many(pool, kit_arrive, args, 100, NULL));
    finish();
    EQ(kit_arrivals(&ran), 100);
}

Test(rejection, a_new_policy_applies_to_later_submissions)
{
    saturate(FILCH_REJECT_ABORT);
    GIVES(FILCH_EFULL, filch_execute(pool, note, "c"));
    OK(filch_pool_set_reject(pool, FILCH_REJECT_DISCARD));
    EQ(config_of(pool).reject, FILCH_REJECT_DISCARD);
    submit_notes(pool, "d");
    expect_counts(4, 1, 2);
    TRAIL("Dab");
}
