/* A 32-bit program that needs no C library. */
__attribute__((noinline)) static void leaf(void)
{
	for (int i = 0; i < 200000000; i++)
		__asm__ volatile("");
}

void start(void);
void start(void)
{
	leaf();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
