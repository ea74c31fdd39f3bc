#include "sched/context.h"

static enum roster kind_of(const struct context *context)
{
    return context->worker ? WORKERS : EXTERNALS;
}

/* ---- The rosters. All of this is under the lock. ---- */

static void enter_roster(struct contexts *contexts, struct context *context, enum roster roster)
{
    context->position[roster] = table_extent(&contexts->rosters[roster]);
    table_set(&contexts->rosters[roster], context->position[roster], context);
}

static void leave_roster(struct contexts *contexts, struct context *context, enum roster roster)
{
    struct table *table = &contexts->rosters[roster];
    struct context *last = table_get(table, table_extent(table) - 1);
    last->position[roster] = context->position[roster];
    table_remove(table, context->position[roster]);
}

/* The shared context has its counts while it is not listed, so that sums stay the same. */
static void set_listed(struct contexts *contexts, struct context *context, bool is_listed)
{
    if (context->is_listed == is_listed)
        return;
    context->is_listed = is_listed;
    unsigned version = LOAD(contexts->version, relaxed);
    STORE(contexts->version, version + 1, relaxed);
    FENCE(release); /* [roster] with filch_contexts_sum() */
    for (int i = 0; i < COUNTS; i++) {
        uint64_t count = counter_read(&context->counters, i);
        if (count > 0) /* [counters] */
            FETCH_ADD(contexts->shared.counters.count[i], is_listed ? -count : count, release);
    }
    (is_listed ? enter_roster : leave_roster)(contexts, context, EVERYONE);
    (is_listed ? enter_roster : leave_roster)(contexts, context, kind_of(context));
    STORE(contexts->version, version + 2, release); /* [roster] */
}

/* For one more context, so that listing it can never fail. */
static bool reserve_rosters(struct contexts *contexts)
{
    for (enum roster roster = 0; roster < ROSTERS; roster++)
        if (!table_reserve(&contexts->rosters[roster], contexts->count))
            return false;
    contexts->count++;
    return true;
}

static void occupy(struct contexts *contexts, struct context *context)
{
    annotate_acquire(context);
    context->is_vacant = false;
    STORE(context->submissions.look_at, 0, relaxed); /* see sampler.h */
    set_listed(contexts, context, true);
}

/* ---- Coming and going ---- */

void filch_contexts_init(struct contexts *contexts)
{
    contexts->shared.is_shared = true;
    contexts->count = 1;
    enter_roster(contexts, &contexts->shared, EVERYONE);
}

bool filch_contexts_add_worker(struct contexts *contexts, struct worker_queues *worker,
                               unsigned index)
{
    worker->context.worker = worker;
    worker->sleeper.id = index + 1;
    worker->pace = 1;
    worker_serve(worker, LEVEL_NORMAL);
    worker->next_lane = worker->next_victim = index;

    lock_acquire(&contexts->lock);
    bool added = table_reserve(&contexts->by_index, index) && reserve_rosters(contexts);
    if (added)
        table_set(&contexts->by_index, index, worker);
    lock_release(&contexts->lock);
    return added;
}

/* Under the lock. One that an ended thread left, or else a new one. */
static struct context *find_external(struct contexts *contexts)
{
    struct link *list = list_is_empty(&contexts->vacant) ? &contexts->stripped : &contexts->vacant;
    if (!list_is_empty(list)) {
        struct context *context = CONTAINER_OF(list->previous, struct context, link);
        list_remove(&context->link);
        return context;
    }
    struct context *context = memory_lines(sizeof *context);
    if (context && reserve_rosters(contexts))
        return context;
    memory_free(context);
    return NULL;
}

struct context *filch_contexts_add_external(struct contexts *contexts)
{
    unsigned thread = filch_thread_enrol();
    if (!thread)
        return NULL;
    lock_acquire(&contexts->lock);
    struct context *context =
        table_reserve(&contexts->by_thread, thread) ? find_external(contexts) : NULL;
    if (context) {
        occupy(contexts, context);
        table_set(&contexts->by_thread, thread, context);
    }
    lock_release(&contexts->lock);
    return context;
}

void filch_context_occupy(struct contexts *contexts, struct context *context)
{
    lock_acquire(&contexts->lock);
    occupy(contexts, context);
    lock_release(&contexts->lock);
}

void filch_context_vacate(struct contexts *contexts, struct context *context)
{
    fifo_leave(&context->hazards);
    annotate_release(context);
    lock_acquire(&contexts->lock);
    ASSERT(context->is_listed && !context->is_vacant);
    context->is_vacant = true;
    set_listed(contexts, context, context_has_tasks(context, ALL_LEVELS));
    if (!context->worker) {
        table_set(&contexts->by_thread, filch_thread_number, NULL);
        list_append(&contexts->vacant, &context->link);
    }
    lock_release(&contexts->lock);
}

/* ---- Visiting them all ---- */

static uint64_t sum(struct contexts *contexts, unsigned mask, uint64_t sums[COUNTS])
{
    uint64_t total = 0;
    memset(sums, 0, COUNTS * sizeof *sums);
    CONTEXTS_EACH(context, contexts, EVERYONE) {
        for (unsigned left = mask; left; left &= left - 1) {
            uint64_t count = counter_read(&context->counters, __builtin_ctz(left));
            sums[__builtin_ctz(left)] += count;
            total += count;
        }
    }
    return total;
}

uint64_t filch_contexts_sum(struct contexts *contexts, unsigned mask, uint64_t sums[COUNTS])
{
    /* [roster] Acquire, and so is each count: if the version stays, no count has moved. */
    unsigned version = LOAD(contexts->version, acquire);
    uint64_t total = sum(contexts, mask, sums);
    if (LIKELY(version % 2 == 0 && LOAD(contexts->version, relaxed) == version))
        return total;
    lock_acquire(&contexts->lock);
    total = sum(contexts, mask, sums);
    lock_release(&contexts->lock);
    return total;
}

static bool strip_lanes(struct context *context, struct pages **garbage)
{
    bool are_stripped = true;
    INBOXES_EACH(inbox, context, ALL_LEVELS)
        are_stripped &= lane_strip(&inbox->lane, garbage);
    return are_stripped;
}

bool filch_contexts_trim(struct contexts *contexts, struct pages **garbage)
{
    bool has_leftovers = false;
    lock_acquire(&contexts->lock);
    CONTEXTS_EACH(context, contexts, EVERYONE) {
        INBOXES_EACH(inbox, context, ALL_LEVELS)
            lane_trim(&inbox->lane, garbage);
        if (!context->is_vacant)
            continue;
        set_listed(contexts, context, context_has_tasks(context, ALL_LEVELS));
        has_leftovers |= context->is_listed;
        if (context->worker)
            worker_shrink(context->worker, true, garbage);
    }
    struct link *vacant = &contexts->vacant;
    for (struct link *link = list_next(vacant, vacant), *next; link; link = next) {
        next = list_next(vacant, link);
        struct context *context = CONTAINER_OF(link, struct context, link);
        if (context->is_listed || !strip_lanes(context, garbage))
            continue;
        filch_pages_discard((struct pages *)LOAD(context->forks, relaxed)); /* the lock orders it */
        list_remove(link);
        list_append(&contexts->stripped, link);
    }
    lock_release(&contexts->lock);
    return has_leftovers;
}

static void free_context(struct context *context)
{
    INBOXES_EACH(inbox, context, ALL_LEVELS) {
        lane_destroy(&inbox->lane);
        memory_free(inbox->front.tasks.tasks);
    }
    memory_free(LOAD(context->other_inboxes, relaxed));
    LEVELS_EACH(level, context->worker ? ALL_LEVELS : 0)
        deque_destroy(&context->worker->at[level].deque);
    filch_pages_unmap((struct pages *)LOAD(context->forks, relaxed));
    memory_free(context->worker ? (void *)context->worker : context);
}

static void free_listed(struct link *list)
{
    for (struct link *link = list_next(list, list), *next; link; link = next) {
        next = list_next(list, link);
        free_context(CONTAINER_OF(link, struct context, link));
    }
}

void filch_contexts_destroy(struct contexts *contexts)
{
    for (unsigned i = table_extent(&contexts->by_index); i-- > 0;) {
        struct worker_queues *worker = table_get(&contexts->by_index, i);
        if (worker)
            free_context(&worker->context);
    }
    for (unsigned i = table_extent(&contexts->by_thread); i-- > 0;) {
        struct context *context = table_get(&contexts->by_thread, i);
        if (context)
            free_context(context);
    }
    free_listed(&contexts->vacant);
    free_listed(&contexts->stripped);

    table_destroy(&contexts->by_thread);
    table_destroy(&contexts->by_index);
    for (enum roster roster = 0; roster < ROSTERS; roster++)
        table_destroy(&contexts->rosters[roster]);
}
