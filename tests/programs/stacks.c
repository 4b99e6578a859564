/* stacks SHAPE: uses the CPU under one of the kinds of stack that unwinders get wrong. */
#include "workload.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>

static volatile long sink;

FRAME static void leaf(void) {
    BURN(1000000);
}

FRAME static void handler(int number) {
    (void)number;
    leaf();
}

FRAME static void raise_signals(int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    MUST(sigaction(SIGUSR1, &action, NULL) == 0);
    for (;;)
        raise(SIGUSR1);
}

FRAME static void in_signal(void) {
    raise_signals(0);
}

FRAME static void in_alternate_stack(void) {
    static char memory[1 << 16];
    MUST(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL) == 0);
    raise_signals(SA_ONSTACK);
}

FRAME static void in_vdso(void) {
    for (struct timespec now;;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

/* Samples seldom fall on a PLT stub, so this one is made to jump to itself. */
FRAME static void in_plt(void) {
    char *stub;
    __asm__("lea getppid@PLT(%%rip), %0" : "=r"(stub));
    char *jump = memmem(stub, 16, "\xff\x25", 2); /* jmp *offset(%rip) */
    int offset;
    memcpy(&offset, jump + 2, sizeof offset);
    char *slot = jump + 6 + offset;
    MUST(mprotect(slot - (uintptr_t)slot % 4096, 4096, PROT_READ | PROT_WRITE) == 0);
    memcpy(slot, &stub, sizeof stub);
    sink = getppid();
}

/* With LD_BIND_NOT set, each call goes through the lazy resolver. */
FRAME static void in_library_call(void) {
    static char *volatile text = "";
    for (;;)
        sink = (long)strlen(text);
}

FRAME static int compare(const void *a, const void *b) {
    leaf();
    return *(const int *)a - *(const int *)b;
}

FRAME static void in_libc_callback(void) {
    for (int numbers[8] = {0};;)
        qsort(numbers, 8, sizeof *numbers, compare);
}

FRAME static void in_malloc(void) {
    for (void *volatile block;; free(block))
        block = malloc(64);
}

FRAME static void in_kernel(void) {
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    for (;;)
        MUST(read(fd, buffer, sizeof buffer) > 0);
}

/* Both the child and its waiting parent have their return address in a register. */
FRAME static void in_vfork(void) {
    for (;;) {
        /* NOLINTBEGIN(clang-analyzer-*): working in the child is the point */
        if (vfork() == 0) {
            for (int i = 0; i < 20; i++)
                leaf();
            _exit(0);
        }
        /* NOLINTEND(clang-analyzer-*) */
        wait(NULL);
    }
}

/* An over-aligned local beside alloca makes GCC describe the frame with a DWARF expression. */
FRAME static void realigned(size_t size, int b, int c, int d, int e, int f, int on_stack) {
    char aligned[64] __attribute__((aligned(256)));
    char *extra = __builtin_alloca(size);
    __asm__ volatile("" : : "r"(aligned), "r"(extra) : "memory");
    leaf();
    sink = b + c + d + e + f + on_stack;
}

FRAME static void in_realigned(void) {
    for (;;)
        realigned(100, 2, 3, 4, 5, 6, 7);
}

FRAME __attribute__((noreturn)) static void never_returns(void) {
    for (;;)
        leaf();
}

/* The return address is the first byte past this function. */
FRAME static void in_last_call(void) {
    never_returns();
}

FRAME static void coroutine(void) {
    for (;;)
        leaf();
}

FRAME static void in_coroutine(void) {
    static char memory[1 << 16];
    static ucontext_t caller, callee;
    memset(memory, 0x5a, sizeof memory);
    MUST(getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof memory};
    makecontext(&callee, coroutine, 0);
    swapcontext(&caller, &callee);
}

/* As fiber libraries do it: a fresh stack whose only return address is zero. */
FRAME static void in_fiber(void) {
    static void *memory[8192] __attribute__((aligned(16)));
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(&memory[8191]), "r"(coroutine) : "memory");
}

FRAME static void descend(int levels) {
    if (levels > 1)
        descend(levels - 1);
    else
        leaf();
}

FRAME static void in_deep(void) {
    for (;;)
        descend(1000);
}

static void branch(unsigned bits);

FRAME static void zero(unsigned bits) {
    branch(bits);
}

FRAME static void one(unsigned bits) {
    branch(bits);
}

static long times_slept(void) {
    struct rusage usage;
    MUST(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

/* Spells `bits`, up to the highest one set, as calls to zero and one. */
FRAME static void branch(unsigned bits) {
    if (bits > 1) {
        (bits & 1 ? one : zero)(bits >> 1);
        return;
    }
    /* So short a sleep may end before it begins. */
    for (long before = times_slept(); times_slept() == before;)
        usleep(1);
}

/* For each line that it reads, sleeps under each of 4,096 stacks. */
FRAME static void in_many_stacks(void) {
    for (;; say("done")) {
        await_line();
        for (unsigned bits = 4096; bits < 8192; bits++)
            branch(bits);
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} shapes[] = {
    {"signal", in_signal},
    {"alternate-stack", in_alternate_stack},
    {"vdso", in_vdso},
    {"plt", in_plt},
    {"library-call", in_library_call},
    {"libc-callback", in_libc_callback},
    {"malloc", in_malloc},
    {"kernel", in_kernel},
    {"vfork", in_vfork},
    {"realigned", in_realigned},
    {"last-call", in_last_call},
    {"coroutine", in_coroutine},
    {"fiber", in_fiber},
    {"deep", in_deep},
    {"many-stacks", in_many_stacks},
};

int main(int argc, char **argv) {
    MUST(argc == 2);
    pin_stack(32 << 10);
    say("ready");
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(shapes[i].name, argv[1]) == 0)
            shapes[i].run();
    return 2;
}
