// Spins in Go and in C by turns.
package main

/*
__attribute__((noipa)) void c_inner(void) {
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}

__attribute__((noipa)) void c_outer(void) {
	c_inner();
	__asm__ volatile("");
}
*/
import "C"
import "fmt"

var sink uint64

//go:noinline
func inner() {
	for i := uint64(0); i < 1000000; i++ {
		sink = sink*sink + i
	}
}

//go:noinline
func outer() {
	inner()
	C.c_outer()
}

func main() {
	fmt.Println("ready")
	for {
		outer()
	}
}
