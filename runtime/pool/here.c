#include "pool/worker.h"

_Thread_local struct here filch_here;

filch_pool *filch_current_pool(void)
{
    return filch_here.worker ? filch_here.worker->pool : NULL;
}

int filch_worker_index(void)
{
    return filch_here.worker ? (int)filch_here.worker->index : -1;
}

bool filch_is_inside(const void *pool_or_group)
{
    for (struct frame *frame = filch_here.frame; frame; frame = frame_below(frame))
        if (frame->pool == pool_or_group || frame->group == pool_or_group)
            return true;
    return false;
}
