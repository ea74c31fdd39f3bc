/* A thread's floating-point mode: rounding, flushing to zero and traps, but not the status flags.
 */
#ifndef FILCH_OS_FP_MODE_H
#define FILCH_OS_FP_MODE_H

#include <stdint.h>

#if defined(__x86_64__)

enum {
    EXCEPTION_FLAGS = 0x3f
};

static inline uint64_t fp_mode_get(void)
{
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint64_t)x87 << 32 | (__builtin_ia32_stmxcsr() & ~EXCEPTION_FLAGS);
}

static inline void fp_mode_load(uint64_t mode)
{
    uint16_t x87 = (uint16_t)(mode >> 32);
    uint16_t flags;
    __asm__ volatile("fnstsw %0" : "=m"(flags));
    if (flags & ~x87 & EXCEPTION_FLAGS) /* it would trap as soon as it was unmasked */
        __asm__ volatile("fnclex");
    __asm__ volatile("fldcw %0" : : "m"(x87));
    __builtin_ia32_ldmxcsr((uint32_t)mode | (__builtin_ia32_stmxcsr() & EXCEPTION_FLAGS));
}

#elif defined(__aarch64__)

static inline uint64_t fp_mode_get(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void fp_mode_load(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

#include <fenv.h>

static inline uint64_t fp_mode_get(void)
{
    return (uint64_t)fegetround();
}

static inline void fp_mode_load(uint64_t mode)
{
    fesetround((int)mode);
}

#endif

/* Returns the mode before. Reading is cheap, and writing is not. */
static inline uint64_t fp_mode_swap(uint64_t mode)
{
    uint64_t before = fp_mode_get();
    if (before != mode)
        fp_mode_load(mode);
    return before;
}

#endif
