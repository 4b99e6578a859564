// Goes through the runtime's stack switches, for a tracer to single-step between two breakpoints.
package main

/*
extern void backInGo(void);

static void inC(void) {
	backInGo();
	__asm__ volatile("");
}
*/
import "C"

import (
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

var sink []byte

//export backInGo
func backInGo() {
	sink = make([]byte, 10)
}

//go:noinline
func outgrowStack(depth int) byte {
	var large [4000]byte
	if depth > 0 {
		large[depth] = outgrowStack(depth - 1)
	}
	return large[depth/2]
}

func init() {
	runtime.LockOSThread()
}

func main() {
	debug.SetGCPercent(-1)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)

	runtime.Breakpoint()
	time.Now()
	sink = make([]byte, 100000) // on the system stack
	outgrowStack(2)
	runtime.Gosched()
	C.inC()
	syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	runtime.Breakpoint()
}
