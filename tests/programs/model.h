/*
 * What the contract allows to happen to a program's pools, groups and tasks. The interpreter says
 * what it asks for and what it sees, and the model aborts at the first thing that is ruled out.
 *
 * Threads change only inside filch, so none of this needs atomics. A "may" is set before the call
 * that makes it so, and a "must" after that call has returned.
 */
#ifndef FILCH_TESTS_MODEL_H
#define FILCH_TESTS_MODEL_H

#include "programs/program.h"
#include "support/kit.h"

#include <filch.h>

enum {
    MOST_RECORDS = 400,
    MOST_GROUPS = 200,
    MOST_PREREQUISITES = 3,
    MOST_INDEXES = 512,
    MOST_PROMISES = 12,
    TASK_ERROR = 42,
    UNKNOWN_PRIORITY = FILCH_PRIORITY_HIGH + 1
};

struct pool_model {
    filch_pool *pool;
    const struct op *op;
    filch_config config; /* as resolved */
    int64_t hook_calls[HOOKS];

    unsigned least_core, most_workers; /* over all its resizes */
    bool may_block, may_run_in_caller, may_discard, may_forward;
    bool may_be_shut_down, is_shut_down, may_be_stopped, is_stopped;
    /* Once it is closing, only its own tasks start a call on it. The others are its users. */
    bool is_closing;
    atomic_uint users;
    atomic_uint is_gone;

    /* Workers' waits that bring a spare at once; and others that have come to deserve one. */
    unsigned waits, most_waits, stalled_waits;
    bool has_had_waits;

    uint64_t most_accepted; /* that it has reported */
    unsigned terminations, repeats;
    bool has_index[MOST_INDEXES];
};

struct group_model {
    filch_group *group;
    struct pool_model *pool;
    const struct op *op;
    bool may_be_cancelled, was_reset, is_released;
    unsigned running, failures, failures_reported, waits_begun, dones;
    int64_t priority;
    unsigned priority_setters;
    struct record *binder; /* the first; with another, the model cannot tell which tie holds */
    bool is_bound, has_other_binders;
};

/* What an actor may use, and passes on to the tasks that it submits. */
struct view {
    struct record *latest; /* tasks that were submitted before it, by it or by its ancestors */
    struct group_model *group;
    bool is_member;    /* of that group */
    bool is_under_cap; /* it is a capped group's member, or descends from one */
};

/* One task. */
struct record {
    /* The task's arg, or a copy of its first bytes, starts with these. */
    struct record *self;
    unsigned char pattern[MOST_ARG_BYTES - sizeof(void *)];

    const struct op *op;
    struct pool_model *pool;
    struct group_model *group;
    struct view view;
    struct record *earlier; /* in the views that have it */
    struct record *prerequisites[MOST_PREREQUISITES];
    unsigned prerequisite_count;
    struct record *predecessor; /* it must start after that, unless that is dropped */
    struct record *invoker;     /* whose interruption cancels it */
    bool has_future, has_cleanup, is_invoked;
    int64_t priority; /* as inherited */

    /* The model's reference, which is given up when it is unwanted and nobody has borrowed it. */
    filch_future *future;
    unsigned borrowers;
    bool is_unwanted;

    enum {
        UNDECIDED,
        ACCEPTED,
        REFUSED
    } admission;
    int64_t submitted_at, ended_at;
    /* The library has stamped its times by these, which are 0 until the world has stood still. */
    int64_t accepted_by, ready_by;
    int64_t moved_to;
    unsigned moves, moves_under_way, moved_at_rest;

    bool is_running, is_live, has_failed, has_ended_thread, was_overtaken;
    bool may_be_asked_to_cancel, was_removed, must_read_cancelled, must_be_interrupted;
    /* A promise counts as started, and ended, as soon as its completion is called. */
    filch_promise *promise;
    bool was_completed, was_completed_late;
    struct pool_model *runs_on;
    unsigned starts, notices, cleanups, completions;
    atomic_uint is_over; /* for a plain task: it has ended, or has had its notice */
    unsigned visit;
};

extern struct model {
    const struct op *machine;
    FILE *trace;
    int64_t began_at;
    struct pool_model pools[MOST_POOLS];
    unsigned pool_count, record_count, group_count, promise_count;
    bool has_spares; /* every pool always has enough */
    bool may_forward;
    unsigned callbacks_running, hooks_running;
    unsigned rests;           /* times that the world has stood still */
    unsigned live, most_live; /* tasks, groups and queues that may need memory */
} model;

extern struct record records[MOST_RECORDS];
extern struct group_model groups[MOST_GROUPS];

/* NOLINTBEGIN(bugprone-macro-parentheses): these are names to declare */
#define EACH_RECORD(name)                                                                          \
    for (struct record *name = records; name < records + model.record_count; name++)
#define EACH_POOL(name)                                                                            \
    for (struct pool_model *name = model.pools; name < model.pools + model.pool_count; name++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define REQUIRE(condition) ((condition) ? (void)0 : model_fail(KIT_HERE ": " #condition))
_Noreturn void model_fail(const char *what);

void model_add_live(int change);
void pool_add_waits(struct pool_model *pool, int change);
/* NULL if the program has had its share. */
struct record *record_new(const struct op *op, struct pool_model *pool, struct group_model *group);
struct record *record_of(void *arg);
bool record_is_promise(const struct record *record);
/* False for a promise that was made without one. */
bool record_has_pool(const struct record *record);
/* Its last run has returned. */
bool record_has_finished(const struct record *record);
bool record_is_periodic(const struct record *record);
bool record_is_queued_at_once(const struct record *record);
bool record_may_be_cancelled(struct record *record);
bool record_is_below(struct record *record, struct record *dependent);
/* As that, but only if the dependent surely cannot start without it. */
bool record_is_needed_by(struct record *record, struct record *dependent);
bool group_may_be_cancelled(const struct group_model *group);
bool any_pool_may_be_stopped(void);

/* was_shut_down is from before the call. */
void record_submitted(struct record *record, filch_status status, bool was_shut_down);
void record_starts(struct record *record);
/* Returns the task's error. */
int record_ends(struct record *record, bool ends_thread);
/* Returns the error to complete it with. */
int promise_ends(struct record *record);
void record_noticed(struct record *record);
void record_cleaned_up(struct record *record);
void record_cancelled(struct record *record, filch_cancel result, bool interrupts);
void record_outcome(struct record *record, filch_status status, const filch_outcome *outcome);
/* For a wait that covers it, and has succeeded. */
void record_must_be_over(struct record *record);

/* Once the pools are destroyed and every future is released. */
void model_check_fates(void);

/* ---- rest.c ---- */

/* Nothing can run, and the clock is about to jump to that time. */
void model_check_rest(int64_t until);
void model_check_memory(void);
/* A free worker of its pool has chosen it. */
void model_check_choice(const struct record *chosen);

#endif
