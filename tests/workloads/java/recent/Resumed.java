/**
 * A virtual thread yields at the bottom of a deep stack, and works in each frame on its way back.
 * The JVM brings those frames back from the heap one at a time. Usage: java Resumed ROUNDS
 */
public final class Resumed {
	private static long sink;

	private Resumed() {}

	static long descend(int depth, int turns) {
		long x = depth;

		if (depth > 0) {
			x = descend(depth - 1, turns);
		} else {
			Thread.yield();
		}
		for (int i = 0; i < turns; i++) {
			x = x * x + i;
		}
		return x;
	}

	static void rounds(int count, int turns) throws InterruptedException {
		Thread.startVirtualThread(() -> work(count, turns)).join();
	}

	static void work(int count, int turns) {
		for (int i = 0; i < count; i++) {
			sink += descend(500, turns);
		}
	}

	public static void main(String[] arguments) throws Exception {
		rounds(100, 10);
		Gate.enter();
		rounds(Integer.parseInt(arguments[0]), 5000);
		Gate.leave();
	}
}
