/* Submitting and joining tasks, and small tasks that many tests need. */
#ifndef FILCH_TESTS_TASKS_H
#define FILCH_TESTS_TASKS_H

#include "kit.h"

#include <filch.h>

#define HOUR FILCH_SEC(3600)

/* Submits the fields of a filch_task, and returns its future. */
#define SUBMIT(pool, ...) submit_task(pool, &(filch_task){__VA_ARGS__})
filch_future *submit_task(filch_pool *pool, const filch_task *task);
/* The same with no future, so that the cleanup runs as soon as the task is over. */
#define DETACH(pool, ...) OK(filch_submit_task(pool, &(filch_task){__VA_ARGS__}, NULL))
/* The fields for one prerequisite. */
#define AFTER(future) .after = &(future), .after_count = 1
#define JOIN(future) filch_future_join(future, NULL)
filch_outcome outcome_of(filch_future *future);
/* For a task that is not running. */
void cancel_and_release(filch_future *future);

void do_nothing(void *arg);
/* Returns the int that arg points to, or 0 for NULL. */
int return_code(void *arg, void **value);
/* Its value is its arg. */
int echo(void *arg, void **value);
/* Both add one to an atomic_size_t. */
int count_call(void *counter, void **value);
void count_run(void *counter);
/* kit_arrive() as a filch_call_fn. */
int arrive_call(void *latch, void **value);
void open_gate(void *gate);
/* kit_pass() inside a declared block. */
void pass_declared(void *gate);
/* Both call pthread_exit(). */
void end_thread(void *arg);
int end_thread_call(void *arg, void **value);

#endif
