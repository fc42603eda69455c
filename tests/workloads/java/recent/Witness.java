import java.nio.file.Path;
import java.time.Duration;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/** Runs JFR until it is closed. Then prints "JFR", and its samples of Split's two methods. */
public final class Witness implements AutoCloseable {
	private final Recording recording = new Recording();

	public Witness() {
		recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(1));
		recording.start();
	}

	@Override
	public void close() throws Exception {
		Path file = Path.of("split.jfr");
		int heavy = 0, light = 0;
		recording.stop();
		recording.dump(file);
		for (RecordedEvent event : RecordingFile.readAllEvents(file)) {
			String leaf = event.getStackTrace().getFrames().get(0).getMethod().getName();
			heavy += leaf.equals("heavy") ? 1 : 0;
			light += leaf.equals("light") ? 1 : 0;
		}
		System.out.println("JFR " + heavy + " " + light);
	}
}
