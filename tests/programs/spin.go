// Spins in main > outer > inner.
package main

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
}

func main() {
	fmt.Println("ready")
	for {
		outer()
	}
}
