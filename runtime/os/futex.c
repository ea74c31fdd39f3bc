#include "os/futex.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The kernel's ABI, the same on every processor. A musl toolchain may lack <linux/futex.h>. */
#define FUTEX_WAKE_PRIVATE (1 | 128)
#define FUTEX_WAIT_BITSET_PRIVATE (9 | 128)
#define FUTEX_BITSET_MATCH_ANY 0xffffffff

enum {
    SPINNING_ROUNDS = 6,
    YIELDING_ROUNDS = 64,
    NAP_NS = 50000,
    SECOND_NS = 1000000000
};

bool filch_futex_wait(ATOMIC(uint32_t) * word, uint32_t expected, int64_t deadline)
{
    /* The bitset form takes an absolute time, so a signal or a false wake-up adds no delay. */
    struct timespec until = {.tv_sec = deadline / SECOND_NS, .tv_nsec = deadline % SECOND_NS};
    return syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                   deadline == INT64_MAX ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY) == 0 ||
           errno != ETIMEDOUT;
}

void filch_futex_wake(ATOMIC(uint32_t) * word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void nap(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

void filch_yield(void)
{
    /* Under that policy a yield gives up the rest of the period. */
    if ((syscall(SYS_sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK) == SCHED_DEADLINE)
        nap();
    else
        sched_yield();
}

void filch_backoff(unsigned *round)
{
    if (*round < SPINNING_ROUNDS) {
        SPIN_HINTS(4U << (*round)++);
    } else if (*round < YIELDING_ROUNDS) {
        ++*round;
        filch_yield();
    } else {
        /* A yield does not let in a thread of lower priority. */
        nap();
    }
}
