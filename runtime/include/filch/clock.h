/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* The clock, and units of time. */
#ifndef FILCH_PUBLIC_CLOCK_H
#define FILCH_PUBLIC_CLOCK_H

#include <stdint.h>

#include "linkage.h"

FILCH_BEGIN_DECLS

/** @brief n microseconds, in nanoseconds */
#define FILCH_US(n) ((int64_t)((n)*INT64_C(1000)))
/** @brief n milliseconds, in nanoseconds */
#define FILCH_MS(n) ((int64_t)((n)*INT64_C(1000000)))
/** @brief n seconds, in nanoseconds */
#define FILCH_SEC(n) ((int64_t)((n)*INT64_C(1000000000)))
/** @brief The timeout of a wait without limit */
#define FILCH_FOREVER INT64_MAX

/**
 * @brief Read the clock that timers and timeouts go by
 *
 * Code that takes its time from here can be tested on virtual time; see filch_simulate().
 *
 * @return CLOCK_MONOTONIC in nanoseconds; inside a simulation, its virtual clock.
 */
int64_t filch_now(void);

FILCH_END_DECLS

#endif
