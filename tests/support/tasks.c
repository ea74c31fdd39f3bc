#include "tasks.h"

#include "check.h"

filch_future *submit_task(filch_pool *pool, const filch_task *task)
{
    filch_future *future;
    OK(filch_submit_task(pool, task, &future));
    return future;
}

filch_outcome outcome_of(filch_future *future)
{
    filch_outcome outcome = {.status = FILCH_EINVAL};
    filch_status status = filch_future_join(future, &outcome);
    EQ(status, outcome.status);
    return outcome;
}

void cancel_and_release(filch_future *future)
{
    EQ(filch_future_cancel(future, false), FILCH_CANCEL_REMOVED);
    filch_future_release(future);
}

void do_nothing(void *arg)
{
    (void)arg;
}

int return_code(void *arg, void **value)
{
    (void)value;
    return arg ? *(int *)arg : 0;
}

int echo(void *arg, void **value)
{
    *value = arg;
    return 0;
}

void count_run(void *counter)
{
    atomic_fetch_add_explicit((atomic_size_t *)counter, 1, memory_order_relaxed);
}

int count_call(void *counter, void **value)
{
    (void)value;
    count_run(counter);
    return 0;
}

int arrive_call(void *latch, void **value)
{
    (void)value;
    kit_arrive(latch);
    return 0;
}

void open_gate(void *gate)
{
    kit_open(gate);
}

void pass_declared(void *gate)
{
    filch_block_begin();
    kit_pass(gate);
    filch_block_end();
}

void end_thread(void *arg)
{
    pthread_exit(arg);
}

int end_thread_call(void *arg, void **value)
{
    (void)value;
    pthread_exit(arg);
}
