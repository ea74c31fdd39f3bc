// oneTBB. A burst is a task_group on each producer; a lone task is task_arena::enqueue.
#include "driver/forks.h"
#include "peers/peer.hpp"

#include <deque>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>
#include <utility>

static inline void fork_both(run_fn *run, void *a, void *b)
{
    tbb::parallel_invoke([=] { run(a); }, [=] { run(b); });
}

namespace
{

using range = tbb::blocked_range<size_t>;
using priority = tbb::task_arena::priority;

struct arenas {
    explicit arenas(const request &r)
        : limit(tbb::global_control::max_allowed_parallelism, r.workers + 1),
          workers_only(r.workers, 0), with_producers(r.workers + r.producers, r.producers),
          with_caller(r.workers, 1), levels{{r.workers, 0, priority::low},
                                            {r.workers, 0, priority::normal},
                                            {r.workers, 0, priority::high}}
    {
    }

    tbb::global_control limit;
    tbb::task_arena workers_only, with_producers, with_caller, levels[URGENCIES];
    tbb::task_group entered_group;
};

arenas &of(void *pool)
{
    return *static_cast<arenas *>(pool);
}

thread_local tbb::task_group *producer_group;
thread_local bool must_wait; // for a future that this thread submitted

tbb::task_group &outside_group()
{
    thread_local tbb::task_group group;
    return group;
}

int spawn(void *pool, run_fn *run, void *arg)
{
    (producer_group ? *producer_group : of(pool).entered_group).run([=] { run(arg); });
    return 0;
}

void team(void *pool, int producers, run_fn *produce, void *arg)
{
    auto member = [=] {
        of(pool).with_producers.execute([=] {
            tbb::task_group group;
            producer_group = &group;
            produce(arg);
            group.wait();
            producer_group = nullptr;
        });
    };
    run_on_threads(
        producers, [](void *body) { (*static_cast<decltype(member) *>(body))(); }, &member);
}

// oneTBB has no futures: its way is to wait for the group, and then read where the tasks wrote.
void *submit(void *pool, call_fn *call, void *arg)
{
    auto *value = new void *;
    auto task = [=] { call(arg, value); };
    if (producer_group)
        producer_group->run(task);
    else
        of(pool).workers_only.enqueue(outside_group().defer(task));
    must_wait = true;
    return value;
}

void *join(void *future)
{
    if (std::exchange(must_wait, false))
        (producer_group ? *producer_group : outside_group()).wait();
    return *std::unique_ptr<void *>(static_cast<void **>(future));
}

void invoke_all(void *, call_fn *call, void *const *args, void **values, size_t count)
{
    tbb::task_group group;
    for (size_t i = 0; i < count; i++)
        group.run([=] { call(args[i], &values[i]); });
    group.wait();
}

void enter(void *pool, run_fn *run, void *arg)
{
    of(pool).with_caller.execute([=] { of(pool).entered_group.run_and_wait([=] { run(arg); }); });
}

void loop(void *, size_t count, range_fn *body, void *arg, bool uneven)
{
    auto part = [=](const range &r) { body(arg, r.begin(), r.end(), 0); };
    if (uneven)
        tbb::parallel_for(range(0, count), part);
    else
        tbb::parallel_for(range(0, count), part, tbb::static_partitioner());
}

double reduce(void *, size_t count, sum_fn *sum)
{
    return tbb::parallel_reduce(
        range(0, count), 0.0,
        [=](const range &r, double total) { return total + sum(r.begin(), r.end()); },
        std::plus<>());
}

void wavefront(void *pool, size_t side, cell_fn *cell)
{
    using tbb::flow::continue_msg;
    of(pool).with_caller.execute([=] {
        tbb::flow::graph graph;
        std::deque<tbb::flow::continue_node<continue_msg>> nodes;
        for (size_t i = 0; side > 0 && i < side * side; i++) {
            nodes.emplace_back(graph, [=](continue_msg) { cell(i); });
            if (i >= side)
                make_edge(nodes[i - side], nodes[i]);
            if (i % side)
                make_edge(nodes[i - 1], nodes[i]);
        }
        nodes[0].try_put({});
        graph.wait_for_all();
    });
}

} // namespace

int main()
{
    adapter tbb{};
    tbb.version = [] {
        return "oneTBB " AS_TEXT(TBB_VERSION_MAJOR) "." AS_TEXT(TBB_VERSION_MINOR);
    };
    tbb.create = [](const request *r) -> void * {
        return request_is_plain(r) ? new arenas(*r) : nullptr;
    };
    tbb.destroy = delete_as<arenas>;
    tbb.execute = [](void *pool, run_fn *run, void *arg) {
        of(pool).workers_only.enqueue([=] { run(arg); });
        return 0;
    };
    tbb.execute_at = [](void *pool, urgency level, run_fn *run, void *arg) {
        of(pool).levels[level].enqueue([=] { run(arg); });
        return 0;
    };
    tbb.spawn = spawn;
    tbb.team = team;
    tbb.submit = submit;
    tbb.join = join;
    tbb.invoke_all = invoke_all;
    tbb.enter = enter;
    tbb.forks = &fork_programs;
    tbb.loop = loop;
    tbb.reduce = reduce;
    tbb.wavefront = wavefront;
    tbb.group_create = [](void *, bool serial) -> void * {
        return serial ? nullptr : new tbb::task_group;
    };
    tbb.group_execute = [](void *group, run_fn *run, void *arg) {
        static_cast<tbb::task_group *>(group)->run([=] { run(arg); });
        return 0;
    };
    tbb.group_finish = [](void *group) {
        static_cast<tbb::task_group *>(group)->wait();
        delete_as<tbb::task_group>(group);
    };
    return driver_serve(&tbb);
}
