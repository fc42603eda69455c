import java.nio.ByteBuffer;

/** Keeps 32 MB outside Java's heap. It begins when its standard input ends, and stays. */
public class Buffers {
    static ByteBuffer kept;

    static void remember() {
        kept = ByteBuffer.allocateDirect(32 << 20);
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        System.in.read();
        remember();
        System.out.println("done");
        Thread.sleep(Long.MAX_VALUE);
    }
}
