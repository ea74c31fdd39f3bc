/* A task with a future as the pool's job. */
#include "pool/run.h"
#include "tasks/schedule.h"

/* ---- Between pools ---- */

void filch_task_publish(struct future_task *task)
{
    if (task->is_public)
        return;
    task->is_public = true;
    /* These may end it at once, and it must not be posted before its queue expects it. */
    bool visits = task_has(task, PART_COMPLETION) &&
                  task->parts & (PART_BIT(PART_TIMEOUT) | PART_BIT(PART_START_WITHIN) |
                                 PART_BIT(PART_INVOCATION)) &&
                  filch_future_visit(&task->future);
    PARTS_CALL(task, publish, part, task);
    if (visits)
        future_leave(&task->future);
}

static bool bind(struct job *job, filch_pool *pool, bool has_permit)
{
    struct future_task *task = task_of_job(job);
    struct future_state *state = &task->future.state;
    uint64_t flags = STATE_OWNED | (has_permit ? STATE_PERMIT : 0);
    uint64_t word = state_load(state);
    ASSERT(!(word & STATE_OWNED));
    if (LIKELY(!task->is_public)) {
        STORE(state->word, word | flags, relaxed); /* ours alone so far */
        filch_task_publish(task);
        return true;
    }

    STORE(task->pool, pool, relaxed);
    do {
        if (state_phase(word) != PHASE_QUEUED) {
            future_give_up(&task->future, STATE_SLOTTED);
            return false;
        }
    } while (!state_replace(state, &word, word | flags));
    if (word & STATE_AWAITED)
        filch_wake_all(&task->future); /* a worker of this pool can now run it */
    return true;
}

static bool unbind(struct job *job)
{
    struct future_task *task = task_of_job(job);
    filch_task_publish(task);
    uint64_t word = task_word(task);
    do {
        if (state_phase(word) != PHASE_QUEUED || word & STATE_LISTED) {
            /* A waiter has listed it, and so it can stay, even with no slot. */
            if (word & STATE_LISTED)
                filch_task_spill(task, task_pool(task, word));
            else
                future_give_up(&task->future, STATE_SLOTTED);
            return false;
        }
    } while (
        !state_replace(&task->future.state, &word, word & ~(uint64_t)(STATE_OWNED | STATE_PERMIT)));
    if (word & STATE_VISITED && filch_future_visit(&task->future))
        future_leave(&task->future); /* no visitor is left that relies on the pool */
    return true;
}

/* ---- Running ---- */

static ALWAYS_INLINE bool claim(struct future_task *task, uint64_t share, enum phase phase,
                                uint64_t flags, uint64_t *word)
{
    if (LIKELY(state_claim(&task->future.state, share, phase, flags, word)))
        return true;
    if (share && state_is_unused(*word))
        future_free(&task->future);
    return false;
}

static ALWAYS_INLINE bool claim_to_run(struct future_task *task, uint64_t share, uint64_t *word)
{
    /* A periodic one may have been moved, or ruled out, while it was queued. */
    bool is_periodic = UNLIKELY(task_word(task) & STATE_HAS_PARTS) && task_has(task, PART_PERIOD);
    return claim(task, share, is_periodic ? PHASE_MOVING : PHASE_RUNNING,
                 is_periodic ? 0 : STATE_STARTED, word);
}

static NOINLINE void conclude_with_parts(struct future_task *task, int error)
{
    struct ending ending = {0};
    if (!error && task_has(task, PART_PERIOD))
        filch_period_repeat(task, &ending);
    else
        filch_task_settle(task, error ? STATE_FAILED : 0, &ending);
    ending_finish(&ending);
}

static NOINLINE void follow_up(struct future_task *task, uint64_t word)
{
    struct ending ending = {0};
    filch_task_follow_up(task, word, &ending);
    ending_finish(&ending);
}

static ALWAYS_INLINE void conclude(struct future_task *task, uint64_t word, struct frame *frame,
                                   int error)
{
    filch_future *future = &task->future;
    frame->job = NULL;
    frame->own_scope.future = NULL;
    if (UNLIKELY(error))
        future->error = error;
    if (UNLIKELY(word & STATE_HAS_PARTS)) {
        conclude_with_parts(task, error);
        return;
    }
    /* What filch_task_settle() comes to with no parts. It spares the record's second line. */
    annotate_release(future);
    word = state_finish(&future->state, error ? STATE_FAILED : 0);
    if (UNLIKELY(word & STATE_AWAITED))
        filch_wake_all(future);
    if (state_has_aftermath(word)) {
        if (word & STATE_VISITED || future->cleanup) {
            follow_up(task, word);
            return;
        }
        future_unpin(future);
    }
    if (word & STATE_OWNED)
        pool_close(frame->pool);
}

/* False if it is not to run after all. */
static NOINLINE bool start_slowly(struct future_task *task, uint64_t word, struct frame *frame)
{
    if (word & STATE_LISTED)
        filch_task_unlist(task, frame->pool);
    if (word & STATE_SLOTTED && frame->worker)
        filch_pool_note_stale(frame->pool, worker_context(frame->worker), 1);
    if (state_phase(word) == PHASE_MOVING && !filch_period_start(task))
        return false;
    PARTS_CALL(task, start, part, task, frame);
    return true;
}

static ALWAYS_INLINE void run_claimed(struct future_task *task, uint64_t word, struct frame *frame)
{
    filch_future *future = &task->future;
    struct worker *worker = frame->worker;
    if (UNLIKELY(word & (STATE_HAS_PARTS | STATE_LISTED | STATE_SLOTTED)) &&
        !start_slowly(task, word, frame))
        return;

    annotate_acquire(future);
    filch_here.level = word & STATE_HAS_LEVEL ? task->level : LEVEL_NORMAL;
    frame->job = &task->timer.job;
    frame->own_scope.future = &future->state;
    struct work work = {.call = task->call, .arg = future->arg, .value = &future->value};
    if (worker) {
        work.permit = word & STATE_PERMIT ? worker->pool->sched.queues.permit : NO_PERMIT;
        STORE(worker->activity.job, frame->job, relaxed);
    }
    conclude(task, word, frame, worker ? run_task(worker, frame, work) : call_work(frame, work));
}

bool filch_task_claim(struct future_task *task, uint64_t share, uint64_t *word)
{
    return claim_to_run(task, share, word);
}

void filch_task_run(struct future_task *task, uint64_t word, struct frame *frame)
{
    run_claimed(task, word, frame);
}

static void run(struct job *job, struct frame *frame, unsigned tag)
{
    uint64_t word;
    if (claim_to_run(task_of_job(job), tag & TAG_LISTED ? STATE_PIN : STATE_SLOTTED, &word))
        run_claimed(task_of_job(job), word, frame);
}

static void abandon(struct job *job, struct frame *frame, struct ending *ending)
{
    (void)ending;
    conclude(task_of_job(job), task_word(task_of_job(job)), frame, THREAD_ENDED);
}

filch_future *filch_current_future(void)
{
    return current_scope() ? (filch_future *)current_scope()->future : NULL;
}

/* ---- Leaving a queue without a run ---- */

static bool try_drop(struct job *job, struct ending *ending, unsigned tag)
{
    uint64_t word;
    if (!claim(task_of_job(job), tag & TAG_LISTED ? STATE_PIN : STATE_SLOTTED, PHASE_ENDING,
               STATE_CANCELLED, &word))
        return false;
    filch_task_give_up(task_of_job(job), PHASE_QUEUED, ending);
    return true;
}

static void drop(struct job *job, struct ending *ending, unsigned tag)
{
    try_drop(job, ending, tag);
}

static enum eviction evict(struct job *job, struct ending *ending, unsigned tag)
{
    struct future_task *task = task_of_job(job);
    uint64_t word = task_word(task);
    if (word & STATE_PERMIT)
        return try_drop(job, ending, tag) ? EVICTED : NOTHING_TO_EVICT;
    filch_task_spill(task, task_pool(task, word));
    return NOT_EVICTABLE;
}

static bool discard_if_stale(struct job *job, unsigned tag)
{
    (void)tag;
    filch_future *future = &task_of_job(job)->future;
    uint64_t word = state_load(&future->state);
    do {
        /* A periodic one that is queued again meanwhile counts on this slot. */
        if (state_phase(word) == PHASE_QUEUED)
            return false;
    } while (!state_is_unused(word - STATE_SLOTTED) &&
             !state_replace(&future->state, &word, word - STATE_SLOTTED));
    if (state_is_unused(word & ~(uint64_t)STATE_SLOTTED))
        future_free(future);
    return true;
}

const struct job_ops filch_task_ops = {.run = run,
                                       .drop = drop,
                                       .evict = evict,
                                       .discard_if_stale = discard_if_stale,
                                       .abandon = abandon,
                                       .bind = bind,
                                       .unbind = unbind,
                                       .fire = filch_task_fire,
                                       .sweep = filch_task_sweep,
                                       .describe = filch_task_describe};
