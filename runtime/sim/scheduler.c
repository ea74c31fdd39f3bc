/* Which of a simulation's threads runs, and its clock. */
#include "atomics/annotate.h"
#include "atomics/timer_state.h"
#include "os/clock.h"
#include "os/futex.h"
#include "sim/calls.h"
#include "sim/world.h"

#include <errno.h>

NATIVE(futex_wait);
NATIVE(futex_wake);

_Thread_local struct sim_thread *filch_sim_self;

static struct sim_thread *thread_at(struct link *link)
{
    return CONTAINER_OF(link, struct sim_thread, link);
}

/* ---- The baton ---- */

void filch_sim_await_baton(struct sim_thread *self)
{
    /* [baton] Acquire, with pass_baton(): each thread sees all that the one before it did. */
    while (!atomic_exchange_explicit(&self->baton, 0, memory_order_acquire))
        filch_native_futex_wait(&self->baton, 0, NEVER);
}

static void pass_baton(struct sim_thread *self, struct sim_thread *next)
{
    if (next == self)
        return;
    int error = errno;
    self->world->turns += self->standing != POLLING;
    annotate_release(self->world); /* only the host acquires it, for its report */
    bool comes_back = self->standing != ENDED;
    atomic_store_explicit(&next->baton, 1, memory_order_release); /* [baton] */
    filch_native_futex_wake(&next->baton);
    if (comes_back)
        filch_sim_await_baton(self);
    errno = error;
}

/* ---- Choosing ---- */

void filch_sim_end(struct world *world, filch_status verdict)
{
    if (!world->is_over)
        world->verdict = verdict;
    world->is_over = true;
}

void filch_sim_wake(struct world *world)
{
    world->next_deadline = NEVER;
    LIST_EACH(link, &world->threads) {
        struct sim_thread *thread = thread_at(link);
        if (thread->standing != WAITING)
            continue;
        if (thread->deadline > world->now &&
            atomic_load_explicit(thread->word, memory_order_relaxed) == thread->expected) {
            world->next_deadline = min_of(world->next_deadline, thread->deadline);
        } else {
            thread->standing = RUNNABLE;
            thread->priority = policy_priority_on_waking(&world->policy, thread->priority);
        }
    }
}

static void advance_clock(struct world *world, int64_t time)
{
    world->now = min_of(time, world->time_limit);
    if (time > world->time_limit)
        filch_sim_end(world, FILCH_ETIMEDOUT);
    else if (time >= world->next_deadline)
        filch_sim_wake(world);
}

/* A little past the deadline, as a kernel would, so that those which lie close together race. */
static void jump_clock(struct world *world)
{
    int64_t deadline = world->next_deadline;
    if (world->before_jump)
        world->before_jump(deadline);
    int64_t late = deadline + policy_draw(&world->policy, MICROSECOND);
    advance_clock(world, max_of(deadline, min_of(late, world->time_limit)));
}

static struct sim_thread *first_runnable(struct world *world, bool rouses_pollers)
{
    struct sim_thread *first = NULL;
    LIST_EACH(link, &world->threads) {
        struct sim_thread *thread = thread_at(link);
        if (thread->standing == POLLING && rouses_pollers)
            thread->standing = RUNNABLE;
        if (thread->standing == RUNNABLE && (!first || thread->priority > first->priority))
            first = thread;
    }
    return first;
}

static struct sim_thread *choose(struct world *world, bool rouses_pollers)
{
    while (!world->is_over) {
        struct sim_thread *next = first_runnable(world, rouses_pollers);
        if (next)
            return next;
        if (world->next_deadline != NEVER)
            jump_clock(world);
        else
            filch_sim_end(world, list_is_empty(&world->threads) ? FILCH_OK : FILCH_EDEADLK);
    }
    return &world->host;
}

void filch_sim_reschedule(struct sim_thread *self)
{
    pass_baton(self, choose(self->world, self->standing != POLLING));
}

void filch_sim_yield(struct sim_thread *self)
{
    self->priority = policy_bottom_priority(&self->world->policy);
    filch_sim_reschedule(self);
}

void filch_sim_poll(struct sim_thread *self)
{
    /* Its last look is stale if it was preempted on the way here. */
    if (self->polled_at == self->world->turns) {
        self->standing = POLLING;
        filch_sim_yield(self);
    }
    self->polled_at = self->world->turns;
}

bool filch_sim_wait(struct sim_thread *self, _Atomic(uint32_t) *word, uint32_t expected,
                    int64_t deadline)
{
    struct world *world = self->world;
    if (atomic_load_explicit(word, memory_order_relaxed) != expected)
        return true;
    if (deadline <= world->now)
        return false;
    self->standing = WAITING;
    self->word = word;
    self->expected = expected;
    self->deadline = deadline < TIMER_NEVER ? deadline : NEVER;
    world->next_deadline = min_of(world->next_deadline, self->deadline);
    filch_sim_reschedule(self);
    return deadline > world->now;
}

/* ---- Change points ---- */

static void preempt(struct sim_thread *self)
{
    struct sim_thread *next = choose(self->world, true);
    self->world->policy.changes += next != self;
    pass_baton(self, next);
}

void filch_sim_offer_baton(struct sim_thread *self)
{
    if (self->world->is_over || policy_preempts(&self->world->policy))
        preempt(self);
}

static void change_threads(struct sim_thread *self)
{
    self->priority = policy_bottom_priority(&self->world->policy);
    preempt(self);
}

void filch_sim_step(void)
{
    struct sim_thread *self = filch_sim_self;
    if (!self || --self->world->policy.steps_left > 0)
        return;
    policy_plan_step(&self->world->policy);
    change_threads(self);
}

void filch_sim_call_ends(void)
{
    struct sim_thread *self = filch_sim_self;
    if (!self || --self->world->policy.calls_left > 0)
        return;
    policy_plan_call(&self->world->policy);
    change_threads(self);
}

void filch_sim_call_begins(void)
{
    struct sim_thread *self = filch_sim_self;
    if (!self)
        return;
    struct world *world = self->world;
    int64_t time = world->now + 1 + policy_draw(&world->policy, MICROSECOND);
    bool is_due = time >= world->next_deadline;
    advance_clock(world, time);
    if (is_due || world->is_over)
        filch_sim_offer_baton(self);
    filch_sim_call_ends();
}
