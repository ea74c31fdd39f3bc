/* What these tests share. A body may run once for each seed, so it keeps its state in locals. */
#ifndef FILCH_TESTS_SERVER_H
#define FILCH_TESTS_SERVER_H

#include "support/scene.h"

struct promised {
    filch_promise *promise;
    filch_future *future;
};

/* Makes a promise from the fields of a filch_task. */
#define PROMISE(pool, ...) make_promise(pool, &(filch_task){__VA_ARGS__})

static inline struct promised make_promise(filch_pool *owner, const filch_task *task)
{
    struct promised made;
    OK(filch_promise_create(owner, task, &made.promise, &made.future));
    return made;
}

static inline void fulfil(void *promise)
{
    CHECK(filch_promise_complete(promise, 0, NULL));
}

/* Gives up both handles of one that is cancelled already, and returns its outcome. */
static inline filch_outcome end_cancelled(struct promised made)
{
    CHECK(filch_future_done(made.future));
    CHECK(!filch_promise_complete(made.promise, 7, &made));
    filch_outcome outcome = outcome_of(made.future);
    EQ(outcome.status, FILCH_ECANCELED);
    CHECK(outcome.started && !outcome.value && !outcome.error);
    return outcome;
}

/* How often to try a race. A simulation has its seeds too. */
static inline size_t race_rounds(void)
{
#ifdef KIT_SIMULATED
    return 6;
#else
    return kit_scale(100);
#endif
}

#endif
