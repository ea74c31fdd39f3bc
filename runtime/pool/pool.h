/*
 * The policy layer: ThreadPoolExecutor's flow above the scheduler.
 *
 *   execute.c   execute           worker.c    add_worker, run_worker, process_worker_exit
 *   reject.c    the policies      get_task.c  get_task: search, sleep, retire
 *   run.h       run and drop      shutdown.c  shutdown, try_terminate, destroy
 */
#ifndef FILCH_POOL_POOL_H
#define FILCH_POOL_POOL_H

#include "atomics/annotate.h"
#include "atomics/capacity.h"
#include "atomics/ctl.h"
#include "base/indexes.h"
#include "base/parking_lot.h"
#include "base/spin.h"
#include "pool/activity.h"

/* How a new or revived worker begins. */
struct errand {
    struct task first; /* run is NULL if it has none */
    bool is_starting;  /* it is the one that pool->starting stands for */
};

struct worker {
    struct runner runner; /* first: the scheduler frees the record */
    filch_pool *pool;
    unsigned index;
    bool searching; /* counted as a searcher */
    bool was_idle;  /* it had to wait for its current task */
    unsigned blocks;
    struct frame frame; /* the outermost; not on the stack, which pthread_exit() unwinds */
    struct activity activity;
    struct spin_history spins;
    struct watch drain_watch; /* has a key while it stays on only because it is the last */
    bool has_trimmed;         /* since its last task */
    bool was_extra;           /* why it retired */
    /* Under the pool's lock. */
    struct errand errand;
    struct link standing_by;
};

enum {
    OBSERVED_BY_HOOKS = 1,
    OBSERVED_BY_SANITIZER = 2,
    OBSERVED_BY_TRACE = 4,
    OBSERVED_BY_SAMPLING = 8,
    /* The reasons to go through filch_before_task(). */
    OBSERVED_EACH_TASK = OBSERVED_BY_HOOKS | OBSERVED_BY_SANITIZER | OBSERVED_BY_TRACE
};

struct filch_pool {
    /* Read for each task, and seldom written. &ctl is the key for a change of state. */
    OWN_LINE struct ctl ctl;
    /* Threads known to exist and not retiring. It may lag, even below zero, but never leads. */
    ATOMIC(int) live;
    ATOMIC(unsigned) observed;
    /* Threads that wait for the tallies to balance, plus one from shutdown on. Also their key. */
    ATOMIC(unsigned) watchers;
    bool may_be_direct;  /* stealing, and nothing to annotate: the fast paths apply */
    ATOMIC(bool) direct; /* and nothing is sampled. Relaxed: either path is right at any time */
    bool limited;        /* plain tasks hold a place in room */
    bool hands_off;
    ATOMIC(bool) closing; /* destroy has begun */
    ATOMIC(filch_reject) reject;
    int64_t spin_limit;
    ATOMIC(struct source *) sources[POOL_SOURCES];
    ATOMIC(struct probe *) probe;

    struct sched sched;
    struct capacity room; /* its address is the key for a free place */

    OWN_LINE ATOMIC(unsigned) pins; /* calls under way that destroy must wait for */
    ATOMIC(unsigned) room_waiters;
    ATOMIC(unsigned) joiners; /* blocked workers that wait, without limit, for its own work */
    ATOMIC(bool) starting;    /* a worker is on its way to search; also the key for helpers */
    ATOMIC(bool) thread_failed;
    ATOMIC(bool) has_lent;
    ATOMIC(unsigned) workers_before_block;
    ATOMIC(int64_t) held_deadline; /* a sleeping worker will wake by then */
    ATOMIC(bool) sealed;           /* shut down, and no submitter in flight has missed it */
    ATOMIC(bool) swept;            /* workers need not wait for shutdown_now */
    ATOMIC(unsigned) threads;      /* workers whose worker_stop has yet to return */
    ATOMIC(unsigned) largest;
    ATOMIC(int64_t) keep_alive;
    ATOMIC(bool) core_timeout;

    /* For starting and ending threads, and for live changes. Never held across user code. */
    pthread_mutex_t lock;
    struct indexes indexes;
    unsigned index_limit;
    bool index_wanted;
    struct link standing_by;
    pthread_t last_exited;
    bool has_exited;

    struct {
        struct lock lock;
        struct pages *garbage;
        pthread_t thread;
        bool has_thread;
    } reclaim;

    filch_config config; /* as resolved at creation */
    struct thread_factory factory;
    ATOMIC(unsigned) cpus; /* 0 until needed */
    struct link in_process;
};

/* What the calling thread is to the library. */
struct here {
    filch_pool *pool;      /* where it counts as a worker just now */
    struct worker *worker; /* also in worker_stop */
    struct frame *frame;
    filch_pool *fork_pool; /* whose forks these are */
    struct forks *forks;
    filch_pool *sweeping; /* whose tasks it is dropping in shutdown_now */
    struct spin_history spins;
};

extern _Thread_local struct here filch_here;

/* The calling thread's. NULL without memory. */
static ALWAYS_INLINE struct seat *pool_seat(filch_pool *pool)
{
    return filch_here.pool == pool ? &filch_here.worker->runner.seat
                                   : sched_guest_seat(&pool->sched);
}

static inline struct seat *pool_any_seat(filch_pool *pool)
{
    struct seat *seat = pool_seat(pool);
    return LIKELY(seat) ? seat : &pool->sched.shared_seat;
}

static ALWAYS_INLINE enum run_state pool_state(filch_pool *pool)
{
    return ctl_load(&pool->ctl).state;
}

/* What every call that takes a pool answers before it touches a lock. */
static ALWAYS_INLINE filch_status pool_check(filch_pool *pool)
{
    return !pool ? FILCH_EINVAL : pool_state(pool) == FORKED ? FILCH_EFORKED : FILCH_OK;
}

/* For a caller that has some other reason to know that the pool is still there. */
static inline void pool_pin(filch_pool *pool)
{
    FETCH_ADD(pool->pins, 1, relaxed); /* the end of that other reason publishes it */
}

static inline void pool_unpin(filch_pool *pool)
{
    annotate_release(&pool->pins);
    FETCH_SUB(pool->pins, 1, release); /* [pin] with filch_pool_destroy() */
}

/* For a program's ThreadSanitizer: what came before a submission, and what a task has done. */
static inline const void *pool_submissions(filch_pool *pool)
{
    return &pool->sched;
}

static inline const void *pool_results(filch_pool *pool)
{
    return &pool->watchers;
}

/* ---- For the probe ---- */

/* NULL unless the pool is observed for that reason. */
static inline struct probe *pool_probe(filch_pool *pool, unsigned reason)
{
    /* A switch that publishes nothing, and then [probe]. */
    return UNLIKELY(LOAD(pool->observed, relaxed) & reason) ? LOAD(pool->probe, acquire) : NULL;
}

static inline void worker_trace(struct worker *worker, const struct event *event)
{
    struct probe *probe = pool_probe(worker->pool, OBSERVED_BY_TRACE);
    if (probe)
        probe->trace(probe, worker->index, event);
}

static inline void worker_repay_tick(struct worker *worker)
{
    worker->runner.until_tick += worker->activity.borrowed;
    worker->activity.borrowed = 0;
}

static inline bool seat_may_sample(struct seat *seat)
{
    return sampler_wants_look(&seat->submissions, LOAD(seat->tally.count[ACCEPTED], relaxed));
}

/* The probe, if the seat's next submission may be a sample. */
static inline struct probe *pool_sampling(filch_pool *pool, struct seat *seat)
{
    struct probe *probe = pool_probe(pool, OBSERVED_BY_SAMPLING);
    return probe && seat_may_sample(seat) ? probe : NULL;
}

static inline struct mark probe_mark(struct probe *probe, struct seat *seat)
{
    return probe->pick(probe, &seat->submissions, tally_read(&seat->tally, ACCEPTED));
}

static inline void pool_measure_wait(filch_pool *pool, struct mark mark)
{
    struct probe *probe = mark.weight ? pool_probe(pool, OBSERVED_BY_SAMPLING) : NULL;
    if (probe)
        probe->measure(probe, QUEUE_WAIT, mark);
}

/* ---- config.c ---- */

/* Replaces each default of a valid configuration. */
void filch_config_resolve(filch_config *config, unsigned cpus);

/* ---- create.c ---- */

/* Rises in each child process. */
extern uint8_t filch_fork_generation;

void filch_pool_free(filch_pool *pool);
unsigned filch_pool_cpus(filch_pool *pool);
/* The source in that slot. If it is empty, make() fills it; NULL without memory. */
struct source *filch_pool_source(filch_pool *pool, unsigned slot,
                                 struct source *(*make)(filch_pool *pool));

/* ---- worker.c ---- */

enum added {
    ADDED,
    AT_LIMIT,
    NO_INDEX,
    NO_THREAD
};

/* Unless there are limit workers already. The caller has a pin, or is one of the pool's threads. */
enum added filch_add_worker(filch_pool *pool, unsigned limit, struct errand errand);
/* Waits until a worker is known to exist, starting one if need be. */
filch_status filch_pool_staff(filch_pool *pool);
/* Has every sleeping worker read the pool's state and settings again. */
void filch_pool_nudge_all(filch_pool *pool);
void filch_pool_join_workers(filch_pool *pool);

/* ---- get_task.c ---- */

/* False when the worker has retired. */
bool filch_get_task(struct worker *worker, struct task *task);
/* For a worker whose thread is ending. False if it is the last, and tasks remain. */
bool filch_worker_resign(struct worker *worker);
/* The earliest that a source has; or when to wake for it. */
int64_t filch_pool_next_deadline(filch_pool *pool, bool to_wake);

/* ---- signal.c ---- */

/* After publishing work and sched_fence(). */
static ALWAYS_INLINE bool pool_needs_signal(filch_pool *pool)
{
    uint64_t idle = idle_peek(&pool->sched.idle);
    return idle_searchers(idle) == 0 && (idle_top(idle) != 0 || !ctl_is_steady(&pool->ctl));
}

/* Sees to it that a worker will look for work, if one is free or can be added. */
void filch_pool_signal(filch_pool *pool);

/* For a caller that has just published work, and knows that the pool is still there. */
static inline void pool_announce(filch_pool *pool, struct seat *seat)
{
    sched_fence(&pool->sched, seat);
    if (pool_needs_signal(pool))
        filch_pool_signal(pool);
}

/* For a caller whom submitters may have been relying on. */
void filch_pool_recheck(filch_pool *pool, struct seat *seat);
/* How many workers waiting work may raise the pool to. */
unsigned filch_pool_growth_limit(filch_pool *pool, struct ctl_view view);
void filch_worker_stop_search(struct worker *worker, bool leaves_work);

/* Before a worker runs anything that may take long. */
static inline void worker_engage(struct worker *worker)
{
    if (UNLIKELY(worker->searching))
        filch_worker_stop_search(worker, false);
}

static inline void worker_start_search(struct worker *worker)
{
    if (!worker->searching)
        idle_start_search(&worker->pool->sched.idle);
    worker->searching = true;
}

/* There are too many workers: has one that sleeps, if any does, find that out. */
void filch_pool_shed_sleeper(filch_pool *pool);

/* A spare may stand in for the worker between these two. They nest. */
void filch_worker_block(struct worker *worker);
void filch_worker_unblock(struct worker *worker);
/*
 * Whether a blocked worker goes without a stand-in. While one does, new work wakes the watchers of
 * pool_helpers_key(), so that they can run what they wait for themselves.
 */
bool filch_pool_lacks_spares(filch_pool *pool);
/* Whether every worker that it can have is blocked. */
bool filch_pool_is_stuck(filch_pool *pool);

static inline const void *pool_helpers_key(filch_pool *pool)
{
    return &pool->starting;
}

/* ---- progress.c ---- */

/* Nothing is queued or running. */
bool filch_pool_is_quiet(filch_pool *pool);
/* Nor is anything held for later. */
bool filch_pool_is_drained(filch_pool *pool);
void filch_pool_report_progress(filch_pool *pool);
/* From before the caller's next look at the tallies, a balance wakes the key &pool->watchers. */
void filch_pool_watch_progress(filch_pool *pool);
void filch_pool_unwatch_progress(filch_pool *pool);
filch_status filch_pool_await(filch_pool *pool, bool (*condition)(filch_pool *pool),
                              int64_t deadline, bool interruptible);

/* After closing counts, by a caller that knows that the pool is still there. */
static inline void pool_progress(filch_pool *pool, struct seat *seat)
{
    sched_fence(&pool->sched, seat);
    if (UNLIKELY(LOAD(pool->watchers, relaxed))) /* the fence pair orders it */
        filch_pool_report_progress(pool);
}

/*
 * Between these two the pool is neither idle nor able to end. Whoever opens must know that it has
 * an unfinished task; closing is the caller's last access to it.
 */
static inline struct seat *pool_open(filch_pool *pool)
{
    struct seat *seat = pool_any_seat(pool);
    seat_count(seat, OPENED);
    return seat;
}

void filch_pool_close(filch_pool *pool, struct seat *seat);

/* ---- shutdown.c ---- */

void filch_try_terminate(filch_pool *pool);
/* Lets the workers of a stopped pool drop what is left. */
void filch_pool_end_sweep(filch_pool *pool);

/* ---- reclaim.c ---- */

/* For a thread of the pool that has been idle for CELLS_IDLE_TIME. runner may be NULL. */
void filch_pool_trim(filch_pool *pool, struct runner *runner);
void filch_pool_end_reclaiming(filch_pool *pool);

#endif
