#include "probe.h"

int probe_call(void *probe, void **value)
{
    static atomic_uint starts;
    struct probe *self = probe;
    EQ(CLEANUPS(self), 0);
    self->started_at = kit_now();
    self->order = atomic_fetch_add_explicit(&starts, 1, memory_order_relaxed) + 1;
    self->thread = pthread_self();
    kit_arrive(&self->started);
    if (self->until_interrupted)
        EQ(filch_sleep(KIT_PATIENCE), FILCH_EINTR);
    if (self->gate)
        kit_pass(self->gate);
    self->interrupted = filch_interrupted();
    *value = self;
    kit_arrive(&self->returned);
    return self->error;
}

void probe_cleanup(void *probe)
{
    struct probe *self = probe;
    EQ(kit_arrivals(&self->returned), RUNS(self));
    EQ(CLEANUPS(self), 0);
    kit_arrive(&self->cleaned);
}

/* Relaxed, so that it lends the code under test no ordering. */
void crowd_enter(struct crowd *crowd)
{
    unsigned inside = atomic_fetch_add_explicit(&crowd->inside, 1, memory_order_relaxed) + 1;
    unsigned most = atomic_load_explicit(&crowd->most, memory_order_relaxed);
    while (most < inside &&
           !atomic_compare_exchange_weak_explicit(&crowd->most, &most, inside, memory_order_relaxed,
                                                  memory_order_relaxed))
        continue;
}

void crowd_leave(struct crowd *crowd)
{
    atomic_fetch_sub_explicit(&crowd->inside, 1, memory_order_relaxed);
}
