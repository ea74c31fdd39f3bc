/* What a child of fork() can do with promises, ties and the shared pool. */
#include "server/server.h"

#include <sys/wait.h>
#include <unistd.h>

TestSuite(fork, .timeout = KIT_TIMEOUT);

static void expect_clean_exit(pid_t child)
{
    int status;
    EQ(waitpid(child, &status, 0), child);
    EQ(status, 0);
}

TEST_QUEUES(fork, what_is_inherited_is_inert)
{
    pool = roomy_pool(queue, 1);
    filch_completions *completions = create_completions();
    struct promised made[] = {PROMISE(pool, .timeout = HOUR), make_promise(NULL, NULL)};
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 2; i++) {
            CHECK(!filch_promise_complete(made[i].promise, 0, NULL));
            GIVES(FILCH_EFORKED, JOIN(made[i].future));
        }
        filch_promise *promise;
        GIVES(FILCH_EFORKED, filch_promise_create(pool, NULL, &promise, NULL));
        GIVES(FILCH_EFORKED, filch_promise_create(NULL, &(filch_task){.completions = completions},
                                                  &promise, NULL));
        filch_pool_release(pool, kit_arrive, &ran);
        CHECK(kit_threads() == 1 && kit_arrivals(&ran) == 0);
        OK(filch_promise_create(NULL, NULL, &promise, NULL));
        fulfil(promise);
        _exit(0);
    }
    expect_clean_exit(child);
    for (int i = 0; i < 2; i++) {
        fulfil(made[i].promise);
        OK(JOIN(made[i].future));
    }
    filch_completions_destroy(completions);
    finish();
}

static void fork_while_bound(filch_pool *shared)
{
    filch_group *group = create_group(shared, 0);
    filch_group_bind(group);
    pid_t child = fork();
    if (child == 0) {
        filch_group_bind(group);
        filch_pool *fresh = filch_pool_shared();
        CHECK(fresh != shared && fresh == filch_pool_shared());
        GIVES(FILCH_EFORKED, filch_execute(shared, do_nothing, NULL));
        OK(JOIN(SUBMIT(fresh, .call = echo)));
        GIVES(FILCH_EINVAL, filch_pool_destroy(fresh));
        _exit(0);
    }
    expect_clean_exit(child);
    CHECK(filch_pool_shared() == shared);
    OK(filch_group_destroy(group));
}

Test(fork, a_child_gets_a_shared_pool_of_its_own)
{
    fork_while_bound(filch_pool_shared());
    on_worker(filch_pool_shared(), fork_while_bound);
}
