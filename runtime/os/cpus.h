/* How many CPUs this process can keep busy. */
#ifndef FILCH_OS_CPUS_H
#define FILCH_OS_CPUS_H

#include "os/traits.h"

/* That thread's affinity mask, capped by the cgroup quota. At least 1. Reads files. */
unsigned filch_cpus_available_to(const struct traits *thread);

/* The same, with /proc and the cgroup mounts looked up below the folder `root`. */
unsigned filch_cpus_available_under(const char *root, const struct traits *thread);

/* The tightest quota of this process's cgroups and their visible ancestors, in CPUs, rounded up.
 * UINT_MAX if there is none, or none can be read. */
unsigned filch_cpus_quota_under(const char *root);

#endif
