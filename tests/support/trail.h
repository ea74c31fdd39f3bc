/* A string to which tasks and hooks add letters, to show their order. */
#ifndef FILCH_TESTS_TRAIL_H
#define FILCH_TESTS_TRAIL_H

#include "kit.h"

#include <filch.h>

/* A task that adds the first letter of its arg to the trail. */
void note(void *letter);
/* For hooks.dropped: adds that letter in upper case. */
void note_dropped(void *ctx, filch_run_fn *run, void *letter);
/* Submits note() once for each letter. */
void submit_notes(filch_pool *pool, const char *letters);
#define TRAIL(wanted) check_trail(wanted, KIT_HERE)
void check_trail(const char *wanted, const char *where);

#endif
