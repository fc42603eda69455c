// Spends its time in two calls that are inlined into a method.
package main

type cart struct{ sum uint64 }

func inner(x uint64) uint64 {
	return (x*x + 1) % (x>>7 | 3) % (x>>9 | 5) % (x>>11 | 7) * x * x // line of inner
}

func middle(x uint64) uint64 {
	return inner(x) // line of middle
}

//go:noinline
func (c *cart) total() {
	for i := uint64(0); i < 10000000; i++ {
		c.sum = middle(c.sum + i) // line of total
	}
}

func main() {
	new(cart).total()
}
