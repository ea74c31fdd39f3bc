/* Making, visiting and freeing the seats. */
#include "base/memory.h"
#include "os/clock.h"
#include "sched/sched.h"

/* Real fences are dropped once a quick run of them has cost one thread as much as a heavy one. */
enum {
    FEWEST_FENCES = 256,
    FENCE_NS = 16, /* with the stores that it waits for */
    QUICK_FENCE_NS = 200
};

void filch_sched_init(struct sched *sched, bool stealing, task_fn *run_parcel)
{
    fence_relax(&sched->gate_fence);
    sched->stealing = stealing;
    sched->run_parcel = run_parcel;
    sched->idle.sleepers = &sched->runners;
    fifo_init(&sched->fifo, &sched->seats);
    sched->shared_seat.shared = true;
    table_set(&sched->seats, 0, &sched->shared_seat);
}

void filch_sched_destroy(struct sched *sched)
{
    fifo_destroy(&sched->fifo);
    for (unsigned i = 1; i < table_extent(&sched->seats); i++) {
        struct seat *seat = table_get(&sched->seats, i);
        lane_destroy(&seat->lane);
        filch_pages_unmap((struct pages *)LOAD(seat->forks, relaxed));
        if (seat->runner)
            deque_destroy(&seat->runner->deque);
        memory_free(seat->runner ? (void *)seat->runner : seat);
    }
    table_destroy(&sched->by_thread);
    table_destroy(&sched->seats);
    table_destroy(&sched->lanes);
    table_destroy(&sched->runners);
}

static bool add_seat(struct sched *sched, struct seat *seat)
{
    unsigned number = table_extent(&sched->seats);
    if (!table_reserve(&sched->seats, number))
        return false;
    seat->number = (uint16_t)number; /* only a hint for trimming, so it may wrap */
    table_set(&sched->seats, number, seat);
    return true;
}

bool filch_sched_add_runner(struct sched *sched, struct runner *runner, unsigned index)
{
    runner->seat.runner = runner;
    runner->sleeper.id = index + 1;
    runner->pace = 1;
    runner->run_parcel = sched->run_parcel;
    runner->next_lane = runner->next_victim = index;

    lock_acquire(&sched->seating);
    bool added = table_reserve(&sched->runners, index) && add_seat(sched, &runner->seat);
    if (added)
        table_set(&sched->runners, index, runner);
    lock_release(&sched->seating);
    return added;
}

NOINLINE struct seat *filch_sched_add_guest(struct sched *sched)
{
    unsigned thread = filch_thread_enrol();
    if (!thread)
        return NULL;
    struct seat *seat = table_get(&sched->by_thread, thread);
    if (seat || !(seat = memory_lines(sizeof *seat)))
        return seat;

    lock_acquire(&sched->seating);
    unsigned lane = table_extent(&sched->lanes);
    bool added = table_reserve(&sched->by_thread, thread) && table_reserve(&sched->lanes, lane) &&
                 add_seat(sched, seat);
    if (added) {
        table_set(&sched->lanes, lane, seat);
        table_set(&sched->by_thread, thread, seat);
    }
    lock_release(&sched->seating);
    if (added)
        return seat;
    memory_free(seat);
    return NULL;
}

struct forks *filch_sched_forks(struct sched *sched, struct seat *seat)
{
    struct forks *forks = LOAD(seat->forks, relaxed); /* our own writing */
    if (forks || !(forks = (struct forks *)filch_pages_map(sizeof *forks)))
        return forks;
    forks_init(forks);
    STORE(seat->forks, forks, release); /* [seat-forks] with the thieves */
    /* Relaxed: the sleep handshake orders it, like the fork itself. */
    STORE(sched->has_forks, true, relaxed);
    return forks;
}

void filch_sched_wait_out_gates(struct sched *sched)
{
    for (unsigned i = table_extent(&sched->seats); i-- > 0;)
        gate_wait_out(&((struct seat *)table_get(&sched->seats, i))->gate);
}

void filch_sched_wait_out_submitters(struct sched *sched)
{
    fence_seldom(&sched->gate_fence);
    filch_sched_wait_out_gates(sched);
    fence_relax(&sched->gate_fence);
}

void filch_sched_sum(struct sched *sched, unsigned mask, uint64_t sums[COUNTS])
{
    for (unsigned i = table_extent(&sched->seats); i-- > 0;) {
        struct seat *seat = table_get(&sched->seats, i);
        for (unsigned left = mask; left; left &= left - 1)
            sums[__builtin_ctz(left)] += tally_read(&seat->tally, __builtin_ctz(left));
    }
}

void filch_sched_count_fence(struct sched *sched, struct seat *seat)
{
    if (seat->shared || ++seat->fenced % FEWEST_FENCES != 0 ||
        seat->fenced * FENCE_NS < filch_heavy_fence_cost())
        return;
    int64_t now = clock_now();
    if (now - seat->fenced_since < seat->fenced * QUICK_FENCE_NS) {
        fence_relax(&sched->fence);
        /* Two threads that waited out submitters at once may have left this one full. */
        fence_relax(&sched->gate_fence);
    }
    seat->fenced = 0;
    seat->fenced_since = now;
}

void filch_sched_trim(struct sched *sched, struct runner *runner, struct pages **garbage)
{
    if (runner)
        deque_shrink(&runner->deque, garbage);
    for (unsigned i = table_extent(&sched->lanes); i-- > 0;)
        lane_trim(&((struct seat *)table_get(&sched->lanes, i))->lane, garbage);
    fifo_trim(&sched->fifo, garbage);
}
