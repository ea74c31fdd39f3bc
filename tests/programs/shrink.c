/*
 * Makes one small change at a time, and keeps it if the program still fails in the same way. A
 * change shifts every later step, so each candidate gets many schedules.
 */
#include "programs/program.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FEWEST_SCHEDULES = 30,
    MOST_SCHEDULES = 1000,
    MOST_RUNS = 30000 /* in all */
};

static struct program program;
static uint64_t schedule;
static uint64_t schedules_to_try = FEWEST_SCHEDULES;

/* Shared with the child that tries a candidate. */
static struct attempt {
    uint64_t schedule;
    char failure[FAILURE_BYTES];
} * attempt;

static char wanted[FAILURE_BYTES];

/* True if one of so many schedules fails; attempt then says which, and how. */
static bool find_failure(uint64_t count)
{
    fflush(NULL);
    attempt->failure[0] = '\0';
    pid_t child = fork();
    if (child == 0) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        program_failure = attempt->failure;
        for (attempt->schedule = schedule; attempt->schedule - schedule < count;
             attempt->schedule++)
            program_run(&program, attempt->schedule, NULL);
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status && !attempt->failure[0])
        snprintf(attempt->failure, FAILURE_BYTES, "it ends with wait status %d", status);
    return status != 0;
}

static bool still_fails(void)
{
    static uint64_t runs;
    if (runs > MOST_RUNS)
        return false;
    bool has_failed = find_failure(schedules_to_try);
    runs += attempt->schedule - schedule + 1;
    if (!has_failed || strcmp(attempt->failure, wanted) != 0)
        return false;
    schedule = attempt->schedule;
    return true;
}

static bool try_replacing(struct op **link, struct op *replacement)
{
    struct op *before = *link;
    *link = replacement;
    if (still_fails())
        return true;
    *link = before;
    return false;
}

/* Puts an action's body in its place. */
static bool try_hoisting(struct op **link)
{
    struct op *op = *link, *last = op->body;
    if (!last || op->kind >= ACTION_KINDS)
        return false;
    while (last->next)
        last = last->next;
    last->next = op->next;
    if (try_replacing(link, op->body))
        return true;
    last->next = NULL;
    return false;
}

static bool try_value(int64_t *field, int64_t value)
{
    int64_t before = *field;
    *field = value;
    if (value != before && still_fails())
        return true;
    *field = before;
    return false;
}

static bool shrink_fields(struct op *op)
{
    bool has_shrunk = false;
    for (int i = 0; i < FIELD_COUNT; i++)
        has_shrunk |= i != FIELD_most_workers && try_value(&op->fields[i], 0);
    while (try_value(&op->count, op->count / 2))
        has_shrunk = true;
    return has_shrunk;
}

static bool shrink_block(struct op **link, bool changes_fields)
{
    bool has_shrunk = false;
    while (*link) {
        if (try_replacing(link, (*link)->next) || try_hoisting(link)) {
            has_shrunk = true;
            continue;
        }
        has_shrunk |= changes_fields && shrink_fields(*link);
        has_shrunk |= shrink_block(&(*link)->body, changes_fields);
        has_shrunk |= shrink_block(&(*link)->other, changes_fields);
        link = &(*link)->next;
    }
    return has_shrunk;
}

static bool shrink_once(bool changes_fields)
{
    struct op *machine = program.machine;
    bool has_shrunk = shrink_block(&machine->other, changes_fields);
    /* What such a program may need depends on its pool. */
    has_shrunk |= !machine->most_workers && shrink_block(&machine->body, changes_fields);
    return (changes_fields && shrink_fields(machine)) || has_shrunk;
}

void program_shrink(uint64_t seed)
{
    attempt =
        mmap(NULL, sizeof *attempt, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    program_generate(&program, schedule = seed);
    if (attempt != MAP_FAILED && find_failure(1)) {
        memcpy(wanted, attempt->failure, sizeof wanted);
        for (; schedules_to_try <= MOST_SCHEDULES; schedules_to_try *= 5) {
            while (shrink_once(false))
                continue;
            while (shrink_once(true))
                continue;
        }
        printf("Seed %" PRIu64 " fails: %s\nShrunk, with schedule %" PRIu64 ":\n\n", seed, wanted,
               schedule);
    }
    program_print(&program, stdout);
    putchar('\n');
    setvbuf(stdout, NULL, _IOLBF, 0);
    program_run(&program, schedule, stdout);
}
