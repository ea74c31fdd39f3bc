/* The three priorities, as the scheduler numbers them. Zero is the one that most work has. */
#ifndef FILCH_SCHED_LEVEL_H
#define FILCH_SCHED_LEVEL_H

#include "filch.h"

enum level {
    LEVEL_NORMAL,
    LEVEL_LOW,
    LEVEL_HIGH,
    LEVELS,
    ANY_LEVEL = LEVELS
};

#define LEVEL_BIT(level) (1U << (level))
#define ALL_LEVELS (LEVEL_BIT(LEVELS) - 1)

static inline unsigned levels_above(enum level level)
{
    return level == LEVEL_HIGH
               ? 0
               : LEVEL_BIT(LEVEL_HIGH) | (level == LEVEL_LOW ? LEVEL_BIT(LEVEL_NORMAL) : 0);
}

static inline unsigned levels_below(enum level level)
{
    return ALL_LEVELS & ~(levels_above(level) | LEVEL_BIT(level));
}

/* Of a set that is not empty. */
static inline enum level highest_level(unsigned levels)
{
    return levels & LEVEL_BIT(LEVEL_HIGH) ? LEVEL_HIGH : (enum level)__builtin_ctz(levels);
}

static inline enum level level_of(filch_priority priority, enum level inherited)
{
    return priority == FILCH_PRIORITY_INHERIT ? inherited
           : priority == FILCH_PRIORITY_LOW   ? LEVEL_LOW
           : priority == FILCH_PRIORITY_HIGH  ? LEVEL_HIGH
                                              : LEVEL_NORMAL;
}

/* From the highest. */
/* NOLINTBEGIN(bugprone-macro-parentheses): level_ is a name to declare */
#define LEVELS_EACH(level_, levels)                                                                \
    for (unsigned rest_ = (levels), level_; rest_ && (level_ = highest_level(rest_), true);        \
         rest_ &= ~LEVEL_BIT(level_))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
