/* Other processes: replaying in them, and starting them from a task. */
#include "sim/simulated.h"
#include "sim/story.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(processes, .timeout = KIT_TIMEOUT);

/* Each has addresses of its own, and other rubbish in fresh memory. */
Test(processes, same_seed_gives_same_run_in_each)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        char command[64], wanted[64], told[64];
        struct story story = story_of(seed);
        snprintf(wanted, sizeof wanted, "%" PRIx64 " %" PRIx64 "\n", story.order, story.times);
        snprintf(command, sizeof command, "MALLOC_PERTURB_=%u \"$STORYTELLER\" %u", seed, seed);
        FILE *teller = popen(command, "r");
        CHECK(teller && fgets(told, sizeof told, teller));
        EQ(pclose(teller), 0);
        cr_assert_str_eq(told, wanted, "seed %u", seed);
    }
}

static int exit_code(pid_t child)
{
    int status;
    EQ(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int run_programs(void *unused, void **value)
{
    (void)unused;
    (void)value;
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", "exit 7", (char *)NULL);
        _exit(1);
    }
    EQ(exit_code(child), 7);
    int status = system("exit 9");
    return !WIFEXITED(status) || WEXITSTATUS(status) != 9;
}

TEST_SEEDS(processes, tasks_may_run_programs)
{
    filch_pool *pool = POOL(0);
    filch_future *futures[3];
    for (size_t i = 0; i < KIT_LENGTH(futures); i++)
        futures[i] = SUBMIT(pool, .call = run_programs, .timeout = FILCH_MS(1));
    for (size_t i = 0; i < KIT_LENGTH(futures); i++)
        OK(JOIN(futures[i]));
    OK(filch_pool_destroy(pool));
}

/* As a test runner that forks for each test does. */
Test(processes, forked_child_replays)
{
    GIVES(FILCH_EDEADLK, filch_simulate(NULL, sleep_for_good, NULL));
    struct story story = story_of(1);
    pid_t child = fork();
    if (child == 0) {
        struct story again = story_of(1);
        _exit(again.order != story.order || again.times != story.times);
    }
    EQ(exit_code(child), 0);
}
