import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;

/** Parks a thread, and prints its ID and then its stack as the JVM sees it, innermost first. */
public class KnownStack extends Thread {
    private volatile Path self;
    private volatile boolean arrived;

    @Override
    public void run() {
        try {
            self = Files.readSymbolicLink(Path.of("/proc/thread-self"));
        } catch (java.io.IOException e) {
            System.exit(1);
        }
        compiledOuter(2);
    }

    private void compiledOuter(int depth) {
        compiledInlined(depth);
    }

    private void compiledInlined(int depth) {
        interpreted(depth);
    }

    private void interpreted(int depth) {
        if (depth > 0) {
            compiledOuter(depth - 1);
        }
        arrived = true;
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        KnownStack thread = new KnownStack();
        thread.start();
        while (!thread.arrived || thread.getState() != State.WAITING) {
            Thread.sleep(10);
        }
        System.out.println(thread.self.getFileName());
        for (StackTraceElement frame : thread.getStackTrace()) {
            System.out.println(frame.getClassName() + "." + frame.getMethodName());
        }
        System.out.println("end");
    }
}
