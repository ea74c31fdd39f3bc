/* Two tests that link filch-sim: of back-off on virtual time, and of an ordering bug. */
#include <filch/sim.h>
#include <inttypes.h>
#include <stdlib.h>

static void expect(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "expected %s\n", what);
        exit(1);
    }
}

/* ---- The code under test, which knows nothing of simulations ---- */

struct client {
    int (*dial)(struct client *client); /* 0 once connected */
    int64_t back_off;
    bool has_greeted, spoke_too_soon;
};

static int dial_or_back_off(void *arg, void **value)
{
    (void)value;
    struct client *client = arg;
    while (client->dial(client) != 0) {
        if (filch_sleep(client->back_off) == FILCH_EINTR)
            return 1;
        if (client->back_off < FILCH_SEC(60))
            client->back_off *= 2;
    }
    return 0;
}

static filch_status connect_within(filch_pool *pool, struct client *client, int64_t timeout)
{
    filch_task task = {.call = dial_or_back_off, .arg = client, .timeout = timeout};
    filch_future *future;
    client->back_off = FILCH_SEC(1);
    filch_status status = filch_submit_task(pool, &task, &future);
    return status ? status : filch_future_join(future, NULL);
}

static void greet(void *client)
{
    ((struct client *)client)->has_greeted = true;
}

static void speak(void *arg)
{
    struct client *client = arg;
    client->spoke_too_soon = !client->has_greeted;
}

/* The bug is max_running 0: only with 1 does a group keep order. */
static void converse(filch_pool *pool, struct client *client, unsigned max_running)
{
    filch_group *group;
    expect(filch_group_create(pool, max_running, &group) == FILCH_OK, "a group");
    filch_group_execute(group, greet, client);
    filch_group_execute(group, speak, client);
    filch_group_destroy(group);
}

/* ---- An hour of retries, with no waiting ---- */

static int64_t dialled_at[100];
static int dials;

static int refuse(struct client *client)
{
    (void)client;
    expect(dials < 100, "fewer attempts");
    dialled_at[dials++] = filch_now();
    return -1;
}

static void test_back_off(void *unused)
{
    (void)unused;
    filch_pool *pool;
    expect(filch_pool_create(NULL, &pool) == FILCH_OK, "a pool");
    int64_t start = filch_now();
    struct client client = {.dial = refuse};
    expect(connect_within(pool, &client, FILCH_SEC(3600)) == FILCH_ECANCELED, "it to give up");
    expect((filch_now() - start) / FILCH_SEC(1) == 3600, "an hour to pass");
    for (int i = 1; i < dials; i++)
        expect((dialled_at[i] - dialled_at[i - 1]) / FILCH_SEC(1) == (i < 7 ? 1 << (i - 1) : 64),
               "pauses that double up to 64 s");
    filch_pool_destroy(pool);
}

/* ---- A schedule for each seed ---- */

struct trial {
    unsigned max_running;
    struct client client;
};

static void test_order(void *arg)
{
    struct trial *trial = arg;
    filch_pool *pool;
    expect(filch_pool_create(NULL, &pool) == FILCH_OK, "a pool");
    converse(pool, &trial->client, trial->max_running);
    filch_pool_destroy(pool);
}

static bool keeps_order(uint64_t seed, unsigned max_running)
{
    filch_simulation simulation = {.seed = seed, .report = stderr};
    struct trial trial = {.max_running = max_running};
    expect(filch_simulate(&simulation, test_order, &trial) == FILCH_OK, "no deadlock");
    return !trial.client.spoke_too_soon;
}

int main(void)
{
    expect(filch_simulate(NULL, test_back_off, NULL) == FILCH_OK && dials == 62, "62 attempts");
    printf("gave up after %d attempts in a virtual hour\n", dials);

    uint64_t seed = 0;
    while (keeps_order(seed, 0))
        expect(++seed < 1000, "a seed to show the bug");
    printf("seed %" PRIu64 " speaks before greeting\n", seed);
    expect(!keeps_order(seed, 0), "that seed to show it every time");

    for (seed = 0; seed < 200; seed++)
        expect(keeps_order(seed, 1), "a serial group to mend it");
    return 0;
}
