/* Each MARK puts a constant into the code, by which a test finds that place in the file without
 * reading any ELF. */
#include <stdio.h>

#define MARK(number) __asm__ volatile("movabs $0x4b52414d5f534e00 + " #number ", %%rax" ::: "rax")
#define FUNCTION __attribute__((noinline, used))

#ifndef HIDDEN
#define HIDDEN hidden
#endif

FUNCTION void exported(void) {
    MARK(1);
}

FUNCTION static void HIDDEN(void) {
    MARK(2);
    MARK(3);
}

static inline __attribute__((always_inline)) void inner(void) {
    MARK(4);
}

static inline __attribute__((always_inline)) void outer(void) {
    inner();
    MARK(5);
}

FUNCTION void inlining(void) {
    outer();
    MARK(6);
}

FUNCTION __attribute__((section(".far"))) void far_away(void) {
    MARK(7);
}

/* Assembly with neither sizes nor unwind data. */
__asm__(".text\n"
        ".globl unsized\n"
        "unsized: movabs $0x4b52414d5f534e08, %rax\n"
        "ret\n"
        ".type unsized_local, @function\n"
        "unsized_local: movabs $0x4b52414d5f534e09, %rax\n"
        "ret\n");

int main(void) {
    return puts("");
}
