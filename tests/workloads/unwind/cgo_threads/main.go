// Calls C from deep within a goroutine, and is called by a thread that C has started.
// With an argument, it waits in C for ever.
package main

// void c_spin(void);
// void c_block(void);
// void c_start_thread(void);
import "C"

import "os"

var sink int

//go:noinline
//export goSpin
func goSpin() {
	for i := 0; i < 50000000; i++ {
		sink += i ^ sink
	}
}

//go:noinline
func descend(depth int, work func()) {
	if depth == 0 {
		work()
	} else {
		descend(depth-1, work)
	}
}

func main() {
	if len(os.Args) > 1 {
		descend(300, func() { C.c_block() })
	}
	descend(300, func() { C.c_spin() })
	C.c_start_thread()
}
