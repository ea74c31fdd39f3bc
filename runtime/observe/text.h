/* What the three formats share. None of it depends on the locale. */
#ifndef FILCH_OBSERVE_TEXT_H
#define FILCH_OBSERVE_TEXT_H

#include "filch.h"

/* The inside of a quoted string, valid alike in JSON, in a Prometheus label and on a terminal. */
void filch_write_escaped(FILE *stream, const char *text);
/* As file+offset, escaped. */
void filch_write_function(FILE *stream, uintptr_t function);
/* count / 10^decimals. count is not negative. */
void filch_write_decimal(FILE *stream, int64_t count, int decimals);
/* In seconds, to the millisecond, after that text. */
void filch_write_time(FILE *stream, const char *before, int64_t time);
/* Flushes it, and tells whether all went well. */
filch_status filch_write_end(FILE *stream);

/* Words that follow "waits". */
const char *filch_waiting_words(filch_waiting waiting);

#endif
