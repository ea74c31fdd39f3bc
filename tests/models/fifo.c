#include "atomics/fifo.h"
#include "atomics/diversion.h"
#include "tasks.h"

enum {
    EACH = 4
};

SHARED struct fifo fifo;
SHARED struct table users;
SHARED struct fifo_hazards hazards[MODEL_THREADS];
/* Masks of tasks: whose push has returned, and whose had when each task's push began. */
GHOST unsigned pushed, ahead_of[MOST_TASKS];

static void begin(void)
{
    for (unsigned i = 0; i < 3; i++)
        table_set(&users, i, &hazards[i]);
    fifo_init(&fifo, &users);
}

static void push(unsigned self, unsigned number)
{
    ahead_of[number] = pushed;
    CHECK(fifo_push(&fifo, &hazards[self], make_task(number)) != FIFO_NO_MEMORY);
    pushed |= 1U << number;
}

static enum take take(unsigned self, task_filter *filter)
{
    struct task task;
    enum take result = fifo_take(&fifo, &hazards[self], &task, filter, NULL);
    if (result == TAKE_GOT) {
        unsigned ahead = ahead_of[run_task(task)];
        for (unsigned number = 0; number < MOST_TASKS; number++)
            CHECK(!(ahead >> number & 1) || has_run(number));
    }
    return result;
}

static void finish(void)
{
    while (!fifo_is_empty(&fifo, &hazards[0]))
        take(0, NULL);
    check_every_task_ran();
    fifo_destroy(&fifo);
}

static void begin_with_a_block(void)
{
    begin();
    push(0, MOST_TASKS - 1);
    take(0, NULL);
}

static void push_one(unsigned self)
{
    push(self, self * EACH);
}

/* However long another producer stalls, a task whose push has returned is not hidden behind it. */
static void push_and_find(unsigned self)
{
    push_one(self);
    CHECK(!fifo_is_empty(&fifo, &hazards[self]) || has_run(self * EACH));
    while (take(self, NULL) != TAKE_EMPTY)
        continue;
    CHECK(has_run(self * EACH));
}

static void finish_after_spoiling(void)
{
    struct fifo_block *block = fifo.oldest == &fifo.start ? fifo.start.next : fifo.oldest;
    SOMETIMES(LOAD(block->slot[1].run, relaxed) == FIFO_SPOILED);
    finish();
}

MODEL(fifo_stalled_producer, .before = begin_with_a_block, .threads = {push_one, push_and_find},
      .after = finish_after_spoiling, .preemptions = 3)
MODEL(fifo_first_block, .before = begin, .threads = {push_and_find, push_and_find, push_and_find},
      .after = finish)

static void begin_before_reuse(void)
{
    begin();
    for (unsigned number = 0; number < 4; number++)
        push(0, number);
    take(0, NULL);
    take(0, NULL);
}

/* The first block becomes the head again, perhaps between a taker's two looks at the head. */
static void go_round(unsigned self)
{
    take(self, NULL);
    take(self, NULL);
    push(self, 4);
    take(self, NULL);
    SOMETIMES(model_mappings() == 2);
}

static void take_one(unsigned self)
{
    take(self, NULL);
}

MODEL(fifo_reuse_against_take, .before = begin_before_reuse, .threads = {go_round, take_one},
      .after = finish, .preemptions = 2)

static void do_anything(unsigned self)
{
    for (unsigned i = 0; i < EACH; i++) {
        if (self != 2)
            push(self, self * EACH + i);
        for (unsigned takes = model_choose(3); takes > 0; takes--)
            take(self, self == 1 ? take_or_leave : NULL);
        if (model_choose(8) == 0) {
            struct pages *garbage = NULL;
            fifo_trim(&fifo, &garbage);
            SOMETIMES(garbage);
            filch_pages_unmap(garbage);
        }
    }
    if (model_choose(2))
        fifo_leave(&hazards[self]);
}

static void finish_after_reuse(void)
{
    SOMETIMES(model_mappings() == 2);
    finish();
}

MODEL(fifo_mixed, .before = begin, .threads = {do_anything, do_anything, do_anything},
      .after = finish_after_reuse)

/* ---- Compaction moves the first task to the FIFO's front ---- */

SHARED struct diversion diversion;

static void begin_with_two(void)
{
    begin();
    push(0, 0);
    push(0, 1);
}

static bool take_none(struct task task, void *context)
{
    (void)task, (void)context;
    return false;
}

static void compact(unsigned self)
{
    struct task moved;
    /* Moves the hazard, whose fence would otherwise do the work of the diversion's. */
    fifo_take(&fifo, &hazards[self], &moved, take_none, NULL);
    diversion_begin(&diversion);
    if (fifo_take(&fifo, &hazards[self], &moved, NULL, NULL) == TAKE_GOT)
        SOMETIMES(run_task(moved) == 1);
}

static void take_past_front(unsigned self)
{
    struct task task;
    if (fifo_take(&fifo, &hazards[self], &task, diversion_lets_pass, &diversion) == TAKE_GOT)
        CHECK(run_task(task) == 0);
}

MODEL(fifo_front_keeps_the_order, .before = begin_with_two, .threads = {compact, take_past_front},
      .after = finish, .preemptions = 3)
