/* Neither liburcu's locks nor its need for memory can hang or abort the program. */
#include "support/scene.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(liburcu, .timeout = KIT_TIMEOUT);

/* ---- fork() ---- */

static atomic_bool is_armed;
static atomic_uint locks_met, locks_held;

/* Whoever has one of liburcu's locks keeps it for long enough that a fork would meet it. */
int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static int (*_Atomic real_unlock)(pthread_mutex_t *);
    if (!real_unlock)
        real_unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    Dl_info owner;
    if (is_armed && dladdr(mutex, &owner) && strstr(owner.dli_fname, "liburcu")) {
        locks_held++;
        locks_met++;
        kit_sleep(FILCH_MS(2));
        locks_held--;
    }
    return real_unlock(mutex);
}

static void make_and_end_pools(void *rounds)
{
    while (is_armed) {
        pool = prestarted(POOL(.core_workers = 2));
        submit(100, do_nothing, NULL);
        finish();
        ++*(atomic_uint *)rounds;
    }
}

Test(liburcu, no_child_inherits_one_of_its_locks)
{
    atomic_uint rounds = 0;
    is_armed = true;
    pthread_t maker = kit_spawn(make_and_end_pools, &rounds);
    for (int i = 0; i < 50; i++) {
        /* Without membarrier(2), no worker registers. */
        unsigned met = locks_met, before = rounds;
        KIT_AWAIT(locks_met > met + i % 4 || rounds > before + 3);
        pid_t child = fork();
        if (child == 0)
            _exit((int)locks_held);
        int status;
        EQ(waitpid(child, &status, 0), child);
        EQ(status, 0);
    }
    is_armed = false;
    kit_join(maker);
}

/* ---- Address space ---- */

enum {
    WORKERS = 40 /* so that its registry would have to grow several times */
};

static void use_up_address_space(void)
{
    EQ(setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)4 << 30, RLIM_INFINITY}), 0);
    for (size_t size = 1 << 28; size >= 4096; size /= 2)
        while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
            continue;
}

Test(liburcu, workers_steal_with_no_address_space_left)
{
    pool = prestarted(POOL(.core_workers = WORKERS, .stack_size = 1 << 18));
    submit_and_join(); /* so that this thread has a lane */
    use_up_address_space();
    occupy(pool, &gate, WORKERS);
    finish();
    EQ(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}), 0);
    EQ(kit_arrivals(&gate.left), WORKERS);
}
