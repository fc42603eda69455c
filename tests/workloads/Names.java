import java.nio.file.Files;
import java.nio.file.Path;

/** Computes until the file that its argument names exists. Says when its code is hot. */
public class Names {
    static int sum;

    static void crunch() {
        for (int i = 0; i < 100000; i++) {
            sum = sum * 31 + i;
        }
    }

    public static void main(String[] arguments) {
        for (int round = 0; !Files.exists(Path.of(arguments[0])); round++) {
            for (int i = 0; i < 100; i++) {
                crunch();
            }
            if (round == 30) {
                System.out.println("ready");
            }
        }
    }
}
