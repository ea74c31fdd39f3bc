/*
 * Tasks that wait for other futures.
 *
 * A dependent listens to each prerequisite through an edge. The first that fails cancels it, and
 * the last that succeeds passes it on. Its edges stay in their lists even if it is cancelled, so it
 * keeps a hold on itself until all have been heard from.
 *
 * The pool's register of waiting dependents is only there for the shutdown rules to find them.
 */
#include "base/memory.h"
#include "tasks/timers.h"

enum {
    STRIPES = 16,
    STRIPE_RUN = 256
};

struct dependents {
    struct source source;
    filch_pool *pool;
    struct stripe {
        OWN_LINE struct lock lock;
        struct link waiting;
    } stripes[STRIPES];
};

static bool is_ruled_out(filch_pool *pool, const struct extended *extended)
{
    return extended->period ? !filch_timers_may_repeat(pool) : pool_state(pool) >= STOP;
}

static void apply_rules(struct source *source)
{
    struct dependents *dependents = (struct dependents *)source;
    struct chain chain = {0};
    for (struct stripe *stripe = dependents->stripes; stripe < dependents->stripes + STRIPES;
         stripe++) {
        lock_acquire(&stripe->lock);
        LIST_EACH(link, &stripe->waiting) {
            struct extended *extended = CONTAINER_OF(link, struct extended, in_register);
            if (is_ruled_out(dependents->pool, extended))
                filch_future_cancel_later(extended, 0, &chain);
        }
        lock_release(&stripe->lock);
    }
    filch_chain_settle(&chain);
}

static void destroy(struct source *source)
{
    memory_free(source);
}

static struct source *make_dependents(filch_pool *pool)
{
    static const struct source_ops ops = {.state_changed = apply_rules, .destroy = destroy};
    struct dependents *dependents = memory_lines(sizeof *dependents);
    if (!dependents)
        return NULL;
    dependents->source.ops = &ops;
    dependents->pool = pool;
    return &dependents->source;
}

static struct stripe *stripe_of(struct extended *extended)
{
    struct source *source = LOAD(extended->future.job.pool->sources[DEPENDENTS_SOURCE], acquire);
    return &((struct dependents *)source)->stripes[extended->stripe - 1]; /* [source] */
}

static void enter_register(struct extended *extended)
{
    /* The stripe changes now and then, so that workers leave others than the one being entered. */
    static _Thread_local unsigned entered;
    extended->stripe = (uint8_t)((filch_thread_number + entered++ / STRIPE_RUN) % STRIPES + 1);
    struct stripe *stripe = stripe_of(extended);
    lock_acquire(&stripe->lock);
    list_append(&stripe->waiting, &extended->in_register);
    /* [rule] The lock orders this against a sweep that has been here already. */
    if (UNLIKELY(extended->period))
        FENCE(seq_cst); /* [rule] and this against a destroy that found no register yet */
    if (is_ruled_out(extended->future.job.pool, extended))
        state_cancel(&extended->future.state, 0);
    lock_release(&stripe->lock);
}

static void leave_register(struct extended *extended)
{
    if (!extended->stripe)
        return;
    struct stripe *stripe = stripe_of(extended);
    lock_acquire(&stripe->lock);
    list_remove(&extended->in_register);
    lock_release(&stripe->lock);
    extended->stripe = 0;
}

/* Every edge has been heard from. */
static void release(struct extended *extended, struct chain *chain)
{
    filch_future *future = &extended->future;
    uint64_t before;
    /* Being in charge of it is what shows that its pool is still there. */
    if (!state_move(&future->state, PHASE_HELD, PHASE_PASSING, -(uint64_t)STATE_HOLD, &before)) {
        filch_future_drop_hold(future);
        return;
    }
    filch_pool *pool = future->job.pool;
    struct seat *seat = pool_open(pool);
    seat_count(seat, RELEASED);
    leave_register(extended);
    filch_pass_delay(extended, seat, chain);
    filch_pool_close(pool, seat);
}

static void count_met(struct extended *extended, unsigned count, struct chain *chain)
{
    /* [unmet] Acquire-release: the last one passes on what every prerequisite wrote. */
    if (FETCH_SUB(extended->unmet, count, acq_rel) == count)
        release(extended, chain);
}

static void prerequisite_settled(struct observer *observer, struct listener *listener,
                                 bool succeeded, struct chain *chain)
{
    (void)listener;
    struct extended *extended = CONTAINER_OF(observer, struct extended, observer);
    if (!succeeded)
        filch_future_cancel_later(extended, 0, chain);
    count_met(extended, 1, chain);
}

bool filch_dependency_prepare(filch_pool *pool, struct extended *extended, size_t count)
{
    if (!filch_pool_source(pool, DEPENDENTS_SOURCE, make_dependents) ||
        (count > INLINE_EDGES &&
         !(extended->edges = memory_uninitialised(count * sizeof(struct edge)))))
        return false;
    extended->edge_count = (unsigned)count;
    extended->observer.settled = prerequisite_settled;
    /* Relaxed: listening publishes these. Unmet has one more, which is the submitter's. */
    STORE(extended->last_walk, 0, relaxed);
    STORE(extended->unmet, (unsigned)count + 1, relaxed);
    STORE(extended->edge_users, 0, relaxed);
    return true;
}

void filch_dependency_wait_for(struct extended *extended, struct seat *seat,
                               filch_future *const *after, struct chain *chain)
{
    filch_future *future = &extended->future;
    unsigned done = 0;
    struct edge *edges = edges_of(extended);
    for (size_t i = 0; i < extended->edge_count; i++) {
        edges[i].prerequisite = filch_future_retain(after[i]);
        edges[i].listener.observer = &extended->observer;
        if (filch_future_listen(after[i], &edges[i].listener))
            continue;
        done++;
        if (!state_succeeded(state_load(&after[i]->state)))
            state_cancel(&future->state, 0);
    }
    STORE(extended->edge_users, 1, release); /* [edges] with filch_dependency_pin() */

    if (done == extended->edge_count) {
        STORE(extended->unmet, 0, relaxed); /* nobody else has an edge */
        filch_pass_delay(extended, seat, chain);
        return;
    }
    enter_register(extended);
    if (!future_hold_back(future, seat, PHASE_PASSING, STATE_HOLD)) {
        state_add(&future->state, STATE_HOLD);
        filch_future_give_up(extended, chain);
    }
    count_met(extended, done + 1, chain);
}

bool filch_dependency_pin(struct extended *extended)
{
    unsigned users = LOAD(extended->edge_users, relaxed);
    while (users > 0 &&
           !CAS(extended->edge_users, &users, users + 1, acquire, relaxed)) /* [edges] */
        continue;
    return users > 0;
}

void filch_dependency_unpin(struct extended *extended)
{
    if (FETCH_SUB(extended->edge_users, 1, acq_rel) > 1) /* [edges] */
        return;
    for (size_t i = 0; i < extended->edge_count; i++)
        filch_future_release(edges_of(extended)[i].prerequisite);
}

void filch_dependency_end(struct extended *extended)
{
    leave_register(extended);
    filch_dependency_unpin(extended);
}
