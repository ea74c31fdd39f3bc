/* Tasks on the smallest stacks, and on stacks that are not their threads'. */
#include "support/scene.h"

#include <limits.h>
#include <ucontext.h>

TestSuite(stacks, .timeout = KIT_TIMEOUT);

/* glibc takes these out of each stack. */
_Thread_local char ballast[52 * 1024];

static void count_range(void *count, size_t begin, size_t end, unsigned slot)
{
    (void)slot;
    *(atomic_size_t *)count += end - begin;
}

static void use_the_deepest_calls(filch_pool *own)
{
    atomic_size_t count = 0;
    OK(filch_parallel_for(own, &(filch_loop){.count = 4096, .body = count_range, .arg = &count}));
    OK(JOIN(SUBMIT(own, .call = count_call, .arg = &count, .timeout = HOUR, .delay = 1)));
    EQ(count, 4097);
    AT_LEAST(filch_cpu_count(), 1);
    GIVES(FILCH_EFAILED, filch_future_get(SUBMIT(own, .call = end_thread_call), HOUR, NULL));
}

/* A sanitizer's own frames need more. */
Test(stacks, the_smallest_holds_the_librarys_own_frames, .disabled = KIT_SANITIZED)
{
    pool = POOL(.core_workers = 2, .stack_size = PTHREAD_STACK_MIN);
    on_worker(pool, use_the_deepest_calls);
    finish();
}

static void join_child(void)
{
    OK(JOIN(SUBMIT(pool, .call = arrive_call, .arg = &ran)));
}

static void join_from_a_coroutine(filch_pool *own)
{
    (void)own;
    static char stack[1 << 20]; /* below every thread's */
    ucontext_t caller, callee;
    EQ(getcontext(&callee), 0);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, join_child, 0);
    EQ(swapcontext(&caller, &callee), 0);
}

/* The sanitizers must be told of each change of stack. */
Test(stacks, a_coroutines_is_not_taken_for_a_full_one, .disabled = KIT_SANITIZED)
{
    OK(filch_pool_create_single(&pool));
    on_worker(pool, join_from_a_coroutine);
    EQ(kit_arrivals(&ran), 1);
    finish();
}
