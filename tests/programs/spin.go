// Spins in main > outer > inner.
package main

import "fmt"

var sink uint64

// spin_cgo.go replaces this.
var elsewhere = func() {}

//go:noinline
func inner() {
	for i := uint64(0); i < 1000000; i++ {
		sink = sink*sink + i
	}
}

//go:noinline
func outer() {
	inner()
	elsewhere()
}

func main() {
	fmt.Println("ready")
	for {
		outer()
	}
}
