/* Checking a configuration, its defaults, and changing it in a live pool. */
#ifndef FILCH_POOL_CONFIG_H
#define FILCH_POOL_CONFIG_H

#include "filch.h"

/* Replaces each default of a valid configuration. */
void filch_config_resolve(filch_config *config, unsigned cpus);

#endif
