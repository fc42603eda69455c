// Spends its time in goroutines, the allocator, the collector, the scheduler and the vDSO.
package main

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

var (
	seconds = 0.1
	sink    int
	kept    [1024][]byte
)

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func repeat(work func()) {
	for end := cpuSeconds() + seconds; cpuSeconds() < end; {
		work()
	}
}

// It has no frame, so frame pointers would skip its caller.
//
//go:noinline
func leaf() (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += i ^ sum
	}
	return sum
}

//go:noinline
func middle() { sink += leaf() }

//go:noinline
func inPlain() { middle() }

//go:noinline
func inClock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// Large objects are allocated on the system stack.
//
//go:noinline
func inAllocator() {
	for i := range kept {
		kept[i%64] = make([]byte, 40000)
	}
}

// Go walks a goroutine's stack from the system stack, and spends nearly all of this there.
//
//go:noinline
func inCallers() {
	var callers [8]uintptr
	for i := 0; i < 1000; i++ {
		sink += runtime.Callers(0, callers[:])
	}
}

//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		return 0
	}
	return recurse(depth-1) + depth
}

// Each new goroutine has to grow its stack.
//
//go:noinline
func inScheduler() {
	var group sync.WaitGroup
	for i := 0; i < 100; i++ {
		group.Add(1)
		go func() {
			recurse(500)
			runtime.Gosched()
			group.Done()
		}()
	}
	group.Wait()
}

// The parent waits within vfork, whose return address is in a register.
//
//go:noinline
func inSpawn() {
	if err := exec.Command("true").Run(); err != nil {
		panic(err)
	}
}

// The argument is "spawn", "plain", or the seconds to spend on each kind of work.
func main() {
	switch argument := strings.Join(os.Args[1:], ""); argument {
	case "spawn":
		for i := 0; i < 30; i++ {
			inSpawn()
		}
	case "plain":
		repeat(inPlain)
	default:
		if value, err := strconv.ParseFloat(argument, 64); err == nil {
			seconds = value
		}
		repeat(inPlain)
		repeat(inClock)
		repeat(inAllocator)
		repeat(inCallers)
		repeat(inScheduler)
	}
}
