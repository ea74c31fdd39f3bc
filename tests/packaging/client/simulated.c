/* A user's test: waits for a timer on virtual time. It is compiled as C++ too. */
#include <filch/sim.h>

static int read_clock(void *time, void **value)
{
    (void)value;
    *(int64_t *)time = filch_now();
    return 0;
}

static void wait_a_day(void *waited)
{
    filch_pool *pool;
    int64_t start = filch_now(), end = start;
    if (filch_pool_create(NULL, &pool) != FILCH_OK)
        return;
    filch_schedule(pool, read_clock, &end, FILCH_SEC(86400), NULL);
    filch_pool_destroy(pool);
    *(int64_t *)waited = end - start;
}

int main(void)
{
    int64_t waited = 0;
    if (filch_simulate(NULL, wait_a_day, &waited) != FILCH_OK)
        return 1;
    printf("waited %d s\n", (int)(waited / FILCH_SEC(1)));
    return 0;
}
