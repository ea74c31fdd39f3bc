#include "os/traits.h"

#include "os/fp_mode.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ---- Timer slack ---- */

static long timer_slack(void)
{
    return syscall(SYS_prctl, PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L); /* prctl() cuts it to an int */
}

static void set_timer_slack(long slack)
{
    prctl(PR_SET_TIMERSLACK, slack, 0L, 0L, 0L);
}

long filch_timer_slack_remove(void)
{
    long slack = timer_slack();
    if (slack > 1)
        set_timer_slack(1);
    return slack;
}

void filch_timer_slack_restore(long slack)
{
    if (slack > 1)
        set_timer_slack(slack);
}

/* ---- Scheduling. On Linux all of it is the thread's, but musl's wrappers refuse to say so. ----
 */

/* 0 for the caller. The timer slack is always the caller's. */
static struct scheduling read_scheduling(pid_t thread)
{
    struct scheduling own = {.policy = (int)syscall(SYS_sched_getscheduler, thread),
                             .nice = getpriority(PRIO_PROCESS, (id_t)thread),
                             .timer_slack = timer_slack()};
    if (own.policy > SCHED_OTHER)
        syscall(SYS_sched_getparam, thread, &own.priority);
    return own;
}

/* See "Resetting scheduling policy for child processes" in sched(7). */
static struct scheduling as_inherited(struct scheduling own)
{
    if (own.policy < 0 || !(own.policy & SCHED_RESET_ON_FORK))
        return own;
    own.policy &= ~SCHED_RESET_ON_FORK;
    if (own.policy != SCHED_OTHER && own.policy != SCHED_BATCH && own.policy != SCHED_IDLE)
        return (struct scheduling){.policy = SCHED_OTHER, .timer_slack = own.timer_slack};
    own.nice = own.nice < 0 ? 0 : own.nice;
    return own;
}

static bool has_same_policy(const struct scheduling *a, const struct scheduling *b)
{
    return a->policy == b->policy && a->priority == b->priority;
}

bool filch_scheduling_is_same(const struct scheduling *a, const struct scheduling *b)
{
    return has_same_policy(a, b) && a->nice == b->nice && a->timer_slack == b->timer_slack;
}

/* What Linux refuses an unprivileged thread stays as it was. */
unsigned filch_scheduling_adopt(const struct scheduling *wanted, const struct scheduling *inherited,
                                unsigned factory_sets)
{
    struct scheduling own = read_scheduling(0);
    factory_sets |= (has_same_policy(&own, inherited) ? 0 : SETS_POLICY) |
                    (own.nice == inherited->nice ? 0 : SETS_NICE);
    if (!(factory_sets & SETS_NICE) && own.nice != wanted->nice)
        setpriority(PRIO_PROCESS, 0, wanted->nice);
    if (!(factory_sets & SETS_POLICY) && !has_same_policy(&own, wanted))
        pthread_setschedparam(pthread_self(), wanted->policy,
                              &(struct sched_param){.sched_priority = wanted->priority});
    /* Last, since a real-time thread has none, and a change of policy resets it. */
    if (own.timer_slack == inherited->timer_slack && wanted->timer_slack > 0)
        set_timer_slack(wanted->timer_slack);
    return factory_sets;
}

/* ---- All of them ---- */

static void read_placement(struct traits *traits, pid_t thread)
{
    if (sched_getaffinity(thread, sizeof traits->affinity, traits->affinity) != 0)
        memset(traits->affinity, 0, sizeof traits->affinity);
    traits->scheduling = as_inherited(read_scheduling(thread));
}

void filch_traits_read(struct traits *traits)
{
    read_placement(traits, 0);
    sigemptyset(&traits->blocked);
    pthread_sigmask(SIG_SETMASK, NULL, &traits->blocked);
    traits->fp_mode = fp_mode_get();
}

static struct {
    uint64_t fp_mode;
    long timer_slack;
} at_load;

__attribute__((constructor(101))) static void note_settings(void)
{
    at_load.fp_mode = fp_mode_get();
    at_load.timer_slack = timer_slack();
}

void filch_traits_read_neutral(struct traits *traits)
{
    read_placement(traits, getpid());
    sigfillset(&traits->blocked);
    traits->fp_mode = at_load.fp_mode;
    traits->scheduling.timer_slack = at_load.timer_slack;
}

static void change_affinity(const struct traits *from, const struct traits *to)
{
    if (memcmp(from->affinity, to->affinity, sizeof to->affinity) != 0)
        sched_setaffinity(0, sizeof to->affinity, to->affinity);
}

void filch_traits_lend(const struct traits *wanted, const struct traits *own)
{
    /* A fault that is blocked kills the process past its handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigorset(&blocked, &wanted->blocked, &own->blocked);
    sigaddset(&blocked, SIGPIPE);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    change_affinity(own, wanted);
    fp_mode_swap(wanted->fp_mode);
}

void filch_traits_take_back(const struct traits *wanted, const struct traits *own)
{
    fp_mode_swap(own->fp_mode);
    change_affinity(wanted, own);
    pthread_sigmask(SIG_SETMASK, &own->blocked, NULL);
}
