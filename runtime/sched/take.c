/*
 * Which task a worker runs next.
 *
 * Its batch comes first, then its deque, newest first. Every `pace` tasks comes a tick, at which it
 * serves the FIFO and the lanes although it has work of its own. About once a millisecond a tick
 * also starts its oldest own task, and looks at one other worker, which may be blocked. That goes
 * by time because doing it by count would run a tree of tasks breadth first.
 *
 * A worker claims or steals only while its batch is empty. Otherwise a later task could start, and
 * block on an earlier one held behind it.
 */
#include "base/rcu.h"
#include "base/spin.h"
#include "sched/sched.h"

/* Long enough to make a claim cheap, short enough to keep long tasks out of batches. */
#define PACE_TIME (50 * MICROSECOND)
#define AGEING_TIME MILLISECOND

enum {
    LONG_DEQUE = 64,       /* deeper than a tree of tasks gets: its owner is spawning in a loop */
    CONTENTION_PAUSE = 16, /* spin hints, doubled for each loss */
    MOST_CONTENTION = 5,
};

/* The first of count tasks in the runner's batch is for the caller, the rest for anyone. */
static enum found deal(struct runner *runner, unsigned count, struct task *task)
{
    if (count == 0)
        return FOUND_NOTHING;
    *task = slot_read(&runner->batch.slot[0]);
    if (count == 1)
        return FOUND_TASK;
    batch_publish(&runner->batch, 1, count);
    /* Another core wrote these records. Fetching them together costs little more than one. */
    for (unsigned i = 1; task->run == runner->run_parcel && i < count; i++) {
        uintptr_t record = (uintptr_t)slot_read(&runner->batch.slot[i]).arg;
        __builtin_prefetch((void *)record, 1);
        __builtin_prefetch((void *)(record + 2 * CK_MD_CACHELINE), 1);
    }
    return FOUND_BATCH;
}

/*
 * Workers that take turns at the FIFO's head pass its cache line back and forth, which costs more
 * than a short task. The loser stands back, and the winner runs many tasks with the line to itself.
 */
static NOINLINE void stand_back(struct runner *runner)
{
    runner->contention += runner->contention < MOST_CONTENTION;
    spin_hints(CONTENTION_PAUSE << runner->contention);
}

/* Whether the FIFO may have a task. */
static NOINLINE bool look_at_fifo(struct sched *sched, struct runner *runner)
{
    stream_before_look(&runner->from_fifo);
    runner->fifo_seen = fifo_backlog(&sched->fifo, &runner->seat.hazards, STREAM_BACKLOG);
    stream_saw(&runner->from_fifo, runner->fifo_seen);
    return runner->fifo_seen > 0;
}

static ALWAYS_INLINE bool take_from_fifo(struct sched *sched, struct runner *runner,
                                         struct task *task)
{
    if (UNLIKELY(LOAD(sched->spilled, relaxed)) && filch_sched_take_spilled(sched, task))
        return true;
    if (runner->fifo_seen == 0 && !look_at_fifo(sched, runner))
        return false;
    enum take take;
    while (UNLIKELY((take = fifo_take(&sched->fifo, &runner->seat.hazards, task, NULL, NULL)) ==
                    TAKE_LOST))
        stand_back(runner);
    runner->fifo_seen = take == TAKE_GOT ? runner->fifo_seen - 1 : 0;
    return take == TAKE_GOT;
}

static enum found claim_from_lanes(struct sched *sched, struct runner *runner, unsigned most,
                                   struct task *task)
{
    stream_before_look(&runner->from_lanes);
    unsigned lanes = table_extent(&sched->lanes);
    for (unsigned left = lanes; left > 0; left--) {
        runner->next_lane = runner->next_lane + 1 < lanes ? runner->next_lane + 1 : 0;
        struct lane *lane = &((struct seat *)table_get(&sched->lanes, runner->next_lane))->lane;
        if (lane_is_empty(lane))
            continue;
        filch_rcu_enter();
        unsigned count = lane_claim(lane, runner->batch.slot, most, NULL, NULL);
        filch_rcu_leave();
        /* A lane that was emptied under our eyes is in busy hands too. */
        stream_saw(&runner->from_lanes, count == most ? STREAM_BACKLOG : count > 0 ? count : 2);
        if (count > 0)
            return deal(runner, count, task);
    }
    stream_saw(&runner->from_lanes, 0);
    return FOUND_NOTHING;
}

static unsigned steal_from_deque(struct runner *runner, struct deque *deque, unsigned most)
{
    unsigned count = 0;
    struct task task;
    if (deque == &runner->deque)
        bias_open(&deque->bias);
    filch_rcu_enter();
    for (int tries = 2; count < most && tries > 0;) { /* the first may only revoke its bias */
        enum take take = deque_steal(deque, &task, NULL, NULL);
        if (take == TAKE_GOT)
            slot_write(&runner->batch.slot[count++], task);
        else
            tries = take == TAKE_LOST ? tries - 1 : 0;
    }
    filch_rcu_leave();
    return count;
}

/* Its owner is most likely about to run a lone task, and taking it would only move the work. */
static bool is_left_to_owner(struct runner *runner, struct runner *victim)
{
    int64_t name = LOAD(victim->deque.top, relaxed) << 16 | victim->sleeper.id;
    if (runner->lone_task == name)
        return false;
    if (!runner->lone_task || (uint16_t)runner->lone_task == victim->sleeper.id)
        runner->lone_task = name;
    return true;
}

static enum found steal_from(struct runner *runner, struct runner *victim, bool patient,
                             struct task *task)
{
    if (!victim || victim == runner)
        return FOUND_NOTHING;
    unsigned count = batch_steal(&victim->batch, runner->batch.slot, runner->pace);
    int64_t size = count > 0 ? 0 : deque_size(&victim->deque);
    if (size > 1 || (size == 1 && !(patient && is_left_to_owner(runner, victim)))) {
        int64_t most = size > LONG_DEQUE ? time_min(size / 2, runner->pace) : 1;
        count = steal_from_deque(runner, &victim->deque, (unsigned)most);
    } else if (size <= 0 && (uint16_t)runner->lone_task == victim->sleeper.id) {
        runner->lone_task = 0;
    }
    if (count > 0)
        tally_add(&runner->seat.tally, STEALS, count);
    return deal(runner, count, task);
}

static struct runner *next_victim(struct sched *sched, struct runner *runner, unsigned runners)
{
    runner->next_victim = runner->next_victim + 1 < runners ? runner->next_victim + 1 : 0;
    return table_get(&sched->runners, runner->next_victim);
}

enum found filch_sched_steal(struct sched *sched, struct runner *runner, bool patient,
                             struct task *task)
{
    unsigned runners = sched->stealing ? table_extent(&sched->runners) : 0;
    enum found found = FOUND_NOTHING;
    for (unsigned left = runners; left > 0 && !found; left--)
        found = steal_from(runner, next_victim(sched, runner, runners), patient, task);
    return found;
}

static void adjust_pace(struct runner *runner, int64_t now)
{
    int64_t took = now - runner->ticked_at;
    if (runner->ticked_at && took < PACE_TIME / 2 && runner->pace < BATCH_SLOTS)
        runner->pace *= 2;
    for (; runner->ticked_at && took > 2 * PACE_TIME && runner->pace > 1; took /= 2)
        runner->pace /= 2;
    runner->ticked_at = now;
    /* The tick's own task makes one more, and at most BATCH_SLOTS may start between two ticks. */
    runner->until_tick = (int)time_min(runner->pace, BATCH_SLOTS - 1);
    runner->contention /= 2;
}

void filch_runner_rested(struct runner *runner)
{
    runner->ticked_at = 0;
}

/* Each tick serves one source, and they take turns to come first, so that none starves another. */
static enum found tick(struct sched *sched, struct runner *runner, struct task *task)
{
    int64_t now = clock_now();
    adjust_pace(runner, now);
    if (!sched->stealing)
        return FOUND_NOTHING;

    enum found found = FOUND_NOTHING;
    bool may_claim = batch_is_empty(&runner->batch);
    bool fifo_first = ++runner->ticks % 2;
    if (may_claim && runner->ticks % 3 == 0 && now - runner->aged_at >= AGEING_TIME / 2) {
        runner->aged_at = now;
        if (++runner->ageings % 2 && deque_size(&runner->deque) > 1)
            found = deal(runner, steal_from_deque(runner, &runner->deque, 1), task);
        else
            found = steal_from(runner, next_victim(sched, runner, table_extent(&sched->runners)),
                               false, task);
    }
    if (!found && fifo_first && take_from_fifo(sched, runner, task))
        found = FOUND_TASK;
    /* Half a pace, which leaves the other half to the deque. */
    unsigned most = deque_size(&runner->deque) > 0 ? (runner->pace + 1) / 2 : runner->pace;
    if (!found && may_claim)
        found = claim_from_lanes(sched, runner, most, task);
    if (!found && !fifo_first && take_from_fifo(sched, runner, task))
        found = FOUND_TASK;
    return found;
}

enum found filch_sched_take(struct sched *sched, struct runner *runner, struct task *task)
{
    enum found found = UNLIKELY(runner->until_tick < 0) ? tick(sched, runner, task) : FOUND_NOTHING;
    if (found)
        return found;
    if (sched->stealing && runner_take_own(runner, task))
        return FOUND_TASK;
    if (take_from_fifo(sched, runner, task))
        return FOUND_TASK;
    return sched->stealing && batch_is_empty(&runner->batch)
               ? claim_from_lanes(sched, runner, runner->pace, task)
               : FOUND_NOTHING;
}

bool filch_sched_has_work(struct sched *sched, struct seat *seat)
{
    if (seat->shared || LOAD(sched->spilled, relaxed) ||
        !fifo_is_empty(&sched->fifo, &seat->hazards))
        return true;
    bool has_forks = LOAD(sched->has_forks, relaxed);
    if (!sched->stealing && !has_forks)
        return false;

    for (unsigned i = table_extent(&sched->seats); i-- > 1;) {
        struct seat *other = table_get(&sched->seats, i);
        if (other->runner ? runner_has_tasks(other->runner) : !lane_is_empty(&other->lane))
            return true;
        struct forks *forks = has_forks ? LOAD(other->forks, acquire) : NULL; /* [seat-forks] */
        if (forks && !forks_are_empty(forks))
            return true;
    }
    return false;
}
