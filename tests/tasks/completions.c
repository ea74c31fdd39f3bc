#include <sys/epoll.h>
#include <unistd.h>

#include "support/test.h"

TestSuite(completions, .timeout = KIT_TIMEOUT);

static filch_status take_expecting(filch_completions *completions, void *arg)
{
    filch_future *future;
    OK(filch_completions_take(completions, KIT_PATIENCE, &future));
    CHECK(filch_future_done(future));
    EQ(filch_future_arg(future), arg);
    return JOIN(future);
}

TEST_QUEUES(completions, come_once_in_the_order_of_settling_from_any_pool)
{
    filch_pool *pool = roomy_pool(queue, 2), *other = roomy_pool(FILCH_QUEUE_FIFO, 1);
    filch_completions *ready = create_completions();
    kit_gate gates[2] = {0};
    struct probe slow = {.gate = &gates[0]}, failing = {.gate = &gates[1], .error = 1};
    struct probe cancelled = {0}, expired = {0}, dropped = {0};
    filch_future_release(PROBE(pool, &slow, .completions = ready));
    filch_future_release(PROBE(other, &failing, .completions = ready));
    filch_future_release(PROBE(other, &dropped, .completions = ready));
    filch_future *future = PROBE(other, &cancelled, .completions = ready);
    kit_await(&failing.started, 1);

    cancel_and_release(future);
    EQ(CLEANUPS(&cancelled), 0);
    filch_pool_shutdown_now(other);
    kit_open(&gates[1]);
    OK(filch_pool_destroy(other));
    EQ(take_expecting(ready, &cancelled), FILCH_ECANCELED);
    EQ(CLEANUPS(&cancelled), 1);
    EQ(take_expecting(ready, &dropped), FILCH_ECANCELED);
    EQ(take_expecting(ready, &failing), FILCH_EFAILED);

    filch_future_release(PROBE(pool, &expired, .completions = ready, .delay = HOUR, .timeout = 1));
    EQ(take_expecting(ready, &expired), FILCH_ECANCELED);
    kit_open(&gates[0]);
    OK(take_expecting(ready, &slow));
    OK(filch_pool_destroy(pool));
    EQ(filch_completions_take(ready, 0, &future), FILCH_ETIMEDOUT);
    filch_completions_destroy(ready);
}

Test(completions, an_empty_queue_waits_its_full_limit)
{
    filch_completions *ready = create_completions();
    filch_future *future;
    EQ(filch_completions_create(NULL), FILCH_EINVAL);
    EQ(filch_completions_take(NULL, 0, &future), FILCH_EINVAL);
    EQ(filch_completions_take(ready, 0, NULL), FILCH_EINVAL);
    EQ(filch_completions_take(ready, INT64_MIN, &future), FILCH_ETIMEDOUT);
    int64_t start = kit_now();
    EQ(filch_completions_take(ready, KIT_MOMENT, &future), FILCH_ETIMEDOUT);
    LE(KIT_MOMENT, kit_now() - start);
    CHECK(!kit_readable(filch_completions_fd(ready), 0));
    filch_completions_destroy(ready);
}

static void settle(filch_pool *pool, filch_completions *ready, size_t count)
{
    for (size_t i = 0; i < count; i++)
        OK(filch_submit_task(pool, &(filch_task){.call = echo, .completions = ready}, NULL));
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
}

static size_t take_all(filch_completions *ready)
{
    size_t count = 0;
    for (filch_future *future; filch_completions_take(ready, 0, &future) == FILCH_OK; count++)
        OK(JOIN(future));
    return count;
}

Test(completions, the_descriptor_is_readable_while_a_future_waits)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    filch_completions *ready = create_completions();
    for (int round = 0; round < 3; round++) {
        /* In the first round the descriptor is asked for only afterwards. */
        settle(pool, ready, 3);
        int fd = filch_completions_fd(ready);
        for (int i = 0; i < 3; i++) {
            CHECK(kit_readable(fd, 0));
            OK(take_expecting(ready, NULL));
        }
        EQ(take_all(ready), 0);
        CHECK(!kit_readable(fd, 0));
    }
    filch_completions_destroy(ready);
    OK(filch_pool_destroy(pool));
}

static int watch(filch_completions *ready, uint32_t trigger)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN | trigger};
    EQ(epoll_ctl(epoll, EPOLL_CTL_ADD, filch_completions_fd(ready), &event), 0);
    return epoll;
}

static int events_within(int epoll, int64_t time)
{
    struct epoll_event event;
    return epoll_wait(epoll, &event, 1, (int)(time / FILCH_MS(1)));
}

/* Every write to the descriptor would be an edge. */
Test(completions, a_reader_that_is_behind_is_not_signalled_again)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_STEALING, 2);
    filch_completions *ready = create_completions();
    int epoll = watch(ready, EPOLLET);
    settle(pool, ready, 1);
    EQ(events_within(epoll, 0), 1);
    settle(pool, ready, 1000);
    EQ(events_within(epoll, 0), 0);
    EQ(take_all(ready), 1001);
    settle(pool, ready, 1);
    EQ(events_within(epoll, 0), 1);
    close(epoll);
    filch_completions_destroy(ready);
    OK(filch_pool_destroy(pool));
}

/* Few are in flight, so the queue keeps running empty just as the next one settles. */
TEST_QUEUES(completions, poll_and_epoll_miss_none)
{
    enum way {
        POLL,
        LEVEL,
        EDGE
    };
    filch_pool *pool = roomy_pool(queue, 2);
    for (enum way way = POLL; way <= EDGE; way++) {
        filch_completions *ready = create_completions();
        int epoll = watch(ready, way == EDGE ? EPOLLET : 0);
        const size_t total = kit_scale(3000);
        for (size_t sent = 0, taken = 0; taken < total; taken += take_all(ready)) {
            for (; sent < total && sent < taken + 3; sent++)
                filch_future_release(SUBMIT(pool, .call = echo, .completions = ready));
            if (way == POLL)
                CHECK(kit_readable(filch_completions_fd(ready), KIT_PATIENCE / FILCH_MS(1)));
            else
                EQ(events_within(epoll, KIT_PATIENCE), 1);
        }
        close(epoll);
        filch_completions_destroy(ready);
    }
    OK(filch_pool_destroy(pool));
}

#define TAKERS 4
#define SHARE kit_scale(5000)

static void take_a_share(void *ready)
{
    for (size_t left = SHARE; left > 0; left--) {
        filch_future *future;
        OK(filch_completions_take(ready, left % 2 ? FILCH_FOREVER : KIT_PATIENCE, &future));
        kit_ran(outcome_of(future).value);
    }
}

TEST_BACKLOGS(completions, each_goes_to_one_of_many_takers)
{
    filch_pool *pool = roomy_pool(queue, 3);
    filch_completions *ready = create_completions();
    kit_ledger ledger = kit_ledger_create(TAKERS * SHARE);
    pthread_t takers[TAKERS];
    for (int i = 0; i < TAKERS; i++)
        takers[i] = kit_spawn(take_a_share, ready);
    for (size_t i = 0; i < ledger.size; i++)
        filch_future_release(
            SUBMIT(pool, .call = echo, .arg = &ledger.entries[i], .completions = ready));
    for (int i = 0; i < TAKERS; i++)
        kit_join(takers[i]);
    kit_ledger_close(&ledger);
    filch_completions_destroy(ready);
    OK(filch_pool_destroy(pool));
}

TEST_QUEUES(completions, destroy_releases_now_or_later_and_cancels_nothing)
{
    filch_pool *pool = roomy_pool(queue, 1);
    filch_completions *ready = create_completions();
    kit_gate gate = {0};
    struct probe settled = {0}, running = {.gate = &gate};
    filch_future_release(PROBE(pool, &settled, .completions = ready));
    OK(filch_pool_wait_idle(pool, FILCH_FOREVER));
    filch_future *future = PROBE(pool, &running, .completions = ready);
    EQ(CLEANUPS(&settled), 0);
    filch_completions_destroy(ready);
    EQ(CLEANUPS(&settled), 1);
    kit_open(&gate);
    OK(JOIN(future));
    OK(filch_pool_destroy(pool));
    EQ(CLEANUPS(&running), 1);
}

TEST_BACKLOGS(completions, an_expired_task_overtakes_in_a_serial_group)
{
    filch_pool *pool = roomy_pool(queue, 2);
    filch_group *serial = create_group(pool, 1);
    filch_completions *ready = create_completions();
    kit_gate gate = {0};
    struct probe probes[3] = {{.gate = &gate}};
    for (int i = 0; i < 3; i++)
        filch_future_release(PROBE(pool, &probes[i], .group = serial, .completions = ready,
                                   .timeout = i == 2 ? FILCH_MS(1) : 0));
    EQ(take_expecting(ready, &probes[2]), FILCH_ECANCELED);
    kit_open(&gate);
    OK(take_expecting(ready, &probes[0]));
    OK(take_expecting(ready, &probes[1]));
    filch_completions_destroy(ready);
    OK(filch_group_destroy(serial));
    OK(filch_pool_destroy(pool));
}

TEST_BACKLOGS(completions, a_serial_group_settles_in_order)
{
    filch_pool *pool = roomy_pool(queue, 3);
    filch_group *serial = create_group(pool, 1);
    filch_completions *ready = create_completions();
    const size_t count = kit_scale(20000);
    for (size_t i = 0; i < count; i++)
        filch_future_release(
            SUBMIT(pool, .call = echo, .arg = (void *)i, .group = serial, .completions = ready));
    for (size_t i = 0; i < count; i++)
        OK(take_expecting(ready, (void *)i));
    filch_completions_destroy(ready);
    OK(filch_group_destroy(serial));
    OK(filch_pool_destroy(pool));
}

Test(completions, pending_counts_accepted_futures_until_they_are_taken)
{
    filch_pool *pool = roomy_pool(FILCH_QUEUE_FIFO, 1);
    filch_completions *ready = create_completions();
    kit_gate gate = {0};
    struct probe first = {.gate = &gate}, second = {0};
    EQ(filch_completions_pending(ready), 0);
    filch_future_release(PROBE(pool, &first, .completions = ready));
    filch_future_release(PROBE(pool, &second, .completions = ready));
    filch_pool_shutdown(pool);
    filch_task refused = {.call = kit_pass_call, .arg = &gate, .completions = ready};
    EQ(filch_submit_task(pool, &refused, NULL), FILCH_ESHUTDOWN);
    EQ(filch_completions_pending(ready), 2);

    kit_open(&gate);
    OK(filch_pool_destroy(pool));
    EQ(filch_completions_pending(ready), 2);
    OK(take_expecting(ready, &first));
    EQ(filch_completions_pending(ready), 1);
    OK(take_expecting(ready, &second));
    EQ(filch_completions_pending(ready), 0);
    EQ(filch_completions_pending(NULL), 0);
    filch_completions_destroy(ready);
}
