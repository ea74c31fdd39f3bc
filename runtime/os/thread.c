#include "os/thread.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    NAME_BYTES = 15,
    STACK_RESERVE = 64 * 1024
};

bool filch_thread_start(const struct thread_factory *factory, pthread_t *thread,
                        void *(*start)(void *), void *arg)
{
    /* A blocked fault kills the process past its handler, and profilers sample every thread. */
    static const int left_open[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t mask;
    sigset_t callers_mask;
    sigfillset(&mask);
    for (size_t i = 0; i < sizeof left_open / sizeof *left_open; i++)
        sigdelset(&mask, left_open[i]);

    pthread_attr_t attr;
    if (pthread_attr_init(&attr) != 0)
        return false;
    int error = factory->stack_size ? pthread_attr_setstacksize(&attr, factory->stack_size) : 0;
    if (!error) {
        /* Inherited, so that it holds even if the factory uses attributes of its own. */
        pthread_sigmask(SIG_SETMASK, &mask, &callers_mask);
        error = factory->create ? factory->create(factory->ctx, thread, &attr, start, arg)
                                : pthread_create(thread, &attr, start, arg);
        pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
    }
    pthread_attr_destroy(&attr);
    return !error;
}

void filch_thread_join(pthread_t thread)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

bool filch_thread_try_join(pthread_t thread)
{
    return pthread_tryjoin_np(thread, NULL) == 0;
}

void filch_thread_detach(pthread_t thread)
{
    pthread_detach(thread);
}

void filch_mutex_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
}

void filch_thread_name(const char *prefix, const char *suffix)
{
    size_t length = strnlen(prefix, NAME_BYTES - 1 - strlen(suffix));
    while (length > 0 && (prefix[length] & 0xc0) == 0x80)
        length--; /* not in the middle of a UTF-8 character */
    char name[NAME_BYTES + 1];
    snprintf(name, sizeof name, "%.*s-%s", (int)length, prefix, suffix);
    prctl(PR_SET_NAME, name);
}

void filch_thread_wake_punctually(void)
{
    static _Thread_local bool punctual;
    if (!punctual)
        prctl(PR_SET_TIMERSLACK, 1UL);
    punctual = true;
}

/* A quarter of the stack is kept for the innermost task. 0 if the bounds cannot be had now. */
static uintptr_t find_stack_floor(void)
{
    pthread_attr_t attr;
    if (pthread_getattr_np(pthread_self(), &attr) != 0)
        return 0;
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attr, &lowest, &size);
    pthread_attr_destroy(&attr);

    /* Thread-local storage takes some of the size, and under a sanitizer much of it. */
    size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    size_t reserve = size / 4 > STACK_RESERVE ? size / 4 : STACK_RESERVE;
    return (uintptr_t)lowest + (reserve < left / 2 ? reserve : left / 2);
}

bool filch_thread_stack_is_low(void)
{
    static _Thread_local uintptr_t floor;
    if (!floor)
        floor = find_stack_floor();
    return (uintptr_t)__builtin_frame_address(0) < floor;
}
