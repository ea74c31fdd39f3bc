/* The held: lines of a snapshot. */
#include "server/server.h"
#include "support/simulated.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

TestSuite(held, .timeout = KIT_TIMEOUT);

/* pattern is a glob for all from the first such line on. */
static void expect_held(const char *pattern)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    OK(filch_pool_write_snapshot(pool, stream));
    EQ(fclose(stream), 0);
    const char *held = strstr(text, "held: ");
    if (fnmatch(pattern, held ? held : "", FNM_NOESCAPE) != 0)
        check_fail(text, pattern);
    free(text);
}

TEST_QUEUES(held, a_stuck_pool_lists_what_it_holds_oldest_first)
{
    pool = roomy_pool(queue, 1);
    expect_held("");
    struct promised made = PROMISE(pool, .name = "a\"\n", .timeout = HOUR);
    kit_sleep(FILCH_MS(10200));
    filch_future *timer =
        SUBMIT(pool, .call = echo, .name = "tick", .delay = MINUTE, .start_within = HOUR);
    kit_sleep(FILCH_MS(10200));
    filch_future *next = SUBMIT(pool, .call = echo, .name = "reply",
                                .after = (filch_future *[]){made.future, timer}, .after_count = 2);
    kit_sleep(FILCH_MS(10200));
    filch_pool_shutdown(pool);
    expect_held("held: promise \"a\\\"\\*\" for 30.??? s\n"
                "held: timer \"tick\" * for 20.??? s, due in 39.??? s\n"
                "held: dependent \"reply\" * for 10.??? s, waits for 2 more\n");
    fulfil(made.promise);
    expect_held("held: timer \"tick\" *\nheld: dependent \"reply\" * waits for 1 more\n");
    OK(JOIN(next));
    expect_held("");
    OK(JOIN(timer));
    OK(JOIN(made.future));
    finish();
}

TEST_QUEUES(held, a_long_list_is_cut_and_keeps_the_oldest)
{
    pool = roomy_pool(queue, 1);
    char name[200] = {0};
    memset(name, 'x', sizeof name - 1);
    filch_future *never = SUBMIT(pool, .call = echo, .name = name, .delay = FILCH_FOREVER);
    kit_sleep(MINUTE);
    struct promised made[40];
    for (size_t i = 0; i < KIT_LENGTH(made); i++)
        made[i] = make_promise(pool, NULL);
    expect_held(
        "held: timer \"xxx*, never due\nheld: promise for 0.*\nheld: 9 more, none of them older\n");
    filch_pool_shutdown_now(pool);
    expect_held("");
    for (size_t i = 0; i < KIT_LENGTH(made); i++)
        end_cancelled(made[i]);
    GIVES(FILCH_ECANCELED, JOIN(never));
    finish();
}

static void churn(void *arg)
{
    (void)arg;
    for (int i = 0; i < 8; i++) {
        char *name = strdup("brief");
        struct promised made = PROMISE(pool, .name = name);
        filch_future *next =
            SUBMIT(pool, .call = echo, .name = name, AFTER(made.future), .delay = 1);
        fulfil(made.promise);
        OK(JOIN(next));
        OK(JOIN(made.future));
        free(name);
    }
}

TEST_QUEUES(held, names_may_be_freed_while_snapshots_are_taken)
{
    pool = roomy_pool(queue, 1);
    struct promised old = PROMISE(pool, .name = "old");
    kit_sleep(MINUTE);
    pthread_t thread = kit_spawn(churn, NULL);
    for (int i = 0; i < 16; i++)
        expect_held("held: promise \"old\" *");
    kit_join(thread);
    finish();
    end_cancelled(old);
}
