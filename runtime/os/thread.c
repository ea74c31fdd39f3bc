#include "os/thread.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    NAME_BYTES = 15,
    STACK_RESERVE = 64 * 1024,
    /* Our own frames, the C library's below them, and the dynamic linker's. */
    SMALLEST_STACK = 64 * 1024
};

/* ---- Starting ---- */

/* glibc takes the program's thread-locals out of each stack. */
static size_t smallest_stack = SMALLEST_STACK;

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            smallest_stack += object->dlpi_phdr[i].p_memsz;
    return 0;
}

__attribute__((constructor(101))) static void find_smallest_stack(void)
{
    dl_iterate_phdr(add_thread_locals, NULL);
}

struct newborn {
    void *(*start)(void *);
    void *arg;
    struct scheduling wanted, inherited;
    thread_create_fn *factory;
    unsigned factory_sets;
};

/* Or a thread would undo what the factory has given both it and the thread that started it. */
static _Thread_local struct {
    thread_create_fn *factory;
    unsigned sets;
} maker;

static void *adopt_and_start(void *arg)
{
    struct newborn self = *(struct newborn *)arg;
    free(arg);
    maker.factory = self.factory;
    maker.sets = filch_scheduling_adopt(&self.wanted, &self.inherited, self.factory_sets);
    return self.start(self.arg);
}

static bool create(const struct thread_factory *factory, pthread_t *thread, void *(*start)(void *),
                   void *arg)
{
    pthread_attr_t attr;
    if (pthread_attr_init(&attr) != 0)
        return false;
    size_t size = factory->stack_size > smallest_stack ? factory->stack_size : smallest_stack;
    int error = factory->stack_size ? pthread_attr_setstacksize(&attr, size) : 0;
    if (!error)
        error = factory->create ? factory->create(factory->ctx, thread, &attr, start, arg)
                                : pthread_create(thread, &attr, start, arg);
    pthread_attr_destroy(&attr);
    return !error;
}

bool filch_thread_start(const struct thread_factory *factory, pthread_t *thread,
                        void *(*start)(void *), void *arg)
{
    const struct traits *wanted = factory->traits;
    if (!wanted)
        return create(factory, thread, start, arg);

    struct traits own;
    filch_traits_read(&own);
    struct newborn *newborn = NULL;
    if (factory->create || !filch_scheduling_is_same(&own.scheduling, &wanted->scheduling)) {
        if (!(newborn = malloc(sizeof *newborn)))
            return false;
        *newborn =
            (struct newborn){start,
                             arg,
                             wanted->scheduling,
                             own.scheduling,
                             factory->create,
                             factory->create && maker.factory == factory->create ? maker.sets : 0};
    }
    filch_traits_lend(wanted, &own);
    bool has_started =
        create(factory, thread, newborn ? adopt_and_start : start, newborn ? newborn : arg);
    filch_traits_take_back(wanted, &own);
    if (!has_started)
        free(newborn);
    return has_started;
}

/* ---- Other threads ---- */

void filch_thread_join(pthread_t thread)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

bool filch_thread_try_join(pthread_t thread)
{
    int cancel_state; /* musl's is a cancellation point */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool has_joined = pthread_tryjoin_np(thread, NULL) == 0;
    pthread_setcancelstate(cancel_state, NULL);
    return has_joined;
}

void filch_thread_detach(pthread_t thread)
{
    pthread_detach(thread);
}

void filch_mutex_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
}

/* ---- The calling thread ---- */

void filch_thread_name(const char *prefix, const char *suffix)
{
    size_t length = strnlen(prefix, NAME_BYTES - 1 - strlen(suffix));
    while (length > 0 && (prefix[length] & 0xc0) == 0x80)
        length--; /* not in the middle of a UTF-8 character */
    char name[NAME_BYTES + 1];
    snprintf(name, sizeof name, "%.*s-%s", (int)length, prefix, suffix);
    prctl(PR_SET_NAME, name, 0L, 0L, 0L);
}

/* The end of its stack, which is kept for the innermost task. */
static _Thread_local struct {
    uintptr_t top;
    size_t bytes;
} reserve;

/* A quarter of the stack. It stays empty if the bounds cannot be had now. */
static void find_reserve(void)
{
    pthread_attr_t attr;
    if (pthread_getattr_np(pthread_self(), &attr) != 0)
        return;
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attr, &lowest, &size);
    pthread_attr_destroy(&attr);

    /* Thread-local storage takes some of the size, and under a sanitizer much of it. */
    size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    left = left < size ? left : size; /* on a coroutine's stack */
    size_t bytes = size / 4 > STACK_RESERVE ? size / 4 : STACK_RESERVE;
    reserve.bytes = bytes < left / 2 ? bytes : left / 2;
    reserve.top = (uintptr_t)lowest + reserve.bytes;
}

bool filch_thread_stack_is_low(void)
{
    if (!reserve.top)
        find_reserve();
    return stack_is_below(reserve.top, reserve.bytes);
}
