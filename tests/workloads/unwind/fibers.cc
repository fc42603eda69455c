// Runs leaf() on a stack of Boost.Context, below a function in_KIND for each kind that is named.
#include <boost/context/continuation.hpp>
#include <boost/context/fiber.hpp>
#include <boost/coroutine2/coroutine.hpp>
#include <cstring>
#include <ctime>

namespace context = boost::context;

extern "C" {
#include "../spin.h"

#define CALLER(kind)                                                                               \
	KEEP void in_##kind()                                                                      \
	{                                                                                          \
		leaf();                                                                            \
	}

KEEP void leaf()
{
	spin(0.03);
}

CALLER(fiber)
CALLER(continuation)
CALLER(coroutine)
CALLER(on_top)
}

static context::fiber bounce(context::fiber &&back)
{
	for (;;)
		back = std::move(back).resume();
}

static void fiber()
{
	context::fiber([](context::fiber &&back) {
		in_fiber();
		return std::move(back);
	}).resume();
}

static void continuation()
{
	context::callcc([](context::continuation &&back) {
		in_continuation();
		return std::move(back);
	});
}

static void coroutine()
{
	using numbers = boost::coroutines2::coroutine<int>;
	numbers::pull_type source([](numbers::push_type &yield) {
		yield(1);
		in_coroutine();
	});

	source();
}

static void on_top()
{
	context::fiber(bounce).resume().resume_with([](context::fiber &&back) {
		in_on_top();
		return std::move(back);
	});
}

// Spends its time in making fibers and in switching between them.
static void switching()
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
		for (int i = 0; i < 1000; i++) {
			context::fiber other(
				[](context::fiber &&back) { return std::move(back).resume(); });

			other = std::move(other).resume();
			std::move(other).resume_with(
				[](context::fiber &&back) { return std::move(back); });
		}
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)();
	} kinds[] = { { "fiber", fiber },
		      { "continuation", continuation },
		      { "coroutine", coroutine },
		      { "on_top", on_top },
		      { "switching", switching } };

	for (int i = 1; i < argc; i++)
		for (const auto &kind : kinds)
			if (!strcmp(argv[i], kind.name))
				kind.run();
}
