import javax.tools.ToolProvider;

/** Runs javac with these arguments again and again. */
public class Compile {
    public static void main(String[] arguments) {
        System.out.println("ready");
        while (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) == 0)
            System.out.println("compiled");
    }
}
