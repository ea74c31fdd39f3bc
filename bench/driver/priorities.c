/* Kernels for tasks of unequal urgency. */
#include "driver/turn.h"

#include <stdlib.h>

enum {
    BACKLOG_PER_WORKER = 64
};

static void execute_at(struct turn *turn, enum urgency urgency, run_fn *run, void *arg)
{
    if (turn->adapter->execute_at(turn->pool, urgency, run, arg) != 0)
        driver_fail("a task was refused");
}

static void levels(struct turn *turn)
{
    need(turn->adapter->execute_at);
    watch_start(turn);
    for (long i = 0; i < turn->count; i++)
        execute_at(turn, (enum urgency)(i % URGENCIES), empty_task, NULL);
    await_tasks(turn, turn->count);
    watch_stop(turn, turn->count);
}

static void levels_each(struct turn *turn)
{
    need(turn->adapter->submit_at);
    watch_start(turn);
    for (long i = 0; i < turn->count; i++)
        turn->adapter->submit_at(turn->pool, (enum urgency)(i % URGENCIES), echo_call, NULL);
    await_tasks(turn, turn->count);
    watch_stop(turn, turn->count);
}

static struct {
    _Alignas(128) atomic_long batch_done;
    atomic_long requests_done;
    atomic_bool over; /* what is left of the backlog need not do its work */
    long batch_sent, request_rounds;
} mix;

static void batch_task(void *arg)
{
    if (mix.over)
        empty_task(arg);
    else
        busy_task(arg);
    mix.batch_done++;
}

static void request_task(void *arg)
{
    int64_t *submitted = arg;
    *submitted = now_ns() - *submitted;
    struct tally *tally = own_tally();
    tally->state = churn(tally->state, mix.request_rounds);
    empty_task(arg);
    mix.requests_done++;
}

static void top_up(struct turn *turn)
{
    long goal = mix.batch_done + (long)BACKLOG_PER_WORKER * turn->request->workers;
    for (; mix.batch_sent < goal; mix.batch_sent++)
        execute_at(turn, URGENCY_LOW, batch_task, NULL);
}

/* Keeps the backlog full for count ticks, and sends a request at each unless waits is NULL. Returns
 * how many batch tasks ended meanwhile, at least one. */
static long run_ticks(struct turn *turn, int64_t *waits)
{
    long before = mix.batch_done;
    for (long i = 0; i < turn->count || mix.batch_done == before; i++) {
        top_up(turn);
        if (waits && i < turn->count) {
            waits[i] = now_ns();
            execute_at(turn, URGENCY_HIGH, request_task, &waits[i]);
        }
        /* Uneven, or the requests would fall in step with the batch tasks. */
        sleep_ns((500 + i * 618 % 1000) * MICROSECOND);
    }
    return mix.batch_done - before;
}

static void await_count(const atomic_long *count, long goal)
{
    while (*count < goal)
        sleep_ns(100 * MICROSECOND);
}

static void urgent(struct turn *turn)
{
    need(turn->adapter->execute_at);
    int64_t *waits = allocate((size_t)turn->count, sizeof *waits);
    mix.batch_done = mix.requests_done = mix.batch_sent = 0;
    mix.over = false;
    mix.request_rounds = task_rounds / turn->request->size;
    top_up(turn);
    await_count(&mix.batch_done, turn->request->workers);

    int64_t start = now_ns();
    long alone = run_ticks(turn, NULL);
    turn->answer.alone = (double)(now_ns() - start) / (double)alone;

    watch_start(turn);
    watch_stop(turn, run_ticks(turn, waits));

    await_count(&mix.requests_done, turn->count);
    mix.over = true;
    await_count(&mix.batch_done, mix.batch_sent);
    await_tasks(turn, mix.batch_sent + turn->count);
    expect_equal("the number of requests run", mix.requests_done, turn->count);
    record_latencies(turn, waits, turn->count);
    free(waits);
}

const struct kernel priority_kernels[] = {
    {"levels", levels, false},
    {"levels-each", levels_each, false},
    {"urgent", urgent, false},
    {0},
};
