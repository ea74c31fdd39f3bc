/* filch_pool_shared(). */
#include "server/server.h"

TestSuite(shared, .timeout = KIT_TIMEOUT);

#ifdef KIT_SIMULATED
#include "support/simulated.h"
#define TEST_SHARED(name) TEST_SIMULATED(shared, name)
#else
#define TEST_SHARED(name) Test(shared, name)
#endif

static filch_pool *found[4];

static void find(unsigned number)
{
    found[number] = filch_pool_shared();
    OK(JOIN(SUBMIT(found[number], .call = echo)));
}

TEST_SHARED(first_users_all_get_the_same)
{
    kit_in_threads(KIT_LENGTH(found), find);
    for (size_t i = 0; i < KIT_LENGTH(found); i++)
        CHECK(found[i] == filch_pool_shared());
    EQ(stats_of(found[0]).accepted, KIT_LENGTH(found));
    EQ(config_of(found[0]).max_workers, filch_cpu_count());
}

static void try_to_own(filch_pool *shared)
{
    filch_pool_shutdown(shared);
    EQ(filch_pool_shutdown_now(shared), 0);
    filch_pool_release(shared, kit_arrive, &ran);
    GIVES(FILCH_EINVAL, filch_pool_destroy(shared));
    GIVES(FILCH_EINVAL, filch_pool_resize(shared, 1, 1));
    GIVES(FILCH_EINVAL, filch_pool_set_keep_alive(shared, 1, true));
    GIVES(FILCH_EINVAL, filch_pool_set_capacity(shared, 1));
    GIVES(FILCH_EINVAL, filch_pool_set_reject(shared, FILCH_REJECT_DISCARD));
    EQ(filch_pool_state(shared), FILCH_RUNNING);
    CHECK(!filch_interrupted());
}

TEST_SHARED(nobody_owns_it)
{
    pool = filch_pool_shared();
    filch_group *group = create_group(pool, 1);
    struct promised made = PROMISE(pool, .group = group, .timeout = HOUR);
    try_to_own(pool);
    on_worker(pool, try_to_own);
    OK(filch_pool_set_sampling(pool, true));
    OK(filch_execute(pool, fulfil, made.promise));
    OK(filch_group_destroy(group));
    OK(JOIN(made.future));
    drain();
    EQ(kit_arrivals(&ran), 0);
}

#ifdef KIT_SIMULATED
TEST_SHARED(each_simulation_has_its_own_which_ends_with_it)
{
    pool = filch_pool_shared();
    EQ(stats_of(pool).accepted, 0);
    DETACH(pool, .call = echo, .period = MINUTE, .repeat = FILCH_FIXED_RATE);
    DETACH(pool, .call = echo, .delay = HOUR);
}
#endif
