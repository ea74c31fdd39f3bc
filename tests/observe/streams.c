#include "support/test.h"

#include <sys/wait.h>
#include <unistd.h>

TestSuite(streams, .timeout = KIT_TIMEOUT);

static void all_writes_give(filch_pool *pool, FILE *stream, filch_status status)
{
    cr_assert_eq(filch_pool_write_snapshot(pool, stream), status);
    cr_assert_eq(filch_write_metrics(&pool, 1, stream), status);
    cr_assert_eq(filch_pool_write_trace(pool, stream), status);
}

Test(streams, bad_arguments_and_a_full_buffer_are_errors_that_lose_no_trace)
{
    char small[16];
    size_t count;
    filch_pool *pool = prestarted(POOL(.core_workers = 1));
    FILE *file = tmpfile(), *full = fmemopen(small, sizeof small, "w");
    cr_assert_eq(filch_pool_write_trace(pool, file), FILCH_EINVAL);
    OK(filch_pool_start_trace(pool, NULL));
    cr_assert_eq(filch_pool_start_trace(pool, &(filch_trace_config){.reserved[3] = 1}),
                 FILCH_EINVAL);
    cr_assert_eq(filch_pool_start_trace(pool, &(filch_trace_config){.events = SIZE_MAX}),
                 FILCH_ENOMEM);
    cr_assert_eq(filch_pool_start_trace(NULL, NULL), FILCH_EINVAL);
    cr_assert_eq(filch_pool_set_sampling(NULL, true), FILCH_EINVAL);
    cr_assert_eq(filch_pool_snapshot(pool, NULL, 1, &count), FILCH_EINVAL);
    cr_assert_eq(filch_pool_snapshot(pool, NULL, 0, NULL), FILCH_EINVAL);
    cr_assert_eq(filch_write_metrics(NULL, 1, file), FILCH_EINVAL);
    all_writes_give(NULL, file, FILCH_EINVAL);
    all_writes_give(pool, NULL, FILCH_EINVAL);
    cr_assert_eq(ftell(file), 0);
    all_writes_give(pool, full, FILCH_EIO);
    all_writes_give(pool, file, FILCH_OK);
    fclose(file);
    fclose(full);
    OK(filch_pool_destroy(pool));
}

Test(streams, an_inherited_pool_is_refused)
{
    filch_pool *pool;
    OK(filch_pool_create_single(&pool));
    OK(filch_pool_start_trace(pool, NULL));
    pid_t child = fork();
    if (child == 0)
        _exit(filch_pool_write_snapshot(pool, stdout) != FILCH_EFORKED ||
              filch_pool_write_trace(pool, stdout) != FILCH_EFORKED ||
              filch_write_metrics(&pool, 1, stdout) != FILCH_EFORKED ||
              filch_pool_set_sampling(pool, true) != FILCH_EFORKED);
    int status = -1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    OK(filch_pool_destroy(pool));
}
