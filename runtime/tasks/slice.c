/* Tokens, and the slices in which workers run a group's members. */
#include "base/minmax.h"
#include "pool/run.h"
#include "sched/take.h"
#include "tasks/mailbox.h"

static filch_group *group_of(struct job *token)
{
    return CONTAINER_OF(token, filch_group, token);
}

/* ---- Tokens. All of this is under `joining`. ---- */

static void list_token(filch_group *group, enum job_list list)
{
    struct queue_set *queues = &group->pool->sched.queues;
    lock_acquire(&queues->lists_lock);
    group->pins += filch_queues_list(queues, &group->token, list);
    lock_release(&queues->lists_lock);
}

static void use_up_token(filch_group *group, unsigned tag)
{
    unsigned *count = tag & TAG_LISTED ? &group->pins : &group->tokens[tag];
    ASSERT(*count > 0);
    --*count;
}

/* True if it has. The token has one place on a list, so the most urgent level that fails gets it.
 */
static bool issue_tokens(filch_group *group, struct context *context, enum placing placing)
{
    bool has_issued = false;
    LEVELS_EACH(level, group->levels) {
        size_t wanted = min_of(group_tokens_wanted(group), group_queued_at(group, level));
        for (; group->tokens[level] < wanted; group->tokens[level]++) {
            has_issued = true;
            if (UNLIKELY(!sched_push(&group->pool->sched, context, level,
                                     job_task(&group->token, level), placing))) {
                list_token(group, SPILLED + level);
                return true;
            }
        }
    }
    return has_issued;
}

unsigned filch_group_offer(filch_group *group, struct context *context, enum placing placing)
{
    filch_pool *pool = group->pool;
    if (group->slices == group->cap || group_queued(group) == 0)
        return 0;

    annotate_release(pool_submissions(pool));
    unsigned news = issue_tokens(group, context, placing) ? NEW_TOKEN : 0;
    if (UNLIKELY(group->stand_ins || LOAD(group->ready_awaited, relaxed)) &&
        filch_spares_possible(pool, ctl_load(&pool->ctl)) > 0) {
        list_token(group, AWAITED);
        news = NEW_TOKEN;
    }
    if (UNLIKELY(group->tells_work || group->tells_slice || group->tells_all)) {
        news |= (group->tells_work ? FOR_WAITERS : 0) | (group->tells_slice ? FOR_ONE_HELPER : 0) |
                (group->tells_all ? FOR_ALL_HELPERS : 0);
        group->tells_work = group->tells_all = false;
    }
    return news;
}

void filch_group_tell(const filch_group *group, filch_pool *pool, unsigned news)
{
    if (news & FOR_WAITERS)
        filch_wake_all(group);
    if (news & FOR_ONE_HELPER)
        filch_wake_first(group_slice_key(group));
    if (news & FOR_ALL_HELPERS)
        filch_wake_all(all_helpers_key(pool));
}

/* Releases `joining`. The group may be gone afterwards. */
static void offer_and_unlock(filch_group *group, struct context *context, enum placing placing,
                             struct ending *ending)
{
    filch_pool *pool = group->pool;
    unsigned news = filch_group_offer(group, context, placing);
    filch_group_unlock(group, ending);
    if (news & NEW_TOKEN)
        pool_announce(pool, context);
    if (UNLIKELY(news > NEW_TOKEN))
        filch_group_tell(group, pool, news);
}

/* ---- Taking a member ---- */

struct taken {
    struct task plain;
    enum level level;
    struct future_task *task; /* or NULL */
    uint64_t word;
};

/* What a slice takes, and knows of the plain members to come. */
struct feed {
    enum level level; /* or ANY_LEVEL */
    bool has_taken;
    struct distance distance;
    uint32_t seen;
};

/* Under `taking`, as are the next two. Its canceller, if it has one, is waiting for that lock. */
static bool claim(struct member *member, struct taken *taken)
{
    filch_mailbox_remove(member);
    if ((taken->task = member->task))
        return filch_task_claim(member->task, 0, &taken->word);
    taken->level = member->level;
    taken->plain = plain_node_free(member);
    return true;
}

static NOINLINE bool take_node(filch_group *group, struct taken *taken, const struct feed *feed,
                               bool *queue_is_next)
{
    /* A full group has no token for a more urgent member, so the slice must make way by itself. */
    if (feed->has_taken && feed->level != ANY_LEVEL && group->cap != NO_CAP &&
        levels_above(feed->level) & LEVEL_BIT(filch_mailbox_first_level(group)))
        return *queue_is_next = false;
    for (;;) {
        enum level level =
            feed->level == ANY_LEVEL ? filch_mailbox_first_level(group) : feed->level;
        struct member *member = filch_mailbox_next(group, level, feed->has_taken, queue_is_next);
        if (!member || claim(member, taken))
            return member != NULL;
    }
}

static ALWAYS_INLINE bool take_from_queue(filch_group *group, struct taken *taken,
                                          struct feed *feed)
{
    struct task *next = queue_peek(&group->head);
    if (UNLIKELY(feed->seen == 0))
        distance_saw(&feed->distance, queue_seen(&group->head, DISTANCE_BACKLOG));
    feed->seen = next ? group->head.seen_filled - group->head.index - 1 : 0;
    if (next) {
        taken->plain = *next;
        taken->level = group->queue_level;
        taken->task = NULL;
        queue_skip(&group->head);
    }
    return next != NULL;
}

/* Takes the next member, and notes in the scope which cancels come after that. */
static ALWAYS_INLINE bool take(filch_group *group, struct frame *frame, struct taken *taken,
                               struct feed *feed)
{
    if (UNLIKELY(feed->seen == 0))
        distance_before_look(&feed->distance);
    if (UNLIKELY(!lock_try(&group->taking))) {
        /* Slices that meet here have tasks shorter than the passing of this line. */
        distance_lost(&(struct distance){.losses = DISTANCE_MOST_LOSSES - 2});
        lock_acquire(&group->taking);
    }
    bool queue_is_next = feed->level == group->queue_level || feed->level == ANY_LEVEL;
    bool has_taken = (UNLIKELY(LOAD(group->ready_count, relaxed)) &&
                      take_node(group, taken, feed, &queue_is_next)) ||
                     (queue_is_next && take_from_queue(group, taken, feed));
    /* Relaxed: the lock orders it. */
    STORE(frame->own_scope.cancels_at_start, LOAD(group->cancels, relaxed), relaxed);
    lock_release(&group->taking);
    return feed->has_taken = has_taken;
}

/* ---- Slices ---- */

/* Under `joining`, which it releases. */
static void begin_slice(filch_group *group, struct frame *frame)
{
    ASSERT(group->slices < group->cap && !frame->slice);
    group->slices++;
    frame->slice = &group->token;
    frame->group = group;
    frame->slice_runs = 0;
    pool_open(group->pool);
    if (group->cap == 1)
        annotate_acquire(&group->slices);
    offer_and_unlock(group, worker_context(frame->worker), ANYWHERE, NULL);
}

/*
 * Plain members stay members until here, which spares each a visit to the joiners' line. `taken`
 * of the members had no token of their own.
 */
static void end_slice(filch_group *group, struct frame *frame, size_t taken, struct ending *ending)
{
    filch_pool *pool = group->pool;
    struct context *context = worker_context(frame->worker);
    frame->slice = NULL;
    frame->group = NULL;
    annotate_release(&group->slices);
    lock_acquire(&group->joining);
    group->slices--;
    group_add_members(group, -frame->slice_runs);
    size_t stale =
        taken && group_tokens(group) > group_queued(group) ? min_of(taken, group_tokens(group)) : 0;
    offer_and_unlock(group, context, AT_THE_BACK, ending);
    if (stale > 0)
        filch_pool_note_stale(pool, context, stale);
    pool_close(pool);
}

static void finish_slice(filch_group *group, struct frame *frame, size_t taken)
{
    struct ending ending = {0};
    end_slice(group, frame, taken, &ending);
    ending_finish(&ending);
}

static ALWAYS_INLINE void run_member(filch_group *group, struct frame *frame,
                                     const struct taken *taken)
{
    worker_leave_search(frame->worker);
    if (taken->task) {
        filch_task_run(taken->task, taken->word, frame);
        return;
    }
    group_offer_room(group);
    frame->slice_runs++;
    filch_here.level = taken->level;
    frame->own_scope.cancels = &group->cancels;
    run_plain(frame->worker, frame, taken->plain, frame->pool->sched.queues.permit);
    frame->own_scope.cancels = NULL;
}

static bool may_run_another(struct worker *worker)
{
    filch_pool *pool = worker->pool;
    if (!pool->sched.queues.steals || worker_is_due_a_tick(&worker->queues) ||
        worker_must_yield(&pool->sched, &worker->queues))
        return false;
    struct ctl_view view = ctl_load(&pool->ctl);
    return LIKELY(view.word & CTL_STEADY) ||
           (view.state < STOP && view.workers <= with_spares(pool, view, view.max));
}

static void run_token(struct job *token, struct frame *frame, unsigned tag)
{
    filch_group *group = group_of(token);
    filch_pool *pool = frame->pool;
    /* Serial groups come in their thousands, and a pause for each would add up. */
    struct feed feed = {.level = tag & TAG_LEVEL,
                        .distance.respite = group->cap == 1 ? DISTANCE_RESPITE : 0};
    struct taken taken;

    lock_acquire(&group->joining);
    use_up_token(group, tag);
    if (group->slices == group->cap || !take(group, frame, &taken, &feed)) {
        /* A serial group's first may be of another level by now. */
        offer_and_unlock(group, worker_context(frame->worker), AT_THE_BACK, NULL);
        return;
    }
    begin_slice(group, frame);
    do
        run_member(group, frame, &taken);
    while (frame->slice && may_run_another(frame->worker) && take(group, frame, &taken, &feed));
    if (LIKELY(frame->slice && pool_state(pool) != FORKED))
        finish_slice(group, frame, tag & TAG_LISTED ? 1 : 0);
}

static void abandon_slice(struct job *token, struct frame *frame, struct ending *ending)
{
    filch_group *group = group_of(token);
    /* A member with a future has reported itself. */
    if (frame->own_scope.cancels) {
        frame->own_scope.cancels = NULL;
        lock_acquire(&group->joining);
        if (LOAD(frame->own_scope.cancels_at_start, relaxed) == LOAD(group->cancels, relaxed))
            filch_group_note_failure(
                group,
                (filch_outcome){.status = FILCH_EFAILED, .error = THREAD_ENDED, .started = true},
                ending);
        lock_release(&group->joining);
    }
    end_slice(group, frame, 1, ending);
}

/* ---- A token that leaves its queue in another way ---- */

static void drop_token(struct job *token, struct ending *ending, unsigned tag)
{
    filch_group *group = group_of(token);
    lock_acquire(&group->joining);
    use_up_token(group, tag);
    filch_group_drop_queued(group, ending);
}

/* Under `taking`. If the oldest of that level is a plain member, it is taken. */
static enum eviction evict_oldest(filch_group *group, enum level level, struct taken *taken,
                                  struct ending *ending)
{
    bool queue_is_next;
    for (struct member *member;
         (member = filch_mailbox_next(group, level, false, &queue_is_next));) {
        if (!member->task) {
            claim(member, taken);
            return EVICTED;
        }
        if (!(task_word(member->task) & STATE_PERMIT))
            return NOT_EVICTABLE;
        filch_mailbox_remove(member);
        if (filch_task_cancel(member->task, 0, ending) == PHASE_QUEUED)
            return EVICTED;
    }
    return queue_is_next && take_from_queue(group, taken, &(struct feed){0}) ? EVICTED
                                                                             : NOTHING_TO_EVICT;
}

/* The member that a token stands for is in the pool's queue, and so may be evicted. */
static enum eviction evict_token(struct job *token, struct ending *ending, unsigned tag)
{
    filch_group *group = group_of(token);
    struct context *context = pool_any_context(group->pool);
    struct taken taken = {0};
    lock_acquire(&group->joining);
    use_up_token(group, tag);
    lock_acquire(&group->taking);
    enum eviction result = evict_oldest(group, tag, &taken, ending);
    lock_release(&group->taking);

    if (result == NOT_EVICTABLE) {
        list_token(group, SPILLED + tag);
        filch_group_unlock(group, NULL);
        return result;
    }
    if (taken.plain.run)
        filch_group_note_failure(group, (filch_outcome){.status = FILCH_ECANCELED}, ending);
    offer_and_unlock(group, context, AT_THE_BACK, NULL);
    if (taken.plain.run)
        filch_group_drop_plain(group, taken.plain, taken.level, ending);
    return result;
}

static bool discard_if_stale(struct job *token, unsigned tag)
{
    filch_group *group = group_of(token);
    lock_acquire(&group->joining);
    /* A serial group's one token issues the next if its level is out of date. */
    bool is_stale =
        group->tokens[tag] > (group->cap == 1 ? group_queued(group) : group_queued_at(group, tag));
    if (is_stale)
        use_up_token(group, tag);
    filch_group_unlock(group, NULL);
    return is_stale;
}

const struct job_ops filch_token_ops = {.run = run_token,
                                        .drop = drop_token,
                                        .evict = evict_token,
                                        .discard_if_stale = discard_if_stale,
                                        .abandon = abandon_slice};

/* A full group has no token, so shutdown_now would not come across the members that it holds. */
static void surface_if_stopped(struct job *entry, struct ending *ending)
{
    (void)ending;
    filch_group *group = CONTAINER_OF(entry, filch_group, entry);
    lock_acquire(&group->joining);
    if (pool_state(group->pool) >= STOP && group_queued(group) > 0)
        list_token(group, SPILLED);
    lock_release(&group->joining);
}

const struct job_ops filch_group_entry_ops = {.sweep = surface_if_stopped};

/* ---- Waiters' slices. Each begins under `joining`. ---- */

struct own_slice {
    filch_group *group;
    struct member *member; /* the one that it waits for; or NULL for all */
    const struct helper *helper;
};

static void run_own_slice(void *arg, struct frame *frame)
{
    filch_group *group = ((struct own_slice *)arg)->group;
    struct member *member = ((struct own_slice *)arg)->member;
    const struct helper *helper = ((struct own_slice *)arg)->helper;
    struct taken taken;
    struct feed feed = {.level = ANY_LEVEL};
    size_t count = 0;
    begin_slice(group, frame);
    if (member && group->cap > 1) {
        lock_acquire(&group->taking);
        count = list_is_linked(&member->in_ready) && claim(member, &taken);
        lock_release(&group->taking);
        if (count > 0)
            run_member(group, frame, &taken);
    } else {
        for (; frame->slice && pool_state(frame->pool) < STOP &&
               !helper_gives_up(helper, frame->outer) &&
               (!member || state_phase(task_word(member->task)) == PHASE_QUEUED) &&
               take(group, frame, &taken, &feed);
             count++)
            run_member(group, frame, &taken);
    }
    if (frame->slice)
        finish_slice(group, frame, count);
}

enum help filch_group_help_queued(filch_group *group, struct helper *helper)
{
    bool drops = helper->action == CANCEL || pool_state(group->pool) >= STOP;
    lock_acquire(&group->joining);
    lock_acquire(&group->taking);
    bool can_help = group->slices < group->cap &&
                    (queue_peek(&group->head) || LOAD(group->ready_count, relaxed));
    lock_release(&group->taking);
    group->tells_work |= helper->action == WATCH;

    if (!can_help || helper->action <= WATCH) {
        lock_release(&group->joining);
    } else if (drops) {
        struct ending ending = {0};
        filch_group_drop_queued(group, &ending);
        ending_finish(&ending);
    } else {
        filch_run_nested(filch_here.worker, run_own_slice,
                         &(struct own_slice){group, NULL, helper});
    }
    return can_help ? CAN_HELP : CANNOT_HELP;
}

static unsigned slices_below(filch_group *group)
{
    unsigned count = 0;
    for (struct frame *frame = filch_here.frame; frame; frame = frame_below(frame))
        count += frame->slice == &group->token;
    return count;
}

enum help filch_group_help_member(struct future_task *task, struct helper *helper)
{
    if (!filch_future_visit(&task->future))
        return CANNOT_HELP;
    struct member *member = task_part(task, PART_GROUP);
    filch_group *group = member->group;
    lock_acquire(&group->joining);
    future_leave(&task->future);

    uint64_t word = task_word(task);
    enum phase phase = state_phase(word);
    bool is_full = group->slices == group->cap;
    enum help help = phase == PHASE_QUEUED && !is_full ? CAN_HELP : CANNOT_HELP;
    if (is_full && phase < PHASE_RUNNING && !(word & STATE_CANCELLED) &&
        slices_below(group) == group->cap)
        help = WOULD_DEADLOCK;
    if (is_full && phase == PHASE_QUEUED) {
        helper->full_group = helper->full_group ? helper->full_group : group;
        group->tells_slice |= helper->action == WATCH && helper->sleeps_on == group;
        group->tells_all |= helper->action == WATCH && helper->sleeps_on != group;
    }
    if (help == CAN_HELP && helper->action == RUN)
        filch_run_nested(filch_here.worker, run_own_slice,
                         &(struct own_slice){group, member, helper});
    else
        lock_release(&group->joining);
    return help;
}
