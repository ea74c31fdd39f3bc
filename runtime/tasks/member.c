/* Joining a group, and the part of a member with a future. */
#include "pool/enqueue.h"
#include "pool/reject.h"
#include "pool/wait.h"
#include "tasks/mailbox.h"

/* A backlog this long gets large chunks. */
enum {
    LONG_BACKLOG = 4 * SMALL_CHUNK
};

/* ---- Joining ---- */

struct applicant {
    filch_group *group;
    struct context *context;
    struct task plain;
    enum level level;
    struct member *member; /* or NULL for a plain one */
    bool takes_permit;
    bool needs_worker;
};

/* Under `joining`, as are the next five. */
static ALWAYS_INLINE bool make_room(filch_group *group)
{
    if (LIKELY(queue_has_room(&group->tail)))
        return true;
    bool is_large = group->tail.capacity == LARGE_CHUNK ||
                    queue_length(&group->head, &group->tail) >= LONG_BACKLOG;
    struct chunk *chunk = chunk_new(group->pool, is_large);
    if (chunk)
        queue_extend(&group->head, &group->tail, chunk);
    return chunk != NULL;
}

/* Whether a plain member can lie in the queue. */
static ALWAYS_INLINE bool fits_queue(filch_group *group, enum level level)
{
    if (UNLIKELY(group_stacks_own(group)))
        return false;
    if (UNLIKELY(group->queue_level != level) && queue_length(&group->head, &group->tail) == 0) {
        lock_acquire(&group->taking);
        group->queue_level = (uint8_t)level;
        lock_release(&group->taking);
    }
    return group->queue_level == level;
}

/* False without memory. *node is left NULL if it goes in the queue. */
static ALWAYS_INLINE bool find_place(filch_group *group, enum level level, struct plain_node **node)
{
    if (LIKELY(fits_queue(group, level)))
        return make_room(group);
    return (*node = slab_take_cached(0)) || (*node = filch_slab_take_for(group->pool, 0));
}

static ALWAYS_INLINE filch_status check(filch_group *group, const struct member *member)
{
    if (UNLIKELY(group->is_cancelled))
        return FILCH_ECANCELED;
    size_t most = LOAD(group->max_waiting, relaxed); /* a change comes with a wake */
    if (LIKELY(!most) || (member && task_is_promise(member->task)))
        return FILCH_OK;
    size_t waiting = queue_length(&group->head, &group->tail) + group->waiting_futures +
                     LOAD(group->ready_plain, relaxed);
    return waiting >= most ? FILCH_EFULL : FILCH_OK;
}

/* These two return the news. */
static unsigned add_future(filch_group *group, struct member *member, bool has_permit)
{
    if (has_permit)
        state_flag(&member->task->future.state, STATE_PERMIT);
    member->is_waiting = !task_is_promise(member->task);
    member->cancels_at_join = LOAD(group->cancels, relaxed);
    group->waiting_futures += member->is_waiting;
    ring_append(&group->futures, &member->in_group);
    if (!task_has(member->task, PART_AFTER))
        return 0;
    bool tells = group->tells_dependents;
    group->has_dependents = true;
    group->tells_dependents = false;
    return tells ? FOR_WAITERS : 0;
}

static NOINLINE void add_node(filch_group *group, struct plain_node *node, struct task task,
                              enum level level)
{
    *node = (struct plain_node){{.group = group, .level = (uint8_t)level}, task};
    lock_acquire(&group->taking);
    filch_mailbox_add(&node->member, group_stacks_own(group));
    lock_release(&group->taking);
}

static ALWAYS_INLINE unsigned add_plain(const struct applicant *applicant, struct plain_node *node)
{
    filch_group *group = applicant->group;
    enum level level = applicant->level;
    count_accepted(applicant->context, level, 1);
    group->levels |= LEVEL_BIT(level);
    if (UNLIKELY(node))
        add_node(group, node, applicant->plain, level);
    else
        queue_push(&group->tail, applicant->plain);
    return UNLIKELY(group->tokens[level] < group_tokens_wanted(group) || group->tells_work ||
                    group->stand_ins)
               ? filch_group_offer(group, applicant->context, ANYWHERE)
               : 0;
}

/* On FILCH_OK a plain member is queued, and one with a future is admitted. */
static ALWAYS_INLINE filch_status try_join(struct applicant *applicant)
{
    filch_group *group = applicant->group;
    filch_pool *pool = group->pool;
    struct context *context = applicant->context;
    struct plain_node *node = NULL;
    filch_status status = FILCH_OK;

    if (UNLIKELY(applicant->takes_permit)) {
        /* Looked at first, or a refusal would free the permit and so wake its own waiter. */
        lock_acquire(&group->joining);
        status = pool_state(pool) == RUNNING ? check(group, applicant->member) : FILCH_ESHUTDOWN;
        lock_release(&group->joining);
        if (status || !filch_pool_take_permit(pool, context))
            return status ? status : FILCH_EFULL;
    }
    if (LIKELY(!(status = pool_admit(pool, context, applicant->needs_worker)))) {
        lock_acquire(&group->joining);
        if (LIKELY(!(status = check(group, applicant->member))) && !applicant->member &&
            !find_place(group, applicant->level, &node))
            status = FILCH_ENOMEM;
        if (UNLIKELY(status)) {
            lock_release(&group->joining);
            filch_pool_unadmit(pool, context);
        }
    }
    if (UNLIKELY(status)) {
        if (applicant->takes_permit)
            queues_return_permit(&pool->sched.queues);
        return status;
    }

    group_add_members(group, 1);
    unsigned news = applicant->member
                        ? add_future(group, applicant->member, applicant->takes_permit)
                        : add_plain(applicant, node);
    lock_release(&group->joining);
    if (news & NEW_TOKEN)
        pool_announce(pool, context);
    if (UNLIKELY(news > NEW_TOKEN))
        filch_group_tell(group, pool, news);
    if (!applicant->member)
        pool_leave(context, context->worker);
    return FILCH_OK;
}

static NOINLINE filch_status join(struct applicant *applicant)
{
    return try_join(applicant);
}

static bool is_worth_trying(void *arg, bool sleepy)
{
    (void)sleepy;
    filch_group *group = ((struct applicant *)arg)->group;
    lock_acquire(&group->joining);
    bool is_full = check(group, NULL) == FILCH_EFULL;
    lock_release(&group->joining);
    return !is_full || pool_state(group->pool) != RUNNING;
}

/* Ends the wait for the pool's room, with no answer for the submitter yet. */
#define STEPPED_ASIDE FILCH_ETIMEDOUT

/* A free permit wakes one producer only, which must be one that can use it. */
static filch_status join_or_step_aside(void *applicant)
{
    filch_status status = join(applicant);
    return status == FILCH_EFULL && !is_worth_trying(applicant, false) ? STEPPED_ASIDE : status;
}

/* A member never goes to the rejection policy, but BLOCK still means waiting. */
static NOINLINE filch_status refuse_or_wait(struct applicant *applicant, filch_status status,
                                            int64_t deadline)
{
    const void *key = &applicant->group->max_waiting;
    filch_pool *pool = applicant->group->pool;
    count_refusal(applicant->context, status);
    if (status != FILCH_EFULL || applicant->context->worker ||
        LOAD(pool->reject, relaxed) != FILCH_REJECT_BLOCK)
        return status;

    const struct wait for_group = {.is_ready = is_worth_trying,
                                   .arg = applicant,
                                   .shown.kind = FILCH_WAITING_ROOM,
                                   .keys = {key, &pool->ctl},
                                   .pool = pool,
                                   .deadline = deadline,
                                   .spin_limit = pool->spin_limit};
    pool_hold(pool);
    do
        status = filch_wait(&for_group)
                     ? FILCH_EFULL
                     : filch_pool_await_room(pool, join_or_step_aside, applicant, key, deadline);
    while (status == STEPPED_ASIDE);
    pool_release(applicant->context);
    return status;
}

filch_status filch_group_execute(filch_group *group, filch_run_fn *run, void *arg)
{
    /* A rejected task with a future can go to another pool, but cannot become a member. */
    if (UNLIKELY(!group || !run || run == filch_run_job))
        return FILCH_EINVAL;
    filch_pool *pool = group->pool;
    filch_status status = pool_check(pool);
    struct context *context = status ? NULL : pool_context(pool);
    if (UNLIKELY(!context))
        return status ? status : FILCH_ENOMEM;

    struct applicant applicant = {.group = group,
                                  .context = context,
                                  .plain = {run, arg},
                                  .level = group_level(group, FILCH_PRIORITY_INHERIT),
                                  .takes_permit = queues_are_bounded(&pool->sched.queues),
                                  .needs_worker = true};
    if (LIKELY(!(status = try_join(&applicant))))
        return FILCH_OK;
    struct applicant refused = applicant; /* so that the other can stay in registers */
    return refuse_or_wait(&refused, status, NEVER);
}

filch_status filch_group_admit(struct future_task *task, struct context *context, bool is_held,
                               bool needs_worker, int64_t deadline)
{
    struct member *member = task_part(task, PART_GROUP);
    struct applicant applicant = {
        .group = member->group,
        .context = context,
        .member = member,
        .takes_permit = !is_held && queues_are_bounded(&member->group->pool->sched.queues),
        .needs_worker = needs_worker};
    filch_status status = join(&applicant);
    return status ? refuse_or_wait(&applicant, status, deadline) : FILCH_OK;
}

/* ---- A member with a future, once it can run ---- */

bool filch_group_enqueue(struct future_task *task, struct context *context, enum placing placing)
{
    struct member *member = task_part(task, PART_GROUP);
    filch_group *group = member->group;
    filch_pool *pool = group->pool;
    uint64_t before;
    lock_acquire(&group->joining);
    lock_acquire(&group->taking);
    bool is_queued = state_move(&task->future.state, PHASE_MOVING, PHASE_QUEUED, 0, &before);
    if (is_queued) {
        filch_mailbox_add(member, placing == ANYWHERE && group_stacks_own(group));
        if (before & STATE_WANTED)
            filch_mailbox_mark_awaited(member);
        if (before & STATE_AWAITED)
            filch_wake_helper(task, pool);
    }
    lock_release(&group->taking);
    unsigned news = filch_group_offer(group, context, placing);
    lock_release(&group->joining);
    filch_group_tell(group, pool, news);
    return is_queued;
}

bool filch_group_promote_member(struct future_task *task)
{
    struct member *member = task_part(task, PART_GROUP);
    filch_group *group = member->group;
    struct context *context = pool_any_context(group->pool);
    lock_acquire(&group->joining);
    lock_acquire(&group->taking);
    bool is_new = !member->is_awaited;
    filch_mailbox_mark_awaited(member);
    is_new &= member->is_awaited;
    lock_release(&group->taking);
    unsigned news = is_new ? filch_group_offer(group, context, AT_THE_BACK) : 0;
    lock_release(&group->joining);
    filch_group_tell(group, group->pool, news);
    return is_new;
}

/* ---- The part ---- */

static filch_status prepare(void *part, struct future_task *task,
                            const struct submission *submission)
{
    *(struct member *)part =
        (struct member){.group = submission->task->group, .task = task, .level = task->level};
    return FILCH_OK;
}

/* Under `joining`. */
static void stop_waiting(struct member *member)
{
    member->group->waiting_futures -= member->is_waiting;
    member->is_waiting = false;
}

static void start(void *part, struct future_task *task, struct frame *frame)
{
    (void)task, (void)frame;
    struct member *member = part;
    if (!member->is_waiting)
        return;
    lock_acquire(&member->group->joining);
    stop_waiting(member);
    lock_release(&member->group->joining);
    group_offer_room(member->group);
}

static void end(void *part, struct future_task *task, uint64_t word, struct ending *ending)
{
    struct member *member = part;
    filch_group *group = member->group;
    if (state_succeeded(word))
        return;
    filch_outcome outcome;
    filch_future_outcome(&task->future, word, &outcome);
    lock_acquire(&group->joining);
    lock_acquire(&group->taking);
    bool was_queued = list_is_linked(&member->in_ready);
    if (was_queued)
        filch_mailbox_remove(member);
    lock_release(&group->taking);
    stop_waiting(member);
    /* One that the group's own cancel has ended is no news. */
    if (outcome.status == FILCH_EFAILED || member->cancels_at_join == LOAD(group->cancels, relaxed))
        filch_group_note_failure(group, outcome, ending);
    /* A serial group's token is at the level of its first member, who may be another now. */
    struct context *context = was_queued ? pool_any_context(group->pool) : NULL;
    unsigned news = was_queued && group->cap == 1 && group->levels != LEVEL_BIT(member->level)
                        ? filch_group_offer(group, context, AT_THE_BACK)
                        : 0;
    lock_release(&group->joining);
    if (news & NEW_TOKEN)
        pool_announce(group->pool, context);
    filch_group_tell(group, group->pool, news);
    group_offer_room(group);
    if (was_queued)
        filch_pool_note_stale(group->pool, context, 1);
}

static void leave(void *part, struct ending *ending)
{
    struct member *member = part;
    filch_group *group = member->group;
    annotate_release(&group->slices);
    lock_acquire(&group->joining);
    ring_remove(&group->futures, &member->in_group);
    group_add_members(group, (size_t)-1);
    filch_group_unlock(group, ending);
}

const struct part_ops filch_group_part = {
    .size = sizeof(struct member), .prepare = prepare, .start = start, .end = end, .leave = leave};
