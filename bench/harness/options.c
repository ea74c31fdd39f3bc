#include "harness/harness.h"

#include <errno.h>
#include <filch.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: filch-bench [OPTION...]\n"
    "Times filch beside a mutex pool, and beside other executors.\n"
    "\n"
    "What to run:\n"
    "  --workload A,B   these workloads; a name may be a pattern such as 'loop-*'\n"
    "  --sweep          tasks of 10 ns to 100 us, and the smallest that each pool repays\n"
    "  --wide [A,B]     the wide matrix, or parts: calls shapes memory queues threads sizes busy\n"
    "  --pool A,B       these pools (default: filch,mutex,serial)\n"
    "  --peers          every pool that is installed\n"
    "  --list           list the workloads and pools, and run nothing\n"
    "\n"
    "How:\n"
    "  --workers N      worker threads (default: the CPUs available)\n"
    "  --producers N    submitting threads, in place of each workload's own number\n"
    "  --task-ns N      the size of a task, leaf or loop item, in place of each workload's own\n"
    "  --repeats N      timed turns for each pool (default: 5; 3 for --wide and long workloads)\n"
    "  --scale X        multiply the length of each turn\n"
    "  --timeout S      fail a turn after this many seconds (default: 60)\n"
    "  --peer-dir DIR   where the peers' drivers are\n"
    "\n"
    "Results:\n"
    "  --json [FILE]    save them; with no FILE, print them as JSON in place of the table\n"
    "  --compare FILE   show what has changed, beyond the noise, since these saved results\n"
    "  --load FILE      report these saved results, and run nothing\n"
    "\n"
    "  --driver POOL    answer requests from standard input, for a debugger or a profiler\n"
    "  --help, --version\n";

static const struct option long_options[] = {
    {"workload", required_argument, NULL, 'w'}, {"sweep", no_argument, NULL, 's'},
    {"wide", optional_argument, NULL, 'W'},     {"pool", required_argument, NULL, 'p'},
    {"peers", no_argument, NULL, 'P'},          {"list", no_argument, NULL, 'l'},
    {"workers", required_argument, NULL, 'n'},  {"producers", required_argument, NULL, 'o'},
    {"task-ns", required_argument, NULL, 't'},  {"repeats", required_argument, NULL, 'r'},
    {"scale", required_argument, NULL, 'x'},    {"timeout", required_argument, NULL, 'T'},
    {"peer-dir", required_argument, NULL, 'D'}, {"json", optional_argument, NULL, 'j'},
    {"compare", required_argument, NULL, 'c'},  {"load", required_argument, NULL, 'L'},
    {"driver", required_argument, NULL, 'd'},   {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},        {0},
};

/* Every workload there is, and which of them the options have asked for so far. */
struct menu {
    struct workloads all;
    bool *chosen;
    bool any_chosen;
};

static long parse_whole(const char *option, const char *text, long least, long most)
{
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (errno || end == text || *end || value < least || value > most)
        die(EXIT_BAD_INPUT, "--%s needs a whole number from %ld to %ld, not '%s'", option, least,
            most, text);
    return value;
}

static double parse_scale(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value >= 1e-6 && value <= 100))
        die(EXIT_BAD_INPUT, "--scale needs a number from 0.000001 to 100, not '%s'", text);
    return value;
}

static bool choose_matching(struct menu *menu, const char *pattern)
{
    bool found = false;
    for (size_t i = 0; i < menu->all.count; i++)
        if (fnmatch(pattern, menu->all.items[i].name, FNM_PATHNAME) == 0)
            menu->chosen[i] = menu->any_chosen = found = true;
    return found;
}

static void choose_workloads(struct menu *menu, char *names)
{
    for (char *name; (name = strsep(&names, ","));)
        if (!choose_matching(menu, name))
            die(EXIT_BAD_INPUT, "no workload matches '%s'; --list names them", name);
}

static void choose_wide(struct menu *menu, char *parts)
{
    char every_part[] = "calls,shapes,memory,queues,threads,sizes,busy", pattern[64];
    char *rest = parts ? parts : every_part;
    for (char *part; (part = strsep(&rest, ","));) {
        snprintf(pattern, sizeof pattern, "%s/*", part);
        if (!choose_matching(menu, pattern))
            die(EXIT_BAD_INPUT, "--wide has no part called '%s'; --help names them", part);
    }
}

static const struct pool *parse_pool(const char *name)
{
    const struct pool *pool = find_pool(name);
    if (!pool)
        die(EXIT_BAD_INPUT, "no pool is called '%s'; --list names them", name);
    return pool;
}

static void add_pool(struct options *options, const struct pool *pool)
{
    const struct pool **place = options->pools;
    while (*place && *place != pool)
        place++;
    *place = pool;
}

/* getopt takes an optional value only after '='. There are no operands, so a space will do too. */
static char *optional_value(int argc, char **argv)
{
    if (!optarg && optind < argc && (argv[optind][0] != '-' || !argv[optind][1]))
        return argv[optind++];
    return optarg;
}

static void apply_option(struct options *options, struct menu *menu, int option, char *value)
{
    switch (option) {
    case 'w':
        choose_workloads(menu, value);
        break;
    case 's':
        choose_matching(menu, "sweep/*");
        break;
    case 'W':
        choose_wide(menu, value);
        options->wide = true;
        break;
    case 'p':
        for (char *name; (name = strsep(&value, ","));)
            add_pool(options, parse_pool(name));
        break;
    case 'P':
        for (const struct pool *pool = known_pools; pool->name; pool++)
            add_pool(options, pool);
        break;
    case 'l':
        options->list = true;
        break;
    case 'n':
        options->workers = parse_whole("workers", value, 1, FILCH_MAX_WORKERS);
        break;
    case 'o':
        options->producers = parse_whole("producers", value, 1, FILCH_MAX_WORKERS);
        break;
    case 't':
        options->task_ns = parse_whole("task-ns", value, 0, 100000000);
        break;
    case 'r':
        options->repeats = parse_whole("repeats", value, 1, 1000);
        break;
    case 'x':
        options->scale = parse_scale(value);
        break;
    case 'T':
        options->timeout = parse_whole("timeout", value, 1, 86400);
        break;
    case 'D':
        options->peer_dir = value;
        break;
    case 'j':
        options->json = value ? value : "-";
        break;
    case 'c':
        options->compare = value;
        break;
    case 'L':
        options->load = value;
        break;
    case 'd':
        options->serve = parse_pool(value);
        if (!options->serve->built_in)
            die(EXIT_BAD_INPUT, "--driver needs filch, mutex or serial, not '%s'", value);
        break;
    case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    case 'V':
        printf("filch-bench %s\n", filch_version());
        exit(EXIT_SUCCESS);
    default: /* getopt has said what is wrong */
        exit(EXIT_BAD_INPUT);
    }
}

void parse_options(struct options *options, int argc, char **argv)
{
    struct menu menu = {0};
    add_standard_workloads(&menu.all);
    add_sweep_workloads(&menu.all);
    add_wide_workloads(&menu.all);
    menu.chosen = allocate(menu.all.count, sizeof *menu.chosen);

    *options =
        (struct options){.workers = available_cpus(), .task_ns = -1, .timeout = 60, .scale = 1};
    bool shapes_a_run = false;
    argv[0] = program_invocation_short_name;
    for (int option; (option = getopt_long(argc, argv, "h", long_options, NULL)) != -1;) {
        shapes_a_run |= !strchr("jcL", option);
        apply_option(options, &menu, option,
                     option == 'j' || option == 'W' ? optional_value(argc, argv) : optarg);
    }
    if (optind < argc)
        die(EXIT_BAD_INPUT, "unexpected argument '%s'; see --help", argv[optind]);
    if (options->load && shapes_a_run)
        die(EXIT_BAD_INPUT, "--load runs nothing, so it goes with --compare and --json only");

    if (!menu.any_chosen)
        choose_matching(&menu, "*");
    options->workloads.items = menu.all.items;
    for (size_t i = 0; i < menu.all.count; i++)
        if (menu.chosen[i])
            menu.all.items[options->workloads.count++] = menu.all.items[i];
    free(menu.chosen);

    if (!options->pools[0])
        for (const struct pool *pool = known_pools; pool->built_in; pool++)
            add_pool(options, pool);
}
