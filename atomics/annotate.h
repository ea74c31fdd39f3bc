/*
 * Tells ThreadSanitizer of our orderings, which it cannot see when only the program, and not this
 * library, was built with it.
 */
#ifndef FILCH_ATOMICS_ANNOTATE_H
#define FILCH_ATOMICS_ANNOTATE_H

#include "atomics/atomic.h"

#ifdef __cplusplus
extern "C" {
#endif
void __tsan_acquire(void *address) __attribute__((weak, visibility("default")));
void __tsan_release(void *address) __attribute__((weak, visibility("default")));
void AnnotateIgnoreWritesBegin(const char *file, int line)
    __attribute__((weak, visibility("default")));
void AnnotateIgnoreWritesEnd(const char *file, int line)
    __attribute__((weak, visibility("default")));
#ifdef __cplusplus
}
#endif

#if defined(__has_feature)
#define COMPILER_HAS(feature) __has_feature(feature)
#else
#define COMPILER_HAS(feature) 0
#endif

#if defined(__SANITIZE_THREAD__) || COMPILER_HAS(thread_sanitizer)
#define THREAD_SANITIZED 1
#else
#define THREAD_SANITIZED 0
#endif

/* An instrumented library gets no help, so that the sanitizer checks its real orderings. */
static inline bool annotating(void)
{
    return !THREAD_SANITIZED && UNLIKELY(__tsan_release);
}

static inline void annotate_release(const void *address)
{
    if (annotating())
        __tsan_release((void *)address);
}

static inline void annotate_acquire(const void *address)
{
    if (annotating())
        __tsan_acquire((void *)address);
}

#endif
