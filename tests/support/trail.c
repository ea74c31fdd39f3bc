#include "trail.h"

#include "check.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static char trail[256];
static size_t trail_length;
static pthread_mutex_t trail_lock = PTHREAD_MUTEX_INITIALIZER;

void note(void *letter)
{
    pthread_mutex_lock(&trail_lock);
    CHECK(trail_length + 1 < sizeof trail);
    trail[trail_length++] = *(char *)letter;
    pthread_mutex_unlock(&trail_lock);
}

void note_dropped(void *ctx, filch_run_fn *run, void *letter)
{
    (void)ctx;
    CHECK(run == note);
    note(&(char){(char)toupper(*(unsigned char *)letter)});
}

void submit_notes(filch_pool *pool, const char *letters)
{
    for (; *letters; letters++)
        OK(filch_execute(pool, note, (void *)letters));
}

void check_trail(const char *wanted, const char *where)
{
    pthread_mutex_lock(&trail_lock);
    if (strcmp(trail, wanted) != 0) {
        fprintf(stderr, "The trail is \"%s\", not \"%s\".\n", trail, wanted);
        check_fail(where, "has the wrong trail");
    }
    pthread_mutex_unlock(&trail_lock);
}
