/* Preconditions. A build with tests checks them; any other compiles them and emits nothing. */
#ifndef FILCH_ATOMICS_ASSERT_H
#define FILCH_ATOMICS_ASSERT_H

#ifdef FILCH_ASSERTIONS
#include <stdio.h>
#include <stdlib.h>

#define ASSERT(condition)                                                                          \
    (__builtin_expect(!!(condition), 1)                                                            \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), abort()))
#else
#define ASSERT(condition) ((void)(0 && (condition)))
#endif

#endif
