/*
 * The order that priorities give. These run in filch-sim, where a short burst stays short: a worker
 * that was preempted for some milliseconds would owe a lower level its turn.
 */
#include "support/simulated.h"

#include <string.h>

TestSuite(priorities, .timeout = KIT_TIMEOUT);

#define LOW FILCH_PRIORITY_LOW
#define NORMAL FILCH_PRIORITY_NORMAL
#define HIGH FILCH_PRIORITY_HIGH

/* Threads change only inside filch, so these need no atomics. */
static char order[64];
static kit_gate hold;
static filch_group *team;

static void append(void *letter)
{
    order[strlen(order)] = *(const char *)letter;
}

static int append_call(void *letter, void **value)
{
    (void)value;
    append(letter);
    return 0;
}

/* a to i are low, j to r normal, and s to z high. */
static void submit_letters(filch_group *group, const char *letters)
{
    for (; *letters; letters++)
        DETACH(pool, .call = append_call, .arg = (void *)letters, .group = group,
               .priority = *letters < 'j'   ? LOW
                           : *letters < 's' ? NORMAL
                                            : HIGH);
}

static void hold_only_worker(filch_config config)
{
    memset(order, 0, sizeof order);
    hold = (kit_gate){0};
    team = NULL;
    config.core_workers = 1;
    pool = create_pool(&config);
    occupy(pool, &hold, 1);
}

static void expect_order(const char *wanted)
{
    kit_open(&hold);
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    if (team)
        OK(filch_group_destroy(team));
    filch_stats stats = stats_of(pool);
    EQ(stats.queued + stats.queued_low + stats.queued_high, 0);
    OK(filch_pool_destroy(pool));
    if (strcmp(order, wanted) != 0)
        check_fail(order, wanted);
}

/* ---- Order ---- */

TEST_BACKLOGS(priorities, the_highest_level_goes_first_and_each_keeps_its_order)
{
    hold_only_worker((filch_config){.queue = queue});
    submit_letters(NULL, "ajsbktcl");
    filch_stats stats = stats_of(pool);
    EQ(stats.queued, 8);
    EQ(stats.queued_low, 3);
    EQ(stats.queued_high, 2);
    expect_order("stjklabc");
}

TEST_BACKLOGS(priorities, a_group_orders_its_members_by_level)
{
    for (unsigned cap = 0; cap <= 2; cap += 2) {
        hold_only_worker((filch_config){.queue = queue});
        team = create_group(pool, cap);
        submit_letters(team, "asbt");
        submit_letters(NULL, "j");
        expect_order("stjab");
    }
}

TEST_BACKLOGS(priorities, a_serial_group_keeps_its_order_across_levels)
{
    hold_only_worker((filch_config){.queue = queue});
    team = create_group(pool, 1);
    submit_letters(team, "sa");
    OK(filch_group_execute(team, append, "k"));
    submit_letters(team, "t");
    submit_letters(NULL, "j");
    expect_order("sjakt");
}

TEST_BACKLOGS(priorities, a_groups_priority_applies_from_then_on_to_members_without_one)
{
    hold_only_worker((filch_config){.queue = queue});
    team = create_group(pool, 0);
    OK(filch_group_execute(team, append, "j"));
    filch_group_set_priority(team, HIGH);
    filch_group_set_priority(team, (filch_priority)9);
    OK(filch_group_execute(team, append, "s"));
    submit_letters(team, "a");
    DETACH(pool, .call = append_call, .arg = "t", .group = team);
    filch_group_set_priority(team, FILCH_PRIORITY_INHERIT);
    OK(filch_group_execute(team, append, "k"));
    expect_order("stjka");
}

TEST_BACKLOGS(priorities, timers_and_dependents_keep_their_level)
{
    hold_only_worker((filch_config){.queue = queue});
    filch_promise *promise;
    filch_future *first;
    OK(filch_promise_create(NULL, NULL, &promise, &first));
    DETACH(pool, .call = append_call, .arg = "a", .priority = LOW, .delay = FILCH_MS(1));
    DETACH(pool, .call = append_call, .arg = "t", .priority = HIGH, AFTER(first));
    submit_letters(NULL, "j");
    EQ(stats_of(pool).queued_high + stats_of(pool).queued_low, 0);
    kit_sleep(FILCH_MS(2));
    CHECK(filch_promise_complete(promise, 0, NULL));
    filch_future_release(first);
    expect_order("tja");
}

/* ---- Inheritance ---- */

static void submit_one(void *letter)
{
    OK(filch_execute(pool, append, letter));
}

static int submit_in_every_way(void *arg, void **value)
{
    (void)arg, (void)value;
    submit_one("x");
    OK(filch_execute_many(pool, append, (void *[]){"x", "x"}, 2, NULL));
    OK(filch_submit(pool, append_call, "x", NULL));
    OK(filch_group_execute(team, append, "x"));
    filch_join(filch_current_pool(), submit_one, "x", submit_one, "x");
    return 0;
}

TEST_BACKLOGS(priorities, what_a_task_submits_to_any_pool_inherits_its_level)
{
    hold_only_worker((filch_config){.queue = queue});
    team = create_group(pool, 0);
    filch_pool *other = POOL(.core_workers = 2);
    submit_letters(NULL, "j");
    OK(JOIN(SUBMIT(other, .call = submit_in_every_way, .priority = HIGH)));
    EQ(stats_of(pool).queued_high, 7);
    OK(JOIN(SUBMIT(other, .call = submit_in_every_way, .priority = LOW)));
    EQ(stats_of(pool).queued_low, 7);
    OK(filch_pool_destroy(other));
    expect_order("xxxxxxxjxxxxxxx");
}

static int submit_inheritor(void *letter, void **value)
{
    (void)value;
    submit_one(letter);
    return 0;
}

static int await_low_child(void *arg, void **value)
{
    (void)arg, (void)value;
    OK(JOIN(SUBMIT(pool, .call = submit_inheritor, .arg = "a", .priority = LOW)));
    append("s");
    submit_one("t");
    return 0;
}

TEST_BACKLOGS(priorities, a_waiter_runs_its_work_at_any_level_and_neither_changes)
{
    hold_only_worker((filch_config){.queue = queue});
    submit_letters(NULL, "j");
    DETACH(pool, .call = await_low_child, .priority = HIGH);
    expect_order("stja");
}

/* ---- Capacity ---- */

TEST_SIMULATED(priorities, levels_share_the_capacity)
{
    hold_only_worker((filch_config){.queue_capacity = 2});
    submit_letters(NULL, "aj");
    GIVES(FILCH_EFULL,
          filch_submit_task(pool, &(filch_task){.call = echo, .priority = HIGH}, NULL));
    expect_order("ja");
}

TEST_SIMULATED(priorities, eviction_takes_the_lowest_and_never_a_higher_one)
{
    hold_only_worker((filch_config){.queue_capacity = 3, .reject = FILCH_REJECT_DISCARD_OLDEST});
    submit_letters(NULL, "jabs"); /* s evicts a */
    submit_letters(NULL, "kc");   /* k evicts b, and c finds nothing */
    submit_letters(NULL, "t");    /* t evicts j */
    EQ(stats_of(pool).dropped, 4);
    expect_order("stk");
}

TEST_BACKLOGS(priorities, shutdown_now_drops_every_level)
{
    hold_only_worker((filch_config){.queue = queue});
    team = create_group(pool, 2);
    submit_letters(NULL, "ajs");
    submit_letters(team, "ajs");
    EQ(filch_pool_shutdown_now(pool), 6);
    expect_order("");
}

TEST_SIMULATED(priorities, an_unknown_priority_is_refused)
{
    hold_only_worker((filch_config){0});
    GIVES(FILCH_EINVAL,
          filch_submit_task(pool, &(filch_task){.call = echo, .priority = HIGH + 1}, NULL));
    expect_order("");
}

/* ---- Shares of time ---- */

static unsigned runs[HIGH + 1];
static bool is_over;

static int work_a_millisecond(void *priority, void **value)
{
    (void)value;
    runs[(uintptr_t)priority] += !is_over;
    if (!is_over)
        kit_sleep(FILCH_MS(1));
    return 0;
}

static void pile_up(filch_priority priority, unsigned count)
{
    while (count-- > 0)
        DETACH(pool, .call = work_a_millisecond, .arg = (void *)(uintptr_t)priority,
               .priority = priority);
}

TEST_BACKLOGS(priorities, each_lower_level_gets_about_a_sixteenth)
{
    hold_only_worker((filch_config){.queue = queue});
    memset(runs, 0, sizeof runs);
    is_over = false;
    pile_up(LOW, 100);
    pile_up(NORMAL, 100);
    pile_up(HIGH, 640);
    kit_open(&hold);
    kit_sleep(FILCH_MS(640));
    is_over = true;
    WITHIN(runs[LOW], 30, 50);
    WITHIN(runs[NORMAL], 30, 50);
    expect_order("");
}

static int note_time(void *time, void **value)
{
    (void)value;
    *(int64_t *)time = kit_now();
    return 0;
}

TEST_BACKLOGS(priorities, an_urgent_task_waits_for_one_running_task)
{
    hold_only_worker((filch_config){.queue = queue});
    is_over = false;
    pile_up(LOW, 200);
    kit_open(&hold);
    for (int i = 0; i < 40; i++) {
        kit_sleep(FILCH_US(2300));
        int64_t submitted = kit_now(), started;
        OK(JOIN(SUBMIT(pool, .call = note_time, .arg = &started, .priority = HIGH)));
        LE(started - submitted, FILCH_US(1100));
    }
    AT_LEAST(stats_of(pool).queued_low, 50);
    is_over = true;
    expect_order("");
}

/* ---- A recursion in a group ---- */

static size_t open_nodes, most_open;

static void walk(void *depth)
{
    open_nodes--;
    for (int i = 0; depth && i < 4; i++) {
        most_open = ++open_nodes > most_open ? open_nodes : most_open;
        OK(filch_group_execute(team, walk, (void *)((uintptr_t)depth - 1)));
    }
}

/* Breadth first, all 1,024 leaves would wait at once. */
TEST_SIMULATED(priorities, a_recursion_in_an_uncapped_group_goes_depth_first)
{
    hold_only_worker((filch_config){.queue = FILCH_QUEUE_STEALING});
    team = create_group(pool, 0);
    open_nodes = most_open = 1;
    OK(filch_group_execute(team, walk, (void *)5));
    expect_order("");
    EQ(open_nodes, 0);
    LE(most_open, 100);
}

/* ---- Groups whose members' levels differ ---- */

static int add_urgent_member(void *letter, void **value)
{
    submit_letters(team, "s");
    return append_call(letter, value);
}

TEST_BACKLOGS(priorities, an_urgent_member_of_a_full_group_takes_the_next_place)
{
    static kit_gate other_place;
    other_place = (kit_gate){0};
    hold_only_worker((filch_config){.queue = queue, .max_workers = 2});
    team = create_group(pool, 2);
    OK(filch_group_execute(team, kit_pass, &other_place));
    kit_await(&other_place.entered, 1);
    DETACH(pool, .call = add_urgent_member, .arg = "a", .group = team, .priority = LOW);
    submit_letters(team, "bc");
    kit_open(&hold);
    KIT_AWAIT(strlen(order) == 4);
    kit_open(&other_place);
    expect_order("asbc");
}

TEST_BACKLOGS(priorities, a_serial_group_rises_when_its_low_first_member_is_cancelled)
{
    hold_only_worker((filch_config){.queue = queue});
    team = create_group(pool, 1);
    filch_future *first = SUBMIT(pool, .call = echo, .group = team, .priority = LOW);
    submit_letters(team, "s");
    submit_letters(NULL, "j");
    cancel_and_release(first);
    expect_order("sj");
}
