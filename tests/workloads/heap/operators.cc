// C++'s ways to allocate, each in a function of its own. With OWN_OPERATORS it has a pool, and
// leaves the other forms to the standard library.
#include <cstdint>
#include <cstdlib>
#include <new>

#define SITE extern "C" __attribute__((noinline))

struct Plain {
	char bytes[40];
};

struct alignas(256) Wide {
	char bytes[512];
};

static void *volatile sink;
static volatile std::size_t too_much = SIZE_MAX / 4;
static int handled;

#ifdef OWN_OPERATORS
void *operator new(std::size_t size)
{
	char *block = static_cast<char *>(std::malloc(size + 16));

	if (!block)
		throw std::bad_alloc();
	return block + 16;
}

__attribute__((noinline)) void operator delete(void *block) noexcept
{
	std::free(static_cast<char *>(block) - 16);
}
#endif

SITE void single()
{
	sink = new Plain;
	sink = new Plain;
	delete static_cast<Plain *>(sink);
}

SITE void array()
{
	sink = new Plain[10];
	sink = new (std::nothrow) Plain[5];
	delete[] static_cast<Plain *>(sink);
}

SITE bool wide()
{
	sink = new Wide;
	delete static_cast<Wide *>(sink);
	sink = new Wide[2];
	return reinterpret_cast<std::uintptr_t>(sink) % 256 == 0;
}

SITE bool refused()
{
	std::set_new_handler([] {
		handled++;
		std::set_new_handler(nullptr);
	});
	try {
		sink = new char[too_much];
	} catch (const std::bad_alloc &) {
		return !(sink = new (std::nothrow) char[too_much]);
	}
	return false;
}

SITE int run()
{
	// At a fixed address, this gives the executable a stub by the name of malloc.
	sink = reinterpret_cast<void *>(std::malloc);
	single();
	array();
#ifdef OWN_OPERATORS
	handled = 1;
#endif
	return wide() && refused() && handled == 1 ? 0 : 1;
}

int main()
{
	return run();
}
