#include "sched/wheel.h"

static struct timer *timer_at(struct link *link)
{
    return CONTAINER_OF(link, struct timer, job.link);
}

void filch_wheel_add(struct wheel *wheel, struct timer *timer)
{
    int64_t deadline = timer_deadline(timer_load(&timer->state));
    if (deadline < wheel->time)
        deadline = wheel->time;
    int level = (63 - __builtin_clzll((uint64_t)(deadline ^ wheel->time) | 1)) / WHEEL_DIGIT_BITS;
    int digit = (int)((deadline >> level * WHEEL_DIGIT_BITS) % WHEEL_SLOTS);

    struct wheel_slot *slot = &wheel->slots[level][digit];
    if (list_is_empty(&slot->timers) || deadline < slot->earliest)
        slot->earliest = deadline;
    list_append(&slot->timers, &timer->job.link);
    wheel->occupied[level] |= (uint64_t)1 << digit;
}

static struct wheel_slot *earliest_slot(struct wheel *wheel)
{
    for (int level = 0; level < WHEEL_LEVELS; level++) {
        for (uint64_t *bits = &wheel->occupied[level]; *bits; *bits &= *bits - 1) {
            struct wheel_slot *slot = &wheel->slots[level][__builtin_ctzll(*bits)];
            if (!list_is_empty(&slot->timers))
                return slot;
        }
    }
    return NULL;
}

int64_t filch_wheel_next_deadline(struct wheel *wheel)
{
    struct wheel_slot *slot = earliest_slot(wheel);
    return slot && slot->earliest < TIMER_NEVER ? slot->earliest : INT64_MAX;
}

static void spread(struct wheel *wheel, struct wheel_slot *slot)
{
    struct link *link = slot->timers.next;
    struct link *back = slot->timers.previous;
    back->next = NULL;
    slot->timers = (struct link){0};
    for (struct link *next; link; link = next) {
        next = link->next;
        /* Each link is a cache miss, so a second walk fetches the other half meanwhile. */
        back = back == link || back == next ? NULL : back;
        if (back)
            __builtin_prefetch(back = back->previous, 1);
        filch_wheel_add(wheel, timer_at(link));
    }
}

struct timer *filch_wheel_take_due(struct wheel *wheel, int64_t now)
{
    for (struct wheel_slot *slot; (slot = earliest_slot(wheel)) && slot->earliest <= now;) {
        wheel->time = slot->earliest;
        struct timer *first = timer_at(slot->timers.next);
        /* A lowest-level slot holds one deadline. A timer alone in its slot need not go there. */
        if (slot >= wheel->slots[1] && first->job.link.next != &slot->timers) {
            spread(wheel, slot);
            continue;
        }
        list_remove(&first->job.link);
        if (timer_deadline(timer_load(&first->state)) <= wheel->time)
            return first;
        filch_wheel_add(wheel, first);
    }
    return NULL;
}

void filch_wheel_each(struct wheel *wheel, void (*visit)(struct timer *timer, void *arg), void *arg)
{
    for (int level = 0; level < WHEEL_LEVELS; level++) {
        for (uint64_t bits = wheel->occupied[level]; bits; bits &= bits - 1) {
            struct link *head = &wheel->slots[level][__builtin_ctzll(bits)].timers;
            for (struct link *link = list_next(head, head), *next; link; link = next) {
                next = list_next(head, link);
                visit(timer_at(link), arg);
            }
        }
    }
}
