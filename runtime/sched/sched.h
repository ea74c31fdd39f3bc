/*
 * Where a pool's tasks wait, and which of its threads sleep.
 *
 * Every thread that deals with the pool has a seat. A worker's is part of its runner, with a deque
 * and a batch; an outside thread's has a lane. Seats and runners last as long as the pool.
 *
 * A stealing scheduler uses all of these, and the FIFO for what must go to the back: due timers,
 * groups' further turns, and what overflows a deque. An ordered one uses the FIFO alone.
 */
#ifndef FILCH_SCHED_SCHED_H
#define FILCH_SCHED_SCHED_H

#include "atomics/batch.h"
#include "atomics/deque.h"
#include "atomics/fifo.h"
#include "atomics/forks.h"
#include "atomics/gate.h"
#include "atomics/idle.h"
#include "atomics/lane.h"
#include "base/spin.h"
#include "os/thread.h"
#include "sched/counters.h"
#include "sched/sampler.h"

struct runner;

struct seat {
    OWN_LINE struct fifo_hazards hazards; /* first, for the FIFO's table of users */
    struct gate gate;
    bool shared; /* the one seat for threads that could get none; it has only a tally */
    uint16_t number;
    struct tally tally;
    int64_t fenced; /* real fences since fenced_since */
    int64_t fenced_since;
    struct sampler submissions;
    struct lane lane;
    OWN_LINE ATOMIC(struct forks *) forks;
    struct runner *runner; /* or NULL */
};

struct runner {
    OWN_LINE struct sleeper sleeper; /* first, for the idle stack's table */
    /* The worker's own. */
    OWN_LINE int until_tick;
    unsigned pace; /* about as many tasks as take PACE_TIME */
    int64_t ticked_at, aged_at;
    unsigned ticks, ageings;
    task_fn *run_parcel; /* the scheduler's */
    unsigned next_lane, next_victim;
    struct stream from_lanes, from_fifo;
    size_t fifo_seen;    /* what is left of the backlog that it last saw there */
    unsigned contention; /* how often lately it lost the FIFO's head to another worker */
    int64_t lone_task;   /* names the task that it last left to its owner */
    struct seat seat;
    struct deque deque;
    struct batch batch;
};

/* Room inside a task's own record, so that queueing it cannot fail for lack of memory. */
struct parcel {
    struct parcel *next;
    uint32_t copies;  /* how many times it is in the spill list */
    uint16_t origin;  /* the number of the seat that queued it */
    bool holds_place; /* in the pool's capacity */
};

struct sched {
    /* Seldom written. */
    OWN_LINE struct fence fence; /* between publishing work and going to sleep */
    struct fence gate_fence; /* light except while a pool shuts down or its last worker retires */
    bool stealing;
    ATOMIC(bool) has_forks;
    ATOMIC(bool) has_surplus; /* something may be worth trimming; a relaxed hint */
    ATOMIC(struct parcel *) spilled;
    task_fn *run_parcel;
    struct table by_thread; /* outside threads' seats, by filch_thread_number */
    struct table seats, lanes, runners;

    struct idle idle;
    struct fifo fifo;
    OWN_LINE struct lock spill_lock;
    struct parcel *last_spilled;
    struct lock seating;
    struct seat shared_seat;
};

/* ---- seats.c ---- */

/* It must be zero. A spilled parcel comes out as the task {run_parcel, parcel}. */
void filch_sched_init(struct sched *sched, bool stealing, task_fn *run_parcel);
/* When no other thread can touch it. Frees the runners too. */
void filch_sched_destroy(struct sched *sched);
/* Takes over a zeroed record from memory_lines() that starts with the runner. False: no memory. */
bool filch_sched_add_runner(struct sched *sched, struct runner *runner, unsigned index);
/* A seat for the calling outside thread: one that an ended thread left, or a new one, or NULL. */
struct seat *filch_sched_add_guest(struct sched *sched);
/* Its forks, made on first use. NULL without memory. */
struct forks *filch_sched_forks(struct sched *sched, struct seat *seat);
/* Waits for the submitters that may have missed what the caller has just changed. */
void filch_sched_wait_out_submitters(struct sched *sched);
/* Waits for those that the caller knows to have entered. */
void filch_sched_wait_out_gates(struct sched *sched);
/* Adds every seat's counts of the kinds in the mask, 1 << count each, to sums. */
void filch_sched_sum(struct sched *sched, unsigned mask, uint64_t sums[COUNTS]);
void filch_sched_count_fence(struct sched *sched, struct seat *seat);
/* Moves the memory that the queues, and the caller's runner if it has one, do not need. */
void filch_sched_trim(struct sched *sched, struct runner *runner, struct pages **garbage);

/* The calling outside thread's. NULL without memory. */
static ALWAYS_INLINE struct seat *sched_guest_seat(struct sched *sched)
{
    struct seat *seat = table_get(&sched->by_thread, filch_thread_number);
    return LIKELY(seat) ? seat : filch_sched_add_guest(sched);
}

static ALWAYS_INLINE void seat_count(struct seat *seat, enum count count)
{
    if (UNLIKELY(seat->shared))
        FETCH_ADD(seat->tally.count[count], 1, release); /* [tally] */
    else
        tally_add(&seat->tally, count, 1);
}

/* fence_often(), for a seat that makes the fence light again if it runs into it often enough. */
static ALWAYS_INLINE void sched_fence(struct sched *sched, struct seat *seat)
{
    if (UNLIKELY(fence_often(&sched->fence)))
        filch_sched_count_fence(sched, seat);
}

static inline void sched_note_surplus(struct sched *sched)
{
    if (!LOAD(sched->has_surplus, relaxed))
        STORE(sched->has_surplus, true, relaxed);
}

/* ---- push.c ---- */

/* Makes room in the seat's own deque or lane. False without memory. */
bool filch_sched_make_room(struct sched *sched, struct seat *seat);
/* To the back of the FIFO. False without memory. Like all pushes, it wakes nobody. */
bool filch_sched_push_back(struct sched *sched, struct seat *seat, struct task task);
/* Ahead of all other tasks. Cannot fail. */
void filch_sched_spill(struct sched *sched, struct parcel *parcel);
bool filch_sched_take_spilled(struct sched *sched, struct task *task);

/* Outgrown arrays stay mapped, so a deque costs up to three times what the FIFO does per task. */
enum {
    LONGEST_DEQUE = 1 << 18
};

/* To wherever is cheapest for this seat. False without memory. */
static ALWAYS_INLINE bool sched_push(struct sched *sched, struct seat *seat, struct task task)
{
    if (!sched->stealing)
        return filch_sched_push_back(sched, seat, task);
    struct runner *runner = seat->runner;
    if (UNLIKELY(runner ? !deque_has_room(&runner->deque) : lane_room(&seat->lane) == 0)) {
        if (runner && deque_size(&runner->deque) >= LONGEST_DEQUE)
            return filch_sched_push_back(sched, seat, task);
        if (!filch_sched_make_room(sched, seat))
            return false;
    }
    if (runner) {
        deque_push(&runner->deque, task);
    } else {
        lane_write(&seat->lane, task);
        lane_publish(&seat->lane, 1);
    }
    return true;
}

/* ---- take.c ---- */

enum found {
    FOUND_NOTHING,
    FOUND_TASK,
    FOUND_BATCH, /* a task, and more that are now in the runner's batch: others must hear of them */
};

/* Once before each task. If true, only filch_sched_take() may find it, for fairness. */
static ALWAYS_INLINE bool runner_is_due_a_tick(struct runner *runner)
{
    return --runner->until_tick < 0;
}

static ALWAYS_INLINE bool runner_take_own(struct runner *runner, struct task *task)
{
    return batch_take(&runner->batch, task) || deque_pop(&runner->deque, task);
}

static inline bool runner_has_tasks(struct runner *runner)
{
    return deque_size(&runner->deque) > 0 || !batch_is_empty(&runner->batch);
}

/* The runner's own tasks, then the FIFO's and the lanes'. */
enum found filch_sched_take(struct sched *sched, struct runner *runner, struct task *task);
/* Other runners' tasks. A patient thief leaves a lone task to its owner the first time. */
enum found filch_sched_steal(struct sched *sched, struct runner *runner, bool patient,
                             struct task *task);
/* The time since its last task is not to count towards its pace. */
void filch_runner_rested(struct runner *runner);
/* Whether any task or fork waits. After fence_seldom() it misses none whose submitter is silent. */
bool filch_sched_has_work(struct sched *sched, struct seat *seat);

/* ---- remove.c: for threads that take tasks in order not to run them ---- */

/* The FIFO's head. */
bool filch_sched_remove_oldest(struct sched *sched, struct seat *seat, struct task *task);
/* Hands every task that it finds to visit, each queue's in order. */
void filch_sched_drain(struct sched *sched, struct seat *seat,
                       void (*visit)(struct task task, void *context), void *context);
/* A task that passes the filter, from an end of a queue that the origin seat pushes to. */
bool filch_sched_remove_if(struct sched *sched, struct seat *seat, unsigned origin,
                           task_filter *filter, void *context, struct task *task);

/* ---- fork.c ---- */

/* Any other thread's oldest fork, or NULL. */
struct fork *filch_sched_steal_fork(struct sched *sched, struct seat *seat);
/* A fork that the awaited fork's thief has made for it, or NULL. */
struct fork *filch_sched_steal_back(struct seat *seat, struct fork *awaited);
void filch_sched_run_fork(struct fork *fork);

#endif
