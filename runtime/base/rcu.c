#include "base/rcu.h"

#include "atomics/hold.h"
#include "os/clock.h"
#include "os/membarrier.h"
#include "os/pages.h"

#include <pthread.h>
#include <sys/resource.h>
#include <urcu/urcu-bp.h>

enum {
    STRIPE_BITS = 6,
    HEADROOM = 64 * 1024 /* bytes: a registry for hundreds of threads */
};

/* The program's own code may hold up either side of a fork, so neither waits for ever. */
#define PATIENCE (200 * MILLISECOND)

static _Thread_local enum {
    COUNTS_ITSELF,
    MAY_REGISTER,
    REGISTERED,
    UNREGISTERING
} reader;

static struct {
    OWN_LINE struct hold readers;
} stripes[1 << STRIPE_BITS];

static bool is_child; /* written while the process has one thread */
static ATOMIC(bool) has_registered;

/* ---- Keeping fork() and liburcu's locks apart ---- */

/* [fork-urcu] Sequentially consistent: of a fork and a visitor, at least one sees the other. */
static ATOMIC(unsigned) forks, visitors;
static ATOMIC(int64_t) fork_due; /* visitors wait no longer; relaxed, as `forks` publishes it */

static bool try_visit(void)
{
    FETCH_ADD(visitors, 1, seq_cst); /* [fork-urcu] */
    if (LOAD(forks, seq_cst) == 0)
        return true;
    FETCH_SUB(visitors, 1, relaxed);
    return false;
}

static void visit(void)
{
    for (unsigned round = 0; !try_visit(); filch_backoff(&round)) {
        if (filch_clock_now() > LOAD(fork_due, relaxed)) {
            FETCH_ADD(visitors, 1, relaxed);
            return;
        }
    }
}

static void end_visit(void)
{
    FETCH_SUB(visitors, 1, release); /* [fork-urcu] the locks are free by then */
}

void filch_rcu_before_fork(void)
{
    STORE(fork_due, deadline_after(PATIENCE), relaxed);
    FETCH_ADD(forks, 1, seq_cst); /* [fork-urcu] */
    int64_t deadline = 0;
    for (unsigned round = 0, fewest = UINT32_MAX, now; (now = LOAD(visitors, seq_cst)) > 0;) {
        if (now < fewest) {
            fewest = now;
            deadline = deadline_after(PATIENCE);
            STORE(fork_due, deadline + PATIENCE, relaxed);
        } else if (filch_clock_now() > deadline) {
            return;
        }
        filch_backoff(&round);
    }
}

void filch_rcu_after_fork_in_parent(void)
{
    FETCH_SUB(forks, 1, relaxed);
}

void filch_rcu_after_fork_in_child(void)
{
    is_child = true;
    reader = COUNTS_ITSELF;
    STORE(forks, 0, relaxed);
    STORE(visitors, 0, relaxed);
    for (unsigned i = 0; i < 1U << STRIPE_BITS; i++)
        if (LOAD(stripes[i].readers.count, relaxed) > 0)
            STORE(stripes[i].readers.count, 0, relaxed);
}

/* ---- Registering ---- */

static pthread_key_t exit_key;
static bool has_exit_key;

/* liburcu unregisters the thread in the first round of destructors, so this waits for the second.
 */
static void after_unregistering(void *round)
{
    if (round == &exit_key)
        pthread_setspecific(exit_key, &has_exit_key);
    else if (reader == UNREGISTERING)
        end_visit();
}

static void make_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, after_unregistering) == 0;
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

/* Under a limit, another thread could take the last of it between our look and liburcu's need. */
static bool has_headroom(void)
{
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        return false;
    struct pages *pages = filch_pages_map(HEADROOM);
    filch_pages_unmap(pages);
    return pages != NULL;
}

static NOINLINE void try_register(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!try_visit())
        return;
    pthread_once(&once, make_exit_key);
    reader = COUNTS_ITSELF;
    if (has_exit_key && has_headroom() && pthread_setspecific(exit_key, &exit_key) == 0) {
        STORE(has_registered, true, relaxed);
        FENCE(seq_cst); /* [grace] */
        urcu_bp_register_thread();
        reader = REGISTERED;
    }
    end_visit();
}

void filch_rcu_thread_starts(void)
{
    /* Without membarrier(2) liburcu's read sections have fences, and so are no faster. */
    reader = !is_child && filch_heavy_fence_usable() ? MAY_REGISTER : COUNTS_ITSELF;
}

void filch_rcu_thread_ends(void)
{
    if (reader == REGISTERED)
        visit();
    reader = reader == REGISTERED ? UNREGISTERING : COUNTS_ITSELF;
}

/* ---- Read sections and grace periods ---- */

static struct hold *own_stripe(void)
{
    return &stripes[(uintptr_t)&reader * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STRIPE_BITS)]
                .readers;
}

void filch_rcu_enter(void)
{
    if (UNLIKELY(reader == MAY_REGISTER))
        try_register();
    if (LIKELY(reader == REGISTERED)) {
        urcu_bp_read_lock();
        return;
    }
    hold_take_shared(own_stripe());
    FENCE(seq_cst); /* [grace] it is seen below, or else sees the memory unlinked */
}

void filch_rcu_leave(void)
{
    if (LIKELY(reader == REGISTERED))
        urcu_bp_read_unlock();
    else
        hold_release_shared(own_stripe());
}

void filch_rcu_synchronize(void)
{
    FENCE(seq_cst); /* [grace] */
    for (unsigned i = 0; i < 1U << STRIPE_BITS; i++)
        hold_wait_out(&stripes[i].readers);
    if (is_child || !LOAD(has_registered, relaxed))
        return;
    visit();
    urcu_bp_synchronize_rcu();
    end_visit();
}

bool filch_rcu_usable(void)
{
    /* liburcu chooses membarrier(2) as it is loaded, and aborts if a sandbox later refuses it. */
    bool needs_liburcu = !is_child && (filch_heavy_fence_usable() || LOAD(has_registered, relaxed));
    return !needs_liburcu || filch_heavy_fence_try();
}
