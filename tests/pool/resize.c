/* Changing a pool's settings while it runs. */
#include "support/scene.h"
#include "support/trail.h"

TestSuite(resize, .timeout = KIT_TIMEOUT);

Test(resize, an_invalid_change_alters_nothing)
{
    pool =
        POOL(.core_workers = 2, .max_workers = 4, .queue_capacity = 7, .keep_alive = FILCH_SEC(5));
    GIVES(FILCH_EINVAL, filch_pool_resize(pool, 5, 4));
    GIVES(FILCH_EINVAL, filch_pool_resize(pool, 0, 0));
    GIVES(FILCH_EINVAL, filch_pool_resize(pool, 1, FILCH_MAX_WORKERS + 1));
    GIVES(FILCH_EINVAL, filch_pool_set_keep_alive(pool, -1, false));
    GIVES(FILCH_EINVAL, filch_pool_set_keep_alive(pool, 0, true));
    GIVES(FILCH_EINVAL, filch_pool_set_capacity(pool, 0));
    GIVES(FILCH_EINVAL, filch_pool_set_reject(pool, FILCH_REJECT_CUSTOM));
    GIVES(FILCH_EINVAL, filch_pool_set_reject(pool, FILCH_REJECT_CUSTOM + 1));
    GIVES(FILCH_EINVAL, filch_pool_set_reject(pool, -1));
    filch_config config = config_of(pool);
    EQ(config.core_workers, 2);
    EQ(config.max_workers, 4);
    EQ(config.queue_capacity, 7);
    EQ(config.keep_alive, FILCH_SEC(5));
    EQ(config.core_timeout, false);
    EQ(config.reject, FILCH_REJECT_ABORT);
    finish();
}

TEST_QUEUES(resize, only_a_bounded_pool_takes_a_capacity)
{
    pool = POOL(.queue = queue);
    GIVES(FILCH_EINVAL, filch_pool_set_capacity(pool, 5));
    GIVES(queue == FILCH_QUEUE_HANDOFF ? FILCH_EINVAL : FILCH_OK,
          filch_pool_set_reject(pool, FILCH_REJECT_DISCARD_OLDEST));
    finish();
}

Test(resize, core_and_max_change_together_and_read_back)
{
    pool = POOL(.core_workers = 2);
    OK(filch_pool_resize(pool, 10, 20));
    EQ(config_of(pool).core_workers, 10);
    EQ(config_of(pool).max_workers, 20);
    EQ(stats_of(pool).workers, 0);
    OK(filch_pool_resize(pool, 0, 1));
    OK(filch_pool_set_keep_alive(pool, 0, false));
    EQ(config_of(pool).core_workers, 0);
    EQ(config_of(pool).max_workers, 1);
    EQ(config_of(pool).keep_alive, 0);
    finish();
}

TEST_BACKLOGS(resize, raising_core_starts_workers_for_the_backlog_only)
{
    pool = POOL(.core_workers = 1, .queue = queue);
    occupy(pool, &gate, 1);
    submit(3, kit_pass, &gate);
    OK(filch_pool_resize(pool, 3, 3));
    kit_await(&gate.entered, 3);
    EQ(stats_of(pool).workers, 3);
    OK(filch_pool_resize(pool, 10, 10));
    kit_await(&gate.entered, 4);
    /* One for the task, and perhaps one because the task still waited while that one started. */
    WITHIN(stats_of(pool).workers, 4, 5);
    finish();
}

TEST_BACKLOGS(resize, raising_max_gives_a_backlog_the_new_workers_at_once)
{
    pool = POOL(.core_workers = 1, .queue = queue);
    occupy(pool, &gate, 1);
    submit(10, kit_pass, &gate);
    OK(filch_pool_resize(pool, 1, 5));
    kit_await(&gate.entered, 5);
    EQ(stats_of(pool).workers, 5);
    finish();
}

Test(resize, raising_max_gives_a_full_queue_the_new_workers_at_once)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 4);
    occupy(pool, &gate, 1);
    submit(4, kit_pass, &gate);
    OK(filch_pool_resize(pool, 1, 3));
    kit_await(&gate.entered, 3);
    EQ(stats_of(pool).workers, 3);
    finish();
}

TEST_BACKLOGS(resize, lowering_max_retires_busy_extras_between_tasks_despite_a_backlog)
{
    kit_gate backlog = {0};
    pool = POOL(.core_workers = 4, .queue = queue);
    occupy(pool, &gate, 4);
    submit(20, kit_pass, &backlog);
    OK(filch_pool_resize(pool, 1, 1));
    EQ(stats_of(pool).workers, 4);
    kit_open(&gate);
    kit_await(&backlog.entered, 1);
    KIT_AWAIT(stats_of(pool).workers == 1);
    EQ(kit_arrivals(&backlog.entered), 1);
    kit_open(&backlog);
    finish();
    EQ(kit_arrivals(&backlog.left), 20);
}

Test(resize, lowering_the_capacity_drops_nothing)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 10, .hooks.dropped = note_dropped);
    occupy(pool, &gate, 1);
    submit_notes(pool, "abcd");
    OK(filch_pool_set_capacity(pool, 2));
    EQ(config_of(pool).queue_capacity, 2);
    GIVES(FILCH_EFULL, filch_execute(pool, note, "x"));
    drain();
    submit_notes(pool, "ef");
    finish();
    TRAIL("abcdef");
}

Test(resize, discard_oldest_over_a_lowered_capacity_drops_until_there_is_room)
{
    pool = POOL(.core_workers = 1, .queue_capacity = 4, .reject = FILCH_REJECT_DISCARD_OLDEST,
                .hooks.dropped = note_dropped);
    occupy(pool, &gate, 1);
    submit_notes(pool, "abcd");
    OK(filch_pool_set_capacity(pool, 2));
    submit_notes(pool, "e");
    finish();
    TRAIL("ABCde");
}

Test(resize, a_terminated_pool_starts_no_worker)
{
    pool = POOL(.core_workers = 1);
    terminate();
    OK(filch_pool_resize(pool, 4, 4));
    EQ(stats_of(pool).largest, 0);
    EQ(filch_pool_state(pool), FILCH_TERMINATED);
    finish();
}
