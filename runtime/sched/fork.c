/* Each thread's forks, and the thief's side of fork/join. */
#include "sched/take.h"

struct forks *filch_sched_forks(struct sched *sched, struct context *context)
{
    struct forks *forks = LOAD(context->forks, relaxed); /* our own writing */
    if (forks || !(forks = (struct forks *)filch_pages_map(sizeof *forks)))
        return forks;
    forks_init(forks);
    STORE(context->forks, forks, release); /* [context-forks] with the thieves */
    /* Relaxed: the sleep handshake orders it, like the fork itself. */
    STORE(sched->has_forks, true, relaxed);
    return forks;
}

static struct fork *steal_from(struct context *victim, struct context *thief, struct fork *awaited)
{
    struct forks *forks = LOAD(victim->forks, acquire); /* [context-forks] */
    if (!forks || forks_are_empty(forks))
        return NULL;
    forks_ask(forks);
    struct fork *fork = forks_steal(forks, thief, awaited);
    if (fork)
        counter_add(&thief->counters, STEALS, 1);
    return fork;
}

struct fork *filch_sched_steal_fork(struct sched *sched, struct context *context, enum level level)
{
    if (!LOAD(sched->has_forks, relaxed))
        return NULL;
    /* From a place of its own onwards, so that thieves spread out. */
    struct table *roster = &sched->contexts.rosters[EVERYONE];
    unsigned count = table_extent(roster);
    struct fork *fork = NULL;
    for (unsigned left = count, i = context->worker->sleeper.id; left > 0 && !fork; left--) {
        i = i + 1 < count ? i + 1 : 0;
        struct context *victim = table_get(roster, i);
        if (level == ANY_LEVEL || LOAD(victim->fork_level, relaxed) == level)
            fork = steal_from(victim, context, NULL);
    }
    return fork;
}

struct fork *filch_sched_steal_back(struct context *context, struct fork *awaited)
{
    struct context *victim = fork_thief(awaited);
    return victim ? steal_from(victim, context, awaited) : NULL;
}
