/*
 * What a pool gives the kernels. All but create and destroy are optional: a kernel that needs
 * something that is missing is skipped.
 *
 * The signatures let an adapter jump straight to its library, so a call through this table costs
 * what a program's call through the PLT does. Forks are cheap enough for even that to show, so
 * they are compiled into each adapter instead: see forks.h.
 */
#ifndef BENCH_ADAPTER_H
#define BENCH_ADAPTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "driver/request.h"

typedef void run_fn(void *arg);
typedef int call_fn(void *arg, void **value);
typedef int execute_fn(void *pool, run_fn *run, void *arg); /* 0, or refused */
typedef void range_fn(void *arg, size_t begin, size_t end, unsigned slot);
typedef double sum_fn(size_t begin, size_t end);
typedef void cell_fn(size_t cell);
typedef void then_fn(void *arg, void *value);

enum urgency {
    URGENCY_LOW,
    URGENCY_NORMAL,
    URGENCY_HIGH,
    URGENCIES
};

struct fork_programs;
struct kernel;

struct adapter {
    const char *(*version)(void);
    void *(*create)(const struct request *request); /* NULL: it has no such settings */
    void (*destroy)(void *pool);

    execute_fn *execute; /* the task starts with no further call */
    execute_fn *spawn;   /* the better way from inside a task or a team, if there is one */
    /* Runs produce on that many threads, which may spawn, and waits for what they spawned. */
    void (*team)(void *pool, int producers, run_fn *produce, void *arg);
    void (*execute_many)(void *pool, run_fn *run, void *const *args, size_t count);
    void (*wait_idle)(void *pool);

    void *(*submit)(void *pool, call_fn *call, void *arg);
    void *(*join)(void *future);              /* and release; returns the task's value */
    bool (*cancel)(void *pool, void *future); /* and release; true if it will never run */
    void (*invoke_all)(void *pool, call_fn *call, void *const *args, void **values, size_t count);
    void (*submit_queued)(void *pool, call_fn *call, void *arg); /* its value goes to take */
    void *(*take)(void *pool);

    /* Both are for one thread. The second is for a pool whose tasks can each name a priority. */
    int (*execute_at)(void *pool, enum urgency urgency, run_fn *run, void *arg);
    void (*submit_at)(void *pool, enum urgency urgency, call_fn *call, void *arg);

    /* Makes a promise. Once that is completed, a worker gives its value to then. */
    void *(*promise)(void *pool, then_fn *then, void *arg);
    void (*complete)(void *promise, void *value); /* and release */

    /* Runs run and waits, with no more threads at work than the pool has workers. */
    void (*enter)(void *pool, run_fn *run, void *arg);
    const struct fork_programs *forks;
    void (*loop)(void *pool, size_t count, range_fn *body, void *arg, bool uneven);
    double (*reduce)(void *pool, size_t count, sum_fn *sum);
    bool loops_need_no_entry; /* they count their caller among the workers themselves */
    /* Builds, runs and frees a square grid in which a cell follows those above and left of it. */
    void (*wavefront)(void *pool, size_t side, cell_fn *cell);

    void *(*group_create)(void *pool, bool serial); /* NULL: it has no such group */
    execute_fn *group_execute;
    void (*group_finish)(void *group); /* waits and frees */

    void *(*timer_start)(void *pool, call_fn *call, void *arg, int64_t delay);
    bool (*timer_cancel)(void *pool, void *timer); /* and release */
    void (*run_after)(void *pool, call_fn *call, void *arg, int64_t delay);

    const struct kernel *own_kernels; /* for calls that only this pool has */
};

/* Answers requests from standard input until it ends. Returns the exit status. */
int driver_serve(const struct adapter *adapter);

/* These end the process, with an answer that says why. */
__attribute__((noreturn, format(printf, 1, 2))) void driver_fail(const char *format, ...);
__attribute__((noreturn)) void driver_skip(void);

__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size); /* zeroed */
void run_on_threads(int threads, run_fn *run, void *arg); /* the caller is one of them */
void tally_note_inline(void); /* a task was run inside the call that submitted it */

#ifdef __cplusplus
}
#endif

#endif
