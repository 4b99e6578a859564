/* Spins in generated code that keeps a frame pointer. Prints its address, for a perf map. */
#include "workload.h"

#include <string.h>
#include <sys/mman.h>

static const unsigned char countdown[] = {
    0x55,             /* push %rbp */
    0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
    0x48, 0xff, 0xcf, /* 1: dec %rdi */
    0x75, 0xfb,       /* jnz 1b */
    0x5d,             /* pop %rbp */
    0xc3,             /* ret */
};

FRAME static void enter(void *code) {
    ((void (*)(long))code)(-1);
}

int main(void) {
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(code != MAP_FAILED);
    memcpy(code, countdown, sizeof countdown);
    printf("code at %lx\n", (unsigned long)code);
    say("ready");
    enter(code);
    return 0;
}
