/* Starting, ending and joining a simulation's threads. */
#include "base/memory.h"
#include "os/clock.h"
#include "sim/world.h"

#include <limits.h>

NATIVE(thread_detach);
NATIVE(thread_join);
NATIVE(thread_stack_is_low);
NATIVE(thread_start);
NATIVE(thread_try_join);

enum {
    LARGE_STACK = 512 * 1024
};

static pthread_key_t exit_key;
static bool has_exit_key;

/* ---- A thread's life ---- */

static void end_thread(void *arg)
{
    struct sim_thread *self = arg;
    /* Other destructors may call filch, so this waits for a late round. Sanitizers take the last.
     */
    if (++self->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(exit_key, self);
        return;
    }
    filch_sim_self = NULL;
    self->standing = ENDED;
    list_remove(&self->link);
    list_append(&self->world->ended, &self->link);
    atomic_store_explicit(&self->has_ended, true, memory_order_relaxed); /* the baton orders it */
    filch_sim_wake(self->world);
    filch_sim_reschedule(self);
}

static void *thread_main(void *arg)
{
    struct sim_thread *self = arg;
    filch_sim_await_baton(self);
    filch_sim_self = self;
    size_t usable =
        self->stack_size < LARGE_STACK ? self->stack_size / 3 : self->stack_size / 10 * 7;
    self->stack_floor = (uintptr_t)__builtin_frame_address(0) - usable;
    pthread_setspecific(exit_key, self);
    return self->start(self->arg);
}

static size_t usual_stack_size(void)
{
    pthread_attr_t attr;
    size_t size = 0;
    pthread_attr_init(&attr);
    pthread_attr_getstacksize(&attr, &size);
    pthread_attr_destroy(&attr);
    return size;
}

struct sim_thread *filch_sim_spawn(struct world *world, const struct thread_factory *factory,
                                   void *(*start)(void *), void *arg)
{
    struct sim_thread *thread = has_exit_key ? memory_zeroed(sizeof *thread) : NULL;
    if (!thread)
        return NULL;
    thread->world = world;
    thread->start = start;
    thread->arg = arg;
    thread->stack_size = factory->stack_size ? factory->stack_size : usual_stack_size();
    if (!filch_native_thread_start(factory, &thread->id, thread_main, thread)) {
        memory_free(thread);
        return NULL;
    }
    thread->priority = policy_fresh_priority(&world->policy);
    list_append(&world->threads, &thread->link);
    return thread;
}

/* The simulation goes on in a child process, with the one thread that it has. */
static void forget_other_threads(void)
{
    struct sim_thread *self = filch_sim_self;
    if (!self)
        return;
    self->world->threads = (struct link){0};
    list_append(&self->world->threads, &self->link);
}

/* At load, so that the handler comes before the library's own, which take steps. */
__attribute__((constructor(101))) static void prepare(void)
{
    has_exit_key = pthread_atfork(NULL, NULL, forget_other_threads) == 0 &&
                   pthread_key_create(&exit_key, end_thread) == 0;
}

/* ---- The seam ---- */

bool filch_thread_start(const struct thread_factory *factory, pthread_t *thread,
                        void *(*start)(void *), void *arg)
{
    if (!filch_sim_self)
        return filch_native_thread_start(factory, thread, start, arg);
    struct sim_thread *started = filch_sim_spawn(filch_sim_self->world, factory, start, arg);
    if (!started)
        return false;
    *thread = started->id;
    filch_sim_offer_baton(filch_sim_self);
    return true;
}

static struct sim_thread *find_in(struct link *list, pthread_t id)
{
    LIST_EACH(link, list)
        if (pthread_equal(CONTAINER_OF(link, struct sim_thread, link)->id, id))
            return CONTAINER_OF(link, struct sim_thread, link);
    return NULL;
}

static struct sim_thread *find_living(pthread_t id)
{
    return find_in(&filch_sim_self->world->threads, id);
}

void filch_thread_join(pthread_t thread)
{
    if (filch_sim_self) {
        for (struct sim_thread *living; (living = find_living(thread));)
            filch_sim_wait(filch_sim_self, &living->has_ended, false, NEVER);
        struct sim_thread *ended = find_in(&filch_sim_self->world->ended, thread);
        list_remove(&ended->link);
        memory_free(ended);
    }
    filch_native_thread_join(thread);
}

bool filch_thread_try_join(pthread_t thread)
{
    if (!filch_sim_self)
        return filch_native_thread_try_join(thread);
    if (find_living(thread))
        return false;
    filch_thread_join(thread);
    return true;
}

/* False if that list has none. */
static bool join_one_detached(struct link *list)
{
    LIST_EACH(link, list) {
        struct sim_thread *thread = CONTAINER_OF(link, struct sim_thread, link);
        if (thread->is_detached) {
            thread->is_detached = false;
            filch_thread_join(thread->id);
            return true;
        }
    }
    return false;
}

/* It is joined all the same, so that it has gone when the simulation ends. */
void filch_thread_detach(pthread_t thread)
{
    if (!filch_sim_self) {
        filch_native_thread_detach(thread);
        return;
    }
    struct sim_thread *living = find_living(thread);
    if (living)
        living->is_detached = true;
    else
        filch_thread_join(thread);
    join_one_detached(&filch_sim_self->world->ended);
}

void filch_sim_join_detached(struct world *world)
{
    while (join_one_detached(&world->threads) || join_one_detached(&world->ended))
        continue;
}

/* By the size that was asked for, since the C library may hand out a larger stack that it has kept.
 */
bool filch_thread_stack_is_low(void)
{
    return filch_native_thread_stack_is_low() ||
           (filch_sim_self &&
            stack_is_below(filch_sim_self->stack_floor, filch_sim_self->stack_size / 4));
}
