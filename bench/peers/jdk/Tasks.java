import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionService;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.RecursiveAction;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** The kernels that any ExecutorService can run: the twins of driver/tasks.c and futures.c. */
final class Tasks {
    static final Map<String, Turn.Kernel> KERNELS = Map.ofEntries(
            Map.entry("burst", Tasks::burst),
            Map.entry("tree", Tasks::tree),
            Map.entry("round-trip", Tasks::roundTrip),
            Map.entry("trickle", Tasks::trickle),
            Map.entry("refuse", Tasks::refuse),
            Map.entry("backlog", Tasks::backlog),
            Map.entry("futures", Tasks::futures),
            Map.entry("invoke-all", Tasks::invokeAll),
            Map.entry("completions", Tasks::completions),
            Map.entry("cancel", Tasks::cancel),
            Map.entry("promises", Tasks::promises));

    static final Runnable TASK = Tally::runTask;

    /** Counted by the rejection handler: an exception for each would time the JVM, not the pool. */
    static long refusals;

    private static volatile long reply;

    private static void submitAll(Executor pool, long count) {
        for (long i = 0; i < count; i++) {
            pool.execute(TASK);
        }
    }

    private static void burst(Turn turn) throws Exception {
        turn.runProducers((first, count) -> submitAll(turn.pool, count));
        turn.finish(turn.count);
    }

    @SuppressWarnings("serial")
    private static final class ForkedNode extends RecursiveAction {
        private final int height;

        ForkedNode(int height) {
            this.height = height;
        }

        @Override
        protected void compute() {
            if (height > 0) {
                new ForkedNode(height - 1).fork();
                new ForkedNode(height - 1).fork();
            }
            Tally.count(1);
        }
    }

    private record Node(Executor pool, int height) implements Runnable {
        @Override
        public void run() {
            if (height > 0) {
                Node child = new Node(pool, height - 1);
                pool.execute(child);
                pool.execute(child);
            }
            Tally.count(1);
        }
    }

    private static void tree(Turn turn) {
        int height = 62 - Long.numberOfLeadingZeros(turn.count + 1);
        turn.start();
        if (turn.pool instanceof ForkJoinPool forking) {
            forking.execute(new ForkedNode(height));
        } else {
            turn.pool.execute(new Node(turn.pool, height));
        }
        turn.finish((2L << height) - 1);
    }

    private static void roundTrip(Turn turn) {
        turn.start();
        for (int i = 0; i < turn.count; i++) {
            long round = reply + 1;
            turn.pool.execute(() -> {
                Tally.count(1);
                reply = round;
            });
            for (int spins = 1; reply != round; spins++) {
                if (spins % 4096 == 0) {
                    Thread.yield();
                }
            }
        }
        turn.finish(turn.count);
    }

    private static void trickle(Turn turn) {
        long[] latencies = new long[turn.warming ? 10 * turn.count : turn.count];
        turn.start();
        for (int i = 0; i < latencies.length; i++) {
            int index = i;
            long submitted = System.nanoTime();
            turn.pool.execute(() -> {
                latencies[index] = System.nanoTime() - submitted;
                Tally.count(1);
            });
            LockSupport.parkNanos(turn.warming ? 1 : 1_000_000);
        }
        turn.finish(latencies.length);
        turn.recordLatencies(latencies);
    }

    /** Keeps every worker inside a task until the semaphore gives it a permit. */
    private static Semaphore holdWorkers(Turn turn) {
        Semaphore held = new Semaphore(0), mayGo = new Semaphore(0);
        for (int i = 0; i < turn.workers; i++) {
            turn.pool.execute(() -> {
                held.release();
                mayGo.acquireUninterruptibly();
            });
            held.acquireUninterruptibly();
        }
        return mayGo;
    }

    private static void refuse(Turn turn) {
        Semaphore mayGo = holdWorkers(turn);
        long capacity = turn.number("capacity");
        submitAll(turn.pool, capacity);
        refusals = 0;
        turn.start();
        submitAll(turn.pool, turn.count);
        turn.stop(turn.count);
        Turn.expect("the number of tasks refused", refusals, turn.count);
        mayGo.release(turn.workers);
        turn.awaitTasks(capacity);
    }

    private static void backlog(Turn turn) {
        Semaphore mayGo = holdWorkers(turn);
        long before = Turn.liveBytes();
        turn.start();
        submitAll(turn.pool, turn.count);
        turn.stop(turn.count);
        turn.bytes = (double) (Turn.liveBytes() - before) / turn.count;
        mayGo.release(turn.workers);
        turn.awaitTasks(turn.count);
    }

    private interface Batch {
        long sumOfValues(List<Callable<Long>> calls) throws Exception;
    }

    private static Callable<Long> echo(Long value) {
        return () -> {
            Tally.count(1);
            return value;
        };
    }

    private static void timeBatches(Turn turn, Batch batch) throws Exception {
        List<Callable<Long>> calls = new ArrayList<>();
        for (long i = 1; i <= turn.size; i++) {
            calls.add(echo(i));
        }
        turn.runProducers((first, count) -> {
            for (int left = count; left > 0; left -= turn.size) {
                int length = Math.min(left, turn.size);
                long sum =
                        batch.sumOfValues(length == turn.size ? calls : calls.subList(0, length));
                Turn.expect("the sum of the values", sum, length * (length + 1L) / 2);
            }
        });
        turn.finish(turn.count);
    }

    private static long sumOf(List<Future<Long>> futures) throws Exception {
        long sum = 0;
        for (Future<Long> future : futures) {
            sum += future.get();
        }
        return sum;
    }

    private static void futures(Turn turn) throws Exception {
        timeBatches(turn, calls -> {
            List<Future<Long>> futures = new ArrayList<>(calls.size());
            for (Callable<Long> call : calls) {
                futures.add(turn.pool.submit(call));
            }
            return sumOf(futures);
        });
    }

    private static void invokeAll(Turn turn) throws Exception {
        timeBatches(turn, calls -> sumOf(turn.pool.invokeAll(calls)));
    }

    private static void completions(Turn turn) throws Exception {
        CompletionService<Long> queue = new ExecutorCompletionService<>(turn.pool);
        timeBatches(turn, calls -> {
            long sum = 0;
            calls.forEach(queue::submit);
            for (int i = 0; i < calls.size(); i++) {
                sum += queue.take().get();
            }
            return sum;
        });
    }

    /** Future.cancel says true of a running task too, so the count of runs has only bounds. */
    private static void cancel(Turn turn) throws Exception {
        Callable<Long> call = echo(0L);
        AtomicLong tooLate = new AtomicLong();
        turn.runProducers((first, count) -> {
            long late = 0;
            for (int i = 0; i < count; i++) {
                late += turn.pool.submit(call).cancel(false) ? 0 : 1;
            }
            tooLate.addAndGet(late);
        });
        while (turn.pool instanceof ThreadPoolExecutor classic
                        ? !classic.getQueue().isEmpty()
                        : ((ForkJoinPool) turn.pool).hasQueuedSubmissions()) {
            LockSupport.parkNanos(50_000);
        }
        turn.stop(turn.count);
        turn.tasksOwed += tooLate.get();
        turn.tasksInDoubt += turn.count - tooLate.get();
    }

    /** The values and the continuations are made beforehand, as C's cost nothing to make. */
    private static void promises(Turn turn) throws Exception {
        int size = turn.size, count = turn.count;
        AtomicLong wrong = new AtomicLong();
        Long[] values = new Long[size];
        List<Consumer<Long>> checks = new ArrayList<>();
        for (int i = 0; i < size; i++) {
            long expected = i + 1;
            values[i] = expected;
            checks.add(value -> {
                if (value != expected) {
                    wrong.incrementAndGet(); // the future would swallow an exception
                }
                Tally.count(1);
            });
        }
        @SuppressWarnings({"unchecked", "rawtypes"})
        CompletableFuture<Long>[][] trays = new CompletableFuture[2][size];
        Semaphore empty = new Semaphore(2), full = new Semaphore(0);

        turn.start();
        Thread completer = Turn.startProducer(() -> {
            for (int left = count, side = 0; left > 0; left -= size, side ^= 1) {
                full.acquire();
                for (int i = 0; i < Math.min(left, size); i++) {
                    trays[side][i].complete(values[i]);
                }
                empty.release();
            }
            return null;
        });
        for (int left = count, side = 0; left > 0; left -= size, side ^= 1) {
            empty.acquire();
            for (int i = 0; i < Math.min(left, size); i++) {
                CompletableFuture<Long> promise = new CompletableFuture<>();
                promise.thenAcceptAsync(checks.get(i), turn.pool);
                trays[side][i] = promise;
            }
            full.release();
        }
        completer.join();
        turn.finish(count);
        Turn.expect("the number of wrong values", wrong.get(), 0);
    }
}
