import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** How a workload waits for the profiler. */
final class Gate {
	private static ThreadMXBean threads;

	private Gate() {}

	/** Says "ready", and returns when standard input ends. */
	static void enter() throws IOException {
		System.out.println("ready");
		while (System.in.read() >= 0) {
			continue;
		}
	}

	/** Says "done", and stays until it is killed, since only a running JVM has names. */
	static void leave() throws InterruptedException {
		System.out.println("done");
		Thread.sleep(600_000);
	}

	static double cpuSeconds() {
		if (threads == null) {
			threads = ManagementFactory.getThreadMXBean();
		}
		return threads.getCurrentThreadCpuTime() / 1e9;
	}
}
