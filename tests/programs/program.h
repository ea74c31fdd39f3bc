/*
 * A random program is a tree of operations. Any tree is a valid program, and zero is each field's
 * plainest value, so shrinking needs to know nothing of what they mean. The interpreter skips, or
 * puts a timeout on, whatever could close a true cycle of waits; see actor.h.
 *
 * A new feature is a line in one of these lists, its fields in generate.c, and its function.
 */
#ifndef FILCH_TESTS_PROGRAM_H
#define FILCH_TESTS_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* What an actor does, and its weight among the rest. */
#define ACTIONS(X)                                                                                 \
    X(execute, 12)                                                                                 \
    X(execute_many, 2)                                                                             \
    X(offer, 3)                                                                                    \
    X(submit, 30)                                                                                  \
    X(promise, 6)                                                                                  \
    X(invoke_all, 3)                                                                               \
    X(invoke_any, 3)                                                                               \
    X(join, 8)                                                                                     \
    X(get, 8)                                                                                      \
    X(block_on, 4)                                                                                 \
    X(cancel, 6)                                                                                   \
    X(reschedule, 3)                                                                               \
    X(release, 2)                                                                                  \
    X(sleep, 10)                                                                                   \
    X(declare_block, 2)                                                                            \
    X(fork, 4)                                                                                     \
    X(loop, 2)                                                                                     \
    X(reduce, 1)                                                                                   \
    X(group, 8)                                                                                    \
    X(group_wait, 5)                                                                               \
    X(group_cancel, 3)                                                                             \
    X(group_reset, 2)                                                                              \
    X(group_bind, 4)                                                                               \
    X(group_priority, 2)                                                                           \
    X(completions, 3)                                                                              \
    X(take, 3)                                                                                     \
    X(repeat, 3)                                                                                   \
    X(wait_idle, 2)                                                                                \
    X(resize, 2)                                                                                   \
    X(tune, 2)                                                                                     \
    X(shutdown, 1)                                                                                 \
    X(shutdown_now, 1)                                                                             \
    X(observe, 2)                                                                                  \
    X(exit_thread, 2)

/* What a program is made of. */
#define PARTS(X) X(machine, 0) X(pool, 0) X(hook, 0) X(thread, 0)

#define OP_ENUMERATOR(name, weight) OP_##name,
enum op_kind {
    ACTIONS(OP_ENUMERATOR) PARTS(OP_ENUMERATOR) OP_KINDS,
    ACTION_KINDS = OP_machine
};

#define FIELDS(X)                                                                                  \
    X(pool)  /* its number */                                                                      \
    X(which) /* of the tasks that the actor can see, from the latest */                            \
    X(count)                                                                                       \
    X(time) /* of a wait, 0 is for ever */                                                         \
    X(delay)                                                                                       \
    X(period)                                                                                      \
    X(repeat)                                                                                      \
    X(timeout)                                                                                     \
    X(after)  /* so many prerequisites, from `which` on */                                         \
    X(member) /* of the actor's group */                                                           \
    X(after_when)                                                                                  \
    X(start_within)                                                                                \
    X(arg_size)                                                                                    \
    X(last_run) /* which stops the repeating */                                                    \
    X(no_pool)                                                                                     \
    X(priority)                                                                                    \
    X(completes)                                                                                   \
    X(fails)                                                                                       \
    X(named)                                                                                       \
    X(no_cleanup)                                                                                  \
    X(no_handle)                                                                                   \
    X(interrupts)                                                                                  \
    X(cap)                                                                                         \
    X(capacity)                                                                                    \
    X(fails_fast)                                                                                  \
    X(no_wait)                                                                                     \
    X(queue)                                                                                       \
    X(core)                                                                                        \
    X(extra) /* max less core */                                                                   \
    X(spares)                                                                                      \
    X(growth)                                                                                      \
    X(reject)                                                                                      \
    X(forwards) /* the rejection hook passes tasks to the other pool */                            \
    X(timers)                                                                                      \
    X(keep_alive)                                                                                  \
    X(core_timeout)                                                                                \
    X(no_spin)                                                                                     \
    X(no_notices)                                                                                  \
    X(has_group)                                                                                   \
    X(ending)                                                                                      \
    X(hook)                                                                                        \
    X(cpus)                                                                                        \
    X(threads_fail) /* one in so many, as are the next two */                                      \
    X(allocations_fail)                                                                            \
    X(stack_is_low)                                                                                \
    X(stalls)       /* once in so many steps, a thread stops for up to `time` */                   \
    X(most_workers) /* what a program of a known shape may need */

#define FIELD_MEMBER(name) int64_t name;
#define FIELD_INDEX(name) FIELD_##name,
enum {
    FIELDS(FIELD_INDEX) FIELD_COUNT
};

enum hook {
    HOOK_WORKER_START,
    HOOK_WORKER_STOP,
    HOOK_BEFORE,
    HOOK_AFTER,
    HOOK_DROPPED,
    HOOK_REJECT,
    HOOK_TERMINATED,
    HOOKS
};

enum pool_ending {
    BY_DESTROY,
    BY_RELEASE,
    BY_SHUTDOWN,
    BY_SHUTDOWN_NOW,
    POOL_ENDINGS
};

/*
 * `body` is what a task, group, hook or first side runs; for the machine, its pools. `other` is a
 * task's cleanup, a group's done or the second side; for the machine, its threads.
 */
struct op {
    enum op_kind kind;
    union {
        struct {
            FIELDS(FIELD_MEMBER)
        };
        int64_t fields[FIELD_COUNT];
    };
    struct op *body, *other, *next;
};

enum {
    MOST_OPS = 1024,
    MOST_POOLS = 2,
    MOST_ARG_BYTES = 160,
    PERIODIC_RUNS = 3,
    MOST_DRIVERS = 4
};

struct program {
    struct op *machine;
    struct op ops[MOST_OPS];
    unsigned op_count;
};

void program_generate(struct program *program, uint64_t seed);
void program_print(const struct program *program, FILE *stream);
/* One line, with no end. */
void op_print(const struct op *op, FILE *stream);

/* Aborts if the contract is broken. Returns a digest of the schedule. trace may be NULL. */
uint64_t program_run(const struct program *program, uint64_t schedule, FILE *trace);
/* If set, gets the reason before that abort. */
extern char *program_failure;
enum {
    FAILURE_BYTES = 256
};

/* Prints the shortest program that it finds to fail as that seed's does, and runs that. */
void program_shrink(uint64_t seed);

#endif
