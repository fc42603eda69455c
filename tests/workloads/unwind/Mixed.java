import java.lang.management.ManagementFactory;
import java.util.zip.Deflater;

/** Java that the launcher calls, and that calls zlib in turn. */
public class Mixed {
	static long sink;

	static int fibonacci(int n) {
		return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
	}

	public static void main(String[] arguments) {
		byte[] input = new byte[1 << 16], output = new byte[1 << 17];
		new java.util.Random(1).nextBytes(input);
		while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < 500_000_000) {
			Deflater deflater = new Deflater();
			deflater.setInput(input);
			deflater.finish();
			sink += deflater.deflate(output) + fibonacci(27);
			deflater.end();
		}
	}
}
