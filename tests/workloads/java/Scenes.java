import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/**
 * Acts beneath many kinds of stack, and writes down Java's own trace of each.
 *
 * <p>Usage: java Scenes ACTION SCENE... Each trace is a line of the file "expected", with the frames
 * of these workloads and of java.util. It needs ./relay.so.
 */
public final class Scenes {
	private static final List<String> ACTIONS = Arrays.asList("getppid", "spin", "sleep", "block");
	/** Enough calls for C2 to compile a method, and how many of them there are for each action. */
	private static final int HOT = 40_000, RARELY = 500;

	private static int action;
	private static FileOutputStream expected;
	private static int sink;

	private Scenes() {}

	private static native void perform(int what);

	private static native void callThroughC(Runnable task);

	private static int noteTrace() {
		StackTraceElement[] frames = new Throwable().getStackTrace();
		StringBuilder line = new StringBuilder();
		for (int i = frames.length - 1; i > 0; i--) {
			StackTraceElement frame = frames[i];
			String owner = frame.getClassName();
			String folder = owner.substring(0, owner.lastIndexOf('.') + 1).replace('.', '/');
			if (frame.getMethodName().equals("callThroughC")) {
				line.append(";relay");
			} else if (folder.isEmpty() || folder.startsWith("java/util/")) {
				line.append(';').append(owner).append('.').append(frame.getMethodName());
				line.append(' ').append(folder).append(frame.getFileName());
				line.append(':').append(frame.getLineNumber());
			}
		}
		try {
			expected.write(line.append('\n').substring(1).getBytes(StandardCharsets.UTF_8));
		} catch (IOException e) {
			throw new UncheckedIOException(e);
		}
		return action;
	}

	public static void act(boolean now) {
		if (now) {
			perform(noteTrace());
		}
	}

	static final class Cart {
		Cart(boolean now) {
			act(now);
		}

		synchronized void price(boolean now) {
			discount(now);
		}

		private void discount(boolean now) {
			try {
				sink += 1 / (now ? 0 : 1);
			} catch (ArithmeticException e) {
				act(now);
			}
		}
	}

	static void methods() {
		new Cart(true).price(true);
	}

	static void lambdas() {
		Arrays.asList(1, 2).stream().filter(n -> n == 2).forEach(n -> act(true));
	}

	static void handles() throws Throwable {
		MethodHandle handle = MethodHandles.lookup().findStatic(
			Scenes.class, "act", MethodType.methodType(void.class, boolean.class));
		for (int i = 1; i <= 4 * RARELY; i++) {
			handle.invokeExact(i % RARELY == 0);
		}
	}

	static void inner(boolean now) {
		act(now);
	}

	static void middle(boolean now, int turn) {
		if (turn / RARELY % 2 == 0) {
			inner(now);
		} else {
			inner(now);
		}
	}

	/** Goes through the interpreter, both compilers, and a loop that is replaced while it runs. */
	static void hot() {
		for (int i = 0; i < 4 * HOT; i++) {
			middle(i % (5 * RARELY) == 0, i);
		}
	}

	static void callback() {
		for (int i = 0; i < HOT / 4; i++) {
			boolean now = i % (4 * RARELY) == 0;
			callThroughC(() -> callThroughC(() -> inner(now)));
		}
	}

	static class Shape {
		int sides() {
			return 0;
		}
	}

	static final class Square extends Shape {
		@Override
		int sides() {
			return 4;
		}
	}

	static void loadSquare(boolean load, boolean now) throws Exception {
		if (load) {
			Class.forName("Scenes$Square");
		}
		act(now);
	}

	static void measure(Shape shape, boolean load, boolean now) throws Exception {
		loadSquare(load, now);
		sink += shape.sides();
	}

	/** The new class makes the code of measure() wrong while that is on the stack. */
	static void deoptimised() throws Exception {
		Shape shape = new Shape();
		for (int i = 0; i <= HOT; i++) {
			measure(shape, i == HOT, i % (4 * RARELY) == 0);
		}
	}

	static void 計算𝒳() {
		act(true);
	}

	static void threads() throws InterruptedException {
		Thread thread = new Thread(() -> callThroughC(Scenes::methods));
		thread.start();
		lambdas();
		thread.join();
	}

	static void descend(int depth) {
		if (depth > 0) {
			descend(depth - 1);
		} else {
			act(true);
		}
	}

	/** Waits for the file "go". Then each stack is new, and large. */
	static void stairs() throws InterruptedException {
		System.out.println("waiting");
		while (!new File("go").exists()) {
			Thread.sleep(10);
		}
		for (int i = 0; i < 30; i++) {
			descend(800 + i);
		}
	}

	private static final class Loader extends ClassLoader {
		Class<?> define(byte[] bytes) {
			return defineClass(null, bytes, 0, bytes.length);
		}
	}

	@SuppressWarnings("unchecked")
	static void runJob(String template, int number) throws Exception {
		byte[] bytes = template.replace("Job_100", "Job_" + number).getBytes("ISO-8859-1");
		Consumer<Boolean> job =
			(Consumer<Boolean>) new Loader().define(bytes).getConstructor().newInstance();
		for (int i = 0; i <= 2 * RARELY; i++) {
			job.accept(i % (2 * RARELY) == 0);
		}
	}

	/** Classes that differ only in their names take each other's places, as does their code. */
	static void remade() throws Exception {
		String path = System.getProperty("java.class.path") + "/Job_100.class";
		String template = new String(Files.readAllBytes(Paths.get(path)), "ISO-8859-1");
		for (int number = 101; number <= 130; number++) {
			runJob(template, number);
			System.gc();
		}
	}

	static void play(String scene) throws Throwable {
		switch (scene) {
		case "methods": methods(); break;
		case "lambdas": lambdas(); break;
		case "handles": handles(); break;
		case "hot": hot(); break;
		case "callback": callback(); break;
		case "deoptimised": deoptimised(); break;
		case "names": 計算𝒳(); break;
		case "threads": threads(); break;
		case "deep": descend(900); break;
		case "bottomless": descend(1500); break;
		case "stairs": stairs(); break;
		case "remade": remade(); break;
		default: throw new IllegalArgumentException(scene);
		}
	}

	public static void main(String[] arguments) throws Throwable {
		System.load(new File("relay.so").getAbsolutePath());
		action = ACTIONS.indexOf(arguments[0]);
		expected = new FileOutputStream("expected", true);
		Gate.enter();
		for (int i = 1; i < arguments.length; i++) {
			play(arguments[i]);
		}
		Gate.leave();
	}
}
