// Spends its time in a member of a template, inlined into one of two overloads.
#include "spin.h"

namespace shop
{
template <typename T> struct Cart {
	__attribute__((always_inline)) void weigh() const
	{
		spin(0.15);
	}
};

KEEP void total(double);
KEEP void total(const Cart<int> &cart);

void total(double)
{
}

void total(const Cart<int> &cart)
{
	cart.weigh();
}
} // namespace shop

int main()
{
	shop::total(1.0);
	shop::total(shop::Cart<int>());
}
