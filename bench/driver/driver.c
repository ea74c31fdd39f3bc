/* The main loop of a driver: the process in which one pool takes its turns. */
#include "driver/turn.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

void driver_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    flockfile(stdout);
    fputs("fail ", stdout);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    fflush(stdout);
    _exit(1);
}

void driver_skip(void)
{
    puts("skip");
    fflush(stdout);
    _exit(0);
}

static const struct kernel *find_kernel(const struct adapter *adapter, const char *name)
{
    const struct kernel *tables[] = {task_kernels,     future_kernels,       fork_kernels,
                                     loop_kernels,     group_kernels,        timer_kernels,
                                     priority_kernels, adapter->own_kernels, NULL};
    for (const struct kernel **table = tables; *table; table++)
        for (const struct kernel *kernel = *table; kernel->name; kernel++)
            if (strcmp(kernel->name, name) == 0)
                return kernel;
    driver_skip();
}

static struct answer take_turn(const struct adapter *adapter, const struct request *request)
{
    const struct kernel *kernel = find_kernel(adapter, request->kernel);
    struct turn turn = {.adapter = adapter, .request = request, .tasks_owed = tally_sum().tasks};
    task_rounds = request->rounds;
    turn.pool = adapter->create(request);
    need(turn.pool);

    if (!kernel->cold) {
        turn.count = (request->count + 7) / 8;
        kernel->pass(&turn);
        turn.wall = turn.cpu = turn.operations = 0;
    }

    struct tally_sum before = tally_sum();
    int64_t enough = now_ns() + request->least_ns;
    turn.count = request->count;
    do
        kernel->pass(&turn);
    while (!kernel->cold && now_ns() < enough);
    adapter->destroy(turn.pool);

    struct tally_sum after = tally_sum();
    long tasks = after.tasks - before.tasks;
    expect_equal("the number of tasks run in all", after.tasks, turn.tasks_owed);
    if (request->hooks && after.hooks < 2 * after.tasks)
        driver_fail("wrong result: %ld hook calls for %ld tasks", after.hooks, after.tasks);

    turn.answer.wall = (double)turn.wall / (double)turn.operations;
    turn.answer.cpu = (double)turn.cpu / (double)turn.operations;
    long inlined = turn.caller_works ? after.inlined - before.inlined
                                     : after.on_producers - before.on_producers;
    turn.answer.inline_share = tasks ? (double)inlined / (double)tasks : 0;
    return turn.answer;
}

int driver_serve(const struct adapter *adapter)
{
    char line[512];
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready %s\n", adapter->version());
    while (fgets(line, sizeof line, stdin)) {
        struct request request;
        if (!request_parse(line, &request))
            driver_fail("cannot understand the request");
        thread_is_producer = true;
        struct answer answer = take_turn(adapter, &request);
        answer_print(stdout, &answer);
    }
    return 0;
}
