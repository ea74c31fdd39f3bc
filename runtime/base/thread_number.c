#include "base/thread_number.h"

#include "base/indexes.h"
#include "base/slab.h"

#include <pthread.h>

enum {
    MAX_THREADS = 1 << 20
};

_Thread_local unsigned filch_thread_number;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CK_BITMAP_INSTANCE(MAX_THREADS) numbers_used;
static struct indexes numbers = {.used = CK_BITMAP(&numbers_used), .lowest = 1};
static pthread_key_t exit_key;
static bool has_exit_key;
static void (*exit_function)(void);

static void end_thread(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lock);
    void (*at_exit)(void) = exit_function;
    pthread_mutex_unlock(&lock);
    if (at_exit)
        at_exit();
    filch_slab_flush();

    pthread_mutex_lock(&lock);
    indexes_give_back(&numbers, filch_thread_number);
    pthread_mutex_unlock(&lock);
    filch_thread_number = 0;
}

unsigned filch_thread_enrol(void)
{
    if (filch_thread_number)
        return filch_thread_number;

    pthread_mutex_lock(&lock);
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, end_thread) == 0;
    int number = has_exit_key ? indexes_take(&numbers, MAX_THREADS) : -1;
    if (number > 0 && pthread_setspecific(exit_key, &numbers) == 0)
        filch_thread_number = (unsigned)number;
    else if (number > 0)
        indexes_give_back(&numbers, (unsigned)number);
    pthread_mutex_unlock(&lock);
    return filch_thread_number;
}

void filch_thread_at_exit(void (*at_exit)(void))
{
    pthread_mutex_lock(&lock);
    exit_function = at_exit;
    pthread_mutex_unlock(&lock);
}

void filch_thread_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void filch_thread_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}
