/*
 * The part of the kit that needs neither filch nor Criterion. Every struct starts zeroed. A wait
 * that outlasts KIT_PATIENCE says where it was and aborts, which fails the test from any thread.
 * Built with KIT_SIMULATED, its clock, waits and threads are those of filch-sim.
 */
#ifndef FILCH_TESTS_KIT_H
#define FILCH_TESTS_KIT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define KIT_SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer) || __has_feature(address_sanitizer)
#define KIT_SANITIZED 1
#endif
#endif
#ifndef KIT_SANITIZED
#define KIT_SANITIZED 0
#endif

/* Nanoseconds that a test waits for something that must happen. Define it lower to study a hang. */
#ifndef KIT_PATIENCE
#ifdef KIT_SIMULATED
#define KIT_PATIENCE (INT64_C(30000000000) * 24 * 3600)
#else
#define KIT_PATIENCE INT64_C(30000000000)
#endif
#endif
/* Seconds, for TestSuite(name, .timeout = KIT_TIMEOUT). */
#define KIT_TIMEOUT 120

#define KIT_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define KIT_TEXT_(x) #x
#define KIT_TEXT(x) KIT_TEXT_(x)
#define KIT_HERE __FILE__ ":" KIT_TEXT(__LINE__)

/* ---- Time, in nanoseconds ---- */

int64_t kit_now(void);
/* To let time pass, or to give something that must not happen its chance. Never to synchronise. */
void kit_sleep(int64_t time);
/* Long enough for something that must not happen to have its chance. */
#define KIT_MOMENT INT64_C(15000000)

/* Polls until condition holds. */
#define KIT_AWAIT(condition)                                                                       \
    for (int64_t kit_since = kit_now(); !(condition);)                                             \
    kit_pause(kit_since, KIT_HERE ": " #condition)
void kit_pause(int64_t since, const char *what);

/* ---- A latch counts arrivals. What came before an arrival is visible after the wait. ---- */

typedef struct kit_latch {
    atomic_uint word;
} kit_latch;

/* A filch_run_fn. */
void kit_arrive(void *latch);
unsigned kit_arrivals(kit_latch *latch);
/* Waits for at least count arrivals. */
#define kit_await(latch, count) kit_await_at(latch, count, KIT_HERE)
void kit_await_at(kit_latch *latch, unsigned count, const char *where);

/* ---- A gate holds whoever passes it until it is opened, and then stays open. ---- */

typedef struct kit_gate {
    kit_latch entered, opened, left;
} kit_gate;

/* A filch_run_fn and a filch_call_fn. They ignore interruption, and declare no block. */
void kit_pass(void *gate);
int kit_pass_call(void *gate, void **value);
void kit_open(kit_gate *gate);

/* ---- A watchdog holds a statement that has no timeout of its own to KIT_PATIENCE. ---- */

typedef struct kit_watchdog {
    const char *where;
    kit_latch is_over;
    pthread_t thread;
} kit_watchdog;

#define KIT_IN_TIME(...)                                                                           \
    do {                                                                                           \
        kit_watchdog kit_dog = {.where = KIT_HERE ": the end of " #__VA_ARGS__};                   \
        kit_watchdog_start(&kit_dog);                                                              \
        __VA_ARGS__;                                                                               \
        kit_watchdog_stop(&kit_dog);                                                               \
    } while (0)
void kit_watchdog_start(kit_watchdog *watchdog);
void kit_watchdog_stop(kit_watchdog *watchdog);

/* ---- Random numbers ---- */

typedef struct kit_rng {
    uint64_t state;
} kit_rng;

/* One of many independent streams from FILCH_TEST_SEED, or from a fresh seed, which is printed. */
kit_rng kit_rng_stream(uint64_t stream);
/* From 0 to bound - 1. */
uint64_t kit_random(kit_rng *rng, uint64_t bound);
/* Spins or yields for a random moment, to vary an interleaving. */
void kit_jitter(kit_rng *rng);

/* ---- A ledger proves that each task met exactly one fate. ---- */

typedef enum kit_fate {
    KIT_RAN,
    KIT_DROPPED,
    KIT_REFUSED,
    KIT_FATES
} kit_fate;

typedef struct kit_entry {
    atomic_uchar times[KIT_FATES];
} kit_entry;

typedef struct kit_ledger {
    kit_entry *entries;
    size_t size;
} kit_ledger;

typedef struct kit_totals {
    size_t ran, dropped, refused;
    size_t lost;     /* Entries with no fate. */
    size_t repeated; /* Entries with more than one. */
} kit_totals;

kit_ledger kit_ledger_create(size_t size);
/* Relaxed, so that the ledger lends the code under test no ordering. */
void kit_record(void *entry, kit_fate fate);
/* A filch_run_fn, whose arg is &ledger.entries[i]. */
void kit_ran(void *entry);
/* For hooks.dropped. */
void kit_dropped(void *ctx, void (*run)(void *), void *entry);
kit_totals kit_ledger_totals(const kit_ledger *ledger);
/* Frees the ledger, and aborts unless every entry met exactly one fate. */
#define kit_ledger_close(ledger) kit_ledger_close_at(ledger, KIT_HERE)
kit_totals kit_ledger_close_at(kit_ledger *ledger, const char *where);

/* ---- The process ---- */

pthread_t kit_spawn(void (*run)(void *), void *arg);
void kit_join(pthread_t thread);
/* Runs body on count new threads, giving each its number, and waits for them. */
void kit_in_threads(unsigned count, void (*body)(unsigned number));
/* A sanitizer's and an emulator's count too, and a joined thread may linger for a moment. */
unsigned kit_threads(void);
/* Resident bytes. */
size_t kit_rss(void);
/* Resident bytes gained since kit_mark_rss(). */
int64_t kit_rss_growth(void);
void kit_mark_rss(void);
/* Nanoseconds of CPU that all threads have used. */
int64_t kit_cpu_time(void);
/* Times that all threads have gone to sleep. */
long kit_sleeps(void);
/* calloc() that cannot fail. */
void *kit_allocate(size_t count, size_t size);
/* Waits up to timeout_ms. Aborts if fd is negative, or reports anything but input. */
bool kit_readable(int fd, int timeout_ms);

/* True under a sanitizer or an emulator, where memory use says nothing about filch. */
bool kit_instrumented(void);
/* True if FILCH_TEST_LONG is set. */
bool kit_long(void);
/* A stress test's size: a quarter if instrumented, ten times if long, and at least 1. */
size_t kit_scale(size_t plain);

#endif
