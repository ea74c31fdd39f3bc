/* When the runs of periodic tasks start. */
#include "support/simulated.h"

TestSuite(periods, .timeout = KIT_TIMEOUT);

enum {
    RUN_COUNT = 7
};

struct diary {
    int runs;
    int64_t started[RUN_COUNT];
};

static int note_run(struct diary *diary)
{
    diary->started[diary->runs] = kit_now();
    return ++diary->runs == RUN_COUNT;
}

static int overrun_at_first(void *arg, void **value)
{
    (void)value;
    struct diary *diary = arg;
    int is_last = note_run(diary);
    kit_sleep((diary->runs == 1 ? 210 : 5) * MINUTE);
    return is_last;
}

/* The task is due in an hour, and then hourly. */
static void expect_starts(filch_queue queue, filch_repeat repeat, filch_call_fn *call,
                          const int minutes[RUN_COUNT])
{
    pool = roomy_pool(queue, 2);
    struct diary diary = {0};
    int64_t start = kit_now();
    GIVES(FILCH_EFAILED, JOIN(SUBMIT(pool, .call = call, .arg = &diary, .delay = HOUR,
                                     .period = HOUR, .repeat = repeat)));
    finish();
    EQ(diary.runs, RUN_COUNT);
    for (int i = 0; i < RUN_COUNT; i++)
        ON_TIME(diary.started[i], start + minutes[i] * MINUTE);
}

TEST_QUEUES(periods, a_fixed_rate_catches_up)
{
    expect_starts(queue, FILCH_FIXED_RATE, overrun_at_first,
                  (int[]){60, 270, 275, 280, 300, 360, 420});
}

TEST_QUEUES(periods, skip_resumes_at_the_next_point_of_the_grid)
{
    expect_starts(queue, FILCH_FIXED_RATE_SKIP, overrun_at_first,
                  (int[]){60, 300, 360, 420, 480, 540, 600});
}

TEST_QUEUES(periods, a_fixed_delay_follows_the_end_of_each_run)
{
    expect_starts(queue, FILCH_FIXED_DELAY, overrun_at_first,
                  (int[]){60, 330, 395, 460, 525, 590, 655});
}

static int bring_next_run_forward(void *diary, void **value)
{
    (void)value;
    CHECK(filch_future_reschedule(filch_current_future(), MINUTE));
    return note_run(diary);
}

TEST_QUEUES(periods, a_run_can_set_the_time_of_the_next)
{
    for (filch_repeat repeat = FILCH_FIXED_RATE; repeat <= FILCH_FIXED_DELAY; repeat++)
        expect_starts(queue, repeat, bring_next_run_forward, (int[]){60, 61, 62, 63, 64, 65, 66});
}

TEST_BACKLOGS(periods, a_run_that_is_reported_moved_does_not_start)
{
    for (int round = 0; round < 6; round++) {
        kit_gate held = {0};
        kit_latch runs = {0};
        pool = POOL(.queue = queue, .core_workers = 1);
        filch_group *group = round % 2 ? create_group(pool, 1) : NULL;
        occupy(pool, &held, 1);
        filch_future *timer =
            SUBMIT(pool, .call = arrive_call, .arg = &runs, .group = group, .delay = MINUTE,
                   .period = HOUR, .repeat = FILCH_FIXED_RATE + round / 2);
        kit_sleep(2 * MINUTE);
        LE(filch_future_delay(timer), 0);

        bool is_moved = filch_future_reschedule(timer, HOUR);
        kit_open(&held);
        kit_sleep(HOUR / 2);
        EQ(kit_arrivals(&runs), !is_moved);
        cancel_and_release(timer);
        if (group)
            OK(filch_group_destroy(group));
        finish();
    }
}

TEST_QUEUES(periods, shutdown_follows_the_pools_rule)
{
    for (int rule = FILCH_TIMERS_KEEP_DELAYED; rule <= FILCH_TIMERS_KEEP_ALL; rule++) {
        pool = POOL(.queue = queue, .core_workers = 1, .timers_on_shutdown = rule);
        kit_gate held = {0};
        occupy(pool, &held, 1);
        struct probe beats = {0};
        filch_future *pending = SUBMIT(pool, .call = echo, .delay = HOUR);
        filch_future *repeating =
            PROBE(pool, &beats, .delay = HOUR, .repeat = FILCH_FIXED_RATE, .period = MINUTE);
        filch_future *due = SUBMIT(pool, .call = echo, .delay = 1);
        KIT_AWAIT(filch_future_delay(due) <= 0);
        filch_pool_shutdown(pool);
        kit_open(&held);
        OK(JOIN(due));

        if (rule == FILCH_TIMERS_KEEP_ALL) {
            TAKES(4 * MINUTE, CHECK(filch_future_reschedule(repeating, 0));
                  kit_await(&beats.returned, 5));
            CHECK(filch_future_cancel(repeating, false) != FILCH_CANCEL_TOO_LATE);
        }
        TAKES(0, EQ(JOIN(repeating), FILCH_ECANCELED));
        bool is_kept = rule != FILCH_TIMERS_CANCEL_ALL;
        if (is_kept)
            EQ(filch_pool_await_termination(pool, MINUTE), FILCH_ETIMEDOUT);
        TAKES(is_kept ? MINUTE : 0, EQ(filch_future_reschedule(pending, MINUTE), is_kept);
              OK(filch_pool_await_termination(pool, KIT_PATIENCE)));
        EQ(JOIN(pending), is_kept ? FILCH_OK : FILCH_ECANCELED);
        finish();
    }
}
