import java.util.function.Consumer;

/** Scenes.remade() loads copies of this class under other numbers. */
public final class Job_100 implements Consumer<Boolean> {
	@Override
	public void accept(Boolean now) {
		Scenes.act(now);
	}
}
