// A function whose mangled name grows with -DCOLUMNS.
#include <utility>

template <int N> struct column {
};

template <class... T> __attribute__((noinline)) void scan(T &&...)
{
	__asm__ volatile("");
}

template <int... N> static inline void table(std::integer_sequence<int, N...>)
{
	scan(column<N>()...);
}

int main()
{
	table(std::make_integer_sequence<int, COLUMNS>());
}
