#include "kit.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef KIT_SIMULATED
#include "os/futex.h"
#include "os/thread.h"

#include <filch.h>
#endif

#define SECOND INT64_C(1000000000)
/* How long a waiter sleeps before it sees whether its patience is over. */
#define NAP (KIT_PATIENCE / 30)
/* Kept in the latch's one word, so that an arrival's only access comes before its waiter returns.
 */
#define HAS_WAITERS 0x80000000U

static _Noreturn void fail(const char *where, const char *why)
{
    fprintf(stderr, "%s: %s\n", where, why);
    abort();
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t kit_cpu_time(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

#ifdef KIT_SIMULATED

/* The library's own system calls. Unlike its public waits, they declare and heed nothing. */

int64_t kit_now(void)
{
    return filch_now();
}

void kit_sleep(int64_t time)
{
    atomic_uint still = 0;
    for (int64_t deadline = kit_now() + time; filch_futex_wait(&still, 0, deadline);)
        ;
}

static void nap_on(atomic_uint *word, unsigned expected)
{
    filch_futex_wait(word, expected, kit_now() + NAP);
}

static void wake_all(atomic_uint *word)
{
    filch_futex_wake(word);
}

/* It grows, so that hours take few polls. */
static int64_t pause_after(int64_t time)
{
    return 20000 + time / 8;
}

static bool start_thread(pthread_t *thread, void *(*start)(void *), void *arg)
{
    return filch_thread_start(&(struct thread_factory){0}, thread, start, arg);
}

void kit_join(pthread_t thread)
{
    filch_thread_join(thread);
}

#else

int64_t kit_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void kit_sleep(int64_t time)
{
    struct timespec left = {time / SECOND, time % SECOND};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        ;
}

static void nap_on(atomic_uint *word, unsigned expected)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected,
            &(struct timespec){NAP / SECOND, NAP % SECOND}, NULL, 0);
}

static void wake_all(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static int64_t pause_after(int64_t time)
{
    return time < SECOND / 100 ? 20000 : 1000000;
}

static bool start_thread(pthread_t *thread, void *(*start)(void *), void *arg)
{
    return pthread_create(thread, NULL, start, arg) == 0;
}

void kit_join(pthread_t thread)
{
    if (pthread_join(thread, NULL) != 0)
        fail(KIT_HERE, "cannot join a thread");
}

#endif

static int64_t waited(int64_t since, const char *what)
{
    int64_t time = kit_now() - since;
    if (time > KIT_PATIENCE)
        fail(what, "never happened");
    return time;
}

void kit_pause(int64_t since, const char *what)
{
    kit_sleep(pause_after(waited(since, what)));
}

void kit_arrive(void *latch)
{
    atomic_uint *word = &((kit_latch *)latch)->word;
    if (atomic_fetch_add(word, 1) & HAS_WAITERS)
        wake_all(word);
}

unsigned kit_arrivals(kit_latch *latch)
{
    return atomic_load(&latch->word) & ~HAS_WAITERS;
}

void kit_await_at(kit_latch *latch, unsigned count, const char *where)
{
    for (int64_t since = kit_now(); kit_arrivals(latch) < count; waited(since, where)) {
        unsigned seen = atomic_fetch_or(&latch->word, HAS_WAITERS) & ~HAS_WAITERS;
        if (seen < count)
            nap_on(&latch->word, seen | HAS_WAITERS);
    }
}

void kit_pass(void *gate)
{
    kit_gate *self = gate;
    kit_arrive(&self->entered);
    /* A stuck test thread gives up first, for it knows better what went wrong. */
    for (int64_t since = kit_now() + NAP; !kit_arrivals(&self->opened);
         waited(since, "the opening of a gate"))
        nap_on(&self->opened.word, 0);
    kit_arrive(&self->left);
}

int kit_pass_call(void *gate, void **value)
{
    (void)value;
    kit_pass(gate);
    return 0;
}

void kit_open(kit_gate *gate)
{
    atomic_fetch_or(&gate->opened.word, HAS_WAITERS);
    kit_arrive(&gate->opened);
}

static void keep_watch(void *watchdog)
{
    kit_watchdog *self = watchdog;
    kit_await_at(&self->is_over, 1, self->where);
}

void kit_watchdog_start(kit_watchdog *watchdog)
{
    watchdog->thread = kit_spawn(keep_watch, watchdog);
}

void kit_watchdog_stop(kit_watchdog *watchdog)
{
    kit_arrive(&watchdog->is_over);
    kit_join(watchdog->thread);
}

static uint64_t seed;

static void choose_seed(void)
{
    const char *given = getenv("FILCH_TEST_SEED");
    char *end = NULL;
    seed = given ? strtoull(given, &end, 10) : (uint64_t)read_clock(CLOCK_REALTIME);
    if (given && (end == given || *end))
        fail("FILCH_TEST_SEED", "must be a whole number");
    fprintf(stderr, "FILCH_TEST_SEED=%" PRIu64 "\n", seed);
}

/* SplitMix64. */
static uint64_t next(kit_rng *rng)
{
    uint64_t bits = rng->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

kit_rng kit_rng_stream(uint64_t stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_seed);
    return (kit_rng){seed ^ next(&(kit_rng){stream})};
}

uint64_t kit_random(kit_rng *rng, uint64_t bound)
{
    return next(rng) % bound;
}

void kit_jitter(kit_rng *rng)
{
    if (kit_random(rng, 32) == 0) {
        sched_yield();
        return;
    }
    /* From nothing to 65 us, each power of two as likely as the next. */
    int64_t until = kit_now() + (int64_t)kit_random(rng, UINT64_C(16) << kit_random(rng, 13));
    while (kit_now() < until)
        ;
}

kit_ledger kit_ledger_create(size_t size)
{
    return (kit_ledger){kit_allocate(size, sizeof(kit_entry)), size};
}

void kit_record(void *entry, kit_fate fate)
{
    atomic_fetch_add_explicit(&((kit_entry *)entry)->times[fate], 1, memory_order_relaxed);
}

void kit_ran(void *entry)
{
    kit_record(entry, KIT_RAN);
}

void kit_dropped(void *ctx, void (*run)(void *), void *entry)
{
    (void)ctx;
    (void)run;
    kit_record(entry, KIT_DROPPED);
}

kit_totals kit_ledger_totals(const kit_ledger *ledger)
{
    kit_totals totals = {0};
    for (size_t i = 0; i < ledger->size; i++) {
        atomic_uchar *times = ledger->entries[i].times;
        unsigned ran = atomic_load_explicit(&times[KIT_RAN], memory_order_relaxed);
        unsigned dropped = atomic_load_explicit(&times[KIT_DROPPED], memory_order_relaxed);
        unsigned refused = atomic_load_explicit(&times[KIT_REFUSED], memory_order_relaxed);
        totals.ran += ran;
        totals.dropped += dropped;
        totals.refused += refused;
        totals.lost += ran + dropped + refused == 0;
        totals.repeated += ran + dropped + refused > 1;
    }
    return totals;
}

kit_totals kit_ledger_close_at(kit_ledger *ledger, const char *where)
{
    kit_totals totals = kit_ledger_totals(ledger);
    if (totals.lost || totals.repeated) {
        fprintf(stderr, "%zu tasks: %zu ran, %zu dropped, %zu refused, %zu lost, %zu repeated\n",
                ledger->size, totals.ran, totals.dropped, totals.refused, totals.lost,
                totals.repeated);
        fail(where, "a task did not meet exactly one fate");
    }
    free(ledger->entries);
    *ledger = (kit_ledger){0};
    return totals;
}

struct spawned {
    void (*run)(void *);
    void *arg;
};

static void *run_spawned(void *arg)
{
    struct spawned spawned = *(struct spawned *)arg;
    free(arg);
    spawned.run(spawned.arg);
    return NULL;
}

pthread_t kit_spawn(void (*run)(void *), void *arg)
{
    pthread_t thread;
    struct spawned *spawned = malloc(sizeof *spawned);
    if (!spawned)
        fail(KIT_HERE, "out of memory");
    *spawned = (struct spawned){run, arg};
    if (!start_thread(&thread, run_spawned, spawned))
        fail(KIT_HERE, "cannot start a thread");
    return thread;
}

struct member {
    pthread_t thread;
    void (*body)(unsigned number);
    unsigned number;
};

static void run_member(void *arg)
{
    struct member *member = arg;
    member->body(member->number);
}

void kit_in_threads(unsigned count, void (*body)(unsigned number))
{
    struct member *members = kit_allocate(count, sizeof *members);
    for (unsigned i = 0; i < count; i++) {
        members[i] = (struct member){.body = body, .number = i};
        members[i].thread = kit_spawn(run_member, &members[i]);
    }
    for (unsigned i = 0; i < count; i++)
        kit_join(members[i].thread);
    free(members);
}

unsigned kit_threads(void)
{
    unsigned count = 0;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        fail("/proc/self/task", "cannot be read");
    for (struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

size_t kit_rss(void)
{
    char line[128], *resident;
    FILE *statm = fopen("/proc/self/statm", "re");
    if (!statm || !fgets(line, sizeof line, statm))
        fail("/proc/self/statm", "cannot be read");
    fclose(statm);
    strtoull(line, &resident, 10);
    return strtoull(resident, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

static size_t marked_rss;

void kit_mark_rss(void)
{
    marked_rss = kit_rss();
}

int64_t kit_rss_growth(void)
{
    return (int64_t)kit_rss() - (int64_t)marked_rss;
}

long kit_sleeps(void)
{
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) != 0)
        fail(KIT_HERE, "cannot read the usage");
    return usage.ru_nvcsw;
}

void *kit_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail(KIT_HERE, "out of memory");
    return memory;
}

bool kit_readable(int fd, int timeout_ms)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    bool is_ready = poll(&watched, 1, timeout_ms) == 1;
    if (fd < 0 || (is_ready && watched.revents != POLLIN))
        fail(KIT_HERE, "the descriptor is not valid");
    return is_ready;
}

bool kit_instrumented(void)
{
#ifdef EMULATOR
    return true;
#else
    return KIT_SANITIZED;
#endif
}

bool kit_long(void)
{
    return getenv("FILCH_TEST_LONG") != NULL;
}

size_t kit_scale(size_t plain)
{
    size_t size = plain * (kit_long() ? 10 : 1) / (kit_instrumented() ? 4 : 1);
    return size ? size : 1;
}
