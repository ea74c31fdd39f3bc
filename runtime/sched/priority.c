/*
 * Which level a worker serves, in a pool that has used more than NORMAL.
 *
 * It takes the highest that has work. Between ticks it goes by the hints, so an empty level costs
 * nothing. They need no handshake. A tick looks at every higher level, a worker that is about to
 * rest looks at all, and a busy one puts back now and then the hints that a race has lost.
 *
 * A level earns credit while it is passed over, and then has a turn until that is spent. Each
 * worker keeps its own accounts, by the clock, so each gives about a sixteenth of its time.
 */
#include "os/clock.h"
#include "sched/push.h"
#include "sched/take.h"

enum {
    WAIT_PER_TURN = 15,
    EMPTY_LOOKS = 8 /* before it clears a hint, whose line every thread reads */
};

/* Long enough that a short burst keeps the strict order. */
#define WAIT_BEFORE_TURN (4 * MILLISECOND)

/* ---- Turns ---- */

static void settle_accounts(struct turns *turns, int64_t now)
{
    int64_t elapsed = now - turns->settled_at;
    turns->settled_at = now;
    LEVELS_EACH(level, turns->passed_over)
        turns->credit[level] += elapsed;
    LEVELS_EACH(level, turns->has_turn)
        if ((turns->credit[level] -= WAIT_PER_TURN * elapsed) <= 0)
            turns->has_turn = 0;
    LEVELS_EACH(level, turns->passed_over)
        if (!turns->has_turn && turns->credit[level] >= WAIT_BEFORE_TURN)
            turns->has_turn = LEVEL_BIT(level);
}

/* It has needed no turn, or has no use for one. */
static void close_account(struct turns *turns, enum level level)
{
    turns->credit[level] = 0;
    turns->passed_over &= ~LEVEL_BIT(level);
    turns->has_turn &= ~LEVEL_BIT(level);
}

/* ---- Looking ---- */

struct look {
    struct sched *sched;
    struct worker_queues *worker;
    bool is_tick, patient;
    struct task *task;
    struct fork **fork;
};

static enum found take_any(const struct look *look, enum level level)
{
    struct worker_queues *worker = look->worker;
    enum found found = filch_sched_take_at(look->sched, worker, level, look->is_tick, look->task);
    /* To leave a task to its owner, and start a lower one, would be to pass it over. */
    bool patient = look->patient && !(queues_hints(&look->sched->queues) & levels_below(level));
    if (!found)
        found = filch_sched_steal(look->sched, worker, level, patient, look->task);
    if (!found && (*look->fork = filch_sched_steal_fork(look->sched, &worker->context, level)))
        found = FOUND_FORK;
    return found;
}

static enum found look_at(const struct look *look, enum level level)
{
    struct queue_set *queues = &look->sched->queues;
    struct turns *turns = &look->worker->turns;
    enum found found = take_any(look, level);
    if (!found && queues_hints(queues) & LEVEL_BIT(level) &&
        ++turns->empty_looks[level] >= EMPTY_LOOKS) {
        /* Sequentially consistent, with a push that saw it set: mostly we see that push. */
        FETCH_AND(queues->hints, ~LEVEL_BIT(level), seq_cst);
        turns->empty_looks[level] = 0;
        found = take_any(look, level);
    }
    if (!found) {
        close_account(turns, level);
        return found;
    }
    turns->empty_looks[level] = 0;
    queues_note_work(queues, level); /* there may be more */
    worker_serve(look->worker, level);
    return found;
}

static enum found look_at_each(const struct look *look, unsigned levels)
{
    LEVELS_EACH(level, levels) {
        enum found found = look_at(look, level);
        if (found) {
            close_account(&look->worker->turns, level);
            return found;
        }
    }
    return FOUND_NOTHING;
}

static void restore_lost_hints(struct sched *sched, struct worker_queues *worker)
{
    struct queue_set *queues = &sched->queues;
    if (worker->ticked_at - worker->turns.checked_hints_at < WAIT_BEFORE_TURN)
        return;
    worker->turns.checked_hints_at = worker->ticked_at;
    LEVELS_EACH(level, queues_levels(queues) & ~queues_hints(queues) & levels_below(worker->level))
        if (filch_sched_has_tasks_at(sched, &worker->context, level))
            queues_note_work(queues, level);
}

enum found filch_sched_take_by_priority(struct sched *sched, struct worker_queues *worker,
                                        bool patient, struct task *task, struct fork **fork)
{
    struct look look = {sched, worker, worker->until_tick < 0, patient, task, fork};
    struct turns *turns = &worker->turns;
    /* In a turn each task is timed, since the pace was learnt on other work. */
    bool settles = look.is_tick || turns->has_turn;
    if (settles)
        settle_accounts(turns, look.is_tick ? filch_worker_tick(worker) : filch_clock_now());

    enum found found =
        turns->has_turn ? look_at(&look, highest_level(turns->has_turn)) : FOUND_NOTHING;
    unsigned used = queues_levels(&sched->queues);
    unsigned likely = look.is_tick ? used : queues_hints(&sched->queues);
    if (!found && !(found = look_at_each(&look, likely)))
        found = look_at_each(&look, used & ~likely);

    if (found && settles) {
        restore_lost_hints(sched, worker);
        unsigned above = turns->has_turn ? levels_above(worker->level) & ~LEVEL_BIT(LEVEL_HIGH) : 0;
        turns->passed_over =
            queues_hints(&sched->queues) & (levels_below(worker->level) | above) & ~turns->has_turn;
    }
    if (turns->has_turn)
        worker->yields_to = ALL_LEVELS;
    return found;
}
