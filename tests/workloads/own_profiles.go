// Writes the CPU and heap profiles that Go's runtime makes of this program.
// Usage: own_profiles CPU_FILE HEAP_FILE
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sort"
	"syscall"
)

var kept [][]byte

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func shuffleAndSort() {
	numbers := make([]int, 20000)
	for i := range numbers {
		numbers[i] = i * 7919 % 20011
	}
	sort.Ints(numbers)
}

//go:noinline
func keepMegabytes(count int) {
	for i := 0; i < count; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

func cpuTime() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano()
}

func burn(task string, work func()) {
	pprof.Do(context.Background(), pprof.Labels("task", task), func(context.Context) {
		for end := cpuTime() + 200e6; cpuTime() < end; {
			work()
		}
	})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	cpu, err := os.Create(os.Args[1])
	check(err)
	heap, err := os.Create(os.Args[2])
	check(err)
	runtime.MemProfileRate = 1
	check(pprof.StartCPUProfile(cpu))
	burn("recurse", func() { fibonacci(27) })
	burn("sort", shuffleAndSort)
	pprof.StopCPUProfile()
	kept = make([][]byte, 0, 24)
	keepMegabytes(24)
	runtime.GC()
	check(pprof.WriteHeapProfile(heap))
}
