// Built together with spin.go, makes it spin in Go and in C by turns.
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

func init() {
	elsewhere = func() { C.c_outer() }
}
