/* A pool's threads block what its creator and their starter block, and SIGPIPE. */
#include "support/scene.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(signals, .timeout = KIT_TIMEOUT);

static void block_only(int first, int second)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, first);
    sigaddset(&mask, second);
    EQ(pthread_sigmask(SIG_SETMASK, &mask, NULL), 0);
}

static bool is_blocked(int signal)
{
    sigset_t mask;
    EQ(pthread_sigmask(SIG_SETMASK, NULL, &mask), 0);
    return sigismember(&mask, signal);
}

static void check_mask(void *unused)
{
    (void)unused;
    CHECK(is_blocked(SIGUSR1) && is_blocked(SIGPIPE));
    CHECK(!is_blocked(SIGTERM) && !is_blocked(SIGINT) && !is_blocked(SIGPROF));
    CHECK(!is_blocked(SIGSEGV));
    kit_arrive(&ran);
}

static void check_and_block(void *unused)
{
    check_mask(unused);
    pass_declared(&gate);
}

static void unmask_and_exit(void *unused)
{
    check_mask(unused);
    CHECK(is_blocked(SIGUSR2));
    block_only(SIGHUP, SIGHUP);
    pthread_exit(NULL);
}

static int create_ignoring_attributes(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                                      void *(*start)(void *), void *arg)
{
    (void)ctx, (void)attr;
    return pthread_create(thread, NULL, start, arg);
}

Test(signals, every_thread_has_the_creators_mask_and_its_starters)
{
    block_only(SIGUSR1, SIGSEGV);
    pool = POOL(.core_workers = 1, .queue = FILCH_QUEUE_STEALING,
                .hooks.create_thread = create_ignoring_attributes);
    block_only(SIGUSR2, SIGBUS);
    submit(1, unmask_and_exit, NULL);
    submit(2, check_and_block, NULL);
    DETACH(pool, .call = echo, .delay = HOUR, .timeout = 1, .cleanup = check_mask);
    kit_await(&ran, 4);
    CHECK(is_blocked(SIGUSR2) && is_blocked(SIGBUS) && !is_blocked(SIGUSR1) &&
          !is_blocked(SIGPIPE));
    finish();
}

static void start_program_and_terminate_it(filch_pool *own)
{
    (void)own;
    FILE *output = popen("kill -TERM $$; exit 3", "r"); /* NOLINT(cert-env33-c) */
    CHECK(output);
    int status = pclose(output);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
}

Test(signals, a_program_that_a_task_starts_hears_sigterm)
{
    on_only_worker(FILCH_QUEUE_STEALING, start_program_and_terminate_it);
}

static atomic_int handled_by;

static void note_thread(int signal)
{
    (void)signal;
    handled_by = gettid();
}

static void take_profiling_signal(void *worker)
{
    *(pid_t *)worker = gettid();
    raise(SIGPROF);
}

Test(signals, a_profiler_reaches_a_worker)
{
    pid_t worker = 0;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = note_thread}, NULL);
    cr_assert_eq(filch_pool_create_single(&pool), FILCH_OK);
    cr_assert_eq(filch_execute(pool, take_profiling_signal, &worker), FILCH_OK);
    cr_assert_eq(filch_pool_destroy(pool), FILCH_OK);
    cr_assert(worker != 0 && handled_by == worker);
}
