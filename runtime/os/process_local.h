/*
 * Variables of the whole process, which start as zero. In filch-sim each simulation is a process of
 * its own, so every use of one that threads write goes through PROCESS_LOCAL.
 */
#ifndef FILCH_OS_PROCESS_LOCAL_H
#define FILCH_OS_PROCESS_LOCAL_H

#include <stdbool.h>
#include <stddef.h>

#ifdef FILCH_SIM
#define IS_SIM_BUILD true
void *filch_sim_local(void *variable, size_t bytes);
#define PROCESS_LOCAL(variable)                                                                    \
    (*(__typeof__(variable) *)filch_sim_local(&(variable), sizeof(variable)))
#else
#define IS_SIM_BUILD false
#define PROCESS_LOCAL(variable) (variable)
#endif

#endif
