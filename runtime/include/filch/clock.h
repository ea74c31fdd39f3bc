/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Units of time. */
#ifndef FILCH_PUBLIC_CLOCK_H
#define FILCH_PUBLIC_CLOCK_H

#include <stdint.h>

/** @brief n microseconds, in nanoseconds */
#define FILCH_US(n) ((int64_t)((n)*INT64_C(1000)))
/** @brief n milliseconds, in nanoseconds */
#define FILCH_MS(n) ((int64_t)((n)*INT64_C(1000000)))
/** @brief n seconds, in nanoseconds */
#define FILCH_SEC(n) ((int64_t)((n)*INT64_C(1000000000)))
/** @brief The timeout of a wait without limit */
#define FILCH_FOREVER INT64_MAX

#endif
