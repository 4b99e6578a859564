import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.locks.LockSupport;

/** Threads that wait in every way, from interpreted, compiled and deoptimised frames. */
public class Waits {
    static final Object HELD = new Object();
    static final int WARM_UP = 30_000;
    static volatile int sink;

    interface Action {
        void run() throws Exception;
    }

    static class Shape {
        int corners() {
            return 0;
        }
    }

    /** Loading this undoes compiled code that took Shape to have no subclass. */
    static class Square extends Shape {
        @Override
        int corners() {
            return 4;
        }
    }

    public static void park() {
        while (true)
            LockSupport.park();
    }

    static void inner(int round) {
        if (round % 1000 == 0)
            LockSupport.parkNanos(round < WARM_UP ? 1 : Long.MAX_VALUE);
    }

    static void middle(int round) {
        inner(round);
    }

    static void compiled(int round) {
        middle(round);
    }

    static void undone(Shape shape, int round) {
        middle(round);
        sink = shape.corners();
    }

    static void enter() {
        synchronized (HELD) {
            sink++;
        }
    }

    static void receive() throws IOException {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket server = new ServerSocket(0, 1, loopback);
             Socket client = new Socket(loopback, server.getLocalPort())) {
            sink = client.getInputStream().read();
        }
    }

    static void ring(Thread listener) throws InterruptedException {
        while (true) {
            Thread.sleep(200);
            LockSupport.unpark(listener);
        }
    }

    static Thread start(String name, Action action) {
        Thread thread = new Thread(() -> {
            try {
                action.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        return thread;
    }

    static void awaitLastRound(int[] round, Thread thread) throws InterruptedException {
        while (thread.getState() != Thread.State.TIMED_WAITING || round[0] < WARM_UP)
            Thread.sleep(10);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 1; i <= 8; i++)
            start("Window Aggregate (" + i + "/8)#0", Waits::park);
        start("Größe des Fensters → 窓 😀", Waits::park);
        start("socket", Waits::receive);
        Thread listener = start("listener", Waits::park);
        start("the one who rings the bell", () -> ring(listener));
        // Native code calls this one's initialiser.
        start("through native", () -> Class.forName("Waits$Stuck"));

        int[] first = {0};
        int[] second = {0};
        awaitLastRound(first, start("compiled", () -> {
            while (true)
                compiled(++first[0]);
        }));
        awaitLastRound(second, start("deoptimised", () -> {
            while (true)
                undone(new Shape(), ++second[0]);
        }));
        Class.forName("Waits$Square");

        System.gc();
        synchronized (HELD) {
            start("monitor", Waits::enter);
            System.out.println("ready");
            Thread.sleep(Long.MAX_VALUE);
        }
    }

    static class Stuck {
        static {
            park();
        }
    }
}
