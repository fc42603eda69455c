import java.security.MessageDigest;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;

/**
 * Spends its time where a frame is half built or missing: entering and leaving tiny methods, in
 * dispatch stubs, in intrinsics, and in the collector's barriers. Usage: java Leaves CPU_SECONDS
 */
public final class Leaves {
	private static final IntUnaryOperator[] STEPS = {n -> n + 1, n -> n * 3, n -> n ^ 5, n -> -n};
	private static final byte[] BYTES = new byte[4096], COPY = new byte[4096];
	private static final Object[] KEPT = new Object[1 << 16];
	private static int sink;

	private Leaves() {}

	static int fibonacci(int n) {
		return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
	}

	static void recurse() {
		sink += fibonacci(20);
	}

	static void dispatch() {
		for (int i = 0; i < 5000; i++) {
			sink = STEPS[i % STEPS.length].applyAsInt(sink);
		}
	}

	static void intrinsics(MessageDigest digest, CRC32 sum) {
		for (int i = 0; i < 50; i++) {
			System.arraycopy(BYTES, 0, COPY, 0, BYTES.length - i);
			sum.update(BYTES, 0, BYTES.length);
			sink += (int) (Math.log(i + 1) + System.nanoTime());
		}
		digest.update(BYTES);
	}

	static void allocate() {
		for (int i = 0; i < 1000; i++) {
			KEPT[(sink += 4099) & (KEPT.length - 1)] = new int[4];
		}
	}

	static void round(MessageDigest digest, CRC32 sum) {
		recurse();
		dispatch();
		intrinsics(digest, sum);
		allocate();
	}

	public static void main(String[] arguments) throws Exception {
		MessageDigest digest = MessageDigest.getInstance("SHA-256");
		CRC32 sum = new CRC32();
		round(digest, sum);
		Gate.cpuSeconds();
		Gate.enter();
		double end = Gate.cpuSeconds() + Double.parseDouble(arguments[0]);
		while (Gate.cpuSeconds() < end) {
			round(digest, sum);
		}
		Gate.leave();
	}
}
