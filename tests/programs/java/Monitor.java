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
            System.out.println("began " + System.currentTimeMillis() / 1000 + "."
                    + String.format("%03d", System.currentTimeMillis() % 1000));
            Thread.sleep(3000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        var pool = java.util.concurrent.Executors.newFixedThreadPool(6);
        java.util.concurrent.Executors.newScheduledThreadPool(1).scheduleAtFixedRate(
                () -> pool.execute(Monitor::lookUp), 0, 10, java.util.concurrent.TimeUnit.MILLISECONDS);
        Thread.currentThread().setName("reloader");
        System.out.println("ready");
        while (System.in.read() >= 0)
            reloadCatalog();
    }
}
