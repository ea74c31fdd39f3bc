/* What the figures were measured on. */
#include "driver/clock.h"
#include "driver/cpus.h"
#include "driver/tally.h"
#include "harness/harness.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static int allowed_cpus(struct cpus *cpus)
{
    int count = read_allowed_cpus(cpus);
    if (count == 0)
        die(EXIT_FAILURE, "cannot read the affinity mask");
    return count;
}

int available_cpus(void)
{
    struct cpus cpus;
    return allowed_cpus(&cpus);
}

double measure_round_ns(void)
{
    enum {
        ROUNDS = 100000
    };
    static volatile uint64_t state = 1;
    double best = INFINITY;
    for (int i = 0; i < 50; i++) {
        int64_t start = now_ns();
        state = churn(state, ROUNDS);
        best = fmin(best, (double)(now_ns() - start) / ROUNDS);
    }
    return best;
}

enum {
    VOLLEYS = 8,
    RETURNS = 250
};

static struct {
    _Alignas(128) atomic_long ball;
    _Alignas(128) double best;
} court;

static void hit_ball(long when)
{
    while (atomic_load_explicit(&court.ball, memory_order_acquire) != when)
        continue;
    atomic_store_explicit(&court.ball, when + 1, memory_order_release);
}

static void *play(void *serves)
{
    for (long volley = 0; volley < VOLLEYS; volley++) {
        int64_t start = now_ns();
        for (long i = 0; i < RETURNS; i++)
            hit_ball(2 * (volley * RETURNS + i) + !serves);
        if (serves)
            court.best = fmin(court.best, (double)(now_ns() - start) / RETURNS);
    }
    return NULL;
}

/* A virtual machine's cores can move apart and together, and contended figures move with them. */
double measure_line_round_trip(void)
{
    struct cpus allowed;
    pthread_t players[2];
    if (allowed_cpus(&allowed) < 2)
        return 0;

    court.ball = 0;
    court.best = INFINITY;
    for (int cpu = 0, player = 0; player < 2; cpu++) {
        if (!CPU_ISSET_S(cpu, sizeof allowed.set, allowed.set))
            continue;
        struct cpus own = {0};
        pthread_attr_t attributes;
        CPU_SET_S(cpu, sizeof own.set, own.set);
        pthread_attr_init(&attributes);
        pthread_attr_setaffinity_np(&attributes, sizeof own.set, own.set);
        if (pthread_create(&players[player], &attributes, play, player ? NULL : &court) != 0)
            die(EXIT_FAILURE, "cannot start a thread on CPU %d", cpu);
        pthread_attr_destroy(&attributes);
        player++;
    }
    pthread_join(players[0], NULL);
    pthread_join(players[1], NULL);
    return court.best;
}

static json_t *cpu_model(const char *otherwise)
{
    char line[256], model[128];
    bool found = false;
    FILE *info = fopen("/proc/cpuinfo", "re");
    while (info && !found && fgets(line, sizeof line, info))
        found = sscanf(line, "model name : %127[ -~]", model) == 1;
    if (info)
        fclose(info);
    return json_string(found ? model : otherwise);
}

json_t *describe_machine(void)
{
    struct utsname system;
    uname(&system);
    return json_pack("{so ss si sI ss ss}", "cpu", cpu_model(system.machine), "architecture",
                     system.machine, "cpus", available_cpus(), "memory_bytes",
                     (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "kernel",
                     system.release, "compiler", COMPILER);
}
