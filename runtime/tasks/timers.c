/*
 * A pool's timers.
 *
 * Any thread posts a timer on an inbox, and never waits. Whoever gets the keeper's lock, which is
 * only tried, files what was posted in the wheel and fires what is due. That is a sleeping worker
 * that holds the next deadline, so that one wake-up starts the task; or the timer thread, when all
 * workers are busy; or now and then a poster, who files its own posts while they are in its cache.
 * A poster that does so twice running goes to the wheel directly from then on, until another files.
 *
 * `earliest` is never later than any deadline. A poster pushes and then lowers it; a poll raises
 * it, then empties the inboxes, and then lowers it again. [earliest] Both sides fence in between,
 * so a timer is seen by the poll, or its poster sees the raised value. A cancel leaves it alone:
 * that costs one idle poll, and spares the next timer a wake-up.
 */
#include "tasks/timers.h"

#include "base/memory.h"
#include "os/peek.h"

enum {
    INBOXES = 16,
    POSTS_PER_FILING = 256,
    FIRINGS_PER_SIGNAL = 256,
    DENSE_FIRINGS = 8, /* so many in one poll: waking for each would cost more than running them */
};

#define DENSE_SPACING (250 * MICROSECOND)
#define WORKERS_HEAD_START (50 * MICROSECOND)
#define RETRY_TIME (10 * MILLISECOND)

struct timers {
    struct source source;
    filch_pool *pool;
    ATOMIC(int64_t) earliest;
    ATOMIC(int64_t) planned;      /* the thread wakes by then */
    ATOMIC(bool) is_resting;      /* the thread plans no chores, and must be told of a post */
    ATOMIC(const void *) regular; /* that poster; a relaxed hint */
    ATOMIC(bool) needs_sweep;
    ATOMIC(bool) has_thread;
    ATOMIC(bool) is_ending;

    OWN_LINE struct parker parker;
    pthread_mutex_t starting;
    pthread_t thread;

    struct {
        OWN_LINE ck_stack_t posted;
    } inboxes[INBOXES];

    OWN_LINE struct lock keeper;
    const void *last_filer;
    bool has_received; /* since the last chores */
    struct wheel wheel;
};

static struct timers *timers_of(filch_pool *pool)
{
    return (struct timers *)LOAD(pool->sources[TIMERS_SOURCE], acquire); /* [source] */
}

static struct timer *timer_at(ck_stack_entry_t *entry)
{
    return CONTAINER_OF(entry, struct timer, posted);
}

/* ---- The shutdown rules ---- */

bool filch_timers_may_repeat(filch_pool *pool)
{
    enum run_state state = pool_state(pool);
    return !LOAD(pool->closing, relaxed) && /* [rule] */
           (state == RUNNING ||
            (state == SHUTDOWN && pool->config.timers_on_shutdown == FILCH_TIMERS_KEEP_ALL));
}

static bool is_ruled_out(filch_pool *pool, int64_t deadline, bool is_periodic)
{
    if (is_periodic)
        return !filch_timers_may_repeat(pool);
    enum run_state state = pool_state(pool);
    return state >= STOP ||
           (state == SHUTDOWN && pool->config.timers_on_shutdown == FILCH_TIMERS_CANCEL_ALL &&
            deadline > clock_now());
}

/* ---- Keeping the wheel ---- */

static void receive(struct timers *timers, unsigned inbox)
{
    ck_stack_t *posted = &timers->inboxes[inbox].posted;
    ck_stack_entry_t *entry =
        ck_pr_load_ptr(&posted->head) ? ck_stack_batch_pop_upmc(posted) : NULL;
    annotate_ck_acquire(posted);
    timers->has_received |= entry != NULL;
    while (entry) {
        struct timer *timer = timer_at(entry);
        entry = entry->next;
        uint64_t word = timer_receive(&timer->state);
        if (list_is_linked(&timer->in_wheel))
            wheel_remove(timer);
        if (timer_status(word) == TIMER_ARMED)
            filch_wheel_add(&timers->wheel, timer);
        else
            filch_future_drop_hold(future_of_timer(timer, word));
    }
}

static void receive_all(struct timers *timers)
{
    for (unsigned inbox = 0; inbox < INBOXES; inbox++)
        receive(timers, inbox);
}

/* True if it did. */
static bool lower_earliest(struct timers *timers, int64_t deadline)
{
    int64_t earliest = LOAD(timers->earliest, seq_cst); /* [earliest] */
    do {
        if (deadline >= earliest || deadline >= TIMER_NEVER)
            return false;
    } while (!CAS(timers->earliest, &earliest, deadline, seq_cst, seq_cst));
    if (deadline < LOAD(timers->planned, seq_cst)) /* [planned] */
        parker_unpark(&timers->parker);
    return true;
}

/* Timers that have fired, and whose futures are to be cancelled once the lock is free. */
static void cancel_later(ck_stack_entry_t **doomed, struct timer *timer)
{
    timer->posted.next = *doomed;
    *doomed = &timer->posted;
}

static void cancel_all(ck_stack_entry_t *doomed)
{
    while (doomed) {
        struct timer *timer = timer_at(doomed);
        doomed = doomed->next;
        uint64_t word = timer_load(&timer->state);
        filch_future *future = future_of_timer(timer, word);
        filch_future_cancel_with(future,
                                 word & TIMER_IS_TIMEOUT ? STATE_INTERRUPTED | STATE_TIMED_OUT : 0);
        filch_future_drop_hold(future);
    }
}

/* Returns how many tasks it queued. */
static size_t fire_due(struct timers *timers, struct seat *seat, int64_t now,
                       ck_stack_entry_t **expired, struct chain *chain)
{
    size_t queued = 0;
    for (struct timer *timer; (timer = filch_wheel_take_due(&timers->wheel, now));) {
        uint64_t word = timer_load(&timer->state);
        filch_future *future = future_of_timer(timer, word);
        bool is_timeout = word & TIMER_IS_TIMEOUT;
        bool repeats = !is_timeout && future_is_periodic(future);
        if (!timer_fire(&timer->state, now, repeats ? TIMER_WAITING : TIMER_OVER)) {
            /* Just moved or stopped. If it was posted too, receiving it takes it out again. */
            if (!(timer_load(&timer->state) & TIMER_POSTED))
                filch_wheel_add(&timers->wheel, timer);
        } else if (is_timeout) {
            cancel_later(expired, timer);
        } else {
            filch_timer_release(future, seat, chain);
            if (++queued % FIRINGS_PER_SIGNAL == 0)
                pool_announce(timers->pool, seat);
        }
    }
    return queued;
}

static void poll(struct source *source)
{
    struct timers *timers = (struct timers *)source;
    if (!lock_try(&timers->keeper)) {
        sched_yield(); /* our caller will be back at once if the holder was preempted */
        return;
    }
    struct seat *seat = pool_open(timers->pool);
    STORE(timers->earliest, NEVER, release); /* [due] with next_deadline() */
    FENCE(seq_cst);                          /* [earliest] */
    int64_t now = clock_now();
    receive_all(timers);

    ck_stack_entry_t *expired = NULL;
    struct chain chain = {0};
    size_t queued = fire_due(timers, seat, now, &expired, &chain);
    if (queued >= DENSE_FIRINGS)
        STORE(source->not_before, now + DENSE_SPACING, relaxed);
    lower_earliest(timers, filch_wheel_next_deadline(&timers->wheel));
    lock_release(&timers->keeper);

    if (queued > 0)
        pool_announce(timers->pool, seat);
    cancel_all(expired);
    filch_chain_settle(&chain);
    filch_pool_close(timers->pool, seat);
}

static int64_t next_deadline(struct source *source)
{
    /* [due] Acquire: wait_idle sees either a deadline that has passed, or that a poll is open. */
    return LOAD(((struct timers *)source)->earliest, acquire);
}

struct sweep {
    filch_pool *pool;
    ck_stack_entry_t *doomed;
};

static void doom_if_ruled_out(struct timer *timer, void *context)
{
    struct sweep *sweep = context;
    uint64_t word = timer_load(&timer->state);
    /* One that is posted meanwhile is its poster's to check. */
    if (!(word & TIMER_IS_TIMEOUT) &&
        is_ruled_out(sweep->pool, timer_deadline(word),
                     future_is_periodic(future_of_timer(timer, word))) &&
        timer_fire(&timer->state, NEVER, TIMER_OVER)) {
        wheel_remove(timer);
        cancel_later(&sweep->doomed, timer);
    }
}

static void apply_rules(struct source *source)
{
    struct timers *timers = (struct timers *)source;
    struct sweep sweep = {.pool = timers->pool};
    lock_acquire(&timers->keeper);
    receive_all(timers);
    filch_wheel_each(&timers->wheel, doom_if_ruled_out, &sweep);
    lock_release(&timers->keeper);
    cancel_all(sweep.doomed);
}

/* ---- Posting ---- */

static void end_rest(struct timers *timers)
{
    if (UNLIKELY(LOAD(timers->is_resting, seq_cst)) && EXCHANGE(timers->is_resting, false, relaxed))
        parker_unpark(&timers->parker);
}

/* One lock costs less than a post and its receipt, as long as the wheel stays in one cache. */
static bool lock_as_regular(struct timers *timers)
{
    if (LOAD(timers->regular, relaxed) != &filch_here || !lock_try(&timers->keeper))
        return false;
    timers->has_received = true;
    return true;
}

/* The lock orders these two against a poll, a sweep and the chores, so they need no fence. */
bool filch_timers_try_file(filch_pool *pool, struct timer *timer, int64_t deadline)
{
    struct timers *timers = timers_of(pool);
    if (!lock_as_regular(timers))
        return false;
    STORE(timer->state.word, timer_word(deadline, TIMER_ARMED), relaxed);
    filch_wheel_add(&timers->wheel, timer);
    lock_release(&timers->keeper);
    end_rest(timers);
    return true;
}

bool filch_timers_try_withdraw(filch_pool *pool, struct timer *timer)
{
    struct timers *timers = timers_of(pool);
    if (!lock_as_regular(timers))
        return false;
    bool withdrawn =
        list_is_linked(&timer->in_wheel) && timer_fire(&timer->state, NEVER, TIMER_OVER);
    if (withdrawn)
        wheel_remove(timer);
    lock_release(&timers->keeper);
    end_rest(timers);
    return withdrawn;
}

void filch_timers_post(filch_pool *pool, struct timer *timer)
{
    static _Thread_local unsigned posts;
    struct timers *timers = timers_of(pool);
    unsigned inbox = (filch_thread_number + 1) % INBOXES;
    ck_stack_t *posted = &timers->inboxes[inbox].posted;
    FENCE(release); /* ck's push orders only stores; our reads of the future must precede its
                       freeing */
    annotate_ck_release(posted);
    annotate_ck_enter();
    ck_stack_push_upmc(posted, &timer->posted);
    annotate_ck_leave();
    ck_pr_fence_atomic_load(); /* [earliest] [resting] [rule]; free where a CAS is a fence */

    end_rest(timers);
    if (UNLIKELY(++posts % POSTS_PER_FILING == 0) && lock_try(&timers->keeper)) {
        receive(timers, inbox);
        const void *regular = timers->last_filer == &filch_here ? &filch_here : NULL;
        if (LOAD(timers->regular, relaxed) != regular)
            STORE(timers->regular, regular, relaxed);
        timers->last_filer = &filch_here;
        lock_release(&timers->keeper);
    }
}

void filch_timers_expect(filch_pool *pool, int64_t deadline, bool is_periodic)
{
    struct timers *timers = timers_of(pool);
    if (UNLIKELY(lower_earliest(timers, deadline)) && !idle_searchers(idle_peek(&pool->sched.idle)))
        idle_nudge_top(&pool->sched.idle);
    if (UNLIKELY(is_ruled_out(pool, deadline, is_periodic))) {
        STORE(timers->needs_sweep, true, relaxed); /* the unpark publishes it */
        parker_unpark(&timers->parker);
    }
}

/* ---- The timer thread ---- */

static bool has_posts(struct timers *timers)
{
    for (unsigned inbox = 0; inbox < INBOXES; inbox++)
        if (ck_pr_load_ptr(&timers->inboxes[inbox].posted.head))
            return true;
    return false;
}

/* Frees cancelled timers, and after a quiet spell gives memory back. Returns when it is next due.
 */
static int64_t do_chores(struct timers *timers, int64_t now)
{
    bool was_active = true;
    if (lock_try(&timers->keeper)) {
        receive_all(timers);
        was_active = timers->has_received;
        timers->has_received = false;
        STORE(timers->is_resting, !was_active, relaxed);
        lock_release(&timers->keeper);
    }
    if (!was_active) {
        filch_cells_flush();
        sched_note_surplus(&timers->pool->sched);
        filch_pool_trim(timers->pool, NULL);
        FENCE(seq_cst); /* [resting] with filch_timers_post() */
        if (!has_posts(timers))
            return NEVER;
    }
    return now + CELLS_IDLE_TIME;
}

/* A due timer stays queued if no worker can be started. Returns when to try again. */
static int64_t retry_workers(filch_pool *pool, int64_t now)
{
    if (LOAD(pool->live, relaxed) > 0 || pool_state(pool) > STOP || filch_pool_is_quiet(pool))
        return NEVER;
    filch_pool_recheck(pool, pool_any_seat(pool));
    return now + RETRY_TIME;
}

static void *keep_time(void *timers_pointer)
{
    struct timers *timers = timers_pointer;
    filch_pool *pool = timers->pool;
    filch_thread_name(pool->config.name, "timer");
    filch_thread_wake_punctually();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    struct frame frame = {.pool = pool, .is_notice = true};
    filch_here.frame = &frame;

    int64_t chores_at = NEVER;
    /* The flags are relaxed: each comes with an unpark. */
    while (!LOAD(timers->is_ending, relaxed) && pool_state(pool) != FORKED) {
        if (EXCHANGE(timers->needs_sweep, false, relaxed))
            apply_rules(&timers->source);
        int64_t now = clock_now();
        if (chores_at == NEVER && !LOAD(timers->is_resting, relaxed))
            chores_at = now + CELLS_IDLE_TIME;
        else if (chores_at <= now)
            chores_at = do_chores(timers, now);

        int64_t earliest = LOAD(timers->earliest, relaxed);
        int64_t due = time_max(earliest, LOAD(timers->source.not_before, relaxed));
        if (LOAD(pool->held_deadline, relaxed) <= due)
            due = time_add(due, WORKERS_HEAD_START);
        if (due <= now) {
            poll(&timers->source);
            continue;
        }
        STORE(timers->planned, earliest, seq_cst); /* [planned] with lower_earliest() */
        if (LOAD(timers->earliest, seq_cst) >= earliest)
            parker_park(&timers->parker,
                        time_min(time_min(due, chores_at), retry_workers(pool, now)));
    }
    filch_here.frame = NULL;
    return NULL;
}

static void destroy(struct source *source)
{
    struct timers *timers = (struct timers *)source;
    if (LOAD(timers->has_thread, acquire)) { /* [timer-thread] */
        STORE(timers->is_ending, true, relaxed);
        parker_unpark(&timers->parker);
        filch_thread_join(timers->thread);
        filch_peek_wait_out();
        receive_all(timers); /* every timer is over, so this leaves the wheel empty */
    }
    pthread_mutex_destroy(&timers->starting);
    memory_free(timers);
}

static struct source *make_timers(filch_pool *pool)
{
    static const struct source_ops ops = {apply_rules, destroy, next_deadline, poll};
    struct timers *timers = memory_lines(sizeof *timers);
    if (!timers)
        return NULL;
    timers->source.ops = &ops;
    timers->pool = pool;
    STORE(timers->earliest, NEVER, relaxed);
    STORE(timers->planned, NEVER, relaxed);
    pthread_mutex_init(&timers->starting, NULL);
    return &timers->source;
}

static NOINLINE filch_status start_threads(filch_pool *pool)
{
    if (pool_state(pool) != RUNNING)
        return FILCH_ESHUTDOWN;
    struct timers *timers = (struct timers *)filch_pool_source(pool, TIMERS_SOURCE, make_timers);
    if (!timers)
        return FILCH_ENOMEM;

    pthread_mutex_lock(&timers->starting);
    bool has_thread = LOAD(timers->has_thread, relaxed) ||
                      filch_thread_start(&pool->factory, &timers->thread, keep_time, timers);
    STORE(timers->has_thread, has_thread, release); /* [timer-thread] */
    pthread_mutex_unlock(&timers->starting);
    if (!has_thread)
        return FILCH_ETHREAD;
    filch_pool_staff(pool); /* to hold the deadline; the timer does not depend on it */
    return FILCH_OK;
}

filch_status filch_timers_start(filch_pool *pool)
{
    struct timers *timers = timers_of(pool);
    return LIKELY(timers && LOAD(timers->has_thread, acquire) && LOAD(pool->live, relaxed) > 0)
               ? FILCH_OK /* [timer-thread] */
               : start_threads(pool);
}
