/* A task runs as on a thread that the pool's creator made, whoever starts its worker. */
#include "support/scene.h"

#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

TestSuite(traits, .timeout = KIT_TIMEOUT);

struct traits {
    cpu_set_t cpus;
    int policy, nice, slack, rounding;
    float third; /* as SSE or NEON rounds it, which fegetround() may not show */
};

static struct traits own_traits(void)
{
    volatile float one = 1;
    struct traits own = {.policy = sched_getscheduler(0),
                         .nice = getpriority(PRIO_PROCESS, 0),
                         .slack = prctl(PR_GET_TIMERSLACK),
                         .rounding = fegetround(),
                         .third = one / 3};
    EQ(sched_getaffinity(0, sizeof own.cpus, &own.cpus), 0);
    return own;
}

static void expect_traits(const struct traits *wanted)
{
    struct traits own = own_traits();
    CHECK(CPU_EQUAL(&own.cpus, &wanted->cpus) && own.third == wanted->third);
    EQ(own.policy, wanted->policy);
    EQ(own.nice, wanted->nice);
    EQ(own.slack, wanted->slack);
    EQ(own.rounding, wanted->rounding);
}

static void pin(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    EQ(sched_setaffinity(0, sizeof one, &one), 0);
}

/* All but the nice value, which a thread may not be allowed to regain. */
static void become_odd(void)
{
    pin();
    EQ(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}), 0);
    prctl(PR_SET_TIMERSLACK, 7777UL);
    EQ(fesetround(FE_DOWNWARD), 0);
}

static void be_nicer(void)
{
    EQ(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1), 0);
}

static struct traits wanted;

static void check(void *unused)
{
    (void)unused;
    expect_traits(&wanted);
    kit_arrive(&ran);
}

static int check_call(void *unused, void **value)
{
    (void)value;
    check(unused);
    return 0;
}

static void check_and_block(void *unused)
{
    check(unused);
    pass_declared(&gate);
}

static void turn_odd_and_end(void *unused)
{
    check(unused);
    become_odd();
    pthread_exit(NULL);
}

/* First workers, a replacement, spares, a timer's worker, and a thread for callbacks. */
static void start_every_kind_of_thread(void)
{
    struct traits before = own_traits();
    EQ(feraiseexcept(FE_OVERFLOW), 0);
    submit(1, turn_odd_and_end, NULL);
    kit_await(&ran, 1);
    submit(3, check_and_block, NULL);
    kit_await(&ran, 4);
    DETACH(pool, .call = check_call, .delay = FILCH_MS(5));
    kit_await(&ran, 5);
    DETACH(pool, .call = echo, .delay = HOUR, .timeout = FILCH_MS(5), .cleanup = check);
    kit_await(&ran, 6);
    expect_traits(&before);
    CHECK(fetestexcept(FE_OVERFLOW));
}

static void start_threads_while_odd(void *unused)
{
    (void)unused;
    become_odd();
    start_every_kind_of_thread();
}

TEST_QUEUES(traits, are_the_creators_whoever_submits)
{
    wanted = own_traits();
    pool = roomy_pool(queue, 2);
    kit_join(kit_spawn(start_threads_while_odd, NULL));
    finish();
}

static void create_while_odd(void *queue)
{
    become_odd();
    be_nicer();
    wanted = own_traits();
    pool = roomy_pool(*(filch_queue *)queue, 2);
}

TEST_QUEUES(traits, are_the_creators_though_it_has_ended)
{
    kit_join(kit_spawn(create_while_odd, &queue));
    start_every_kind_of_thread();
    finish();
}

/* ---- A factory has the last word ---- */

static struct wrapped {
    void *(*start)(void *);
    void *arg;
} wrapped[64];

static void *start_as_batch(void *arg)
{
    struct wrapped *inner = arg;
    EQ(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}), 0);
    EQ(sched_setaffinity(0, sizeof wanted.cpus, &wanted.cpus), 0);
    return inner->start(inner->arg);
}

static int create_as_batch(void *ctx, pthread_t *thread, const pthread_attr_t *attr,
                           void *(*start)(void *), void *arg)
{
    static atomic_uint count;
    (void)ctx;
    struct wrapped *inner = &wrapped[count++ % KIT_LENGTH(wrapped)];
    *inner = (struct wrapped){start, arg};
    return pthread_create(thread, attr, start_as_batch, inner);
}

Test(traits, that_a_factory_sets_stay_when_one_worker_starts_another)
{
    wanted = own_traits();
    wanted.policy = SCHED_BATCH;
    CPU_ZERO(&wanted.cpus);
    CPU_SET(sched_getcpu(), &wanted.cpus);
    pool = POOL(.core_workers = 2, .hooks.create_thread = create_as_batch);
    start_every_kind_of_thread();
    finish();
}

/* ---- CPUs ---- */

static void ask_while_pinned(void *unused)
{
    (void)unused;
    pin();
    EQ(filch_cpu_count(), 1);
    filch_pool_parallelism(pool);
}

Test(traits, parallelism_is_the_creators_whoever_asks_first)
{
    unsigned cpus = filch_cpu_count();
    OK(filch_pool_create_cached(&pool));
    kit_join(kit_spawn(ask_while_pinned, NULL));
    EQ(filch_pool_parallelism(pool), cpus);
    finish();

    pool = POOL(0);
    EQ(config_of(pool).max_workers, cpus);
    pin();
    EQ(filch_cpu_count(), 1);
    finish();
}

/* ---- Stolen forks ---- */

static void expect_rounding(void *side_has_started)
{
    volatile float one = 1;
    CHECK(fegetround() == wanted.rounding && one / 3 == wanted.third);
    kit_arrive(side_has_started);
}

static void await_thief(void *side_has_started)
{
    kit_await(side_has_started, 1);
}

static void join_and_be_robbed(void *unused)
{
    (void)unused;
    kit_latch has_started = {0};
    filch_join(pool, await_thief, &has_started, expect_rounding, &has_started);
}

static void join_while_rounding(int mode)
{
    EQ(fesetround(mode), 0);
    wanted = own_traits();
    filch_join(pool, join_and_be_robbed, NULL, do_nothing, NULL);
    EQ(fesetround(FE_TONEAREST), 0);
}

static int round_down_and_join(void *unused, void **value)
{
    (void)unused, (void)value;
    join_while_rounding(FE_DOWNWARD);
    return 0;
}

static void run_child_inline(void *unused)
{
    (void)unused;
    OK(JOIN(SUBMIT(pool, .call = round_down_and_join)));
}

static void rob_in_range(void *has_started, size_t begin, size_t end, void *partial)
{
    (void)end, (void)partial;
    (begin == 0 ? await_thief : expect_rounding)(has_started);
}

static void combine_nothing(void *arg, void *left, const void *right)
{
    (void)arg, (void)left, (void)right;
}

static void reduce_rounding_up(void *unused)
{
    (void)unused;
    EQ(fesetround(FE_UPWARD), 0);
    wanted = own_traits();
    filch_reduction reduction = {.count = 2,
                                 .grain = 1,
                                 .size = 1,
                                 .body = rob_in_range,
                                 .combine = combine_nothing,
                                 .arg = &(kit_latch){0}};
    OK(filch_parallel_reduce(pool, &reduction, &(char){0}));
    EQ(fesetround(FE_TONEAREST), 0);
}

static void join_in_each_mode(filch_pool *own)
{
    join_while_rounding(FE_DOWNWARD);
    join_while_rounding(FE_UPWARD);
    filch_join(own, run_child_inline, NULL, do_nothing, NULL);
    filch_join(own, reduce_rounding_up, NULL, do_nothing, NULL);
}

TEST_BACKLOGS(traits, a_stolen_fork_rounds_as_its_outermost_join_does)
{
    pool = prestarted(roomy_pool(queue, 3));
    join_in_each_mode(pool);
    on_worker(pool, join_in_each_mode);

    wanted = own_traits(); /* and no thief keeps the mode */
    submit(3, check_and_block, NULL);
    kit_await(&ran, 3);
    finish();
}
