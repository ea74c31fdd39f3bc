/* Preloaded, it answers as a kernel with 8,192 possible CPUs, and allows 1,500 more than are real.
 */
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    POSSIBLE = 8192,
    INVENTED = 1500
};

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set)
{
    if (size < CPU_ALLOC_SIZE(POSSIBLE)) {
        errno = EINVAL;
        return -1;
    }
    CPU_ZERO_S(size, set);
    if (syscall(SYS_sched_getaffinity, pid, size, set) < 0)
        return -1;
    for (int cpu = POSSIBLE - INVENTED; cpu < POSSIBLE; cpu++)
        CPU_SET_S(cpu, size, set);
    return 0;
}
