/* Runs random programs against the contract, each in a simulation. */
#include "programs/model.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: programs [--first SEED] [--count N] [--jobs N] [--no-shrink]\n"
    "       programs --replay SEED    as it is, in this process, with a trace\n"
    "       programs --shrink SEED    the same for the shortest program that fails as it does\n";

enum {
    MOST_JOBS = 256,
    REPLAYED_SHARE = 16
};

/* Among the processes that run the seeds. */
static struct shared {
    _Atomic(uint64_t) end;
    struct job {
        pid_t process;
        uint64_t seed;
        char failure[FAILURE_BYTES];
    } jobs[MOST_JOBS];
} * shared;

static void run_seed(uint64_t seed, FILE *trace)
{
    static struct program program;
    program_generate(&program, seed);
    if (trace)
        program_print(&program, trace);
    uint64_t digest = program_run(&program, seed, trace);
    if (seed % REPLAYED_SHARE == 0)
        REQUIRE(program_run(&program, seed, NULL) == digest);
}

/* The one with the lowest seed that fails, or NULL. */
static struct job *run_jobs(uint64_t first, uint64_t count, uint64_t job_count)
{
    struct job *jobs = shared->jobs;
    shared->end = first + count;
    for (struct job *job = jobs; job < jobs + job_count; job++) {
        pid_t process = fork();
        if (process == 0) {
            program_failure = job->failure;
            for (job->seed = first + (uint64_t)(job - jobs); job->seed < shared->end;
                 job->seed += job_count)
                run_seed(job->seed, NULL);
            exit(0);
        }
        REQUIRE(process > 0);
        job->process = process;
    }
    struct job *failed = NULL;
    int status;
    for (pid_t process; (process = wait(&status)) > 0;) {
        for (struct job *job = jobs; status && job < jobs + job_count; job++) {
            if (job->process == process && (!failed || job->seed < failed->seed)) {
                failed = job;
                shared->end = job->seed;
            }
        }
    }
    return failed;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"first", required_argument, NULL, 'f'},
                                            {"count", required_argument, NULL, 'c'},
                                            {"jobs", required_argument, NULL, 'j'},
                                            {"no-shrink", no_argument, NULL, 'n'},
                                            {"replay", required_argument, NULL, 'r'},
                                            {"shrink", required_argument, NULL, 's'},
                                            {0}};
    uint64_t first = 0, count = 1000, job_count = 1;
    bool shrinks = true;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        uint64_t number = optarg ? strtoull(optarg, NULL, 10) : 0;
        switch (option) {
        case 'f':
            first = number;
            break;
        case 'c':
            count = number;
            break;
        case 'j':
            job_count = number;
            break;
        case 'n':
            shrinks = false;
            break;
        case 'r':
            setvbuf(stdout, NULL, _IOLBF, 0);
            run_seed(number, stdout);
            return 0;
        case 's':
            program_shrink(number);
            return 0;
        default:
            job_count = 0;
        }
    }
    if (optind < argc || job_count == 0 || job_count > MOST_JOBS) {
        fputs(usage, stderr);
        return 2;
    }

    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    struct job *failed = run_jobs(first, count, job_count);
    if (!failed) {
        printf("%" PRIu64 " programs kept the contract\n", count);
        return 0;
    }
    printf("seed %" PRIu64 " failed: %s\n", failed->seed,
           *failed->failure ? failed->failure : "it crashed");
    if (shrinks)
        program_shrink(failed->seed);
    return 1;
}
