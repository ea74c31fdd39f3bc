/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* What the other headers share: the version, handles and task functions. */
#ifndef FILCH_PUBLIC_BASE_H
#define FILCH_PUBLIC_BASE_H

#include "linkage.h"

FILCH_BEGIN_DECLS

/**
 * @brief Get the version of the library in use
 *
 * @return A static string, "MAJOR.MINOR.PATCH".
 */
const char *filch_version(void);

/** @brief Workers and their queues. Pools are independent of each other. */
typedef struct filch_pool filch_pool;
/** @brief A counted reference to a task and its outcome. It may outlive its pool. */
typedef struct filch_future filch_future;
/** @brief Tasks of one pool that are capped, waited for and cancelled together */
typedef struct filch_group filch_group;
/** @brief A queue of settled futures, from any pools */
typedef struct filch_completions filch_completions;

/** @brief A plain task, which has no result: Java's Runnable */
typedef void filch_run_fn(void *arg);
/**
 * @brief A task with a result: Java's Callable
 *
 * Returns 0, or an error code of the user's. It may store a result through value.
 */
typedef int filch_call_fn(void *arg, void **value);

FILCH_END_DECLS

#endif
