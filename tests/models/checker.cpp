/*
 * Runs models under Relacy, which schedules the threads, keeps their clocks and decides what each
 * load sees. The queues live in raw zeroed pages, so Relacy's records stand in a table by address.
 *
 * Models are compiled with -fsanitize=thread but not linked with it: the hooks at the end of this
 * file hear of every plain access, and check it against the same clocks.
 */
#include "checker.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <relacy/relacy.hpp>
#undef new
#undef delete

extern "C" {
#include "atomics/fence.h"
#include "os/futex.h"
#include "os/pages.h"

extern char __start_model_shared[], __stop_model_shared[];
extern char __start_model_ghosts[], __stop_model_ghosts[];
}

Weakening weakening;

namespace
{

constexpr size_t HEAP_BYTES = 1 << 14, SHARED_BYTES = 1 << 16;
constexpr unsigned MOST_CELLS = 1024, MOST_MAPPINGS = 32, MOST_STEPS = 4000;

using Clock = rl::timestamp_t[MODEL_THREADS];

struct Moment {
    int thread;
    rl::timestamp_t time;
};

struct Mapping {
    char *start;
    size_t bytes;
    Moment made;
    bool gone;
};

/* One word of memory that this run has touched. */
struct Cell {
    size_t offset;
    Mapping *mapping;
    rl::atomic_data *atomic;
    uint64_t history[rl::atomic_history_size];
    Moment written; /* by a plain write */
    Clock touched_at, loaded_at, relied_on_at;
    uint64_t loaded[MODEL_THREADS];
    bool stores_may_race;
    bool was_rewritten; /* its newest write changed nothing, as a failed try of a lock does */
};

struct Step {
    int thread;
    const char *what;
    site where;
    uint64_t value;
};

/* Cleared before each run. */
struct Run {
    bool threads_started, heavy_fence_refused;
    unsigned cells, mappings, steps;
    size_t heap_used;
    Clock light_fences, heavy_fences;
    const void *waits_on[MODEL_THREADS];
    unsigned stride[MODEL_THREADS];
} run;

const model *current;
int thread_count;
alignas(64) char heap[HEAP_BYTES];
uint16_t cell_numbers[HEAP_BYTES + SHARED_BYTES];
Cell cells[MOST_CELLS];
Mapping mappings[MOST_MAPPINGS];
Step trace[MOST_STEPS];
char failure[256];

rl::thread_info_base &self()
{
    return *rl::ctx().threadx_;
}

void fail(const char *why)
{
    snprintf(failure, sizeof failure, "thread %d: %s", self().index_, why);
    rl::ctx().fail_test("", rl::test_result_user_assert_failed, RL_INFO);
}

void require(bool holds, const char *otherwise)
{
    if (!holds)
        fail(otherwise);
}

void record(const char *what, site where, uint64_t value)
{
    require(run.steps < MOST_STEPS, "livelock");
    trace[run.steps++] = {self().index_, what, where, value};
}

/* ---- Happens-before ---- */

Moment now()
{
    return {self().index_, ++self().own_acq_rel_order_};
}

bool is_past(Moment moment)
{
    return self().acq_rel_order_[moment.thread] >= moment.time;
}

bool are_past(const Clock times)
{
    for (int thread = 0; thread < thread_count; thread++)
        if (!is_past({thread, times[thread]}))
            return false;
    return true;
}

void merge(rl::timestamp_t *into, const rl::timestamp_t *from)
{
    for (int thread = 0; thread < thread_count; thread++)
        into[thread] = std::max(into[thread], from[thread]);
}

/* Null for memory that is not shared: stacks and ghosts. */
Cell *cell_at(const void *address)
{
    size_t offset = (uintptr_t)address - (uintptr_t)heap;
    if (offset >= HEAP_BYTES) {
        require((uintptr_t)address >= 4096, "null pointer");
        if (address < __start_model_shared || address >= __stop_model_shared)
            return nullptr;
        offset = HEAP_BYTES + ((const char *)address - __start_model_shared);
    }
    if (!cell_numbers[offset]) {
        require(run.cells < MOST_CELLS, "the model touches too much memory");
        Cell &cell = cells[run.cells] = {};
        cell.offset = offset;
        for (Mapping *m = mappings; m < mappings + run.mappings; m++)
            if (address >= m->start && address < m->start + m->bytes)
                cell.mapping = m;
        cell_numbers[offset] = ++run.cells;
    }
    Cell *cell = &cells[cell_numbers[offset] - 1];
    require(!cell->mapping || is_past(cell->mapping->made), "use of unpublished pages");
    require(!cell->mapping || !cell->mapping->gone, "use of unmapped pages");
    require(is_past(cell->written), "data race with a plain write");
    return cell;
}

void plain_access(const void *address, size_t size, bool writes)
{
    for (size_t i = 0; current && i < size; i += 8) {
        Cell *cell = cell_at((const char *)address + i);
        if (!cell)
            return;
        Moment moment = now();
        if (writes) {
            require(are_past(cell->touched_at), "data race with a read");
            cell->written = moment;
        }
        cell->touched_at[moment.thread] = moment.time;
    }
}

/* ---- Atomics ---- */

/* Relacy's record of the newest write, whose type depends on the number of threads. */
template <typename Visit> void visit_newest(Cell &cell, Visit visit)
{
    auto newest = [&](auto *data) {
        visit(data->history_[data->current_index_ % rl::atomic_history_size]);
    };
    if (thread_count == 2)
        newest(static_cast<rl::atomic_data_impl<2> *>(cell.atomic));
    else if (thread_count == 3)
        newest(static_cast<rl::atomic_data_impl<3> *>(cell.atomic));
    else
        newest(static_cast<rl::atomic_data_impl<4> *>(cell.atomic));
}

uint64_t read_bytes(const void *object, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, object, size);
    return value;
}

/* Relacy's own random search switches at every step, and would seldom hold a thread up for long. */
void maybe_switch()
{
    rl::context &context = rl::ctx();
    if (run.threads_started &&
        (!context.is_random_sched() || rl::rand(run.stride[self().index_]) == 0))
        context.sched();
}

Cell *begin_atomic(const void *object, size_t size)
{
    if (!cell_at(object))
        return nullptr;
    maybe_switch();
    Cell *cell = cell_at(object);
    if (!cell->atomic) {
        cell->atomic = rl::ctx().atomic_ctor(nullptr);
        cell->history[self().atomic_init(cell->atomic)] = read_bytes(object, size);
        visit_newest(*cell, [](auto &write) {
            std::fill_n(write.first_seen_order_, thread_count, ~rl::timestamp_t{0});
        });
    }
    return cell;
}

void end_atomic(Cell &cell, const char *what, site where, uint64_t value)
{
    cell.touched_at[self().index_] = self().own_acq_rel_order_;
    record(what, where, value);
}

int weaken(site where, int order, bool on_failure = false)
{
    if (where.line != weakening.where.line || !strstr(where.file, weakening.where.file) ||
        strcmp(where.object, weakening.where.object) != 0)
        return order;
    weakening.reached = true;
    return weakening.only_on_failure && !on_failure ? order : order & ~weakening.clears;
}

unsigned relacy_load(Cell &cell, int order)
{
    return order == ORDER_seq_cst  ? self().atomic_load_seq_cst(cell.atomic)
           : order & ORDER_acquire ? self().atomic_load_acquire(cell.atomic)
                                   : self().atomic_load_relaxed(cell.atomic);
}

void relacy_load_newest(Cell &cell, int order)
{
    if (order & ORDER_acquire)
        self().atomic_load_acquire_rmw(cell.atomic);
    else
        self().atomic_load_relaxed_rmw(cell.atomic);
}

unsigned relacy_store(Cell &cell, int order)
{
    unsigned index = 0;
    visit_newest(cell, [&](auto &previous) {
        bool seen = previous.acq_rel_timestamp_ == 0 || cell.stores_may_race || cell.was_rewritten;
        for (int thread = 0; thread < thread_count; thread++)
            seen |= is_past({thread, previous.first_seen_order_[thread]});
        /* Relacy would put it last, which a processor need not. */
        require(seen, "a store races with another write");

        /* Only read-modify-writes continue a release sequence, as on Arm and since C++20. */
        rl::thread_id_t writer = previous.thread_id_;
        previous.thread_id_ = -1;
        index = order == ORDER_seq_cst  ? self().atomic_store_seq_cst(cell.atomic)
                : order & ORDER_release ? self().atomic_store_release(cell.atomic)
                                        : self().atomic_store_relaxed(cell.atomic);
        previous.thread_id_ = writer;
    });
    return index;
}

unsigned relacy_change(Cell &cell, int order)
{
    bool aba = false;
    switch (order) {
    case ORDER_relaxed:
        return self().atomic_rmw_relaxed(cell.atomic, aba);
    case ORDER_acquire:
        return self().atomic_rmw_acquire(cell.atomic, aba);
    case ORDER_release:
        return self().atomic_rmw_release(cell.atomic, aba);
    case ORDER_acq_rel:
        return self().atomic_rmw_acq_rel(cell.atomic, aba);
    default:
        return self().atomic_rmw_seq_cst(cell.atomic, aba);
    }
}

void write(Cell &cell, unsigned index, void *object, size_t size, uint64_t value)
{
    require(are_past(cell.relied_on_at), "a write races with the read of a claim that won");
    memcpy(object, &value, size);
    cell.was_rewritten = false;
    cell.history[index] = read_bytes(object, size);
}

/* ---- Sleeping ---- */

/* False if it timed out. */
bool sleep_on(const void *key, bool timed)
{
    run.waits_on[self().index_] = key;
    rl::unpark_reason reason = rl::ctx().park_current_thread(timed, false, false, RL_INFO);
    run.waits_on[self().index_] = nullptr;
    return reason != rl::unpark_reason_timeout;
}

void wake(const void *key)
{
    for (int thread = 0; thread < thread_count; thread++) {
        if (run.waits_on[thread] == key) {
            run.waits_on[thread] = nullptr;
            rl::ctx().unpark_thread(thread, false, RL_INFO);
        }
    }
}

/* ---- Searching ---- */

template <int threads> struct Suite : rl::test_suite<Suite<threads>, threads> {
    void before()
    {
        for (unsigned i = 0; i < run.cells; i++)
            cell_numbers[cells[i].offset] = 0;
        run = {};
        require((size_t)(__stop_model_shared - __start_model_shared) <= SHARED_BYTES,
                "the models share too much memory");
        std::fill(__start_model_shared, __stop_model_shared, 0);
        std::fill(__start_model_ghosts, __stop_model_ghosts, 0);
        for (unsigned &stride : run.stride)
            stride = rl::ctx().is_random_sched() ? 1U << rl::rand(6) : 1;
        if (current->before)
            current->before();
        run.threads_started = true;
    }

    void thread(unsigned index)
    {
        current->threads[index](index);
    }

    void after()
    {
        run.threads_started = false;
        if (current->after)
            current->after();
        for (unsigned i = 0; i < run.mappings; i++)
            require(mappings[i].gone, "pages leaked");
        for (unsigned i = 0; i < run.cells; i++)
            if (cells[i].atomic)
                rl::ctx().atomic_dtor(cells[i].atomic);
    }
};

template <template <rl::thread_id_t> class Scheduler>
Outcome search(const model &subject, rl::test_params &params)
{
    std::ostream nowhere(nullptr);
    params.output_stream = params.progress_stream = &nowhere;
    params.execution_depth_limit = MOST_STEPS;
    failure[0] = '\0';
    current = &subject;
    thread_count = subject.threads[3] ? 4 : subject.threads[2] ? 3 : 2;
    rl::test_result_e result =
        thread_count == 2   ? rl::run_test<Suite<2>, Scheduler<2>>(params, nowhere, false)
        : thread_count == 3 ? rl::run_test<Suite<3>, Scheduler<3>>(params, nowhere, false)
                            : rl::run_test<Suite<4>, Scheduler<4>>(params, nowhere, false);
    current = nullptr;
    if (result == rl::test_result_success)
        return {params.stop_iteration, nullptr};
    return {params.stop_iteration, failure[0] ? failure : rl::test_result_str(result)};
}

} // namespace

Outcome search_at_random(const model &subject, uint64_t runs)
{
    rl::test_params params;
    params.iteration_count = runs;
    return search<rl::random_scheduler>(subject, params);
}

Outcome search_all(const model &subject, unsigned preemptions)
{
    rl::test_params params;
    params.search_type = rl::sched_bound;
    params.context_bound = preemptions;
    return search<rl::context_bound_scheduler>(subject, params);
}

void print_trace()
{
    for (const Step *step = trace; step < trace + run.steps; step++)
        printf("%*s%d %s %s = %#" PRIx64 "  (%s:%d)\n", 4 * step->thread, "", step->thread,
               step->what, step->where.object, step->value, basename(step->where.file),
               step->where.line);
}

extern "C" {

uint64_t model_load(site where, const void *object, size_t size, int order)
{
    Cell *cell = begin_atomic(object, size);
    if (!cell)
        return read_bytes(object, size);
    uint64_t value = cell->history[relacy_load(*cell, weaken(where, order))];
    cell->loaded[self().index_] = value;
    cell->loaded_at[self().index_] = self().own_acq_rel_order_;
    end_atomic(*cell, value == read_bytes(object, size) ? "load" : "STALE load", where, value);
    return value;
}

void model_store(site where, void *object, size_t size, uint64_t value, int order)
{
    Cell *cell = begin_atomic(object, size);
    if (!cell) {
        memcpy(object, &value, size);
        return;
    }
    record("store", where, value);
    write(*cell, relacy_store(*cell, weaken(where, order)), object, size, value);
    cell->touched_at[self().index_] = self().own_acq_rel_order_;
}

uint64_t model_change(site where, void *object, size_t size, change kind, uint64_t operand,
                      int order)
{
    Cell &cell = *begin_atomic(object, size);
    uint64_t old = read_bytes(object, size);
    uint64_t value = kind == CHANGE_ADD  ? old + operand
                     : kind == CHANGE_OR ? old | operand
                                         : operand;
    write(cell, relacy_change(cell, weaken(where, order)), object, size, value);
    cell.was_rewritten = value == old;
    end_atomic(cell, "change", where, value);
    return old;
}

bool model_cas(site where, void *object, size_t size, void *expected, uint64_t value, int success,
               int failure_order)
{
    Cell &cell = *begin_atomic(object, size);
    bool wins = memcmp(object, expected, size) == 0;
    if (wins) {
        write(cell, relacy_change(cell, weaken(where, success)), object, size, value);
    } else {
        relacy_load_newest(cell, weaken(where, failure_order, true));
        memcpy(expected, object, size);
    }
    end_atomic(cell, wins ? "CAS" : "failed CAS", where, read_bytes(object, size));
    return wins;
}

void model_fence(site where, int order)
{
    order = weaken(where, order);
    if (order == ORDER_seq_cst) {
        rl::ctx().atomic_thread_fence_seq_cst();
    } else {
        if (order & ORDER_acquire)
            rl::ctx().atomic_thread_fence_acquire();
        if (order & ORDER_release)
            rl::ctx().atomic_thread_fence_release();
    }
    record("fence", where, order);
}

/*
 * Of a light and a heavy fence, the later sees what came before the earlier; two light ones do
 * nothing for each other. That is less than Relacy's system-wide fence gives, which would also
 * order a thread that had left its light fence out.
 */
void model_light_fence(site where)
{
    if (weaken(where, ORDER_seq_cst) != ORDER_seq_cst)
        return;
    merge(run.light_fences, self().acq_rel_order_);
    merge(self().acq_rel_order_, run.heavy_fences);
}

void filch_heavy_fence(void)
{
    require(!run.heavy_fence_refused, "a heavy fence where there is none");
    rl::ctx().atomic_thread_fence_seq_cst();
    merge(run.heavy_fences, self().acq_rel_order_);
    merge(self().acq_rel_order_, run.light_fences);
    rl::ctx().atomic_thread_fence_seq_cst();
    record("heavy fence", SITE(""), 0);
}

bool filch_heavy_fence_usable(void)
{
    return !run.heavy_fence_refused;
}

void model_refuse_heavy_fence(void)
{
    run.heavy_fence_refused = true;
}

void model_yield(void)
{
    rl::yield(1, RL_INFO);
}

void filch_backoff(unsigned *)
{
    model_yield();
}

/* It orders no memory, and in a random search may return for no reason. */
bool filch_futex_wait(uint32_t *word, uint32_t expected, int64_t deadline)
{
    Cell &cell = *begin_atomic(word, sizeof *word);
    relacy_load_newest(cell, ORDER_relaxed);
    end_atomic(cell, "futex wait", SITE(""), *word);
    return *word != expected || (rl::ctx().is_random_sched() && rl::rand(8) == 0) ||
           sleep_on(word, deadline != INT64_MAX);
}

void filch_futex_wake(uint32_t *word)
{
    maybe_switch();
    wake(word);
}

pages *filch_pages_map(size_t bytes)
{
    char *start = heap + run.heap_used;
    run.heap_used += (bytes + 63) & ~size_t{63};
    require(run.heap_used <= HEAP_BYTES && run.mappings < MOST_MAPPINGS, "the model maps too much");
    mappings[run.mappings++] = {start, bytes, now(), false};
    pages *mapped = (pages *)memset(start, 0, bytes);
    mapped->bytes = bytes;
    return mapped;
}

pages *filch_pages_map_eager(size_t bytes)
{
    return filch_pages_map(bytes);
}

void filch_pages_unmap(pages *list)
{
    for (; list; list = list->next) {
        Mapping *mapping = cell_at(list)->mapping;
        for (unsigned i = 0; i < run.cells; i++)
            require(cells[i].mapping != mapping || are_past(cells[i].touched_at),
                    "unmapping races with a use");
        mapping->gone = true;
    }
}

unsigned model_mappings(void)
{
    return run.mappings;
}

void model_fail(site where)
{
    record("CHECK", where, 0);
    fail(where.object);
}

unsigned model_choose(unsigned count)
{
    return rl::rand(count);
}

void model_arrive(unsigned *count)
{
    ++*count;
    wake(count);
}

void model_await(const unsigned *count, unsigned least)
{
    while (*count < least)
        sleep_on(count, false);
}

void model_rely_on(const void *value)
{
    int thread = self().index_;
    Cell *latest = nullptr;
    for (Cell *cell = cells; cell < cells + run.cells; cell++)
        if (cell->loaded[thread] == (uintptr_t)value &&
            (!latest || cell->loaded_at[thread] > latest->loaded_at[thread]))
            latest = cell;
    require(latest, "it relies on a value that it never loaded");
    latest->relied_on_at[thread] = latest->loaded_at[thread];
}

void model_allow_racing_stores(void *object)
{
    cell_at(object)->stores_may_race = true;
}

#define ACCESS_HOOKS(size)                                                                         \
    void __tsan_read##size(void *address)                                                          \
    {                                                                                              \
        plain_access(address, size, false);                                                        \
    }                                                                                              \
    void __tsan_write##size(void *address)                                                         \
    {                                                                                              \
        plain_access(address, size, true);                                                         \
    }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

void __tsan_read_range(void *address, size_t size)
{
    plain_access(address, size, false);
}

void __tsan_write_range(void *address, size_t size)
{
    plain_access(address, size, true);
}

void __tsan_init(void)
{
}
}
