/** Spends 60%, 30% and 10% of its time under sixty, thirty and ten. */
public class Split {
    /** C2 unrolls a loop that counts in an int, and moves its safepoint out or drops it. */
    static final boolean COUNTED = Boolean.getBoolean("counted");
    static volatile long sink;

    /** With a small unit this is called so often that it is soon inlined. */
    static long work(long state, int rounds) {
        if (COUNTED) {
            for (int i = 0; i < rounds; i++)
                state = (state ^ state >>> 29) * 0x9e3779b97f4a7c15L + i;
        } else {
            for (long i = 0; i < rounds; i++)
                state = (state ^ state >>> 29) * 0x9e3779b97f4a7c15L + i;
        }
        return state;
    }

    static long sixty(long state, int unit) {
        return work(state, 6 * unit);
    }

    static long thirty(long state, int unit) {
        return work(state, 3 * unit);
    }

    static long ten(long state, int unit) {
        return work(state, unit);
    }

    static void round(int unit) {
        sink = ten(thirty(sixty(sink, unit), unit), unit);
    }

    public static void main(String[] arguments) {
        int unit = Integer.getInteger("unit", 1000);
        System.out.println("ready");
        while (true)
            round(unit);
    }
}
