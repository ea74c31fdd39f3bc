/*
 * An actor is one call of the program's code: a thread, task, side of a fork, callback or hook.
 *
 * No program has a true cycle of waits. An actor sees only its own tasks and those submitted before
 * it, so waits follow one order. A callback or a capped group's member holds up others unseen, and
 * so sees only its own. A wait has a timeout wherever the contract needs a spare that the program's
 * pools may lack.
 */
#ifndef FILCH_TESTS_ACTOR_H
#define FILCH_TESTS_ACTOR_H

#include "programs/model.h"

enum role {
    AS_THREAD,
    AS_TASK,
    AS_SIDE,
    AS_CALLBACK,
    AS_HOOK
};

enum waiting {
    NOT_WAITING,
    FOR_ADMISSION,
    FOR_FUTURE,
    FOR_INVOCATION,
    FOR_GROUP,
    FOR_COMPLETION,
    FOR_FORK,
    FOR_POOL,
    FOR_TIME,
    IN_DECLARED_BLOCK
};

struct wait {
    enum waiting kind;
    int64_t timeout; /* FILCH_FOREVER if it has none */
    bool is_interruptible;
    bool is_for_itself; /* so it is to give FILCH_EDEADLK */
    struct pool_model *pool;
    struct record *record;
    struct group_model *group;

    int64_t since, due_by;
    bool is_patient; /* it brings no spare at once */
};

struct completions_model {
    filch_completions *queue;
    unsigned due;
};

struct actor {
    enum role role;
    struct record *record;
    struct view view;
    struct actor *origin; /* of a side */

    /* Set by actor_run(). */
    struct actor *outer, *inner; /* on its thread */
    struct actor *next;          /* among all */
    struct pool_model *worker_of;
    struct record *scope;
    bool has_unknown_scope;

    struct wait wait;
    struct completions_model *completions;
    struct record *last_submitted;
    int rounding, own_rounding; /* of its outermost join, and before that */
    unsigned uses[MOST_POOLS];
};

extern struct actor *actors;
/* Set by the hooks, since asking filch would take time. */
extern _Thread_local struct pool_model *worker_of;
extern _Thread_local bool is_unwinding;
/* Until the task that it calls starts. */
extern _Thread_local bool is_in_rejection_hook;

/* Runs the block as that actor. For a task it returns the error. */
int actor_run(struct actor actor, const struct op *block);
void run_block(struct actor *actor, const struct op *block);

/* Whether it is, or any actor that cannot end before it is. */
bool actor_is_within(const struct actor *actor, bool (*test)(const struct actor *actor));
/* The test for that: it is the outermost on a thread of the program's, or a side of that one's. */
bool actor_is_outside(const struct actor *actor);
/* What its submissions inherit; UNKNOWN_PRIORITY in a callback or hook. */
int64_t actor_priority(const struct actor *actor);
bool actor_must_be_interrupted(const struct actor *actor);
bool actor_may_be_interrupted(const struct actor *actor);

/* False if the pool may be gone. Otherwise destroy waits for actor_leave_pool(). */
bool actor_enter_pool(struct actor *actor, struct pool_model *pool);
void actor_leave_pool(struct actor *actor, struct pool_model *pool);

/* The timeout for an operation's time. runs_work: a worker's untimed wait would run what it needs.
 */
int64_t actor_timeout(const struct actor *actor, int64_t time, bool runs_work);
bool actor_may_wait_for_room(const struct actor *actor, const struct pool_model *pool);
/* False if the policy could make it wait for room where it may not. */
bool actor_may_submit(const struct actor *actor, const struct pool_model *pool);
void actor_begin_wait(struct actor *actor, struct wait wait);
/* Checks the statuses that all waits share, and returns whether the status is none of them. */
bool actor_end_wait(struct actor *actor, filch_status status);

#define DECLARE_ACTION(name, weight) void do_##name(struct actor *actor, const struct op *op);
ACTIONS(DECLARE_ACTION)

/* ---- tasks.c ---- */

/* What each run does before its block. */
void task_begins(const struct record *record);
/* Waits for the threads that complete promises. */
void promises_finish(void);
/* Lets go of the model's reference, now or when its borrowers are done. */
void record_let_go(struct record *record);

/* ---- groups.c ---- */

/* NULL without memory, or if the program has had its share. */
struct group_model *group_open(struct pool_model *pool, const struct op *op);
void group_close(struct actor *actor, struct group_model *group);

/* ---- pools.c ---- */

void pool_open(struct pool_model *pool, const struct op *op);
void pool_close(struct pool_model *pool);
/* After pool_close(), which does not wait for a pool that it releases. */
void pool_await_end(struct pool_model *pool);

#endif
