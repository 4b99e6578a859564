import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/**
 * Loads, runs and unloads classes that differ only in name, so that each takes the addresses of the
 * last. even() runs only Even0000, Even0002 and so on, and odd() only Odds0001 and so on.
 */
public class Churn {
    public static class Name0000 implements Runnable {
        @Override
        public void run() {
            long state = 1;
            for (long i = 0; i < 5_000_000; i++)
                state = state * 31 + (state >>> 7);
            if (state == 0)
                System.out.println();
        }
    }

    static class Loader extends ClassLoader {
        Runnable make(String template, String name) throws ReflectiveOperationException {
            byte[] bytes = template.replace("Name0000", name).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void even(Runnable task) {
        task.run();
    }

    static void odd(Runnable task) {
        task.run();
    }

    public static void main(String[] arguments) throws Exception {
        String template;
        try (InputStream file = Churn.class.getResourceAsStream("Churn$Name0000.class")) {
            template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        System.out.println("ready");
        for (int i = 0;; i = (i + 2) % 10_000) {
            even(new Loader().make(template, String.format("Even%04d", i)));
            System.gc();
            odd(new Loader().make(template, String.format("Odds%04d", i + 1)));
            System.gc();
        }
    }
}
