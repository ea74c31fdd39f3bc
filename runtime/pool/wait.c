#include "pool/wait.h"

#include "base/minmax.h"
#include "pool/interrupt.h"

static int64_t next_look(const struct wait *wait)
{
    return wait->next_look ? min_of(wait->deadline, *wait->next_look) : wait->deadline;
}

static NOINLINE filch_status sleep_until_ready(const struct wait *wait)
{
    struct worker *worker = filch_here.worker;
    struct block block = {.target = wait->pool,
                          .is_for_room = wait->shown.kind == FILCH_WAITING_ROOM};
    bool has_stand_in = filch_here.pool && !wait->no_stand_in;
    struct waiting outer = worker ? filch_note_wait(worker, wait->shown) : (struct waiting){0};

    /*
     * A waker's system call may come after we have left. That is harmless, but memcheck reports it
     * if the word was on the stack. So only a wait inside another's is_ready keeps it there.
     */
    static _Thread_local struct parker outermost;
    static _Thread_local unsigned depth;
    struct parker inner;
    struct parker *parker = depth++ == 0 ? &outermost : &inner;
    *parker = (struct parker){0};
    struct lot_entry entries[WAIT_KEYS];
    for (int i = 0; i < WAIT_KEYS; i++) {
        entries[i] = (struct lot_entry){.key = wait->keys[i], .parker = parker};
        filch_lot_enter(&entries[i]);
    }
    struct interrupt_watch interruption;
    if (wait->interruptible)
        filch_interrupt_watch(&interruption, (struct lot_entry){.parker = parker}, NULL);

    /* The first look comes before the block, so that a stand-in finds what it has listed. */
    filch_status status = FILCH_OK;
    while (!status && !wait->is_ready(wait->arg, true)) {
        if (wait->interruptible && filch_interrupted())
            status = FILCH_EINTR;
        else if (wait->deadline != NEVER && wait->deadline <= filch_clock_now())
            status = FILCH_ETIMEDOUT;
        else if (has_stand_in && !block.worker)
            filch_block_start(&block, worker, parker);
        else
            parker_park(parker,
                        min_of(next_look(wait), block.worker ? filch_block_review(&block) : NEVER));
    }

    if (block.worker)
        filch_block_finish(&block);
    if (wait->interruptible)
        filch_interrupt_unwatch(&interruption);
    for (int i = 0; i < WAIT_KEYS; i++)
        filch_lot_leave(&entries[i]);
    if (worker)
        filch_note_wait_end(worker, outer);
    depth--;
    return status;
}

filch_status filch_wait(const struct wait *wait)
{
    if (wait->is_ready(wait->arg, false))
        return FILCH_OK;
    if (wait->interruptible && filch_interrupted())
        return FILCH_EINTR;

    int64_t limit = wait->spin_limit;
    bool brief = false; /* it may end within the spin, which then says nothing about spinning */
    if (wait->deadline != NEVER) {
        int64_t left = wait->deadline == 0 ? 0 : wait->deadline - filch_clock_now();
        if (left <= 0)
            return FILCH_ETIMEDOUT;
        brief = left < limit;
        limit = min_of(limit, left);
    }

    struct spin_history scratch = filch_here.spins;
    struct spin spin = spin_begin(brief ? &scratch : &filch_here.spins, limit,
                                  wait->spin_gap ? wait->spin_gap : 1);
    while (filch_spin_step(&spin)) {
        if (wait->is_ready(wait->arg, false)) {
            filch_spin_rewarded(&spin);
            return FILCH_OK;
        }
    }
    int64_t since = spin.started ? spin.started : filch_clock_now();
    filch_status status = sleep_until_ready(wait);
    filch_spin_slept(&spin, since);
    return status;
}

int64_t filch_now(void)
{
    return filch_clock_now();
}

static bool never_ready(void *arg, bool sleepy)
{
    (void)arg;
    (void)sleepy;
    return false;
}

filch_status filch_sleep(int64_t time)
{
    filch_status status = filch_wait(&(struct wait){.is_ready = never_ready,
                                                    .shown.kind = FILCH_WAITING_SLEEP,
                                                    .deadline = deadline_after(time),
                                                    .interruptible = true,
                                                    .no_stand_in = true});
    return status == FILCH_ETIMEDOUT ? FILCH_OK : status;
}
