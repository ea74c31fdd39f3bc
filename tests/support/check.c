#include "check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void (*check_explain)(void);

__attribute__((format(printf, 1, 2))) static _Noreturn void fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    if (check_explain)
        check_explain();
    abort();
}

void check_fail(const char *what, const char *why)
{
    fail("%s %s\n", what, why);
}

void check_fail_with(const char *what, int64_t left, int64_t right)
{
    fail("%s failed with %" PRId64 " and %" PRId64 "\n", what, left, right);
}

void check_range(int64_t value, int64_t least, int64_t most, const char *what)
{
    if (value < least || value > most)
        fail("%s is %" PRId64 ", not from %" PRId64 " to %" PRId64 "\n", what, value, least, most);
}

void check_status(filch_status status, filch_status wanted, const char *what)
{
    if (status != wanted)
        fail("%s gave \"%s\", not \"%s\"\n", what, filch_strerror(status), filch_strerror(wanted));
}
