/* The thief's side of fork/join. */
#include "atomics/annotate.h"
#include "base/parking_lot.h"
#include "base/spin.h"
#include "sched/sched.h"

static struct fork *steal_from(struct seat *victim, struct seat *seat, struct fork *awaited)
{
    struct forks *forks = LOAD(victim->forks, acquire); /* [seat-forks] */
    if (!forks || forks_are_empty(forks))
        return NULL;

    forks_ask(forks);
    struct fork *fork = forks_steal(forks, seat, awaited);
    if (fork)
        seat_count(seat, STEALS);
    return fork;
}

struct fork *filch_sched_steal_fork(struct sched *sched, struct seat *seat)
{
    if (!LOAD(sched->has_forks, relaxed))
        return NULL;
    /* From its own place onwards, so that thieves spread out. */
    unsigned seats = table_extent(&sched->seats);
    struct fork *fork = NULL;
    for (unsigned left = seats, i = seat->number; left > 0 && !fork; left--) {
        i = i + 1 < seats ? i + 1 : 0;
        fork = steal_from(table_get(&sched->seats, i), seat, NULL);
    }
    return fork;
}

struct fork *filch_sched_steal_back(struct seat *seat, struct fork *awaited)
{
    struct seat *thief = fork_thief(awaited);
    return thief ? steal_from(thief, seat, awaited) : NULL;
}

void filch_sched_run_fork(struct fork *fork)
{
    annotate_acquire(fork);
    fork->task.run(fork->task.arg);
    annotate_release(fork);
    if (fork_finish(fork))
        filch_wake_all(fork);
}
