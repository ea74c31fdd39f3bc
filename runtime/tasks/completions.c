/*
 * Completion queues.
 *
 * Settling threads push on a stack, with no lock. A taker, under the lock, turns the whole stack
 * into a list in order when its list runs out. Only the push that finds the stack empty does more:
 * it wakes sleepers, and brings the descriptor into line with the queue, as does a taker that
 * empties it. So there is no system call while the reader is behind.
 *
 * Tasks are also linked from submission until they are taken, so that a worker which waits here can
 * have its stand-in run them first.
 */
#include "os/event.h"
#include "pool/process.h"
#include "tasks/await.h"

struct completion {
    filch_completions *queue;
    struct future_task *task;
    struct completion *next; /* once it has settled */
    /* Under the queue's lock. */
    struct link pending;
    bool is_promoted;
};

/* In place of the stack, once the queue has been destroyed. */
#define CLOSED_STACK ((struct completion *)(uintptr_t)1)

struct filch_completions {
    OWN_LINE ATOMIC(struct completion *) stack;
    /* Less one for each that has come; destroy adds `expected`, and whoever makes it 0 frees. */
    ATOMIC(int64_t) balance;

    OWN_LINE ATOMIC(bool) is_polled; /* its descriptor has been asked for */
    int fd;
    uint8_t fork_generation;

    OWN_LINE struct lock lock;
    bool is_raised;
    bool is_watched; /* a worker waits, and must hear of new tasks */
    int64_t expected, taken;
    struct completion *list;
    struct link pending;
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
    int64_t pending = completions->expected - completions->taken;
    lock_release(&completions->lock);
    return (size_t)pending;
}

static void add_to_balance(filch_completions *completions, int64_t amount)
{
    annotate_release(completions);
    /* [balance] Acquire-release: the last one has seen every other's last access. */
    if (FETCH_ADD(completions->balance, amount, acq_rel) + amount == 0)
        memory_free(completions);
}

/* ---- The descriptor ---- */

/* Under the lock. */
static void align_descriptor(filch_completions *completions)
{
    /* [polled] Sequentially consistent: a push that misses is_polled is seen here. */
    struct completion *stack = LOAD(completions->stack, seq_cst);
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

int filch_completions_fd(filch_completions *completions)
{
    if (!is_usable(completions))
        return -1;
    if (!EXCHANGE(completions->is_polled, true, seq_cst)) /* [polled] */
        lock_and_align(completions);
    return completions->fd;
}

/* ---- The part ---- */

static filch_status prepare(void *part, struct future_task *task,
                            const struct submission *submission)
{
    filch_completions *completions = submission->task->completions;
    if (!is_usable(completions))
        return FILCH_EFORKED;
    *(struct completion *)part = (struct completion){.queue = completions, .task = task};
    ATOMIC(uint64_t) *word = &task->future.state.word;
    STORE(*word, LOAD(*word, relaxed) + STATE_REFERENCE, relaxed); /* ours alone so far */
    return FILCH_OK;
}

static void publish(void *part, struct future_task *task)
{
    (void)task;
    struct completion *completion = part;
    filch_completions *completions = completion->queue;
    lock_acquire(&completions->lock);
    completions->expected++;
    list_append(&completions->pending, &completion->pending);
    bool wakes = completions->is_watched;
    completions->is_watched = false;
    lock_release(&completions->lock);
    if (UNLIKELY(wakes))
        filch_wake_all(completions);
}

static void refuse(void *part, struct future_task *task)
{
    struct completion *completion = part;
    if (!task->is_public)
        return;
    lock_acquire(&completion->queue->lock);
    completion->queue->expected--;
    list_remove(&completion->pending);
    lock_release(&completion->queue->lock);
}

/* Hands the queue's reference over. */
static void post(void *part, struct future_task *task)
{
    struct completion *completion = part;
    filch_completions *completions = completion->queue;
    struct completion *top = LOAD(completions->stack, relaxed);
    do
        completion->next = top;
    /* [completed] Release, with the taker's exchange; and [polled]. */
    while (top != CLOSED_STACK && !CAS(completions->stack, &top, completion, seq_cst, relaxed));

    if (top == CLOSED_STACK) {
        uint64_t word = state_subtract(&task->future.state, STATE_REFERENCE);
        task->owes_cleanup = task->future.cleanup && state_is_unreferenced(word);
    } else if (!top) {
        if (LOAD(completions->is_polled, seq_cst)) /* [polled] */
            lock_and_align(completions);
        filch_wake_all(completions);
    }
    add_to_balance(completions, -1);
}

const struct part_ops filch_completion_part = {.size = sizeof(struct completion),
                                               .prepare = prepare,
                                               .refuse = refuse,
                                               .publish = publish,
                                               .done = post};

/* ---- Taking ---- */

struct taker {
    filch_completions *completions;
    filch_future *future;
    const filch_pool *pool; /* of the latest task that is yet to come */
};

/* What this thread has lately found, so that it keeps its distance from fast workers. */
static _Thread_local struct {
    struct distance distance;
    bool has_used_up;
} feed;

static struct completion *completion_at(struct link *link)
{
    return CONTAINER_OF(link, struct completion, pending);
}

/* Under the lock. Returns how many have settled since the last time. */
static size_t list_arrivals(filch_completions *completions)
{
    size_t arrivals = 0;
    struct completion *newest = EXCHANGE(completions->stack, NULL, acquire); /* [completed] */
    for (struct completion *next; newest; completions->list = newest, newest = next) {
        next = newest->next;
        /* Each link is a miss that waits for the one before. But records tend to lie in order. */
        uintptr_t guess = (uintptr_t)next + SLAB_AHEAD * ((uintptr_t)next - (uintptr_t)newest);
        for (size_t back = 0; back <= sizeof(struct future_task); back += CK_MD_CACHELINE)
            __builtin_prefetch((void *)(guess - back), 1);
        arrivals++;
        newest->next = completions->list;
    }
    return arrivals;
}

static bool try_take(void *arg, bool sleepy)
{
    (void)sleepy;
    struct taker *taker = arg;
    filch_completions *completions = taker->completions;
    if (taker->future)
        return true;
    if (feed.has_used_up)
        distance_before_look(&feed.distance);
    lock_acquire(&completions->lock);
    size_t arrivals =
        !completions->list && LOAD(completions->stack, relaxed) ? list_arrivals(completions) : 0;

    struct completion *first = completions->list;
    if (first) {
        completions->list = first->next;
        completions->taken++;
        list_remove(&first->pending);
        taker->future = &first->task->future;
    } else if (filch_here.pool && !list_is_empty(&completions->pending)) {
        taker->pool = LOAD(completion_at(completions->pending.previous)->task->pool, relaxed);
    }
    if (!completions->list && LOAD(completions->is_polled, relaxed))
        align_descriptor(completions);
    if (feed.has_used_up)
        distance_saw(&feed.distance, arrivals);
    feed.has_used_up = !completions->list;
    lock_release(&completions->lock);
    return first != NULL;
}

/* Newest first, and only those that no earlier wait has seen to. */
static enum help promote_pending(void *arg, struct helper *helper)
{
    filch_completions *completions = ((struct taker *)arg)->completions;
    struct pinned pinned = {0};
    struct link *pending = &completions->pending;
    lock_acquire(&completions->lock);
    for (struct link *link = pending->previous;
         link && link != pending && !completion_at(link)->is_promoted; link = link->previous) {
        completion_at(link)->is_promoted = true;
        filch_pinned_add(&pinned, completion_at(link)->task);
    }
    completions->is_watched = true;
    lock_release(&completions->lock);
    return filch_help_pinned(&pinned, helper);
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
        status = filch_await(&(struct awaited){.is_over = try_take,
                                               .help = promote_pending,
                                               .arg = &taker,
                                               .key = completions,
                                               .pool = taker.pool,
                                               .deadline = deadline_after(timeout),
                                               .spin_limit = SPIN_DEFAULT_LIMIT,
                                               .interruptible = true,
                                               .running = NEVER_RUNS,
                                               .shown.kind = FILCH_WAITING_COMPLETION});
    if (!status)
        annotate_acquire(taker.future);
    *future = taker.future;
    return status;
}

static void release_all(struct completion *list)
{
    for (struct completion *next; list; list = next) {
        next = list->next;
        filch_future_release(&list->task->future);
    }
}

void filch_completions_destroy(filch_completions *completions)
{
    if (!is_usable(completions))
        return;
    lock_acquire(&completions->lock);
    struct completion *stack =
        EXCHANGE(completions->stack, CLOSED_STACK, acquire); /* [completed] */
    lock_release(&completions->lock);
    annotate_acquire(&completions->fd);
    event_close(completions->fd);
    release_all(completions->list);
    release_all(stack);
    add_to_balance(completions, completions->expected);
}
