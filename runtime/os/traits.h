/*
 * What a new thread inherits from the one that starts it. A pool's threads are started by whoever
 * needs one, but must have the traits of the pool's creator, and then whatever its factory sets.
 *
 * The starter takes on those that it can be sure of getting back, for the length of the call. The
 * others the new thread puts right itself.
 */
#ifndef FILCH_OS_TRAITS_H
#define FILCH_OS_TRAITS_H

#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MOST_CPUS = 8192 /* that Linux can be built for */
};

struct scheduling {
    int policy, priority, nice;
    long timer_slack;
};

struct traits {
    cpu_set_t affinity[MOST_CPUS / CPU_SETSIZE]; /* empty if it could not be read */
    sigset_t blocked;
    uint64_t fp_mode;
    struct scheduling scheduling;
};

/* Those that a thread would get if the caller started it now. */
void filch_traits_read(struct traits *traits);
/*
 * For a pool that is nobody's: the main thread's affinity and scheduling, the other settings as
 * they were when the library was loaded, and no signal, since the program may yet block some to
 * wait for.
 */
void filch_traits_read_neutral(struct traits *traits);
/* Around starting a thread. own is the caller's, from just before. */
void filch_traits_lend(const struct traits *wanted, const struct traits *own);
void filch_traits_take_back(const struct traits *wanted, const struct traits *own);

bool filch_scheduling_is_same(const struct scheduling *a, const struct scheduling *b);

/* The parts of a thread's scheduling that its factory has set. */
enum {
    SETS_POLICY = 1,
    SETS_NICE = 2
};

/*
 * For the new thread. It leaves alone what the factory is known to set, and what it has not
 * inherited. Returns those parts.
 */
unsigned filch_scheduling_adopt(const struct scheduling *wanted, const struct scheduling *inherited,
                                unsigned factory_sets);

/* Stops the kernel from rounding the caller's sleeps up. Returns what to restore afterwards. */
long filch_timer_slack_remove(void);
void filch_timer_slack_restore(long slack);

#endif
