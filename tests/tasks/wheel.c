/* Drives the timer wheel through decades, against a sorted list. */
#include "sched/wheel.h"

#include "support/test.h"

TestSuite(wheel, .timeout = KIT_TIMEOUT);

#define TIMERS 200
#define YEAR (365 * 24 * HOUR)

struct entry {
    struct timer timer; /* First, so that a timer is its entry. */
    int64_t due;
    bool pending;
    /* The wheel learns of a move late, so a moved timer has no set place among its equals. */
    bool moved;
};

struct model {
    struct wheel wheel;
    struct entry entries[TIMERS], *sorted[TIMERS];
    size_t count, fired;
    int64_t now;
};

static void insert_sorted(struct model *model, struct entry *entry)
{
    size_t at = model->count++;
    for (; at > 0 && model->sorted[at - 1]->due > entry->due; at--)
        model->sorted[at] = model->sorted[at - 1];
    model->sorted[at] = entry;
    entry->pending = true;
}

static void erase_sorted(struct model *model, struct entry *entry)
{
    size_t kept = 0;
    for (size_t i = 0; i < model->count; i++)
        if (model->sorted[i] != entry)
            model->sorted[kept++] = model->sorted[i];
    EQ(kept, --model->count);
    entry->pending = false;
}

static void add(struct model *model, struct entry *entry, int64_t deadline)
{
    /* One that is already overdue goes behind those that the wheel has reached. */
    *entry = (struct entry){.due = deadline > model->wheel.time ? deadline : model->wheel.time};
    atomic_store(&entry->timer.state.word, timer_word(deadline, TIMER_ARMED));
    filch_wheel_add(&model->wheel, &entry->timer);
    insert_sorted(model, entry);
}

static void push_back(struct model *model, struct entry *entry, int64_t by)
{
    erase_sorted(model, entry);
    entry->due += by;
    entry->moved = true;
    EQ(timer_move(&entry->timer.state, entry->due, false), TIMER_MOVED_QUIETLY);
    insert_sorted(model, entry);
}

static void fire(struct model *model, size_t at_most)
{
    for (; at_most > 0; at_most--) {
        struct entry *entry = (struct entry *)filch_wheel_take_due(&model->wheel, model->now);
        if (!entry) {
            CHECK(model->count == 0 || model->sorted[0]->due > model->now);
            /* Or else its keeper would spin. */
            CHECK(filch_wheel_next_deadline(&model->wheel) > model->now);
            return;
        }
        CHECK(entry->pending && entry->due <= model->now);
        EQ(entry->due, model->sorted[0]->due);
        for (size_t i = 0; !entry->moved && model->sorted[i] != entry; i++)
            CHECK(model->sorted[i]->moved);
        erase_sorted(model, entry);
        model->fired++;
    }
}

static void count_pending(struct timer *timer, void *count)
{
    CHECK(((struct entry *)timer)->pending);
    ++*(size_t *)count;
}

static void check_contents(struct model *model)
{
    size_t count = 0;
    filch_wheel_each(&model->wheel, count_pending, &count);
    EQ(count, model->count);
    int64_t next = filch_wheel_next_deadline(&model->wheel);
    if (count == 0)
        EQ(next, INT64_MAX);
    else if (model->sorted[0]->due < TIMER_NEVER)
        LE(next, model->sorted[0]->due);
}

static int64_t span(kit_rng *rng, unsigned most_bits)
{
    return (int64_t)kit_random(rng, UINT64_C(1) << kit_random(rng, most_bits + 1));
}

static int64_t random_deadline(struct model *model, kit_rng *rng, unsigned bits)
{
    switch (kit_random(rng, 8)) {
    case 0:
        return model->count ? model->sorted[kit_random(rng, model->count)]->due : model->now;
    case 1:
        return model->now - span(rng, bits) % (model->now + 1);
    case 2: /* On either side of a carry between digits. */
        return (model->now | ((INT64_C(1) << kit_random(rng, bits)) - 1)) + span(rng, 1);
    case 3:
        return kit_random(rng, 8) ? model->now + span(rng, 57) : TIMER_NEVER;
    default:
        return model->now + span(rng, bits);
    }
}

static void step(struct model *model, kit_rng *rng, unsigned bits)
{
    struct entry *entry = &model->entries[kit_random(rng, TIMERS)];
    uint64_t choice = kit_random(rng, 8);
    if (choice == 0) {
        int64_t next = filch_wheel_next_deadline(&model->wheel), gap = span(rng, bits - 4);
        bool wakes_on_time = next >= model->now && next - model->now <= gap;
        model->now = wakes_on_time ? next : model->now + gap;
        fire(model, kit_random(rng, 2) ? SIZE_MAX : 2);
    } else if (!entry->pending) {
        add(model, entry, random_deadline(model, rng, bits));
    } else if (choice <= 2) {
        list_remove(&entry->timer.job.link);
        erase_sorted(model, entry);
    } else if (choice == 3 && entry->due < 30 * YEAR) {
        push_back(model, entry, span(rng, bits));
    }
    check_contents(model);
}

Test(wheel, agrees_with_a_sorted_list_at_every_scale)
{
    kit_rng rng = kit_rng_stream(0);
    for (size_t round = 0; round < kit_scale(100); round++) {
        struct model *model = kit_allocate(1, sizeof *model);
        unsigned bits = 8 + 2 * (round % 25);
        model->now = span(&rng, 58);
        for (int i = 0; i < 4000 && model->now < 25 * YEAR; i++)
            step(model, &rng, bits);
        LE(1, model->fired);

        model->now = TIMER_NEVER - 1;
        fire(model, SIZE_MAX);
        EQ(filch_wheel_next_deadline(&model->wheel), INT64_MAX);
        free(model);
    }
}
