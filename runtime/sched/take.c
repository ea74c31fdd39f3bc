/*
 * Which task of one level a worker runs next.
 *
 * Its batch comes first, then its deque, newest first. Every `pace` tasks comes a tick, at which it
 * serves the FIFO and the lanes although it has work of its own. About once a millisecond a tick
 * also starts its oldest own task, and looks at one other worker, which may be blocked. That goes
 * by time because doing it by count would run a tree of tasks breadth first.
 *
 * A worker claims or steals only while its batch is empty. Otherwise a later task could start, and
 * block on an earlier one held behind it.
 */
#include "sched/take.h"

#include "base/minmax.h"
#include "base/rcu.h"
#include "os/clock.h"

/* Long enough to make a claim cheap, short enough to keep long tasks out of batches. */
#define PACE_TIME (50 * MICROSECOND)
#define AGEING_TIME MILLISECOND

enum {
    LONG_DEQUE = 64 /* deeper than a tree of tasks gets: its owner is spawning in a loop */
};

/* A worker that is looking for a task of one level. */
struct taker {
    struct sched *sched;
    struct worker_queues *worker;
    struct own_queues *own;
    enum level level;
};

/* The first of count tasks in the worker's batch is for the caller, the rest for anyone. */
static enum found deal(struct own_queues *own, unsigned count, struct task *task)
{
    if (count == 0)
        return FOUND_NOTHING;
    *task = slot_read(&own->batch.slot[0]);
    if (count == 1)
        return FOUND_TASK;
    batch_publish(&own->batch, 1, count);
    /* Another core wrote these records. Fetching them together costs little more than one. */
    for (unsigned i = 1; task->run == filch_run_job && i < count; i++) {
        uintptr_t record = (uintptr_t)slot_read(&own->batch.slot[i]).arg;
        __builtin_prefetch((void *)record, 1);
        __builtin_prefetch((void *)(record + 2 * CK_MD_CACHELINE), 1);
    }
    return FOUND_BATCH;
}

/* Whether the FIFO may have a task. */
static NOINLINE bool look_at_fifo(struct fifo *fifo, struct worker_queues *worker,
                                  struct own_queues *own)
{
    distance_before_look(&own->from_fifo);
    own->fifo_seen = fifo_backlog(fifo, &worker->context.hazards, DISTANCE_BACKLOG);
    distance_saw(&own->from_fifo, own->fifo_seen);
    return own->fifo_seen > 0;
}

static ALWAYS_INLINE bool take_from_fifo(const struct taker *taker, struct task *task)
{
    struct queue_set *queues = &taker->sched->queues;
    struct shared_queue *shared = &queues->at[taker->level];
    struct worker_queues *worker = taker->worker;
    struct own_queues *own = taker->own;
    if (UNLIKELY(queues_have_listed(queues, SPILLED + taker->level)) &&
        filch_queues_take_listed(queues, SPILLED + taker->level, task))
        return true;
    if (UNLIKELY(front_is_in_use(&shared->front)) && front_take(&shared->front, task))
        return true;
    if (own->fifo_seen == 0 && !look_at_fifo(&shared->fifo, worker, own))
        return false;
    enum take take;
    while (UNLIKELY((take = fifo_take(&shared->fifo, &worker->context.hazards, task,
                                      diversion_lets_pass, &shared->front.diversion)) == TAKE_LOST))
        distance_lost(&own->from_fifo);
    own->fifo_seen = take == TAKE_GOT ? own->fifo_seen - 1 : 0;
    return take == TAKE_GOT;
}

static enum found claim_from_lanes(const struct taker *taker, unsigned most, struct task *task)
{
    struct worker_queues *worker = taker->worker;
    struct own_queues *own = taker->own;
    distance_before_look(&own->from_lanes);
    struct table *roster = &taker->sched->contexts.rosters[EXTERNALS];
    unsigned lanes = table_extent(roster);
    for (unsigned left = lanes; left > 0; left--) {
        worker->next_lane = worker->next_lane + 1 < lanes ? worker->next_lane + 1 : 0;
        struct context *owner = table_get(roster, worker->next_lane);
        struct inbox *inbox = context_inbox(owner, taker->level);
        if (!inbox)
            continue;
        if (front_take(&inbox->front, task))
            return FOUND_TASK;
        if (lane_is_empty(&inbox->lane))
            continue;
        filch_rcu_enter();
        unsigned count = lane_claim(&inbox->lane, own->batch.slot, most, diversion_lets_pass,
                                    &inbox->front.diversion);
        filch_rcu_leave();
        /* A lane that was emptied under our eyes is in busy hands too. */
        distance_saw(&own->from_lanes, count == most ? DISTANCE_BACKLOG : count > 0 ? count : 2);
        if (count > 0)
            return deal(own, count, task);
    }
    distance_saw(&own->from_lanes, 0);
    return FOUND_NOTHING;
}

static unsigned steal_from_deque(struct own_queues *own, struct deque *deque, unsigned most)
{
    unsigned count = 0;
    struct task task;
    if (deque == &own->deque)
        bias_open(&deque->bias);
    filch_rcu_enter();
    for (int tries = 2; count < most && tries > 0;) { /* the first may only revoke its bias */
        enum take take = deque_steal(deque, &task, NULL, NULL);
        if (take == TAKE_GOT)
            slot_write(&own->batch.slot[count++], task);
        else
            tries = take == TAKE_LOST ? tries - 1 : 0;
    }
    filch_rcu_leave();
    return count;
}

/* Its owner is most likely about to run a lone task, and taking it would only move the work. */
static bool is_left_to_owner(const struct taker *taker, struct worker_queues *victim)
{
    struct own_queues *own = taker->own, *theirs = &victim->at[taker->level];
    int64_t name = LOAD(theirs->deque.top, relaxed) << 16 | victim->sleeper.id;
    if (own->lone_task == name)
        return false;
    if (!own->lone_task || (uint16_t)own->lone_task == victim->sleeper.id)
        own->lone_task = name;
    return true;
}

static enum found steal_from(const struct taker *taker, struct worker_queues *victim, bool patient,
                             struct task *task)
{
    struct worker_queues *worker = taker->worker;
    struct own_queues *own = taker->own, *theirs = &victim->at[taker->level];
    if (victim == worker)
        return FOUND_NOTHING;
    unsigned count = batch_steal(&theirs->batch, own->batch.slot, worker->pace);
    int64_t size = count > 0 ? 0 : deque_size(&theirs->deque);
    if (size > 1 || (size == 1 && !(patient && is_left_to_owner(taker, victim)))) {
        int64_t most = size > LONG_DEQUE ? min_of(size / 2, worker->pace) : 1;
        count = steal_from_deque(own, &theirs->deque, (unsigned)most);
    } else if (size <= 0 && (uint16_t)own->lone_task == victim->sleeper.id) {
        own->lone_task = 0;
    }
    if (count > 0)
        counter_add(&worker->context.counters, STEALS, count);
    return deal(own, count, task);
}

static struct worker_queues *next_victim(struct table *roster, struct worker_queues *worker,
                                         unsigned count)
{
    worker->next_victim = worker->next_victim + 1 < count ? worker->next_victim + 1 : 0;
    return ((struct context *)table_get(roster, worker->next_victim))->worker;
}

enum found filch_sched_steal(struct sched *sched, struct worker_queues *worker, enum level level,
                             bool patient, struct task *task)
{
    const struct taker *taker = &(struct taker){sched, worker, &worker->at[level], level};
    struct table *roster = &sched->contexts.rosters[WORKERS];
    unsigned count = sched->queues.steals ? table_extent(roster) : 0;
    enum found found = FOUND_NOTHING;
    for (unsigned left = count; left > 0 && !found; left--)
        found = steal_from(taker, next_victim(roster, worker, count), patient, task);
    return found;
}

int64_t filch_worker_tick(struct worker_queues *worker)
{
    int64_t now = filch_clock_now();
    int64_t took = now - worker->ticked_at;
    if (worker->ticked_at && took < PACE_TIME / 2 && worker->pace < BATCH_SLOTS)
        worker->pace *= 2;
    for (; worker->ticked_at && took > 2 * PACE_TIME && worker->pace > 1; took /= 2)
        worker->pace /= 2;
    worker->ticked_at = now;
    /* The tick's own task makes one more, and at most BATCH_SLOTS may start between two ticks. */
    worker->until_tick = (int)min_of(worker->pace, BATCH_SLOTS - 1);
    worker->own->from_fifo.losses /= 2;
    return now;
}

/* Each tick serves one source, and they take turns to come first, so that none starves another. */
static NOINLINE enum found take_at_tick(const struct taker *taker, struct task *task)
{
    struct worker_queues *worker = taker->worker;
    struct own_queues *own = taker->own;
    int64_t now = worker->ticked_at;
    enum found found = FOUND_NOTHING;
    bool may_claim = batch_is_empty(&own->batch);
    bool fifo_first = ++own->ticks % 2;
    if (may_claim && own->ticks % 3 == 0 && now - own->aged_at >= AGEING_TIME / 2) {
        struct table *roster = &taker->sched->contexts.rosters[WORKERS];
        own->aged_at = now;
        if (++own->ageings % 2 && deque_size(&own->deque) > 1)
            found = deal(own, steal_from_deque(own, &own->deque, 1), task);
        else
            found =
                steal_from(taker, next_victim(roster, worker, table_extent(roster)), false, task);
    }
    if (!found && fifo_first && take_from_fifo(taker, task))
        found = FOUND_TASK;
    /* Half a pace, which leaves the other half to the deque. */
    unsigned most = deque_size(&own->deque) > 0 ? (worker->pace + 1) / 2 : worker->pace;
    if (!found && may_claim)
        found = claim_from_lanes(taker, most, task);
    if (!found && !fifo_first && take_from_fifo(taker, task))
        found = FOUND_TASK;
    return found;
}

enum found filch_sched_take_at(struct sched *sched, struct worker_queues *worker, enum level level,
                               bool is_tick, struct task *task)
{
    struct own_queues *own = &worker->at[level];
    const struct taker *taker = &(struct taker){sched, worker, own, level};
    bool steals = sched->queues.steals;
    enum found found = UNLIKELY(is_tick) && steals ? take_at_tick(taker, task) : FOUND_NOTHING;
    if (found)
        return found;
    if ((steals && own_queues_take(own, task)) || take_from_fifo(taker, task))
        return FOUND_TASK;
    return steals && batch_is_empty(&own->batch) ? claim_from_lanes(taker, worker->pace, task)
                                                 : FOUND_NOTHING;
}

static bool has_work(struct sched *sched, struct context *context, unsigned levels, bool has_forks)
{
    struct queue_set *queues = &sched->queues;
    if (context->is_shared)
        return true;
    LEVELS_EACH(level, levels)
        if (queues_have_listed(queues, SPILLED + level) ||
            !fifo_is_empty(&queues->at[level].fifo, &context->hazards) ||
            front_is_in_use(&queues->at[level].front))
            return true;
    if (!queues->steals && !has_forks)
        return false;

    CONTEXTS_EACH(other, &sched->contexts, EVERYONE) {
        struct forks *forks = has_forks ? LOAD(other->forks, acquire) : NULL; /* [context-forks] */
        if (context_has_tasks(other, levels) || (forks && !forks_are_empty(forks)))
            return true;
    }
    return false;
}

bool filch_sched_has_work(struct sched *sched, struct context *context)
{
    return has_work(sched, context, queues_levels(&sched->queues), LOAD(sched->has_forks, relaxed));
}

bool filch_sched_has_tasks_at(struct sched *sched, struct context *context, enum level level)
{
    return has_work(sched, context, LEVEL_BIT(level), false);
}
