/*
 * One simulation. Its threads are real ones, so thread-locals, sanitizers and debuggers work as
 * ever, but only the one that has the baton runs. It alone touches anything here.
 *
 *   scheduler.c  who runs, and the clock     system.c    the seam's calls
 *   threads.c    starting and joining        simulate.c  the public call, and its report
 */
#ifndef FILCH_SIM_WORLD_H
#define FILCH_SIM_WORLD_H

#include "base/list.h"
#include "filch.h"
#include "os/thread.h"
#include "sim/policy.h"

/* Declares what native.h has made of that function. */
#define NATIVE(name) __typeof__(filch_##name) filch_native_##name

enum standing {
    RUNNABLE,
    POLLING, /* it has backed off for long, and need not look again until another thread has run */
    WAITING,
    ENDED
};

struct sim_thread {
    struct link link;
    struct world *world;
    _Atomic(uint32_t) baton;
    enum standing standing;
    int64_t priority;
    uint64_t polled_at; /* the world's turns */
    bool is_in_read_section;

    /* It is WAITING until the word differs at a wake-up, or until the deadline. */
    _Atomic(uint32_t) *word;
    uint32_t expected;
    int64_t deadline;

    pthread_t id;
    void *(*start)(void *);
    void *arg;
    uintptr_t stack_floor;
    size_t stack_size;
    bool is_detached;
    unsigned exit_rounds;
    _Atomic(uint32_t) has_ended;
};

enum {
    QUARANTINE_SLOTS = 2048,
    MOST_LOCALS = 8,
    LOCAL_BYTES = 160 * 1024
};

struct world {
    struct policy policy;
    struct link threads, ended; /* the latter until they are joined */
    struct sim_thread host;     /* the caller of filch_simulate(), on neither list */
    int64_t now, time_limit;
    int64_t next_deadline; /* no thread's is earlier */
    uint64_t turns;        /* that have ended in another way than by polling */
    unsigned cpus;
    bool has_heavy_fence;
    void (*before_jump)(int64_t time); /* for our own tests, which look at the stopped world */
    bool is_over;
    filch_status verdict;

    void *quarantine[QUARANTINE_SLOTS];
    size_t quarantined;

    /* Its copies of the PROCESS_LOCAL variables. */
    struct local {
        const void *variable;
        void *copy;
    } locals[MOST_LOCALS];
    size_t local_bytes;
    char local_room[LOCAL_BYTES];
};

/* NULL outside a simulation. */
extern _Thread_local struct sim_thread *filch_sim_self;

/* ---- scheduler.c ---- */

/* A point at which threads may change. atomics.h, which comes before all else, declares it too. */
void filch_sim_step(void); /* NOLINT(readability-redundant-declaration) */
void filch_sim_await_baton(struct sim_thread *self);
/* Gives the baton to whoever should run next, and waits to get it back unless the caller has ENDED.
 */
void filch_sim_reschedule(struct sim_thread *self);
/* The same from the bottom of the priorities. */
void filch_sim_yield(struct sim_thread *self);
/* After making another thread runnable. */
void filch_sim_offer_baton(struct sim_thread *self);
/* Until another thread has run. */
void filch_sim_poll(struct sim_thread *self);
/* As filch_futex_wait(). */
bool filch_sim_wait(struct sim_thread *self, _Atomic(uint32_t) *word, uint32_t expected,
                    int64_t deadline);
/* Makes each thread whose word has changed runnable. Addresses play no part, as they differ by run.
 */
void filch_sim_wake(struct world *world);
/* From now on only the host runs. The first verdict stands. */
void filch_sim_end(struct world *world, filch_status verdict);

/* ---- threads.c ---- */

/* It waits for the baton. NULL if it could not start. */
struct sim_thread *filch_sim_spawn(struct world *world, const struct thread_factory *factory,
                                   void *(*start)(void *), void *arg);
/* Waits for them, and so for every pool that has been released. */
void filch_sim_join_detached(struct world *world);

#endif
