/* The same features without memory or threads. */
#include "faults/inject.h"
#include "server/server.h"

TestSuite(shortages, .timeout = KIT_TIMEOUT);

TEST_QUEUES(shortages, a_promise_is_made_whole_or_not_at_all)
{
    static char bytes[FILCH_MAX_COPY];
    unsigned first = 0;
    for (bool is_refused = true; is_refused; first++) {
        pool = roomy_pool(queue, 1);
        filch_group *group = create_group(pool, 0);
        filch_task task = {.arg = bytes, .arg_size = sizeof bytes, .timeout = HOUR, .group = group};
        struct promised made;
        inject_shortage(MEMORY, first, HOUR);
        filch_status status = filch_promise_create(pool, &task, &made.promise, &made.future);
        CHECK(!status || inject_explains(status));
        if (!status) {
            fulfil(made.promise);
            OK(JOIN(made.future));
        }
        is_refused = inject_end_shortage() > 0;
        OK(filch_group_wait(group, 0, NULL));
        OK(filch_group_destroy(group));
        finish();
        EQ(inject_outstanding(MEMORY), 0);
    }
    AT_LEAST(first, 2);
}

static void bind_without_memory(filch_pool *own)
{
    filch_group *group = create_group(own, 0);
    inject_shortage(MEMORY, 0, HOUR);
    filch_group_bind(group);
    AT_LEAST(inject_end_shortage(), 1);
    GIVES(FILCH_ECANCELED, filch_group_wait(group, 0, NULL));
    OK(filch_group_destroy(group));
}

TEST_QUEUES(shortages, a_group_that_cannot_be_tied_is_cancelled)
{
    on_only_worker(queue, bind_without_memory);
}

Test(shortages, the_shared_pool_is_tried_again)
{
    inject_shortage(MEMORY, 0, HOUR);
    CHECK(!filch_pool_shared());
    inject_end_shortage();
    OK(JOIN(SUBMIT(filch_pool_shared(), .call = echo)));
}

static void release_without_threads(void *gone)
{
    kit_pass(&gate);
    inject_shortage(THREADS, 0, HOUR);
    filch_pool_release(pool, kit_arrive, gone);
}

TEST_QUEUES(shortages, a_pool_is_released_without_a_thread)
{
    kit_open(&gate);
    pool = prestarted(roomy_pool(queue, 2));
    release_without_threads(&ran);
    EQ(kit_arrivals(&ran), 1);
    AT_LEAST(inject_end_shortage(), 1);

    pool = prestarted(roomy_pool(queue, 2));
    OK(filch_execute(pool, release_without_threads, &ran));
    kit_await(&ran, 2);
    AT_LEAST(inject_end_shortage(), 1);
}
