/* What a pool does to the process around it: signals, threads, CPU, output, fork and exit. */
#include "support/scene.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(host, .timeout = KIT_TIMEOUT);

static int create_counted(void *made, pthread_t *thread, const pthread_attr_t *attr,
                          void *(*start)(void *), void *start_arg)
{
    kit_arrive(made);
    return pthread_create(thread, attr, start, start_arg);
}

/* After the threads that a sanitizer starts along with the first of ours. */
static unsigned threads_at_rest(void)
{
    static kit_gate held;
    pthread_t thread = kit_spawn(kit_pass, &held);
    unsigned threads = kit_threads() - 1;
    kit_open(&held);
    kit_join(thread);
    KIT_AWAIT(kit_threads() == threads);
    return threads;
}

TEST_QUEUES(host, every_thread_comes_from_the_factory_and_none_outlives_the_pool)
{
    kit_latch made = {0};
    unsigned threads = threads_at_rest();
    pool = POOL(.core_workers = 3, .queue = queue, .timers_on_shutdown = FILCH_TIMERS_CANCEL_ALL,
                .hooks = {.ctx = &made, .create_thread = create_counted});
    occupy(pool, &gate, 3);
    OK(filch_schedule(pool, return_code, NULL, FILCH_SEC(1000), NULL));
    EQ(kit_arrivals(&made), 4);
    EQ(kit_threads(), threads + 4);
    finish();
    KIT_AWAIT(kit_threads() == threads);
}

static pthread_key_t slow_exit;

static void exit_slowly(void *latch)
{
    kit_sleep(KIT_MOMENT);
    kit_arrive(latch);
}

static void arm_slow_exit(void *latch, unsigned index)
{
    (void)index;
    EQ(pthread_setspecific(slow_exit, latch), 0);
}

Test(host, destroy_joins_live_retired_and_dead_workers)
{
    EQ(pthread_key_create(&slow_exit, exit_slowly), 0);
    atomic_store(&threads_left, 100);
    pool = POOL(.core_workers = 2, .max_workers = 4, .keep_alive = 1,
                .hooks = {
                    .ctx = &ran, .worker_start = arm_slow_exit, .create_thread = rationed_thread});
    occupy(pool, &gate, 4);
    submit(1, end_thread, NULL);
    drain();
    finish();
    EQ(kit_arrivals(&ran), 100 - atomic_load(&threads_left));
}

static void ask_for_descriptor(void *arg)
{
    (void)arg;
    CHECK(fcntl(filch_interrupt_fd(), F_GETFD) == FD_CLOEXEC);
}

static void use_a_pool_roughly(void)
{
    pool = POOL(.core_workers = 2, .queue_capacity = 20);
    submit(10, ask_for_descriptor, NULL);
    submit(1, end_thread, NULL);
    drain();
    GIVES(FILCH_EINVAL, filch_execute(pool, NULL, NULL));
    filch_pool_shutdown_now(pool);
    GIVES(FILCH_ESHUTDOWN, filch_execute(pool, do_nothing, NULL));
    finish();
}

Test(host, no_signal_handler_is_installed)
{
    static struct sigaction before[NSIG], after[NSIG];
    for (int signal = 1; signal < NSIG; signal++)
        sigaction(signal, NULL, &before[signal]);
    use_a_pool_roughly();
    for (int signal = 1; signal < NSIG; signal++) {
        sigaction(signal, NULL, &after[signal]);
        CHECK(before[signal].sa_handler == after[signal].sa_handler);
    }
}

Test(host, nothing_is_printed)
{
    FILE *output = tmpfile();
    int real_stderr = dup(STDERR_FILENO);
    CHECK(output);
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(output), STDERR_FILENO);
    use_a_pool_roughly();
    fflush(NULL);
    dup2(real_stderr, STDERR_FILENO);
    EQ(lseek(fileno(output), 0, SEEK_END), 0);
    fclose(output);
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) != -1;
    return count;
}

Test(host, no_descriptor_is_left_open)
{
    int before = count_descriptors();
    use_a_pool_roughly();
    EQ(count_descriptors(), before);
}

static void ignore(int signal)
{
    (void)signal;
}

static void wait_through_signals(void *done)
{
    int64_t start = kit_now();
    OK(filch_sleep(FILCH_MS(10)));
    GIVES(FILCH_ETIMEDOUT, filch_pool_wait_idle(pool, FILCH_MS(10)));
    GIVES(FILCH_ETIMEDOUT, filch_pool_await_termination(pool, FILCH_MS(10)));
    GIVES(FILCH_EFULL, filch_offer(pool, do_nothing, NULL, FILCH_MS(10)));
    AT_LEAST(kit_now() - start, FILCH_MS(40));
    kit_arrive(done);
    /* Stays, so that no signal is sent to a thread that is gone. */
    kit_await(done, 2);
}

static void start_saturated(void)
{
    pool = POOL(.max_workers = 1, .queue = FILCH_QUEUE_HANDOFF);
    occupy(pool, &gate, 1);
}

Test(host, signals_cut_no_wait_short)
{
    EQ(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL), 0);
    start_saturated();
    pthread_t waiter = kit_spawn(wait_through_signals, &ran);
    for (int64_t since = kit_now(); !kit_arrivals(&ran); kit_pause(since, KIT_HERE))
        EQ(pthread_kill(waiter, SIGUSR1), 0);
    kit_arrive(&ran);
    kit_join(waiter);
    finish();
}

static void wait_with_cancel_pending(void *done)
{
    pthread_cancel(pthread_self());
    OK(filch_sleep(FILCH_MS(1)));
    GIVES(FILCH_ETIMEDOUT, filch_pool_wait_idle(pool, FILCH_MS(1)));
    GIVES(FILCH_EFULL, filch_offer(pool, do_nothing, NULL, FILCH_MS(1)));
    finish();
    kit_arrive(done);
}

Test(host, no_wait_is_a_cancellation_point)
{
    start_saturated();
    kit_join(kit_spawn(wait_with_cancel_pending, &ran));
    EQ(kit_arrivals(&ran), 1);
}

static int64_t clock_of(clockid_t clock)
{
    struct timespec time;
    EQ(clock_gettime(clock, &time), 0);
    return FILCH_SEC(time.tv_sec) + time.tv_nsec;
}

static clockid_t worker_clocks[4];

static void keep_clock(void *ctx, unsigned index)
{
    (void)ctx;
    EQ(pthread_getcpuclockid(pthread_self(), &worker_clocks[index]), 0);
}

static int64_t workers_cpu_time(void)
{
    int64_t sum = 0;
    for (size_t i = 0; i < KIT_LENGTH(worker_clocks); i++)
        sum += clock_of(worker_clocks[i]);
    return sum;
}

static bool workers_stand_still_for(int64_t time)
{
    int64_t before = workers_cpu_time();
    kit_sleep(time);
    return workers_cpu_time() == before;
}

TEST_QUEUES(host, idle_workers_use_no_cpu_at_all)
{
    pool = POOL(.core_workers = 4, .queue = queue, .hooks.worker_start = keep_clock);
    occupy(pool, &gate, 4);
    drain();
    KIT_AWAIT(workers_stand_still_for(kit_long() ? FILCH_SEC(5) : FILCH_MS(150)));
    finish();
}

static void expect_clean_exit(pid_t child)
{
    int status;
    AT_LEAST(child, 1);
    EQ(waitpid(child, &status, 0), child);
    EQ(status, 0);
}

/* Criterion's channel belongs to the parent, so the child answers by its exit status alone. */
static void fork_and_try_the_pool(void *done)
{
    pid_t child = fork();
    if (child == 0) {
        filch_pool_shutdown(pool);
        filch_status answers[] = {
            filch_execute(pool, do_nothing, NULL),
            filch_execute_many(pool, do_nothing, (void *[]){NULL}, 1, NULL),
            filch_offer(pool, do_nothing, NULL, FILCH_FOREVER),
            filch_submit(pool, return_code, NULL, NULL),
            filch_pool_resize(pool, 1, 1),
            filch_pool_set_keep_alive(pool, 1, false),
            filch_pool_set_capacity(pool, 1),
            filch_pool_set_reject(pool, FILCH_REJECT_ABORT),
            filch_pool_wait_idle(pool, FILCH_FOREVER),
            filch_pool_await_termination(pool, FILCH_FOREVER),
            filch_pool_destroy(pool),
        };
        for (size_t i = 0; i < KIT_LENGTH(answers); i++)
            if (answers[i] != FILCH_EFORKED)
                _exit((int)i + 1);
        _exit(filch_pool_shutdown_now(pool) + filch_pool_prestart(pool, 1) ? 100 : 0);
    }
    expect_clean_exit(child);
    kit_arrive(done);
}

TEST_QUEUES(host, the_child_of_a_thread_or_task_that_forks_is_refused_and_the_parent_goes_on)
{
    pool = POOL(.core_workers = 3, .queue = queue, .reject = FILCH_REJECT_BLOCK);
    occupy(pool, &gate, 1);
    submit(10, do_nothing, NULL);
    fork_and_try_the_pool(&ran);
    submit(1, fork_and_try_the_pool, &ran);
    kit_await(&ran, 2);
    finish();
}
