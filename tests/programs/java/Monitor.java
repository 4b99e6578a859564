import java.math.BigDecimal;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Workers share a monitor with a reloader, which for each line of input sleeps in it for 3 s. */
public class Monitor {
    static final Object catalog = new Object();
    static long lookups;

    static void lookUp() {
        synchronized (catalog) {
            lookups++;
        }
    }

    static void reloadCatalog() throws InterruptedException {
        synchronized (catalog) {
            System.out.println("began " + BigDecimal.valueOf(System.currentTimeMillis(), 3));
            Thread.sleep(3000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(6);
        Executors.newScheduledThreadPool(1).scheduleAtFixedRate(
                () -> pool.execute(Monitor::lookUp), 0, 10, TimeUnit.MILLISECONDS);
        Thread.currentThread().setName("reloader");
        System.out.println("ready");
        while (System.in.read() >= 0)
            reloadCatalog();
    }
}
