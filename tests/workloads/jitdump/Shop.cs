// Calls getppid() 30 times from one method, and 10 times from another.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Shop
{
    [DllImport("libc")]
    static extern int getppid();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Price() => getppid() + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Tax() => getppid() + 2;

    static void Main()
    {
        for (int i = 0; i < 40; i++)
            _ = i < 30 ? Price() : Tax();
    }
}
