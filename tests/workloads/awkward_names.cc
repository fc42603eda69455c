// Two threads whose names, like those of their functions, hold spaces, digits and brackets.
#include <sys/prctl.h>

#include <ctime>
#include <thread>

static volatile double sink;

struct Cart {
	__attribute__((always_inline)) static void add(int count)
	{
		for (int i = 0; i < count; i++)
			sink = sink * 1.0001 + i;
	}

	__attribute__((noinline)) void operator()(void (*)(int), long budget_ns) const
	{
		timespec used = {};

		while (used.tv_sec == 0 && used.tv_nsec < budget_ns) {
			add(100000);
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
		}
	}
};

static void work(const char *name)
{
	prctl(PR_SET_NAME, name);
	Cart()(nullptr, 40000000);
}

int main()
{
	std::thread(work, "pool: 12 [3] 4").join();
	work("dd");
}
