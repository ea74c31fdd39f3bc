import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** The kernels for a pool with a PriorityBlockingQueue: the twin of driver/priorities.c. */
final class Priorities {
    static final Map<String, Turn.Kernel> KERNELS = Map.of("levels", Priorities::levels,
            "levels-each", Priorities::levels, "urgent", turn -> new Mix(turn).run());

    private static final int LOW = 0, NORMAL = 1, HIGH = 2, BACKLOG_PER_WORKER = 64;

    /** Ties are not broken: that would slow the heap, for an order that no kernel asks for. */
    private record Ranked(int level, Runnable body) implements Runnable, Comparable<Ranked> {
        @Override
        public void run() {
            body.run();
        }

        @Override
        public int compareTo(Ranked other) {
            return other.level - level;
        }
    }

    private static void levels(Turn turn) {
        Runnable empty = () -> Tally.count(1);
        Ranked[] tasks = {
                new Ranked(LOW, empty), new Ranked(NORMAL, empty), new Ranked(HIGH, empty)};
        turn.start();
        for (int i = 0; i < turn.count; i++) {
            turn.pool.execute(tasks[i % 3]);
        }
        turn.finish(turn.count);
    }

    private static final class Mix {
        private final Turn turn;
        private final AtomicLong batchDone = new AtomicLong(), requestsDone = new AtomicLong();
        private final Ranked batchTask = new Ranked(LOW, this::runBatchTask);
        private volatile boolean over;
        private long batchSent;

        Mix(Turn turn) {
            this.turn = turn;
        }

        private void runBatchTask() {
            if (over) {
                Tally.count(1);
            } else {
                Tally.runTask();
            }
            batchDone.incrementAndGet();
        }

        private void topUp() {
            long goal = batchDone.get() + (long) BACKLOG_PER_WORKER * turn.workers;
            for (; batchSent < goal; batchSent++) {
                turn.pool.execute(batchTask);
            }
        }

        private void sendRequest(long[] waits, int index) {
            long submitted = System.nanoTime();
            turn.pool.execute(new Ranked(HIGH, () -> {
                waits[index] = System.nanoTime() - submitted;
                Tally.keep(Tally.churn(Tally.state(), Tally.rounds / turn.size));
                Tally.count(1);
                requestsDone.incrementAndGet();
            }));
        }

        private long runTicks(long[] waits) {
            long before = batchDone.get();
            for (int i = 0; i < turn.count || batchDone.get() == before; i++) {
                topUp();
                if (waits != null && i < turn.count) {
                    sendRequest(waits, i);
                }
                LockSupport.parkNanos((500 + i * 618L % 1000) * 1000);
            }
            return batchDone.get() - before;
        }

        private static void await(AtomicLong count, long goal) {
            while (count.get() < goal) {
                LockSupport.parkNanos(100_000);
            }
        }

        void run() {
            long[] waits = new long[turn.count];
            topUp();
            await(batchDone, turn.workers);

            long start = System.nanoTime(), alone = runTicks(null);
            turn.alone = (double) (System.nanoTime() - start) / alone;

            turn.start();
            turn.stop(runTicks(waits));

            await(requestsDone, turn.count);
            over = true;
            turn.awaitTasks(batchSent + turn.count);
            Turn.expect("the number of requests run", requestsDone.get(), turn.count);
            turn.recordLatencies(waits);
        }
    }
}
