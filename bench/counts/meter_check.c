/* A macro or a wrap that had come loose would print zeros, which look like good news. */
#include "atomics/fence.h"
#include "counts/meter.h"
#include "os/futex.h"
#include "sched/take.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

static struct {
    OWN_LINE ATOMIC(uint32_t) word;
    ATOMIC(uint32_t) neighbour;
} contested;

static void *read_neighbour(void *unused)
{
    (void)LOAD(contested.neighbour, relaxed);
    return unused;
}

static void *write_neighbour(void *unused)
{
    STORE(contested.neighbour, 1, relaxed);
    return unused;
}

static void on_another_thread(void *(*start)(void *))
{
    pthread_t thread;
    require(!pthread_create(&thread, NULL, start, NULL), "cannot start a thread");
    pthread_join(thread, NULL);
}

void meter_check(void)
{
    meter_start();
    STORE(contested.word, 1, relaxed);
    FETCH_ADD(contested.word, 1, relaxed);
    on_another_thread(read_neighbour);
    (void)LOAD(contested.word, relaxed);
    STORE(contested.word, 3, seq_cst);    /* shared: the reader still has a copy */
    on_another_thread(write_neighbour);   /* shared */
    EXCHANGE(contested.word, 4, relaxed); /* shared */
    STORE(contested.word, 5, release);
    FENCE(seq_cst);
    FENCE(acquire);

    filch_futex_wake(&contested.word);
    sched_yield();
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    static struct sched empty;
    filch_sched_steal(&empty, NULL, LEVEL_NORMAL, false, NULL);

    const struct meter_reading expected = {{
        [METER_SHARED_WRITES] = 3,
        [METER_MODIFIES] = 2,
        [METER_FENCES] = 2,
        [METER_LOADS] = 2,
        [METER_FUTEX] = 1,
        [METER_YIELDS] = 1,
        [METER_MAPPINGS] = 2,
        [METER_STEAL_ATTEMPTS] = 1,
    }};
    struct meter_reading reading = meter_read();
    require(memcmp(&reading, &expected, sizeof reading) == 0 &&
                meter_hottest_line().shared_writes == 3,
            "the meter miscounts a known sequence");

    (void)filch_heavy_fence_usable();
    require(meter_read().count[METER_MEMBARRIER] > 0, "the meter misses membarrier");
}
