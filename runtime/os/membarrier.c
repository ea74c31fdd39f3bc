#include "os/membarrier.h"

#include "atomics/atomic.h"
#include "os/clock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The kernel's ABI since Linux 4.14. <linux/membarrier.h> may be older than that, or missing. */
enum {
    MEMBARRIER_CMD_PRIVATE_EXPEDITED = 1 << 3,
    MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED = 1 << 4
};

enum standing {
    UNKNOWN,
    USABLE,
    REFUSED
};

/* No pthread_once(), which musl leaves stuck in a forked child. Registering twice does no harm. */
static ATOMIC(enum standing) standing; /* relaxed: it publishes nothing */

static ATOMIC(int64_t) cost = 4000; /* relaxed: only an estimate */

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

bool filch_heavy_fence_usable(void)
{
    if (UNLIKELY(LOAD(standing, relaxed) == UNKNOWN))
        STORE(standing,
              membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                      membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)
                  ? USABLE
                  : REFUSED,
              relaxed);
    return LOAD(standing, relaxed) == USABLE;
}

int64_t filch_heavy_fence_cost(void)
{
    return LOAD(cost, relaxed);
}

bool filch_heavy_fence_try(void)
{
    int64_t start = filch_clock_now();
    bool worked = membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    int64_t took = filch_clock_now() - start;
    /* Capped, since the caller may have been preempted. */
    int64_t usual = LOAD(cost, relaxed);
    STORE(cost, (3 * usual + (took < 4 * usual ? took : 4 * usual)) / 4 + 1, relaxed);
    return worked;
}

void filch_heavy_fence(void)
{
    if (LIKELY(filch_heavy_fence_try()))
        return;

    /*
     * Refused after it had worked: the program has entered a sandbox. No fence turns light again.
     * For those that are, outwait a scheduler tick, whose interrupt drains each core's stores.
     */
    STORE(standing, REFUSED, relaxed);
    FENCE(seq_cst); /* Keep seq_cst: it is all the fence that this thread gets. No model runs it. */
    struct timespec left = {.tv_nsec = 20000000};
    while (syscall(SYS_nanosleep, &left, &left) != 0 && errno == EINTR)
        continue;
}
