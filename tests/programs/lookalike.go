// Sleeps as the runtime's locks do, on a word that reads as a glibc mutex held by the main thread.
package main

import (
	"os"
	"unsafe"
)

//go:linkname futexsleep runtime.futexsleep
func futexsleep(address *uint32, expected uint32, nanoseconds int64)

var words [8]uint64

func main() {
	words[0] = 2
	words[1] = 1<<32 | uint64(os.Getpid())
	println("ready", &words)
	for {
		futexsleep((*uint32)(unsafe.Pointer(&words)), 2, -1)
	}
}
