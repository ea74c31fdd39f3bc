/* Retries with exponential back-off, under one deadline. No worker is held between attempts. */
#include <filch.h>
#include <limits.h>
#include <stdio.h>

struct request {
    int refusals; /* How often the pretend server refuses. */
    int attempts;
    int64_t back_off;
};

static int attempt(void *arg, void **value)
{
    (void)value;
    struct request *request = arg;
    if (++request->attempts > request->refusals) {
        filch_stop_repeating();
        return 0;
    }
    filch_future_reschedule(filch_current_future(), request->back_off);
    request->back_off *= 2;
    return 0;
}

static filch_outcome connect_within(filch_pool *pool, struct request *request, int64_t deadline)
{
    /* Each attempt sets the time of the next, so the period is never used. */
    filch_task task = {.call = attempt,
                       .arg = request,
                       .repeat = FILCH_FIXED_DELAY,
                       .period = FILCH_FOREVER,
                       .timeout = deadline};
    filch_future *future;
    filch_outcome outcome = {.status = filch_submit_task(pool, &task, &future)};
    if (outcome.status == FILCH_OK)
        filch_future_join(future, &outcome);
    printf("%s after %d attempts\n", outcome.status == FILCH_OK ? "connected" : "gave up",
           request->attempts);
    return outcome;
}

int main(void)
{
    filch_pool *pool;
    if (filch_pool_create(NULL, &pool))
        return 1;

    struct request flaky = {.refusals = 3, .back_off = FILCH_MS(1)};
    struct request down = {.refusals = INT_MAX, .back_off = FILCH_MS(1)};
    bool connected = connect_within(pool, &flaky, FILCH_SEC(10)).status == FILCH_OK;
    bool gave_up = connect_within(pool, &down, FILCH_MS(50)).timed_out;

    filch_pool_destroy(pool);
    return !(connected && flaky.attempts == 4 && gave_up);
}
