/*
 * Completion queues.
 *
 * Settling threads push on a stack, with no lock. A taker, under the lock, turns the whole stack
 * into a list in order when its list runs out. Only the push that finds the stack empty does more:
 * it wakes sleepers, and brings the descriptor into line with the queue, as does a taker that
 * empties it. So there is no system call while the reader is behind.
 */
#include "base/memory.h"
#include "os/event.h"
#include "pool/wait.h"
#include "tasks/future.h"

/* In place of the stack, once the queue has been destroyed. */
#define CLOSED_STACK ((struct extended *)(uintptr_t)1)

struct filch_completions {
    OWN_LINE ATOMIC(int64_t) expected; /* futures that were ever to come */

    OWN_LINE ATOMIC(struct extended *) stack;
    /* Less one for each that has come; destroy adds `expected`, and whoever makes it 0 frees. */
    ATOMIC(int64_t) balance;

    OWN_LINE ATOMIC(bool) is_polled; /* its descriptor has been asked for */
    int fd;
    uint8_t fork_generation;

    OWN_LINE struct lock lock;
    bool is_raised;

    int64_t taken;
    struct extended *list;
};

filch_status filch_completions_create(filch_completions **completions_out)
{
    if (!completions_out)
        return FILCH_EINVAL;
    filch_completions *completions = memory_lines(sizeof *completions);
    if (completions && (completions->fd = event_open()) < 0) {
        memory_free(completions);
        completions = NULL;
    }
    if (completions)
        completions->fork_generation = filch_fork_generation;
    *completions_out = completions;
    return completions ? FILCH_OK : FILCH_ENOMEM;
}

/* A child shares the descriptor with its parent, and may have inherited the lock held. */
static bool is_usable(const filch_completions *completions)
{
    return completions && completions->fork_generation == filch_fork_generation;
}

size_t filch_completions_pending(filch_completions *completions)
{
    if (!is_usable(completions))
        return 0;
    lock_acquire(&completions->lock);
    int64_t pending =
        LOAD(completions->expected, relaxed) - completions->taken; /* [completed] orders it */
    lock_release(&completions->lock);
    return (size_t)pending;
}

void filch_completions_expect(filch_completions *completions, int change)
{
    FETCH_ADD(completions->expected, change, relaxed); /* the user orders it before destroy */
}

static void add_to_balance(filch_completions *completions, int64_t amount)
{
    annotate_release(completions);
    /* [balance] Acquire-release: the last one has seen every other's last access. */
    if (FETCH_ADD(completions->balance, amount, acq_rel) + amount == 0)
        memory_free(completions);
}

/* Under the lock. */
static void align_descriptor(filch_completions *completions)
{
    /* [polled] Sequentially consistent: a push that misses is_polled is seen here. */
    struct extended *stack = LOAD(completions->stack, seq_cst);
    if (stack == CLOSED_STACK || completions->is_raised == (completions->list || stack))
        return;
    completions->is_raised = !completions->is_raised;
    annotate_acquire(&completions->fd);
    if (completions->is_raised)
        event_raise(completions->fd);
    else
        event_clear(completions->fd);
    annotate_release(&completions->fd);
}

static void lock_and_align(filch_completions *completions)
{
    lock_acquire(&completions->lock);
    align_descriptor(completions);
    lock_release(&completions->lock);
}

void filch_completions_post(filch_completions *completions, struct extended *extended)
{
    struct extended *top = LOAD(completions->stack, relaxed);
    do
        extended->next = top;
    /* [completed] Release, with the taker's exchange; and [polled]. */
    while (top != CLOSED_STACK && !CAS(completions->stack, &top, extended, seq_cst, relaxed));

    if (top == CLOSED_STACK) {
        filch_future_release(&extended->future);
    } else if (!top) {
        if (LOAD(completions->is_polled, seq_cst)) /* [polled] */
            lock_and_align(completions);
        filch_wake_all(completions);
    }
    add_to_balance(completions, -1);
}

int filch_completions_fd(filch_completions *completions)
{
    if (!is_usable(completions))
        return -1;
    if (!EXCHANGE(completions->is_polled, true, seq_cst)) /* [polled] */
        lock_and_align(completions);
    return completions->fd;
}

struct taker {
    filch_completions *completions;
    filch_future *future;
};

/* What this thread has lately found, so that it keeps its distance from fast workers. */
static _Thread_local struct {
    struct stream stream;
    bool has_used_up;
} feed;

/* Each link is a miss that waits for the one before. But cells tend to lie in the order of use. */
static ALWAYS_INLINE void prefetch_beyond(const struct extended *one, const struct extended *next)
{
    uintptr_t guess = (uintptr_t)next + 8 * ((uintptr_t)next - (uintptr_t)one);
    __builtin_prefetch((void *)guess, 1);
    __builtin_prefetch((void *)(guess + offsetof(struct extended, next)), 1);
}

static bool try_take(void *context, bool sleepy)
{
    (void)sleepy;
    struct taker *taker = context;
    filch_completions *completions = taker->completions;
    if (feed.has_used_up)
        stream_before_look(&feed.stream);
    size_t arrivals = 0;
    lock_acquire(&completions->lock);
    if (!completions->list && LOAD(completions->stack, relaxed)) {
        struct extended *newest = EXCHANGE(completions->stack, NULL, acquire); /* [completed] */

        for (struct extended *next; newest; completions->list = newest, newest = next) {
            next = newest->next;
            prefetch_beyond(newest, next);
            arrivals++;
            newest->next = completions->list;
        }
    }

    struct extended *first = completions->list;
    if (first) {
        completions->list = first->next;
        completions->taken++;
    }
    if (!completions->list && LOAD(completions->is_polled, relaxed))
        align_descriptor(completions);
    if (feed.has_used_up)
        stream_saw(&feed.stream, arrivals);
    feed.has_used_up = !completions->list;
    lock_release(&completions->lock);

    taker->future = first ? &first->future : NULL;
    return first != NULL;
}

filch_status filch_completions_take(filch_completions *completions, int64_t timeout,
                                    filch_future **future)
{
    if (!completions || !future)
        return FILCH_EINVAL;
    if (!is_usable(completions))
        return FILCH_EFORKED;
    struct taker taker = {.completions = completions};
    filch_status status = FILCH_OK;
    if (!try_take(&taker, false))
        status = filch_wait(&(struct wait){.is_ready = try_take,
                                           .shown.kind = FILCH_WAITING_COMPLETION,
                                           .context = &taker,
                                           .keys = {completions},
                                           .deadline = deadline_after(timeout),
                                           .spin_limit = SPIN_DEFAULT_LIMIT,

                                           .interruptible = true});
    if (!status)
        annotate_acquire(taker.future);
    *future = taker.future;
    return status;
}

static void release_all(struct extended *list)
{
    for (struct extended *next; list; list = next) {
        next = list->next;
        filch_future_release(&list->future);
    }
}

void filch_completions_destroy(filch_completions *completions)
{
    if (!is_usable(completions))
        return;
    lock_acquire(&completions->lock);
    struct extended *stack = EXCHANGE(completions->stack, CLOSED_STACK, acquire); /* [completed] */
    lock_release(&completions->lock);
    annotate_acquire(&completions->fd);
    event_close(completions->fd);
    release_all(completions->list);
    release_all(stack);
    add_to_balance(completions, LOAD(completions->expected, relaxed));
}
