/* The linker's --wrap sends the library's system calls and steals through here. */
#include "counts/meter.h"
#include "sched/take.h"

#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/types.h>

#define COUNT_CALLS(event, type, name, parameters, arguments)                                      \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        meter_add(event, 1);                                                                       \
        return __real_##name arguments;                                                            \
    }

COUNT_CALLS(METER_YIELDS, int, sched_yield, (void), ())
/* Meson asks for 64-bit file offsets, under which glibc gives mmap() this name. */
COUNT_CALLS(METER_MAPPINGS, void *, mmap64,
            (void *start, size_t bytes, int protection, int flags, int fd, off_t offset),
            (start, bytes, protection, flags, fd, offset))
COUNT_CALLS(METER_MAPPINGS, int, munmap, (void *start, size_t bytes), (start, bytes))
COUNT_CALLS(METER_MAPPINGS, int, madvise, (void *start, size_t bytes, int advice),
            (start, bytes, advice))
COUNT_CALLS(METER_STEAL_ATTEMPTS, enum found, filch_sched_steal,
            (struct sched * sched, struct worker_queues *worker, enum level level, bool patient,
             struct task *task),
            (sched, worker, level, patient, task))
COUNT_CALLS(METER_STEAL_ATTEMPTS, struct fork *, filch_sched_steal_back,
            (struct context * context, struct fork *awaited), (context, awaited))

struct fork *__real_filch_sched_steal_fork(struct sched *sched, struct context *context,
                                           enum level level);
struct fork *__wrap_filch_sched_steal_fork(struct sched *sched, struct context *context,
                                           enum level level)
{
    /* In a pool that has never forked, it returns without looking at anyone. */
    meter_add(METER_STEAL_ATTEMPTS, atomic_load(&sched->has_forks));
    return __real_filch_sched_steal_fork(sched, context, level);
}

long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...)
{
    /* Like syscall() itself, it passes on six words however many the caller gave. */
    long word[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(list, long);
    va_end(list);

    meter_add(METER_FUTEX, number == SYS_futex);
    meter_add(METER_MEMBARRIER, number == SYS_membarrier);
    meter_add(METER_YIELDS, number == SYS_nanosleep);
    return __real_syscall(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}
