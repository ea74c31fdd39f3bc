/* Apart from machine.c, since the pool's internal names clash with the model's. */
#include "pool/here.h"
#include "programs/machine.h"

bool machine_runs_at(int64_t priority)
{
    return filch_here.level == level_of((filch_priority)priority, LEVEL_NORMAL);
}
