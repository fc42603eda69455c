/**
 * Spends three quarters of its time in heavy() and one quarter in light(). Both are small enough
 * to be inlined. Usage: java Split CPU_SECONDS [jfr]
 */
public final class Split {
	private static long sink;

	private Split() {}

	static long heavy(long x, long turns) {
		for (long i = 0; i < turns; i++) {
			x = x * x + i;
		}
		return x;
	}

	static long light(long x, long turns) {
		for (long i = 0; i < turns; i++) {
			x = x * x + i;
		}
		return x;
	}

	static void round(int count, long turns) {
		for (int i = 0; i < count; i++) {
			sink = light(heavy(sink, 3 * turns), turns);
		}
	}

	public static void main(String[] arguments) throws Exception {
		for (int i = 0; i < 2000; i++) {
			round(10, 100);
		}
		Gate.cpuSeconds();
		AutoCloseable witness = arguments.length < 2 ? () -> {}
			: (AutoCloseable) Class.forName("Witness").getConstructor().newInstance();
		Gate.enter();
		double end = Gate.cpuSeconds() + Double.parseDouble(arguments[0]);
		while (Gate.cpuSeconds() < end) {
			round(100, 10_000);
		}
		witness.close();
		Gate.leave();
	}
}
