#include "base/thread_number.h"

#include "base/indexes.h"
#include "base/slab.h"
#include "os/process_local.h"
#include "os/thread.h"

enum {
    MAX_THREADS = 1 << 20
};

_Thread_local unsigned filch_thread_number;

static struct numbers {
    pthread_mutex_t lock;
    struct indexes indexes; /* each number less one */
    void (*at_exit)(void);
    CK_BITMAP_INSTANCE(MAX_THREADS) used;
} all_numbers;

static struct numbers *lock_numbers(void)
{
    struct numbers *numbers = &PROCESS_LOCAL(all_numbers);
    filch_mutex_lock(&numbers->lock);
    numbers->indexes.used = CK_BITMAP(&numbers->used);
    return numbers;
}

static void end_thread(void *unused)
{
    (void)unused;
    struct numbers *numbers = lock_numbers();
    void (*at_exit)(void) = numbers->at_exit;
    mutex_unlock(&numbers->lock);
    if (at_exit)
        at_exit();
    filch_slab_flush();

    indexes_give_back(&lock_numbers()->indexes, filch_thread_number - 1);
    mutex_unlock(&numbers->lock);
    filch_thread_number = 0;
}

static pthread_mutex_t key_lock = PTHREAD_MUTEX_INITIALIZER; /* simulations share the key */

static bool arrange_end(void)
{
    static pthread_key_t key;
    static bool has_key;
    pthread_mutex_lock(&key_lock);
    has_key = has_key || pthread_key_create(&key, end_thread) == 0;
    bool is_arranged = has_key && pthread_setspecific(key, &key) == 0;
    pthread_mutex_unlock(&key_lock);
    return is_arranged;
}

unsigned filch_thread_enrol(void)
{
    if (filch_thread_number)
        return filch_thread_number;

    struct numbers *numbers = lock_numbers();
    int index = indexes_take(&numbers->indexes, MAX_THREADS - 1);
    if (index >= 0 && arrange_end())
        filch_thread_number = (unsigned)index + 1;
    else if (index >= 0)
        indexes_give_back(&numbers->indexes, (unsigned)index);
    mutex_unlock(&numbers->lock);
    return filch_thread_number;
}

void filch_thread_at_exit(void (*at_exit)(void))
{
    struct numbers *numbers = lock_numbers();
    numbers->at_exit = at_exit;
    mutex_unlock(&numbers->lock);
}

/* At worst a number that was being taken or given back is lost. */
void filch_thread_after_fork(void)
{
    pthread_mutex_init(&PROCESS_LOCAL(all_numbers).lock, NULL);
    pthread_mutex_init(&key_lock, NULL);
}
