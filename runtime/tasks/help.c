#include "tasks/help.h"

#include "pool/run.h"
#include "pool/unwind.h"
#include "tasks/dependency.h"
#include "tasks/group.h"

/* A task's helper is 0, a worker's index plus one, or this. */
enum {
    SEVERAL_HELPERS = UINT16_MAX
};

/* ---- One task ---- */

/* Returns the word. A task that was not QUEUED by then will wake the caller. */
static uint64_t watch(struct future_task *task)
{
    uint16_t own = (uint16_t)(filch_here.worker->index + 1);
    uint16_t helper = 0;
    if (!CAS(task->helper, &helper, own, relaxed, relaxed) && helper != own)
        STORE(task->helper, SEVERAL_HELPERS, relaxed);
    FENCE(seq_cst); /* [helper] with filch_wake_helper() */
    return state_flag(&task->future.state, STATE_AWAITED);
}

void filch_wake_helper(struct future_task *task, filch_pool *pool)
{
    FENCE(seq_cst); /* [helper] */
    unsigned helper = LOAD(task->helper, relaxed);
    if (helper)
        filch_wake_all(helper == SEVERAL_HELPERS ? all_helpers_key(pool)
                                                 : pool_worker(pool, helper - 1));
}

static bool is_running_below(struct future_task *task)
{
    for (struct frame *frame = filch_here.frame; frame; frame = frame_below(frame))
        if (frame->job == &task->timer.job)
            return true;
    return false;
}

static void run_inline(void *task, struct frame *frame)
{
    uint64_t word;
    if (filch_task_claim(task, 0, &word))
        filch_task_run(task, word, frame);
}

/*
 * In whichever pool it is. CAN_HELP only the first time: a call for a worker that finds none wakes
 * the waiters, who come here again.
 */
static enum help promote(struct future_task *task)
{
    if (state_phase(state_flag(&task->future.state, STATE_WANTED)) != PHASE_QUEUED ||
        !filch_future_visit(&task->future))
        return CANNOT_HELP;
    filch_pool *pool = task_pool(task, task_word(task));
    struct context *hold = pool && pool != filch_here.pool ? pool_hold(pool) : NULL;
    bool is_new = task_has(task, PART_GROUP) ? filch_group_promote_member(task)
                                             : pool && filch_task_promote(task, pool);
    future_leave(&task->future);
    if (hold) {
        filch_pool_note_awaited(pool, hold, is_new);
        pool_release(hold);
    }
    return is_new ? CAN_HELP : CANNOT_HELP;
}

static enum help help_directly(struct future_task *task, struct helper *helper)
{
    uint64_t word = task_word(task);
    if (state_phase(word) >= PHASE_ENDING)
        return CANNOT_HELP;
    if (helper->action == PROMOTE)
        return word & STATE_WANTED && state_phase(word) != PHASE_QUEUED ? CANNOT_HELP
                                                                        : promote(task);
    if (state_phase(word) == PHASE_RUNNING && is_running_below(task))
        return WOULD_DEADLOCK;
    filch_pool *pool = filch_here.pool;
    if (!pool || task_pool(task, word) != pool) {
        /* That pool's workers may be waiting for this one. */
        if (helper->action == WATCH && !(word & STATE_WANTED))
            promote(task);
        return CANNOT_HELP;
    }
    if (helper->action == WATCH)
        word = watch(task);

    bool is_queued = state_phase(word) == PHASE_QUEUED;
    if (is_queued &&
        (helper->action == CANCEL || (helper->action == RUN && pool_state(pool) >= STOP))) {
        struct ending ending = {0};
        filch_task_cancel(task, 0, &ending);
        ending_finish(&ending);
        return CAN_HELP;
    }
    if (word & STATE_HAS_PARTS && task_has(task, PART_GROUP))
        return filch_group_help_member(task, helper);
    if (is_queued && helper->action == RUN)
        filch_run_nested(filch_here.worker, run_inline, task);
    return is_queued ? CAN_HELP : CANNOT_HELP;
}

/* ---- Through prerequisites, depth first. A chain may be a million long, so it uses the heap. ----
 */

struct walk {
    struct step {
        struct future_task *task; /* with a pin */
        unsigned next_edge;
        bool is_in_race; /* what lies below it is not all needed */
    } * steps;
    size_t depth, room;
    struct future_task *leaf; /* with a pin, while it is being helped */
    bool is_short_of_memory;
};

static bool has_prerequisites(struct future_task *task, uint64_t word)
{
    return state_phase(word) <= PHASE_MOVING && word & STATE_HAS_PARTS &&
           task_has(task, PART_AFTER);
}

static bool is_in_race(const struct walk *walk)
{
    return walk->depth > 0 && walk->steps[walk->depth - 1].is_in_race;
}

/* False if the walk need not, or cannot, go below it. */
static bool descend(struct walk *walk, struct future_task *task, struct helper *helper)
{
    uint64_t word = task_word(task);
    if (!has_prerequisites(task, word) || (helper->action == PROMOTE && word & STATE_WANTED))
        return false;
    bool is_race = filch_dependency_is_race(task);
    helper->has_met_race |= is_race && helper->avoids_races;
    if ((is_race && helper->avoids_races) ||
        (!filch_dependency_mark(task, helper->walk) && walk->depth > 0))
        return false;
    if (walk->depth == walk->room) {
        size_t room = walk->room ? 2 * walk->room : 16;
        struct step *steps = realloc(walk->steps, room * sizeof *steps);
        walk->is_short_of_memory |= !steps;
        if (!steps)
            return false;
        walk->steps = steps;
        walk->room = room;
    }
    walk->steps[walk->depth] = (struct step){task, 0, is_race || is_in_race(walk)};
    walk->depth++;
    helper->visited++;
    return true;
}

static void end_walk(void *arg)
{
    struct walk *walk = arg;
    if (walk->leaf)
        future_unpin(&walk->leaf->future);
    while (walk->depth > 0)
        future_unpin(&walk->steps[--walk->depth].task->future);
    free(walk->steps);
}

/* Where no spare will run them either, trying again is better than sleeping for ever. */
static enum help retry_if(bool is_short_of_memory, enum help help, const struct helper *helper)
{
    return is_short_of_memory && helper->action == WATCH ? help_max(help, CAN_HELP) : help;
}

static NOINLINE enum help help_prerequisites(struct future_task *root, struct helper *helper)
{
    static ATOMIC(uint32_t) walks; /* relaxed: it only deals out numbers */
    if (!helper->walk)
        helper->walk = FETCH_ADD(walks, 1, relaxed) | 1U << 31;
    struct walk walk = {0};
    struct undo undo;
    undo_push(&undo, end_walk, &walk);
    enum help help = CANNOT_HELP;
    future_pin(&root->future);
    for (struct future_task *next = root; next || walk.depth > 0;) {
        if (!next || !descend(&walk, next, helper)) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): with no next there is a step */
            walk.leaf = next ? next : walk.steps[--walk.depth].task;
            enum help own = help_directly(walk.leaf, helper);
            help = own == WOULD_DEADLOCK && is_in_race(&walk) ? help : help_max(help, own);
            future_unpin(&walk.leaf->future);
            walk.leaf = NULL;
        }
        if (help == WOULD_DEADLOCK || future_is_done(&root->future) ||
            helper_gives_up(helper, filch_here.frame))
            break;
        struct step *step = walk.depth > 0 ? &walk.steps[walk.depth - 1] : NULL;
        next = step ? filch_dependency_next(step->task, &step->next_edge) : NULL;
    }
    if (walk.depth > 0)
        helper->walk = 0; /* it has marked more than it has seen to */
    undo_pop(&undo);
    end_walk(&walk);
    return retry_if(walk.is_short_of_memory, help, helper);
}

enum help filch_help(struct future_task *task, struct helper *helper)
{
    return has_prerequisites(task, task_word(task)) ? help_prerequisites(task, helper)
                                                    : help_directly(task, helper);
}

/* ---- Several tasks ---- */

void filch_pinned_add(struct pinned *pinned, struct future_task *task)
{
    if (!task_array_reserve(&pinned->tasks)) {
        pinned->is_short_of_memory = true;
        return;
    }
    future_pin(&task->future);
    task_array_push(&pinned->tasks, job_task(&task->timer.job, 0));
}

static void unpin_all(void *arg)
{
    struct pinned *pinned = arg;
    for (struct task task; task_array_pop(&pinned->tasks, &task);)
        future_unpin(&task_of_job(task.arg)->future);
}

enum help filch_help_pinned(struct pinned *pinned, struct helper *helper)
{
    struct undo undo;
    undo_push(&undo, unpin_all, pinned);
    enum help help = CANNOT_HELP;
    for (size_t i = 0; i < pinned->tasks.end; i++)
        help = help_max(help, filch_help(task_of_job(pinned->tasks.tasks[i].arg), helper));
    undo_pop(&undo);
    unpin_all(pinned);
    return retry_if(pinned->is_short_of_memory, help, helper);
}
