/*
 * Concurrency Kit's stack, with the ordering that it leaves out and the words that tell
 * ThreadSanitizer of the rest. Any thread may push. Popping is for one at a time, which rules out
 * ABA.
 */
#ifndef FILCH_BASE_STACK_H
#define FILCH_BASE_STACK_H

#include "atomics/annotate.h"

#include <ck_stack.h>

/* ck touches an entry's link with plain accesses, ordered by assembly that the sanitizer misses. */
#define STACK_UNSEEN(statement)                                                                    \
    do {                                                                                           \
        if (THREAD_SANITIZED)                                                                      \
            AnnotateIgnoreWritesBegin(__FILE__, __LINE__); /* reads too */                         \
        statement;                                                                                 \
        if (THREAD_SANITIZED)                                                                      \
            AnnotateIgnoreWritesEnd(__FILE__, __LINE__);                                           \
    } while (0)

/* A hint. */
static inline bool stack_is_empty(ck_stack_t *stack)
{
    return !ck_pr_load_ptr(&stack->head);
}

static inline void stack_push(ck_stack_t *stack, ck_stack_entry_t *entry)
{
    /* [stack] With the pop. ck orders only stores, and our reads must precede the entry's reuse. */
    FENCE(release);
    if (UNLIKELY(__tsan_release))
        __tsan_release(entry);
    STACK_UNSEEN(ck_stack_push_upmc(stack, entry));
}

/* NULL if it is empty. */
static inline ck_stack_entry_t *stack_pop(ck_stack_t *stack)
{
    ck_stack_entry_t *entry;
    STACK_UNSEEN(entry = ck_stack_pop_upmc(stack));
    FENCE(acquire); /* [stack] */
    if (UNLIKELY(__tsan_acquire) && entry)
        __tsan_acquire(entry);
    return entry;
}

#endif
