/* Making a pool: defaults, presets, and what is refused. */
#include "support/scene.h"
#include "support/trail.h"

#include <sched.h>
#include <string.h>

TestSuite(config, .timeout = KIT_TIMEOUT);

Test(config, each_wrong_setting_is_refused_by_name)
{
    static const struct {
        const char *field;
        filch_config config;
    } cases[] = {
        {"max_workers", {.core_workers = 3, .max_workers = 2}},
        {"max_workers", {.max_workers = FILCH_MAX_WORKERS + 1}},
        {"core_workers", {.core_workers = FILCH_MAX_WORKERS + 1}},
        {"core_workers", {.core_workers = (unsigned)-1}},
        {"keep_alive", {.keep_alive = -1}},
        {"queue_capacity", {.queue_capacity = 1, .queue = FILCH_QUEUE_STEALING}},
        {"queue_capacity", {.queue_capacity = 1, .queue = FILCH_QUEUE_HANDOFF}},
        {"queue", {.queue = FILCH_QUEUE_HANDOFF + 1}},
        {"queue", {.queue = -1}},
        {"growth", {.growth = FILCH_GROW_WHEN_BUSY + 1}},
        {"reject", {.reject = FILCH_REJECT_CUSTOM + 1}},
        {"reject", {.reject = FILCH_REJECT_CUSTOM}},
        {"reject", {.reject = FILCH_REJECT_DISCARD_OLDEST, .queue = FILCH_QUEUE_HANDOFF}},
        {"timers_on_shutdown", {.timers_on_shutdown = FILCH_TIMERS_KEEP_ALL + 1}},
        {"spin", {.spin = -2}},
        {"stack_size", {.stack_size = 1}},
        {"reserved", {.reserved[7] = 1}},
        {"reserved", {.hooks.reserved[7] = 1}},
    };
    for (size_t i = 0; i < KIT_LENGTH(cases); i++) {
        const char *why = filch_config_check(&cases[i].config);
        cr_assert(why && strstr(why, cases[i].field), "case %zu, %s: %s", i, cases[i].field,
                  why ? why : "accepted");
        GIVES(FILCH_EINVAL, filch_pool_create(&cases[i].config, &pool));
    }
}

Test(config, extreme_but_legal_settings_run_a_task)
{
    static const filch_config cases[] = {
        {0},
        {.name = ""},
        {.max_workers = 1},
        {.core_workers = FILCH_MAX_WORKERS},
        {.max_workers = FILCH_MAX_WORKERS, .queue = FILCH_QUEUE_HANDOFF},
        {.keep_alive = 1, .core_timeout = true},
        {.keep_alive = FILCH_FOREVER, .core_timeout = true},
        {.core_timeout = true},
        {.queue_capacity = SIZE_MAX},
        {.spin = FILCH_NO_SPIN},
        {.spin = FILCH_FOREVER},
    };
    for (size_t i = 0; i < KIT_LENGTH(cases); i++) {
        cr_assert_null(filch_config_check(&cases[i]), "case %zu", i);
        OK(filch_pool_create(&cases[i], &pool));
        submit(1, kit_arrive, &ran);
        kit_await(&ran, i + 1);
        finish();
    }
}

Test(config, a_new_pool_has_no_threads_and_the_documented_defaults)
{
    unsigned threads = kit_threads();
    cr_assert_null(filch_config_check(NULL));
    OK(filch_pool_create(NULL, &pool));
    filch_config config = config_of(pool);
    AT_LEAST(config.core_workers, 1);
    EQ(config.max_workers, config.core_workers);
    EQ(config.keep_alive, FILCH_SEC(60));
    EQ(config.core_timeout, false);
    EQ(config.queue, FILCH_QUEUE_STEALING);
    EQ(config.reject, FILCH_REJECT_ABORT);
    EQ(config.max_spares, 256);
    EQ(filch_pool_state(pool), FILCH_RUNNING);
    EQ(stats_of(pool).workers, 0);
    EQ(kit_threads(), threads);
    finish();
}

Test(config, the_default_size_follows_the_affinity_mask_and_still_steals)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    EQ(sched_setaffinity(0, sizeof one, &one), 0);
    pool = POOL(0);
    EQ(config_of(pool).max_workers, 1);
    EQ(config_of(pool).queue, FILCH_QUEUE_STEALING);
    finish();
}

Test(config, automatic_queue_and_growth_follow_size_and_capacity)
{
    static const struct {
        filch_config config;
        filch_queue queue;
        filch_growth growth;
    } cases[] = {
        {{.core_workers = 2}, FILCH_QUEUE_STEALING, FILCH_GROW_WHEN_BUSY},
        {{.core_workers = 1}, FILCH_QUEUE_FIFO, FILCH_GROW_WHEN_BUSY},
        {{.max_workers = 1}, FILCH_QUEUE_FIFO, FILCH_GROW_WHEN_BUSY},
        {{.core_workers = 1, .max_workers = 2}, FILCH_QUEUE_STEALING, FILCH_GROW_WHEN_BUSY},
        {{.core_workers = 2, .queue_capacity = 5}, FILCH_QUEUE_FIFO, FILCH_GROW_WHEN_FULL},
    };
    for (size_t i = 0; i < KIT_LENGTH(cases); i++) {
        OK(filch_pool_create(&cases[i].config, &pool));
        EQ(config_of(pool).queue, cases[i].queue);
        EQ(config_of(pool).growth, cases[i].growth);
        finish();
    }
}

Test(config, the_name_is_copied)
{
    char name[] = "mail";
    pool = POOL(.name = name);
    name[0] = 'f';
    cr_assert_str_eq(config_of(pool).name, "mail");
    finish();
}

Test(config, the_settings_of_one_pool_can_make_another)
{
    filch_pool *twin;
    OK(filch_pool_create_single(&pool));
    filch_config config = config_of(pool);
    OK(filch_pool_create(&config, &twin));
    finish();
    pool = twin;
    EQ(config_of(pool).max_workers, 1);
    EQ(config_of(pool).queue, FILCH_QUEUE_FIFO);
    finish();
}

Test(config, the_fixed_preset_keeps_its_size_and_queues_the_rest)
{
    OK(filch_pool_create_fixed(3, &pool));
    EQ(config_of(pool).core_workers, 3);
    EQ(config_of(pool).queue, FILCH_QUEUE_STEALING);
    occupy(pool, &gate, 3);
    submit(1000, kit_arrive, &ran);
    EQ(stats_of(pool).workers, 3);
    EQ(stats_of(pool).queued, 1000);
    finish();
    EQ(kit_arrivals(&ran), 1000);
}

Test(config, the_fixed_preset_of_one_is_fifo)
{
    OK(filch_pool_create_fixed(1, &pool));
    EQ(config_of(pool).queue, FILCH_QUEUE_FIFO);
    finish();
}

Test(config, the_cached_preset_gives_every_task_a_thread)
{
    OK(filch_pool_create_cached(&pool));
    EQ(config_of(pool).core_workers, 0);
    EQ(config_of(pool).max_workers, FILCH_MAX_WORKERS);
    EQ(config_of(pool).keep_alive, FILCH_SEC(60));
    EQ(config_of(pool).queue, FILCH_QUEUE_HANDOFF);
    occupy(pool, &gate, 40);
    EQ(stats_of(pool).workers, 40);
    finish();
}

Test(config, the_single_preset_runs_one_task_at_a_time_in_order)
{
    OK(filch_pool_create_single(&pool));
    occupy(pool, &gate, 1);
    submit_notes(pool, "abcdefgh");
    kit_sleep(KIT_MOMENT);
    TRAIL("");
    finish();
    TRAIL("abcdefgh");
}

Test(config, the_single_preset_can_be_resized_and_stays_fifo)
{
    OK(filch_pool_create_single(&pool));
    OK(filch_pool_resize(pool, 3, 3));
    occupy(pool, &gate, 3);
    EQ(config_of(pool).queue, FILCH_QUEUE_FIFO);
    finish();
}

Test(config, creation_refuses_missing_and_oversized_arguments)
{
    GIVES(FILCH_EINVAL, filch_pool_create(NULL, NULL));
    GIVES(FILCH_EINVAL, filch_pool_create_fixed(2, NULL));
    GIVES(FILCH_EINVAL, filch_pool_create_fixed(0, &pool));
    GIVES(FILCH_EINVAL, filch_pool_create_fixed(FILCH_MAX_WORKERS + 1, &pool));
    GIVES(FILCH_EINVAL, filch_pool_create_single(NULL));
    GIVES(FILCH_EINVAL, filch_pool_create_cached(NULL));
}

Test(config, a_missing_pool_is_an_argument_error)
{
    GIVES(FILCH_EINVAL, filch_execute(NULL, do_nothing, NULL));
    GIVES(FILCH_EINVAL, filch_execute_many(NULL, do_nothing, (void *[]){NULL}, 1, NULL));
    GIVES(FILCH_EINVAL, filch_offer(NULL, do_nothing, NULL, 0));
    GIVES(FILCH_EINVAL, filch_pool_wait_idle(NULL, 0));
    GIVES(FILCH_EINVAL, filch_pool_await_termination(NULL, 0));
    GIVES(FILCH_EINVAL, filch_pool_resize(NULL, 1, 1));
    GIVES(FILCH_EINVAL, filch_pool_set_keep_alive(NULL, 1, false));
    GIVES(FILCH_EINVAL, filch_pool_set_capacity(NULL, 1));
    GIVES(FILCH_EINVAL, filch_pool_set_reject(NULL, FILCH_REJECT_ABORT));
}

TEST_QUEUES(config, a_missing_task_is_an_argument_error_and_no_rejection)
{
    size_t accepted = 9;
    pool = POOL(.core_workers = 1, .queue = queue);
    GIVES(FILCH_EINVAL, filch_execute(pool, NULL, NULL));
    GIVES(FILCH_EINVAL, filch_offer(pool, NULL, NULL, 0));
    GIVES(FILCH_EINVAL, filch_execute_many(pool, NULL, (void *[]){NULL}, 1, NULL));
    GIVES(FILCH_EINVAL, filch_execute_many(pool, do_nothing, NULL, 1, &accepted));
    EQ(accepted, 0);
    EQ(stats_of(pool).accepted + stats_of(pool).rejected + stats_of(pool).workers, 0);
    finish();
}

Test(config, every_status_has_words_of_its_own)
{
    for (int status = FILCH_OK; status <= FILCH_EIO + 1; status++) {
        CHECK(*filch_strerror(status));
        for (int earlier = FILCH_OK; earlier < status; earlier++)
            cr_assert_str_neq(filch_strerror(status), filch_strerror(earlier));
    }
    CHECK(*filch_strerror(-1));
}

Test(config, the_version_is_the_projects)
{
    cr_assert_str_eq(filch_version(), PROJECT_VERSION);
}
