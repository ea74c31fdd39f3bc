/* What the generated wrapper of each public call does around it; see wrap_calls.py. */
#ifndef FILCH_SIM_CALLS_H
#define FILCH_SIM_CALLS_H

#include "filch.h"

void filch_sim_call_begins(void);
void filch_sim_call_ends(void);

/* NULL for one that was made across the boundary of a simulation, whose threads we cannot wake. */
filch_pool *filch_sim_own_pool(filch_pool *pool);
filch_group *filch_sim_own_group(filch_group *group);
/* NULL if any of them was. */
filch_pool *const *filch_sim_own_pools(filch_pool *const *pools, size_t count);

#endif
