// Spends its time in a function that is too large to be inlined, unless a profile says it is hot.
package main

var sink uint64

func stir(x uint64) uint64 {
	x = x*6364136223846793005 + x/(x%7+1) + x/(x%11+1) + x/(x%13+1)
	x = x*6364136223846793005 + x/(x%17+1) + x/(x%19+1) + x/(x%23+1)
	x = x*6364136223846793005 + x/(x%29+1) + x/(x%31+1) + x/(x%37+1)
	return x | 1
}

func main() {
	for i := 0; i < 10000000; i++ {
		sink = stir(sink)
	}
}
