/*
 * A program whose own fork handlers end its pool and make a new one. It loads the library, so that
 * they can be added before the library's or after.
 */
#include "support/kit.h"

#include <dlfcn.h>
#include <filch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FORKS = 5,
    TASKS = 1000
};

static void *library;
static filch_pool *pool;

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void start_pool(void)
{
    kit_latch ran = {0};
    require(CALL(filch_pool_create_fixed, 2, &pool) == FILCH_OK);
    for (int i = 0; i < TASKS; i++)
        require(CALL(filch_execute, pool, kit_arrive, &ran) == FILCH_OK);
    require(CALL(filch_pool_wait_idle, pool, KIT_PATIENCE) == FILCH_OK);
    require(kit_arrivals(&ran) == TASKS);
}

static void stop_pool(void)
{
    require(CALL(filch_pool_destroy, pool) == FILCH_OK);
}

int main(int argc, char **argv)
{
    require(argc == 3);
    bool come_first = strcmp(argv[2], "first") == 0;
    if (come_first)
        pthread_atfork(stop_pool, start_pool, start_pool);
    require((library = dlopen(argv[1], RTLD_NOW)));
    if (!come_first)
        pthread_atfork(stop_pool, start_pool, start_pool);

    filch_completions *queue; /* before any pool */
    require(CALL(filch_completions_create, &queue) == FILCH_OK);
    start_pool();
    for (int i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (child == 0) {
            filch_future *future;
            require(CALL(filch_completions_take, queue, 0, &future) == FILCH_EFORKED);
            stop_pool();
            exit(0);
        }
        int status;
        require(waitpid(child, &status, 0) == child && status == 0);
    }
    stop_pool();
    CALL(filch_completions_destroy, queue);
    return 0;
}
