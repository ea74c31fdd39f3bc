/*
 * A task with a future: the future, a function, and a part for each feature that it names.
 *
 *   submit.c    making one, and its admission     task.c   running it, as the pool's job
 *   ready.c     from admission to a queue         end.c    cancelling it, and settling it
 */
#ifndef FILCH_TASKS_TASK_H
#define FILCH_TASKS_TASK_H

#include "pool/worker.h"
#include "sched/push.h"
#include "tasks/future.h"

struct future_task {
    struct timer timer; /* its job; and its delay or period, if it has one */
    filch_call_fn *call;
    filch_future future;

    ATOMIC(filch_pool *) pool; /* valid while STATE_OWNED; relaxed, as that orders it */
    ATOMIC(uint16_t) helper;   /* who is woken when it can run; see help.h */
    uint16_t parts;            /* a bit for each enum part_kind; they follow the record */
    uint8_t shard;
    uint8_t level;
    bool has_deadline; /* a timeout will interrupt it: its own, or its invoker's */
    /* For the thread in charge. */
    uint8_t met;     /* the phase that its cancel met */
    bool is_public;  /* other threads may reach it */
    bool calls_back; /* a part's release may call user code */
    bool owes_cleanup;
};

static inline struct future_task *task_of(filch_future *future)
{
    return CONTAINER_OF(future, struct future_task, future);
}

static inline struct future_task *task_of_job(struct job *job)
{
    return CONTAINER_OF(job, struct future_task, timer.job);
}

static inline bool task_is_promise(const struct future_task *task)
{
    return !task->call;
}

static inline struct task task_slot(struct future_task *task)
{
    return job_task(&task->timer.job, task->level);
}

static inline uint64_t task_word(struct future_task *task)
{
    return state_load(&task->future.state);
}

/* NULL from its rejection until another pool accepts it. */
static inline filch_pool *task_pool(struct future_task *task, uint64_t word)
{
    return word & STATE_OWNED ? LOAD(task->pool, relaxed) : NULL;
}

/* Whether a timeout will interrupt what the caller is running. */
static inline bool current_has_deadline(void)
{
    struct scope *scope = current_scope();
    return scope && scope->future && task_of((filch_future *)scope->future)->has_deadline;
}

/* ---- task.c ---- */

extern const struct job_ops filch_task_ops;

/* Gives up a share, which may be 0. True if it was QUEUED; filch_task_run() must then follow. */
bool filch_task_claim(struct future_task *task, uint64_t share, uint64_t *word);
void filch_task_run(struct future_task *task, uint64_t word, struct frame *frame);
/* Lets other threads reach it, unless they can already. Its submitter still keeps it. */
void filch_task_publish(struct future_task *task);

/* ---- ready.c. The caller is in charge of it, and has a hold on its pool. ---- */

/* Its prerequisites are met: it goes on to its delay, or else is ready. Announces that. */
void filch_task_pass_on(struct future_task *task, struct context *context, struct ending *ending);
/* It has no unmet condition left: queues it, in its group if it has one. Announces nothing. */
void filch_task_ready(struct future_task *task, struct context *context, enum placing placing,
                      struct ending *ending);

#define UNTIMED INT64_C(-1)

/* Makes it HELD until the deadline, perhaps with a pin. If that is ruled out, it ends. */
bool filch_task_hold(struct future_task *task, struct context *context, enum phase from,
                     int64_t deadline, uint64_t pin, struct ending *ending);
/* For the thread that has taken a HELD one in charge. */
void filch_task_unhold(struct future_task *task, struct context *context);
/*
 * For any caller that knows its pool to be there. If it is QUEUED, a stand-in takes it first. True
 * if that is new.
 */
bool filch_task_promote(struct future_task *task, filch_pool *pool);
/* Likewise. Gives up its slot, for a place on the spill list if it is QUEUED. */
void filch_task_spill(struct future_task *task, filch_pool *pool);
/* For the thread that has taken it out of QUEUED. */
void filch_task_unlist(struct future_task *task, filch_pool *pool);

/* Its job's calls while it is held. */
bool filch_task_fire(struct job *job, int64_t now, struct context *context, struct ending *ending);
void filch_task_sweep(struct job *job, struct ending *ending);
bool filch_task_describe(struct job *job, struct held_info *info);

/* ---- end.c ---- */

/* Returns the phase that it met. Any lock may be held, but a bucket's of the parking lot. */
enum phase filch_task_cancel(struct future_task *task, uint64_t flags, struct ending *ending);
/* For the thread in charge: it will not run, or not again. met is the phase that it was in. */
void filch_task_give_up(struct future_task *task, enum phase met, struct ending *ending);
/* For the thread in charge: fixes its outcome, makes it done, and closes it after its callbacks. */
void filch_task_settle(struct future_task *task, uint64_t flags, struct ending *ending);
/* The second half of that, for one with no parts that has been made done and has an aftermath. */
void filch_task_follow_up(struct future_task *task, uint64_t word, struct ending *ending);

#endif
