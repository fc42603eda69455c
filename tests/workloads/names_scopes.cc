// Functions that gcc stores no mangled name for. With -DAPART each keeps its own code and symbol,
// and otherwise all are inlined, so that the two sets of names can be compared. It is never run.
#ifdef APART
#define INLINED
#else
#define INLINED __attribute__((always_inline))
#endif

volatile int sink;
enum Color {
	RED,
	GREEN
};

namespace
{
struct Tax {
	int rate;

	INLINED Tax()
	{
		sink = 1;
	}
	INLINED ~Tax()
	{
		sink = 2;
	}
	INLINED static void run()
	{
		sink = 3;
	}
	INLINED void run(const char *, unsigned long) const
	{
		sink = 4;
	}
	INLINED void spend() &&
	{
		sink = 5;
	}
	INLINED operator long() const
	{
		return sink;
	}
	INLINED bool operator<(const Tax &) const
	{
		return sink;
	}
	template <class T> INLINED Tax &operator<<(T)
	{
		sink = 6;
		return *this;
	}
};

struct Ship {
	INLINED static void run()
	{
		sink = 7;
	}
};

template <class T, int N> struct Box {
	INLINED void operator()(T *const *)
	{
		sink = 8;
	}
};

template <bool B, char C, unsigned long U, Color K> INLINED inline void values()
{
	sink = 9;
}

template <class... T> INLINED inline void pack(T...)
{
	sink = 10;
}

INLINED inline void declarators(void (*)(int), int (*)[2][4], int Tax::*,
				void (Tax::*)(const char *, unsigned long) const)
{
	sink = 11;
}
} // namespace

INLINED static inline void overloaded(const int)
{
	sink = 12;
}

INLINED static inline void overloaded(double)
{
	sink = 13;
}

template <class F> INLINED inline void apply(F function)
{
	function(1);
	sink = 14;
}

namespace shop
{
template <class T> int checkout(T)
{
	struct Local {
		INLINED void run()
		{
			sink = 15;
		}
	};
	auto first = [](int) INLINED { sink = 16; };
	auto second = [](int) INLINED {
		[]() INLINED { sink = 17; }();
		sink = 18;
	};
	auto generic = [](auto) INLINED { sink = 19; };

	Local().run();
	apply(first);
	apply(second);
	generic(1.0);
	return 0;
}
} // namespace shop

// DWARF has this parameter's type as int, and the symbol has it as it is written here.
namespace
{
struct Order {
	using Id = int;
};

template <class T> __attribute__((always_inline)) inline void both(typename T::Id)
{
	sink = 20;
}
} // namespace

void (*volatile pointer)(int) = both<Order>;

int main()
{
	Tax tax;

	Tax::run();
	Ship::run();
	tax.run("", 1);
	Tax().spend();
	sink = (int)(long)tax + (tax < tax);
	tax << 'a';
	Box<Tax, -3>()(nullptr);
	values<true, 'a', 3, GREEN>();
	pack(1, 2LL, &tax);
	declarators(nullptr, nullptr, nullptr, nullptr);
	overloaded(1);
	overloaded(1.0);
	both<Order>(1);
	[]() INLINED { sink = 21; }();
	return shop::checkout(1U);
}
