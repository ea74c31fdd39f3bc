/* Forking, stealing and joining, over a tree of numbered nodes. */
#include "atomics/forks.h"
#include "atomics/parker.h"
#include "model.h"

enum {
    ROOT = 1, /* the children of n are 2n and 2n + 1 */
    NODES = 16
};

struct context {
    struct forks forks;
    struct parker parker;
    bool is_present;
};

SHARED struct context contexts[3];
SHARED uint64_t input[NODES], output[NODES];
GHOST unsigned started[NODES], first_leaf, joiner_of[NODES];
GHOST bool left_waits_for_right;

static void run_node(unsigned self, unsigned node);

static unsigned node_of(struct fork *fork)
{
    return (unsigned)(uintptr_t)fork->task.arg;
}

static struct fork *steal(unsigned self, struct forks *victim, struct fork *awaited)
{
    if (forks_are_empty(victim))
        return NULL;
    forks_ask(victim);
    return forks_steal(victim, &contexts[self], awaited);
}

static void run_stolen(unsigned self, struct fork *fork)
{
    unsigned node = node_of(fork);
    run_node(self, node);
    if (fork_finish(fork, 0))
        parker_unpark(&contexts[joiner_of[node]].parker);
}

static bool descends_from(unsigned node, unsigned ancestor)
{
    while (node > ancestor)
        node /= 2;
    return node == ancestor;
}

static void await_thief(unsigned self, struct fork *fork)
{
    struct context *thief = fork_is_done(fork) ? NULL : fork_thief(fork);
    if (thief) {
        CHECK(thief->is_present);
        struct fork *part = steal(self, &thief->forks, fork);
        if (part) {
            CHECK(descends_from(node_of(part), node_of(fork)));
            run_stolen(self, part);
        }
    }
    while (!fork_is_done(fork)) {
        fork_await(fork);
        if (!fork_is_done(fork))
            parker_park(&contexts[self].parker, INT64_MAX);
    }
}

static void join(unsigned self, unsigned left, unsigned right)
{
    struct forks *forks = &contexts[self].forks;
    uint32_t depth = forks_depth(forks);
    input[left] = input[right] = 1;
    joiner_of[right] = self;
    forks_push(forks, depth, (struct task){NULL, (void *)(uintptr_t)right}, NULL);
    run_node(self, left);
    if (left_waits_for_right)
        model_await(&started[right], 1);

    bool is_ours = forks_pop_owned(forks, depth) || forks_pop_shared(forks, depth);
    SOMETIMES(!is_ours);
    if (is_ours) {
        run_node(self, node_of(&forks->fork[depth]));
    } else {
        await_thief(self, &forks->fork[depth]);
        forks_rejoin(forks, depth);
    }
    CHECK(output[left] == left && output[right] == right);
}

static void run_node(unsigned self, unsigned node)
{
    CHECK(started[node] == 0 && (node == ROOT || input[node]));
    model_arrive(&started[node]);
    if (node < first_leaf)
        join(self, 2 * node, 2 * node + 1);
    output[node] = node;
}

static void begin(unsigned leaves)
{
    first_leaf = leaves;
    for (unsigned i = 0; i < 3; i++) {
        forks_init(&contexts[i].forks);
        model_allow_racing_stores(&contexts[i].forks.word);
    }
}

static void own(unsigned self)
{
    contexts[self].is_present = true;
    run_node(self, ROOT);
    CHECK(forks_depth(&contexts[self].forks) == 0);
}

static void try_stealing(unsigned self, unsigned victim)
{
    struct fork *fork = steal(self, &contexts[victim].forks, NULL);
    if (fork)
        run_stolen(self, fork);
}

static void begin_silently(void)
{
    begin(2);
    left_waits_for_right = true;
}

static void steal_for_certain(unsigned self)
{
    contexts[self].is_present = true;
    for (; !started[2 * ROOT + 1]; SPIN_HINT())
        try_stealing(self, 0);
}

MODEL(forks_silent_owner, .before = begin_silently, .threads = {own, steal_for_certain},
      .preemptions = 3)

static void begin_with_four_leaves(void)
{
    begin(4);
}

static void steal_twice(unsigned self)
{
    contexts[self].is_present = true;
    try_stealing(self, 0);
    try_stealing(self, 0);
}

MODEL(forks_pop_against_steal, .before = begin_with_four_leaves, .threads = {own, steal_twice},
      .preemptions = 2)

static void begin_with_eight_leaves(void)
{
    if (model_choose(4) == 0)
        model_refuse_heavy_fence();
    begin(8);
}

static void steal_anywhere(unsigned self)
{
    contexts[self].is_present = true;
    for (int i = 0; i < 4; i++)
        try_stealing(self, model_choose(3) ? 0 : 3 - self);
}

MODEL(forks_mixed, .before = begin_with_eight_leaves,
      .threads = {own, steal_anywhere, steal_anywhere})
