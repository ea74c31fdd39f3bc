/* Checks that, unlike Criterion's assertions, end the test from any thread. */
#ifndef FILCH_TESTS_CHECK_H
#define FILCH_TESTS_CHECK_H

#include "kit.h"

#include <filch.h>

#define CHECK(condition) ((condition) ? (void)0 : check_fail(KIT_HERE ": " #condition, "is false"))

#define CHECK_ORDER(a, op, b)                                                                      \
    do {                                                                                           \
        int64_t left_ = (int64_t)(a);                                                              \
        int64_t right_ = (int64_t)(b);                                                             \
        if (!(left_ op right_))                                                                    \
            check_fail_with(KIT_HERE ": " #a " " #op " " #b, left_, right_);                       \
    } while (0)
#define EQ(a, b) CHECK_ORDER(a, ==, b)
#define LE(a, b) CHECK_ORDER(a, <=, b)
#define AT_LEAST(a, b) CHECK_ORDER(a, >=, b)
#define WITHIN(value, least, most) check_range(value, least, most, KIT_HERE ": " #value)

#define GIVES(status, call) check_status(call, status, KIT_HERE ": " #call)
#define OK(call) GIVES(FILCH_OK, call)

/* If set, it is called on a failure to print what the test was doing. */
extern void (*check_explain)(void);

_Noreturn void check_fail(const char *what, const char *why);
_Noreturn void check_fail_with(const char *what, int64_t left, int64_t right);
void check_range(int64_t value, int64_t least, int64_t most, const char *what);
void check_status(filch_status status, filch_status wanted, const char *what);

#endif
