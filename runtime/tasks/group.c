/* A group's life: making it, its settings, cancelling, and its end. */
#include "tasks/group.h"

#include "base/minmax.h"
#include "pool/drop.h"
#include "pool/liveness.h"
#include "pool/signal.h"
#include "tasks/mailbox.h"
#include "tasks/schedule.h"

_Static_assert(sizeof(filch_group) <= 232, "with malloc's header, a serial group takes 240 bytes");

filch_status filch_group_create(filch_pool *pool, unsigned max_running, filch_group **group_out)
{
    if (!group_out)
        return FILCH_EINVAL;
    *group_out = NULL;
    filch_status status = pool_check(pool);
    if (status)
        return status;
    filch_group *group =
        memory_zeroed(sizeof *group + (max_running == 1 ? 0 : LEVELS) * sizeof(struct tier));
    if (!group)
        return FILCH_ENOMEM;

    group->pool = pool;
    group->cap = max_running ? max_running : NO_CAP;
    group->token.ops = &filch_token_ops;
    group->entry.ops = &filch_group_entry_ops;
    if (group->cap != NO_CAP) {
        group->shard = (uint8_t)filch_held_shard();
        struct shard *shard = held_lock(&pool->held, group->shard);
        shard_add_untimed(shard, &group->entry);
        shard_unlock(shard);
    }
    *group_out = group;
    return FILCH_OK;
}

static filch_status group_check(filch_group *group)
{
    return group ? pool_check(group->pool) : FILCH_EINVAL;
}

void filch_group_set_capacity(filch_group *group, size_t max_waiting)
{
    if (group_check(group))
        return;
    lock_acquire(&group->joining);
    lock_acquire(&group->taking); /* so that whoever takes the next member sees it */
    STORE(group->is_bounded, max_waiting > 0, relaxed);
    lock_release(&group->taking);
    STORE(group->max_waiting, max_waiting, relaxed); /* the wake fences */
    lock_release(&group->joining);
    filch_wake_all(&group->max_waiting);
}

void filch_group_set_fail_fast(filch_group *group, bool on)
{
    if (group_check(group))
        return;
    lock_acquire(&group->joining);
    group->fails_fast = on;
    lock_release(&group->joining);
}

void filch_group_set_priority(filch_group *group, filch_priority priority)
{
    if (!group_check(group) && (unsigned)priority <= FILCH_PRIORITY_HIGH)
        STORE(group->priority, (uint8_t)priority, relaxed);
}

/* ---- Its end ---- */

static filch_group *group_at(struct deferred *deferred)
{
    return CONTAINER_OF(deferred, filch_group, deferred);
}

/* The pool that waits for its end, or NULL. */
static filch_pool *waiting_pool(filch_group *group)
{
    return group->outlived_release ? group->pool : NULL;
}

static void call_done(struct deferred *callback, struct ending *ending)
{
    (void)ending;
    filch_group *group = group_at(callback);
    lock_acquire(&group->joining);
    filch_pool *pool = waiting_pool(group);
    filch_run_fn *done = group->done;
    if (done) {
        group->done = NULL;
        lock_release(&group->joining);
        annotate_acquire(&group->slices);
        filch_call_back(pool, NULL, done, group->done_arg);
        lock_acquire(&group->joining);
    }
    group->pins--;
    filch_group_unlock(group, NULL);
    if (pool)
        pool_close(pool);
}

static bool holds_up(struct deferred *callback, const void *pool)
{
    filch_group *group = group_at(callback);
    lock_acquire(&group->joining);
    bool is_held_up = waiting_pool(group) == pool;
    lock_release(&group->joining);
    return is_held_up;
}

static void end(struct deferred *step, struct ending *ending)
{
    static const struct deferred_ops ops = {call_done, holds_up};
    filch_group *group = group_at(step);
    if (group->cap != NO_CAP)
        held_remove(&group->pool->held, group->shard, &group->entry);
    if (group->done)
        ending_add_callback(ending, step, &ops, false);
    else
        call_done(step, ending);
}

/* Under `joining`, when its last member has left or it has been released. */
static void become_empty(filch_group *group, struct ending *ending)
{
    static const struct deferred_ops ops = {.run = end};
    if (group->tail.chunk) {
        lock_acquire(&group->taking);
        struct queue_head queue = queue_detach(&group->head, &group->tail);
        lock_release(&group->taking);
        queue_free(&queue);
    }
    if (group->pins > 0)
        group->pins -= filch_queues_unlist(&group->pool->sched.queues, &group->token);
    group->has_dependents = group->tells_slice = false;
    group->levels = 0;
    if (!group->is_released || group->has_ended)
        return;
    group->has_ended = true;
    group->pins++;
    if (group->outlived_release)
        pool_open(group->pool);
    ending_add_step(ending, &group->deferred, &ops);
}

void filch_group_unlock(filch_group *group, struct ending *ending)
{
    ASSERT(lock_is_held(&group->joining));
    if (LOAD(group->members, relaxed) > 0) {
        lock_release(&group->joining);
        return;
    }
    if (ending && !group->has_ended)
        become_empty(group, ending);
    bool wakes = group->tells_empty;
    bool frees = group->has_ended && !group_tokens(group) && !group->slices && !group->pins;
    group->tells_empty = false;
    annotate_release(group);
    lock_release(&group->joining);
    if (wakes)
        filch_wake_all(group);
    if (frees)
        memory_free(group);
}

void filch_group_release(filch_group *group, filch_run_fn *done, void *arg)
{
    if (group_check(group))
        return;
    struct ending ending = {0};
    annotate_release(&group->slices);
    lock_acquire(&group->joining);
    group->done = done;
    group->done_arg = arg;
    group->is_released = true;
    group->outlived_release = LOAD(group->members, relaxed) > 0;
    filch_group_unlock(group, &ending);
    ending_finish(&ending);
}

/* ---- Dropping and cancelling ---- */

static void members_dropped(filch_group *group, size_t count, struct ending *ending)
{
    annotate_release(&group->slices);
    lock_acquire(&group->joining);
    group_add_members(group, -count);
    filch_group_unlock(group, ending);
}

void filch_group_drop_plain(filch_group *group, struct task task, enum level level,
                            struct ending *ending)
{
    group_offer_room(group);
    queues_return_permit(&group->pool->sched.queues);
    filch_drop_plain(group->pool, task, level, ending, group, members_dropped);
}

/* Members keep the group until the last is dropped. With no notices, all but that go at once. */
static void drop_from_queue(filch_group *group, struct queue_head *queue, size_t count,
                            size_t unnoticed, enum level level, struct ending *ending)
{
    for (size_t i = 0; i < count; i++, queue_skip(queue)) {
        struct task *task = queue_peek(queue);
        if (i < unnoticed)
            queues_return_permit(&group->pool->sched.queues);
        else
            filch_group_drop_plain(group, *task, level, ending);
    }
    queue_free(queue);
}

/* Under both locks, which it releases. The other members are left unless futures_too. */
static void drop_plain_members(filch_group *group, bool futures_too, struct ending *ending)
{
    filch_pool *pool = group->pool;
    struct ring nodes = {0};
    size_t node_count = filch_mailbox_clear(group, &nodes, futures_too ? ending : NULL);
    size_t count = queue_length(&group->head, &group->tail);
    enum level level = group->queue_level;
    struct queue_head queue = queue_detach(&group->head, &group->tail);
    lock_release(&group->taking);

    if ((count > 0 || nodes.first) && !group->is_cancelled)
        filch_group_note_failure(group, (filch_outcome){.status = FILCH_ECANCELED}, ending);
    size_t stale = pool_state(pool) < STOP ? min_of(count + node_count, group_tokens(group)) : 0;
    size_t unnoticed = pool->config.hooks.dropped || count == 0 ? 0 : count - 1;
    group_add_members(group, -unnoticed);
    filch_group_unlock(group, NULL);
    if (stale > 0)
        filch_pool_note_stale(pool, pool_any_context(pool), stale);
    if (unnoticed > 0)
        count_dropped_and_closed(pool_any_context(pool), level, unnoticed);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): used only for members, which keep it */
    drop_from_queue(group, &queue, count, unnoticed, level, ending);
    while (nodes.first) {
        struct member *member = CONTAINER_OF(nodes.first, struct member, in_ready);
        ring_remove(&nodes, nodes.first);
        level = member->level;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): likewise */
        filch_group_drop_plain(group, plain_node_free(member), level, ending);
    }
}

void filch_group_drop_queued(filch_group *group, struct ending *ending)
{
    lock_acquire(&group->taking);
    drop_plain_members(group, true, ending);
}

void filch_group_cancel_locked(filch_group *group, struct scope *spared, struct ending *ending)
{
    group->is_cancelled = true;
    lock_acquire(&group->taking);
    uint64_t cancels = LOAD(group->cancels, relaxed);
    if (spared && spared->cancels == &group->cancels &&
        LOAD(spared->cancels_at_start, relaxed) == cancels)
        STORE(spared->cancels_at_start, cancels + 1, relaxed);
    STORE(group->cancels, cancels + 1, release); /* [cancels] */
    RING_EACH(link, &group->futures) {
        struct future_task *task = CONTAINER_OF(link, struct member, in_group)->task;
        if (!spared || spared->future != &task->future.state)
            filch_task_cancel(task, STATE_INTERRUPTED, ending);
        else if (task_has(task, PART_PERIOD))
            filch_period_stop(task);
    }
    filch_wake_interrupted(&group->cancels, ending);
    filch_wake_all(&group->max_waiting); /* a producer that waits for room is now refused */
    drop_plain_members(group, false, ending);
}

void filch_group_note_failure(filch_group *group, filch_outcome outcome, struct ending *ending)
{
    ASSERT(lock_is_held(&group->joining) && !group->has_ended);
    if (group->first.status == FILCH_OK) {
        group->first.status = (uint8_t)outcome.status;
        group->first.error = outcome.error;
        group->first.value = outcome.value;
        group->first.timed_out = outcome.timed_out;
        group->first.started = outcome.started;
    }
    /* Running out of time is failing too, but being cancelled by hand is not. */
    if (group->fails_fast && !group->is_cancelled &&
        (outcome.status == FILCH_EFAILED || outcome.timed_out)) {
        filch_group_cancel_locked(group, NULL, ending);
        lock_acquire(&group->joining);
    }
}

void filch_group_cancel(filch_group *group)
{
    if (group_check(group))
        return;
    struct ending ending = {0};
    lock_acquire(&group->joining);
    filch_group_cancel_locked(group, current_scope(), &ending);
    ending_finish(&ending);
}

void filch_group_reset(filch_group *group)
{
    if (group_check(group))
        return;
    lock_acquire(&group->joining);
    group->is_cancelled = false;
    group->first.status = FILCH_OK;
    lock_release(&group->joining);
}
