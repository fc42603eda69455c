// Go calls C, which calls Go, which calls C.
package main

// void c_outer(void);
// void c_leaf(void);
import "C"

//export goMiddle
func goMiddle() {
	C.c_leaf()
}

func main() {
	C.c_outer()
}
