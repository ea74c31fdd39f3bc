/* The CPUs that this thread may run on. */
#ifndef BENCH_CPUS_H
#define BENCH_CPUS_H

#include <sched.h>

/* One cpu_set_t holds 1,024 CPUs, and a kernel that may have more refuses it. Use the _S macros. */
struct cpus {
    cpu_set_t set[32];
};

/* Returns how many they are, or 0 if the mask cannot be read. */
static inline int read_allowed_cpus(struct cpus *cpus)
{
    if (sched_getaffinity(0, sizeof cpus->set, cpus->set) != 0)
        return 0;
    return CPU_COUNT_S(sizeof cpus->set, cpus->set);
}

#endif
