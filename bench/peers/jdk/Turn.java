import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** One pool running one kernel: the twin of driver/turn.h. */
final class Turn {
    interface Kernel {
        void pass(Turn turn) throws Exception;
    }

    interface Producer {
        void produce(int first, int count) throws Exception;
    }

    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final AtomicLong CPU_OF_ENDED_THREADS = new AtomicLong();

    private final Map<String, String> request;
    final int size, workers, producers;
    ExecutorService pool;
    int count;
    /** Kernels that sleep go faster, or they would never run often enough to be compiled. */
    boolean warming;
    long tasksOwed = Tally.tasks();
    /** Tasks that may or may not have run, beyond those owed. */
    long tasksInDoubt;
    long wall, cpu, operations;
    double p50, p99, bytes, alone;
    private long startedWall, startedCpu;

    Turn(Map<String, String> request) {
        this.request = request;
        size = (int) number("size");
        workers = (int) number("workers");
        producers = (int) number("producers");
    }

    String text(String key) {
        return request.get(key);
    }

    long number(String key) {
        return Long.parseLong(text(key));
    }

    static void expect(String what, long found, long expected) {
        if (found != expected) {
            throw new IllegalStateException(
                    "wrong result: " + what + " is " + found + ", not " + expected);
        }
    }

    /** The JVM's process clock counts in ticks, so this adds up its threads and its collections. */
    private static long processCpu() {
        long total = CPU_OF_ENDED_THREADS.get();
        for (long id : THREADS.getAllThreadIds()) {
            total += Math.max(0, THREADS.getThreadCpuTime(id));
        }
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            total += collector.getCollectionTime() * 1_000_000;
        }
        return total;
    }

    static long liveBytes() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    void resetWatch() {
        wall = cpu = operations = 0;
    }

    void start() {
        startedCpu = processCpu();
        startedWall = System.nanoTime();
    }

    void stop(long done) {
        wall += System.nanoTime() - startedWall;
        cpu += processCpu() - startedCpu;
        operations += done;
    }

    /** Looks seldom until the end is near, as poll_tally() does. */
    void awaitTasks(long tasks, long leastPause) {
        tasksOwed += tasks;
        for (long done = Tally.tasks(), pause = leastPause; done < tasksOwed;) {
            long before = done;
            LockSupport.parkNanos(pause);
            done = Tally.tasks();
            pause = done > before ? pause * (tasksOwed - done) / (done - before) / 2 : 0;
            pause = Math.max(leastPause, Math.min(pause, 1_000_000));
        }
        expect("the number of tasks run", Tally.tasks(), tasksOwed);
    }

    void awaitTasks(long tasks) {
        awaitTasks(tasks, 20_000);
    }

    void finish(long tasks) {
        awaitTasks(tasks);
        stop(tasks);
    }

    void recordLatencies(long[] latencies) {
        Arrays.sort(latencies);
        expect("the earliest task's lead", Math.min(latencies[0], 0), 0);
        p50 = latencies[(latencies.length - 1) / 2];
        p99 = latencies[(latencies.length - 1) * 99 / 100];
    }

    private void produceShare(Producer producer, CyclicBarrier ready, long index) throws Exception {
        int first = (int) (count * index / producers),
            end = (int) (count * (index + 1) / producers);
        ready.await();
        producer.produce(first, end - first);
    }

    /** Starts a thread that counts as a producer, and whose CPU time outlives it. */
    static Thread startProducer(Callable<?> body) {
        Thread thread = new Tally.PlainThread(() -> {
            try {
                body.call();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
            CPU_OF_ENDED_THREADS.addAndGet(THREADS.getCurrentThreadCpuTime());
        }, true);
        thread.start();
        return thread;
    }

    /** Starts the watch once all are ready. The caller is one of them. */
    void runProducers(Producer producer) throws Exception {
        CyclicBarrier ready = new CyclicBarrier(producers, this::start);
        Thread[] threads = new Thread[producers - 1];
        for (int i = 0; i < threads.length; i++) {
            int index = i + 1;
            threads[i] = startProducer(() -> {
                produceShare(producer, ready, index);
                return null;
            });
        }
        produceShare(producer, ready, 0);
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
