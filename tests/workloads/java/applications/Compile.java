import javax.tools.ToolProvider;

/** Runs javac with these arguments for ever, and prints a line each time. */
public final class Compile {
	private Compile() {}

	public static void main(String[] arguments) {
		while (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) == 0) {
			System.out.println("compiled");
		}
	}
}
