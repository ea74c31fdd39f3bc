#include "os/peek.h"

#include "os/futex.h"
#include "os/thread.h"

enum {
    STRIPES = 16
};

/* New peekers use the side that `turn` names, so that a waiter sees the other one drain. */
static struct {
    OWN_LINE ATOMIC(unsigned) peekers[2];
} stripes[STRIPES];
static ATOMIC(unsigned) turn; /* relaxed: it only helps the waiter to finish */
static _Thread_local bool is_inside;

unsigned filch_peek_begin(void)
{
    is_inside = true;
    unsigned section = filch_thread_number % STRIPES * 2 + LOAD(turn, relaxed) % 2;
    FETCH_ADD(stripes[section / 2].peekers[section % 2], 1, relaxed);
    FENCE(seq_cst); /* [peek] with filch_peek_wait_out() */
    return section;
}

void filch_peek_end(unsigned section)
{
    FETCH_SUB(stripes[section / 2].peekers[section % 2], 1, release); /* [peeked] */
    is_inside = false;
}

bool filch_peek_is_inside(void)
{
    return is_inside;
}

void filch_peek_wait_out(void)
{
    FENCE(seq_cst); /* [peek] a peeker that we miss sees that the thing is gone */
    for (unsigned side = 0; side < 2; side++) {
        for (unsigned i = 0; i < STRIPES; i++) {
            for (unsigned round = 0; LOAD(stripes[i].peekers[side], acquire) > 0;) { /* [peeked] */
                STORE(turn, 1 - side, relaxed);
                filch_backoff(&round);
            }
        }
    }
}

void filch_peek_forget_all(void)
{
    for (unsigned section = 0; section < 2 * STRIPES; section++)
        STORE(stripes[section / 2].peekers[section % 2], 0, relaxed);
}
