/* Periodic tasks and shutdowns on the real clock. tests/time checks their times. */
#include "support/test.h"

TestSuite(periodic, .timeout = KIT_TIMEOUT);

#define EACH_REPEAT(repeat)                                                                        \
    for (filch_repeat repeat = FILCH_FIXED_RATE; (repeat) <= FILCH_FIXED_DELAY; (repeat)++)
#define RUN_COUNT 6
#define PERIOD FILCH_MS(3)
#define LAST_RUN 42

struct diary {
    int64_t overrun;
    int runs;
    struct {
        int64_t started, ended;
        /* The run's own deadline lies between these. */
        int64_t due_from, due_to;
    } run[RUN_COUNT];
};

static int keep_diary(void *arg, void **value)
{
    (void)value;
    struct diary *diary = arg;
    int64_t started = kit_now(), delay = filch_future_delay(filch_current_future());
    diary->run[diary->runs].started = started;
    diary->run[diary->runs].due_from = started + delay;
    diary->run[diary->runs].due_to = kit_now() + delay;
    kit_sleep(diary->runs == 0 ? diary->overrun : PERIOD / 10);
    diary->run[diary->runs].ended = kit_now();
    return ++diary->runs == RUN_COUNT ? LAST_RUN : 0;
}

static struct diary diary_of(filch_repeat repeat)
{
    filch_pool *pool = POOL(.core_workers = 2);
    struct diary diary = {.overrun = 7 * PERIOD / 2};
    int64_t start = kit_now();
    filch_future *future = SUBMIT(pool, .call = keep_diary, .arg = &diary, .delay = PERIOD,
                                  .period = PERIOD, .repeat = repeat);
    EQ(outcome_of(future).error, LAST_RUN);
    OK(filch_pool_destroy(pool));
    EQ(diary.runs, RUN_COUNT);
    for (int i = 0; i < RUN_COUNT; i++)
        LE(start + (i + 1) * PERIOD, diary.run[i].started);
    return diary;
}

Test(periodic, a_fixed_rate_catches_up_and_does_not_drift)
{
    struct diary diary = diary_of(FILCH_FIXED_RATE);
    for (int i = 1; i < RUN_COUNT; i++) {
        LE(diary.run[0].due_from + i * PERIOD, diary.run[i].due_to);
        LE(diary.run[i].due_from, diary.run[0].due_to + i * PERIOD);
    }
}

Test(periodic, skip_stays_on_the_grid_and_never_catches_up)
{
    struct diary diary = diary_of(FILCH_FIXED_RATE_SKIP);
    for (int i = 1; i < RUN_COUNT; i++) {
        LE(diary.run[i - 1].ended, diary.run[i].due_to);
        int64_t whole_periods = (diary.run[i].due_to - diary.run[0].due_from) / PERIOD * PERIOD;
        LE(diary.run[i].due_from - diary.run[0].due_to, whole_periods);
    }
}

Test(periodic, a_fixed_delay_counts_from_the_end_of_a_run)
{
    struct diary diary = diary_of(FILCH_FIXED_DELAY);
    for (int i = 1; i < RUN_COUNT; i++)
        LE(diary.run[i - 1].ended + PERIOD, diary.run[i].started);
}

struct countdown {
    struct crowd crowd;
    int left;
    bool by_cancel;
    atomic_int before, after, errors, cleanups;
};

static int count_down(void *arg, void **value)
{
    (void)value;
    struct countdown *countdown = arg;
    crowd_enter(&countdown->crowd);
    bool last = --countdown->left == 0;
    if (last && countdown->by_cancel)
        EQ(filch_future_cancel(filch_current_future(), false), FILCH_CANCEL_RUNNING);
    crowd_leave(&countdown->crowd);
    return last && !countdown->by_cancel ? LAST_RUN : 0;
}

static void note_before(void *countdown, const filch_task_info *task)
{
    EQ(task->arg, countdown);
    ((struct countdown *)countdown)->before++;
}

static void note_after(void *countdown, const filch_task_info *task, int error)
{
    EQ(task->arg, countdown);
    ((struct countdown *)countdown)->after++;
    ((struct countdown *)countdown)->errors += error;
}

static void note_cleanup(void *countdown)
{
    ((struct countdown *)countdown)->cleanups++;
}

static void count_down_from(int runs, filch_queue queue, filch_repeat repeat, bool by_cancel)
{
    struct countdown countdown = {.left = runs, .by_cancel = by_cancel};
    filch_pool *pool =
        POOL(.queue = queue, .core_workers = 4,
             .hooks = {.ctx = &countdown, .before = note_before, .after = note_after});
    filch_completions *ready = create_completions();
    filch_future_release(SUBMIT(pool, .call = count_down, .arg = &countdown, .period = 1,
                                .repeat = repeat, .cleanup = note_cleanup, .completions = ready));
    filch_future *future;
    OK(filch_completions_take(ready, KIT_PATIENCE, &future));
    filch_outcome outcome = outcome_of(future);
    EQ(outcome.status, by_cancel ? FILCH_ECANCELED : FILCH_EFAILED);
    EQ(outcome.error, by_cancel ? 0 : LAST_RUN);
    filch_stats stats = stats_of(pool);
    EQ(stats.completed, runs);
    EQ(stats.failed, !by_cancel);
    CHECK(stats.accepted == 1 && stats.dropped + stats.scheduled + stats.queued == 0);
    OK(filch_pool_destroy(pool));
    EQ(filch_completions_take(ready, 0, &future), FILCH_ETIMEDOUT);
    filch_completions_destroy(ready);

    CHECK(countdown.left == 0 && countdown.crowd.most == 1 && countdown.cleanups == 1);
    CHECK(countdown.before == runs && countdown.after == runs);
    EQ(countdown.errors, outcome.error);
}

TEST_QUEUES(periodic, runs_never_overlap_and_end_by_failure_or_cancel)
{
    EACH_REPEAT(repeat)
    {
        count_down_from(100, queue, repeat, false);
        count_down_from(100, queue, repeat, true);
    }
}

TEST_QUEUES(periodic, extreme_periods_hold_up_nobody)
{
    filch_pool *pool = POOL(.queue = queue, .core_workers = 1);
    EACH_REPEAT(repeat)
    {
        atomic_size_t frantic_runs = 0;
        struct probe once = {0};
        filch_future *frantic =
            SUBMIT(pool, .call = count_call, .arg = &frantic_runs, .repeat = repeat, .period = 1);
        filch_future *rare = PROBE(pool, &once, .repeat = repeat, .period = FILCH_FOREVER);
        KIT_AWAIT(filch_future_delay(rare) > HOUR && frantic_runs > 10);
        OK(JOIN(SUBMIT(pool, .call = echo, .delay = FILCH_MS(1))));
        if (queue != FILCH_QUEUE_HANDOFF)
            OK(JOIN(SUBMIT(pool, .call = echo)));
        EQ(RUNS(&once), 1);

        CHECK(filch_future_reschedule(rare, 0));
        kit_await(&once.returned, 2);
        filch_future_cancel(rare, false);
        filch_future_cancel(frantic, false);
        EQ(JOIN(rare), FILCH_ECANCELED);
        EQ(JOIN(frantic), FILCH_ECANCELED);
        kit_await(&once.cleaned, 1);
        EQ(RUNS(&once), 2);
    }
    EQ(stats_of(pool).dropped, 0);
    OK(filch_pool_destroy(pool));
}

TEST_BACKLOGS(periodic, a_member_gives_way_between_runs_and_ends_with_its_group)
{
    filch_pool *pool = roomy_pool(queue, 2);
    filch_group *serial = create_group(pool, 1);
    struct countdown shared = {.left = -1};
    filch_future *need = SUBMIT(pool, .call = echo, .delay = 1);
    filch_future *beat =
        SUBMIT(pool, .call = count_down, .arg = &shared, .group = serial, .after = &need,
               .after_count = 1, .repeat = FILCH_FIXED_RATE, .period = FILCH_US(20));
    filch_future *follower = SUBMIT(pool, .call = echo, .after = &beat, .after_count = 1);
    KIT_AWAIT(stats_of(pool).completed > 3);
    for (int i = 0; i < 50; i++)
        OK(JOIN(SUBMIT(pool, .call = count_down, .arg = &shared, .group = serial)));
    EQ(filch_group_wait(serial, 0, NULL), FILCH_ETIMEDOUT);
    filch_group_cancel(serial);
    OK(filch_group_destroy(serial));
    EQ(shared.crowd.most, 1);
    EQ(JOIN(beat), FILCH_ECANCELED);
    EQ(JOIN(follower), FILCH_ECANCELED);
    OK(JOIN(need));
    OK(filch_pool_destroy(pool));
}

TEST_QUEUES(periodic, cancelling_the_last_timer_lets_a_pool_terminate)
{
    filch_pool *pool = roomy_pool(queue, 1);
    filch_future *future = SUBMIT(pool, .call = echo, .delay = FILCH_FOREVER);
    filch_pool_shutdown(pool);
    EQ(filch_pool_state(pool), FILCH_SHUTDOWN);
    EQ(filch_future_cancel(future, false), FILCH_CANCEL_REMOVED);
    OK(filch_pool_await_termination(pool, KIT_PATIENCE));
    OK(filch_pool_destroy(pool));
    EQ(JOIN(future), FILCH_ECANCELED);
}

TEST_QUEUES(periodic, a_running_one_ends_cancelled_after_either_shutdown)
{
    for (int now = 0; now < 2; now++) {
        filch_pool *pool = roomy_pool(queue, 1);
        kit_gate gate = {0};
        struct probe probe = {.gate = &gate};
        filch_future *future = PROBE(pool, &probe, .repeat = FILCH_FIXED_RATE, .period = 1);
        kit_await(&gate.entered, 1);
        if (now)
            EQ(filch_pool_shutdown_now(pool), 0);
        else
            filch_pool_shutdown(pool);
        CHECK(!filch_future_done(future));
        kit_open(&gate);
        EQ(JOIN(future), FILCH_ECANCELED);
        OK(filch_pool_destroy(pool));
        EQ(RUNS(&probe), 1);
        EQ(probe.interrupted, now);
    }
}

static int start_beat_late(void *future, void **value)
{
    (void)value;
    kit_sleep(KIT_MOMENT);
    *(filch_future **)future = SUBMIT(filch_current_pool(), .call = echo, .delay = HOUR,
                                      .repeat = FILCH_FIXED_DELAY, .period = HOUR);
    return 0;
}

TEST_QUEUES(periodic, destroy_cancels_them_under_any_rule)
{
    for (int rule = FILCH_TIMERS_KEEP_DELAYED; rule <= FILCH_TIMERS_KEEP_ALL; rule++) {
        filch_pool *pool = POOL(.queue = queue, .core_workers = 2, .timers_on_shutdown = rule);
        filch_future *late = NULL;
        OK(filch_submit(pool, start_beat_late, &late, NULL));
        filch_future *frantic = SUBMIT(pool, .call = echo, .repeat = FILCH_FIXED_RATE, .period = 1);
        bool kept = rule != FILCH_TIMERS_CANCEL_ALL;
        filch_future *one_shot = SUBMIT(pool, .call = echo, .delay = kept ? 2 * KIT_MOMENT : HOUR);
        OK(filch_pool_destroy(pool));
        CHECK(filch_future_done(late) && filch_future_done(frantic) && filch_future_done(one_shot));
        EQ(JOIN(late), FILCH_ECANCELED);
        EQ(JOIN(frantic), FILCH_ECANCELED);
        EQ(JOIN(one_shot), kept ? FILCH_OK : FILCH_ECANCELED);
    }
}
