/*
 * A tour of every feature on every kind of pool, which aborts if a task is lost or a status is
 * wrong. It runs under a user's ThreadSanitizer, under valgrind, and with calls made to fail.
 *
 * Tasks and their owners share plain variables, ordered by nothing but what filch.h promises. The
 * tour itself takes nothing from the heap. It leaves out filch_pool_shared() and
 * filch_pool_release(), whose threads outlive a stop's accounts.
 */
#ifndef FILCH_TESTS_TOUR_H
#define FILCH_TESTS_TOUR_H

#include "support/check.h"

#include <filch.h>

enum tour_kind {
    TOUR_DEFAULT,
    TOUR_SINGLE,
    TOUR_ELASTIC, /* with every hook, and workers that leave as soon as they idle */
    TOUR_BLOCKING,
    TOUR_CALLER_RUNS,
    TOUR_HANDOFF,
    TOUR_KINDS
};

struct tour_stop {
    const char *name;
    void (*visit)(filch_pool *pool);
    enum tour_kind last_kind;
    /* Accepted work may have to wait until threads or memory are to be had again. */
    bool waits_out_shortages;
    bool is_large; /* too slow to visit again and again under a sanitizer */
};

/* Ends with a NULL name. */
extern const struct tour_stop tour_stops[];

/* Makes a pool, visits the stop, destroys the pool, and accounts for every task. */
void tour_visit(const struct tour_stop *stop, enum tour_kind kind);
void tour_visit_all(void);

/* Whether an injected fault explains this status. NULL: none does. */
extern bool (*tour_excuse)(filch_status status);
/* For the tour's own threads. */
extern int (*tour_create_thread)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
/* Added to the message of a failure. */
extern char tour_circumstances[64];

/* ---- For the stops ---- */

struct item {
    long given, made;
    int runs, notices, cleanups;
    bool accepted, has_cleanup;
};

/* True for FILCH_OK, false for a refusal that has a cause. */
#define TOUR_TRY(call) tour_try(call, KIT_HERE)
bool tour_try(filch_status status, const char *where);

struct item *item_new(void);
void item_run(void *item);
int item_call(void *item, void **value);
/* By the time of the call it has run once, if it was accepted. */
void item_check(const struct item *item);
/* Checks every item so far. */
void items_check(void);

struct item *tour_execute(filch_pool *pool, filch_run_fn *run);
/* Fills in a new item, a cleanup and, if it is unset, item_call. */
filch_task tour_task(filch_task task);
/* Submits tour_task(task). NULL if it was refused. */
filch_future *tour_submit(filch_pool *pool, filch_task task);
/* Checks that it succeeded, unless it is NULL. */
void tour_join(filch_future *future);

#endif
