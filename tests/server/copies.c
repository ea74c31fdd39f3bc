/* arg_size. */
#include "server/server.h"

#include <string.h>

TestSuite(copies, .timeout = KIT_TIMEOUT);

struct parcel {
    int calls;
    atomic_int *total;
};

static int count_in_parcel(void *arg, void **value)
{
    (void)value;
    ((struct parcel *)arg)->calls++;
    return 0;
}

/* Adds 100 for the cleanup, and 1 for each call. */
static void report(void *arg)
{
    struct parcel *parcel = arg;
    atomic_fetch_add(parcel->total, 100 + parcel->calls);
}

#define PARCEL(sum)                                                                                \
    .arg = &(struct parcel){0, sum}, .arg_size = sizeof(struct parcel), .cleanup = report

TEST_QUEUES(copies, each_size_is_private_whole_and_aligned)
{
    static const size_t sizes[] = {1,   16,  17,  48,  49,   112,  113,
                                   240, 241, 496, 497, 1008, 1009, FILCH_MAX_COPY};
    static unsigned char bytes[FILCH_MAX_COPY];
    filch_future *futures[KIT_LENGTH(sizes)];
    pool = roomy_pool(queue, 1);
    for (size_t i = 0; i < KIT_LENGTH(sizes); i++)
        futures[i] = SUBMIT(pool, .call = echo, .arg = memset(bytes, (int)i + 1, sizes[i]),
                            .arg_size = sizes[i]);
    CHECK(outcome_of(SUBMIT(pool, .call = echo, .arg = bytes)).value == bytes);
    GIVES(FILCH_EINVAL, filch_submit_task(pool, &(filch_task){.call = echo, .arg_size = 1}, NULL));
    GIVES(
        FILCH_EINVAL,
        filch_submit_task(
            pool, &(filch_task){.call = echo, .arg = bytes, .arg_size = FILCH_MAX_COPY + 1}, NULL));
    finish();
    for (size_t i = 0; i < KIT_LENGTH(sizes); i++) {
        void *copy = filch_future_arg(futures[i]);
        CHECK(copy != bytes && (uintptr_t)copy % _Alignof(max_align_t) == 0);
        EQ(memcmp(copy, memset(bytes, (int)i + 1, sizes[i]), sizes[i]), 0);
        uintptr_t address = (uintptr_t)copy;
        EQ((uintptr_t)outcome_of(futures[i]).value, address);
    }
}

static void count_before(void *ctx, const filch_task_info *task)
{
    count_in_parcel(task->arg, &ctx);
}

static void count_after(void *ctx, const filch_task_info *task, int error)
{
    EQ(error, 0);
    count_before(ctx, task);
}

TEST_QUEUES(copies, hooks_get_the_copy_of_a_task_with_every_part)
{
    atomic_int total = 0;
    pool = POOL(.queue = queue, .core_workers = 1,
                .hooks = {.before = count_before, .after = count_after});
    filch_group *group = create_group(pool, 1);
    filch_completions *completions = create_completions();
    struct promised first = PROMISE(pool, PARCEL(&total), .name = "first", .timeout = HOUR,
                                    .group = group, .completions = completions);
    DETACH(pool, .call = count_in_parcel, PARCEL(&total), .name = "second", .timeout = HOUR,
           .start_within = HOUR, .delay = 1, AFTER(first.future), .group = group,
           .completions = completions, .priority = FILCH_PRIORITY_HIGH);
    fulfil(first.promise);
    OK(JOIN(first.future));
    OK(filch_group_destroy(group));
    finish();
    EQ(atomic_load(&total), 0);
    filch_completions_destroy(completions);
    EQ(atomic_load(&total), 203);
}

static filch_status pass_to_pool(void *target, filch_run_fn *run, void *arg)
{
    return filch_execute(target, run, arg);
}

Test(copies, and_start_within_go_through_every_rejection_policy)
{
    static const int totals[] = {[FILCH_REJECT_ABORT] = 101,
                                 [FILCH_REJECT_CALLER_RUNS] = 202,
                                 [FILCH_REJECT_DISCARD] = 201,
                                 [FILCH_REJECT_DISCARD_OLDEST] = 201,
                                 [FILCH_REJECT_CUSTOM] = 202};
    for (filch_reject reject = 0; reject <= FILCH_REJECT_CUSTOM; reject++) {
        if (reject == FILCH_REJECT_BLOCK)
            continue;
        atomic_int total = 0;
        filch_pool *other = roomy_pool(FILCH_QUEUE_STEALING, 1);
        gate = (kit_gate){0};
        pool = POOL(.core_workers = 1, .queue_capacity = 1, .reject = reject,
                    .hooks = {.ctx = other,
                              .reject = reject == FILCH_REJECT_CUSTOM ? pass_to_pool : NULL});
        occupy(pool, &gate, 1);
        filch_task task = {.call = count_in_parcel, PARCEL(&total), .start_within = HOUR};
        OK(filch_submit_task(pool, &task, NULL));
        filch_future *future;
        GIVES(reject ? FILCH_OK : FILCH_EFULL, filch_submit_task(pool, &task, &future));
        finish();
        OK(filch_pool_destroy(other));
        if (reject)
            EQ(outcome_of(future).started, reject != FILCH_REJECT_DISCARD);
        EQ(atomic_load(&total), totals[reject]);
    }
}

TEST_QUEUES(copies, invoke_cleans_up_even_what_it_never_submitted)
{
    atomic_int total = 0;
    pool = roomy_pool(queue, 1);
    filch_task task = {.call = count_in_parcel, PARCEL(&total)};
    filch_outcome outcomes[2];
    OK(filch_invoke_all(pool, (filch_task[]){task, task}, 2, FILCH_FOREVER, outcomes));
    EQ(atomic_load(&total), 202);
    CHECK(outcomes[0].started && outcomes[1].started);
    filch_pool_shutdown(pool);
    GIVES(FILCH_ESHUTDOWN,
          filch_invoke_all(pool, (filch_task[]){task, task}, 2, FILCH_FOREVER, outcomes));
    EQ(atomic_load(&total), 402);
    CHECK(!outcomes[0].started && !outcomes[1].started);
    finish();
}

static void spoil(void *arg)
{
    *(int *)arg = 1;
}

TEST_QUEUES(copies, a_cleanup_never_gets_the_original)
{
    int original = 0;
    filch_outcome outcome;
    pool = roomy_pool(queue, 1);
    filch_pool_shutdown(pool);
    filch_task task = {
        .call = echo, .arg = &original, .arg_size = sizeof original, .cleanup = spoil};
    GIVES(FILCH_ESHUTDOWN, filch_invoke_all(pool, &task, 1, FILCH_FOREVER, &outcome));
    EQ(original, 0);
    finish();
}
