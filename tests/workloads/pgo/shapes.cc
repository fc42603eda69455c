/* Makes a virtual call that nearly always goes to one class. Only a profile can tell which. */
namespace shapes
{
struct Shape {
	virtual unsigned long area(unsigned long size) const = 0;
};

struct Square : Shape {
	unsigned long area(unsigned long size) const override
	{
		return size * size / (size % 7 + 1);
	}
};

struct Line : Shape {
	unsigned long area(unsigned long size) const override
	{
		return size & 1;
	}
};

__attribute__((noinline)) unsigned long sum(const Shape &shape, unsigned long count)
{
	unsigned long total = 0;

	for (unsigned long size = 0; size < count; size++)
		total += shape.area(size);
	return total;
}
} // namespace shapes

int main(int argc, char **)
{
	return static_cast<int>(shapes::sum(shapes::Square(), 1000000UL * argc) +
				shapes::sum(shapes::Line(), argc));
}
