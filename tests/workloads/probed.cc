// Calls its functions a known number of times. Usage: probed [gated]
#include <sys/wait.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define CALLED __attribute__((noipa))

extern "C" {
volatile unsigned short shop_sale_semaphore __attribute__((section(".probes")));

CALLED void checkout()
{
}

CALLED void morning()
{
	for (int i = 0; i < 300; i++)
		checkout();
	if (shop_sale_semaphore)
		STAP_PROBE(shop, sale);
}

CALLED void evening()
{
	for (int i = 0; i < 100; i++)
		checkout();
	for (int i = 0; i < 7 && shop_sale_semaphore; i++)
		STAP_PROBE1(shop, sale, i);
	getppid();
}
}

namespace shop
{
struct Cart {
	CALLED void add(int)
	{
	}
	CALLED void add(double)
	{
	}
};
} // namespace shop

int main(int argc, char **)
{
	shop::Cart cart;
	char byte;

	if (argc > 1 && (write(1, "ready\n", 6) != 6 || read(0, &byte, 1)))
		return 1;
	morning();
	evening();
	cart.add(1);
	cart.add(1.0);
	return 0;
}
