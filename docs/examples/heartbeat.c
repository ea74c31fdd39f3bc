/* A heartbeat on a fixed grid, and a watchdog that each beat pushes back. When the beats stop, the
 * watchdog fires. */
#include <filch.h>
#include <stdio.h>

#define BEATS 5
#define PATIENCE FILCH_MS(100)

struct link {
    filch_future *watchdog;
    int beats; /* Runs of one task never overlap, so this needs no lock. */
};

static int beat(void *arg, void **value)
{
    (void)value;
    struct link *link = arg;
    printf("beat %d\n", ++link->beats);
    filch_future_reschedule(link->watchdog, PATIENCE);
    if (link->beats == BEATS)
        filch_stop_repeating();
    return 0;
}

static int report_silence(void *arg, void **value)
{
    (void)arg, (void)value;
    puts("the peer has gone silent");
    return 0;
}

int main(void)
{
    filch_pool *pool;
    struct link link = {0};
    if (filch_pool_create(NULL, &pool) ||
        filch_schedule(pool, report_silence, NULL, PATIENCE, &link.watchdog))
        return 1;

    /* After a stall, SKIP sends one beat rather than all that were missed. */
    filch_task task = {
        .call = beat, .arg = &link, .period = FILCH_MS(10), .repeat = FILCH_FIXED_RATE_SKIP};
    filch_future *heartbeat;
    if (filch_submit_task(pool, &task, &heartbeat))
        return 1;

    filch_status beats_ended = filch_future_join(heartbeat, NULL);
    filch_status watchdog_ended = filch_future_join(link.watchdog, NULL);
    filch_pool_destroy(pool);
    return beats_ended != FILCH_OK || watchdog_ended != FILCH_OK || link.beats != BEATS;
}
