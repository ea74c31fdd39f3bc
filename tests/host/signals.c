/* Every thread of a pool leaves asynchronous signals to the program's own threads. */
#include "support/test.h"

#include <criterion/criterion.h>
#include <filch.h>
#include <signal.h>
#include <unistd.h>

TestSuite(signals, .timeout = KIT_TIMEOUT);

static struct start {
    void *(*function)(void *);
    void *arg;
} starts[64];
static atomic_uint start_count, wrong_masks;

static void *check_mask(void *context)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    const int blocked[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGPIPE, SIGALRM, SIGUSR1, SIGRTMIN};
    const int open[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
    for (size_t i = 0; i < KIT_LENGTH(blocked); i++)
        wrong_masks += !sigismember(&mask, blocked[i]);
    for (size_t i = 0; i < KIT_LENGTH(open); i++)
        wrong_masks += sigismember(&mask, open[i]);
    struct start *start = context;
    return start->function(start->arg);
}

static int create_checked(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                          void *(*function)(void *), void *arg)
{
    (void)ctx;
    (void)attr;
    struct start *start = &starts[start_count++ % KIT_LENGTH(starts)];
    *start = (struct start){function, arg};
    return pthread_create(thread, NULL, check_mask, start);
}

static void unmask_and_exit(void *unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    pthread_exit(NULL);
}

Test(signals, replacements_spares_and_the_timer_thread_start_masked)
{
    sigset_t all, own;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own); /* which must not be passed on either */

    filch_pool *pool;
    filch_config config = {
        .core_workers = 1, .queue = FILCH_QUEUE_STEALING, .hooks.create_thread = create_checked};
    kit_gate gate = {0};
    cr_assert_eq(filch_pool_create(&config, &pool), FILCH_OK);
    cr_assert_eq(filch_execute(pool, unmask_and_exit, NULL), FILCH_OK);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    cr_assert_eq(filch_execute(pool, pass_declared, &gate), FILCH_OK);
    kit_await(&gate.entered, 1);
    cr_assert_eq(filch_schedule(pool, kit_pass_call, &gate, 1, NULL), FILCH_OK);
    kit_await(&gate.entered, 2);
    kit_open(&gate);
    cr_assert_eq(filch_pool_destroy(pool), FILCH_OK);
    cr_assert_geq(start_count, 4);
    cr_assert_eq(wrong_masks, 0);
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
    filch_pool *pool;
    pid_t worker = 0;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = note_thread}, NULL);
    cr_assert_eq(filch_pool_create_single(&pool), FILCH_OK);
    cr_assert_eq(filch_execute(pool, take_profiling_signal, &worker), FILCH_OK);
    cr_assert_eq(filch_pool_destroy(pool), FILCH_OK);
    cr_assert(worker != 0 && handled_by == worker);
}
