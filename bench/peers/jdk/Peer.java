import java.util.HashMap;
import java.util.Map;
import java.util.Scanner;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * The driver for the JDK's executors. A call into C for each task would be unfair to them, so the
 * kernels are written again in Java.
 */
public final class Peer {
    private static final ThreadFactory WORKERS = body -> new Tally.PlainThread(body, false);
    private static final Map<String, RejectedExecutionHandler> HANDLERS = Map.of(
            "block", Peer::putPatiently,
            "caller-runs", new ThreadPoolExecutor.CallerRunsPolicy(),
            "abort", (task, pool) -> Tasks.refusals++);
    private static final Set<String> SINGLE_PASS = Set.of("backlog", "crowded-timeouts");

    /** For the JIT compiler, in turns' lengths, before a process's first turn. */
    private static final int REHEARSAL_LENGTH = 30;

    private static void putPatiently(Runnable task, ThreadPoolExecutor pool) {
        try {
            pool.getQueue().put(task);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static ExecutorService threadPool(Turn turn) {
        String kind = turn.text("queue");
        int capacity = (int) turn.number("capacity");
        boolean cached = kind.equals("cached"), hooks = turn.number("hooks") != 0;
        boolean ranked = Priorities.KERNELS.containsKey(turn.text("kernel"));
        BlockingQueue<Runnable> queue = cached || kind.equals("handoff") ? new SynchronousQueue<>()
                : ranked ? new PriorityBlockingQueue<>()
                : capacity > 0 ? new ArrayBlockingQueue<>(capacity)
                               : new LinkedBlockingQueue<>();
        RejectedExecutionHandler handler = HANDLERS.get(turn.text("reject"));
        if (handler == null) {
            return null;
        }
        return new ThreadPoolExecutor(cached ? 0 : turn.workers,
                cached ? Integer.MAX_VALUE : turn.workers, 60, TimeUnit.SECONDS, queue, WORKERS,
                handler) {
            @Override
            protected void beforeExecute(Thread thread, Runnable task) {
                afterExecute(task, null);
            }

            @Override
            protected void afterExecute(Runnable task, Throwable failure) {
                if (hooks) {
                    Tally.countHook();
                }
            }
        };
    }

    private static ExecutorService create(String name, Turn turn) {
        if (name.equals("jdk-tpe")) {
            return threadPool(turn);
        }
        if (!turn.text("queue").equals("default") || turn.number("hooks") != 0) {
            return null;
        }
        if (name.equals("jdk-fjp")) {
            return new ForkJoinPool(turn.workers, Tally.ForkingThread::new, null, false,
                    turn.workers, turn.workers, 1, pool -> true, 60, TimeUnit.SECONDS);
        }
        ScheduledThreadPoolExecutor scheduled =
                new ScheduledThreadPoolExecutor(turn.workers, WORKERS);
        scheduled.setRemoveOnCancelPolicy(true);
        return scheduled;
    }

    private static Turn.Kernel findKernel(String name, String kernel) {
        if (name.equals("jdk-stpe")) {
            return Timers.KERNELS.get(kernel);
        }
        return Tasks.KERNELS.getOrDefault(
                kernel, (name.equals("jdk-fjp") ? Forks.KERNELS : Priorities.KERNELS).get(kernel));
    }

    private static void repeat(Turn.Kernel kernel, Turn turn, long count, long time)
            throws Exception {
        long enough = System.nanoTime() + time;
        turn.count = (int) count;
        turn.resetWatch();
        do {
            kernel.pass(turn);
        } while (System.nanoTime() < enough);
    }

    private static String takeTurn(String name, Turn turn, boolean rehearsal) throws Exception {
        Turn.Kernel kernel = findKernel(name, turn.text("kernel"));
        boolean sharedRefusals = turn.text("kernel").equals("refuse") && turn.producers > 1;
        if (kernel == null || sharedRefusals || (turn.pool = create(name, turn)) == null) {
            return "skip";
        }
        long count = turn.number("count"), least = turn.number("least_ns");
        Tally.rounds = turn.number("rounds");

        turn.warming = true;
        repeat(kernel, turn, (count + 7) / 8, 0);
        turn.warming = rehearsal;

        long tasksBefore = Tally.tasks(), inlinedBefore = Tally.tasksOnProducers();
        boolean once = rehearsal || SINGLE_PASS.contains(turn.text("kernel"));
        repeat(kernel, turn, rehearsal ? (count + 3) / 4 : count, once ? 0 : least);
        turn.pool.shutdown();
        turn.pool.awaitTermination(1, TimeUnit.DAYS);

        long unexplained = Tally.tasks() - turn.tasksOwed;
        Turn.expect("the number of tasks run in all", Tally.tasks(),
                turn.tasksOwed + Math.max(0, Math.min(unexplained, turn.tasksInDoubt)));
        Turn.expect("the number of hook calls", Tally.hooks(),
                turn.number("hooks") * 2 * Tally.tasks());
        double operations = turn.operations, tasks = Math.max(1, Tally.tasks() - tasksBefore);
        return "ok " + turn.wall / operations + " " + turn.cpu / operations + " " + turn.p50 + " "
                + turn.p99 + " " + turn.bytes + " "
                + (Tally.tasksOnProducers() - inlinedBefore) / tasks + " " + turn.alone;
    }

    /** Whole turns, because a new pool takes paths that would undo the compiler's work. */
    private static void rehearse(String name, Map<String, String> request) throws Exception {
        long enough =
                System.nanoTime() + REHEARSAL_LENGTH * Long.parseLong(request.get("least_ns"));
        while (System.nanoTime() < enough
                && !takeTurn(name, new Turn(request), true).equals("skip")) {
            continue;
        }
    }

    private static void fail(Thread thread, Throwable failure) {
        System.out.println("fail " + failure);
        Runtime.getRuntime().halt(1);
    }

    private static void serve(String name) {
        System.out.println("ready JDK " + System.getProperty("java.version"));
        boolean rehearsed = false;
        for (Scanner input = new Scanner(System.in); input.hasNextLine();) {
            Map<String, String> request = new HashMap<>();
            for (String field : input.nextLine().split(" ")) {
                request.put(field.split("=")[0], field.split("=")[1]);
            }
            try {
                if (!rehearsed) {
                    rehearse(name, request);
                    rehearsed = true;
                }
                System.out.println(takeTurn(name, new Turn(request), false));
            } catch (Exception e) {
                fail(Thread.currentThread(), e);
            }
        }
    }

    public static void main(String[] args) {
        Thread.setDefaultUncaughtExceptionHandler(Peer::fail);
        new Tally.PlainThread(() -> serve(args[args.length - 1]), true).start();
    }
}
