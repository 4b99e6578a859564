/* Calls through generated stubs that keep no frame pointer, as CPython does with -X perf, and names
 * them in a perf map. With an argument it spins in generated code that cannot be unwound. */
#include "workload.h"

#include <string.h>
#include <sys/mman.h>

#define CODE(...) (const unsigned char[]){__VA_ARGS__}, sizeof((const unsigned char[]){__VA_ARGS__})
#define PAGE 4096

typedef void (*stub_fn)(void *callee);

static FILE *map;
static unsigned char *free_end;
static stub_fn plain, saving, counting;

/* From the end of a page down, so that the first has nothing mapped after it. */
static stub_fn generate(const char *name, const unsigned char *code, size_t size) {
    free_end -= size;
    memcpy(free_end, code, size);
    fprintf(map, "%lx %zx %s\n", (unsigned long)free_end, size, name);
    fflush(map);
    return (stub_fn)free_end;
}

FRAME static void third(void) {
    counting(NULL);
}

FRAME static void second(void) {
    saving(third);
}

/* Its frame is found by rbp, which the stubs must give back. Following rbp would skip to here. */
FRAME static void first(size_t size) {
    void *room = __builtin_alloca(size);
    __asm__ volatile("" : : "r"(room) : "memory");
    for (;;)
        plain(second);
}

int main(int argc, char **argv) {
    (void)argv;
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    MUST((map = fopen(path, "we")));
    unsigned char *area = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(area != MAP_FAILED && munmap(area + PAGE, PAGE) == 0);
    free_end = area + PAGE;

    plain = generate("plain", CODE(0xf3, 0x0f, 0x1e, 0xfa, /* endbr64 */
                                   0x48, 0x83, 0xec, 0x08, /* sub $8, %rsp */
                                   0xff, 0xd7,             /* call *%rdi */
                                   0x48, 0x83, 0xc4, 0x08, /* add $8, %rsp */
                                   0xc3));
    saving = generate("saving", CODE(0x55, 0x53, 0x41, 0x54, /* push %rbp, %rbx, %r12 */
                                     0x48, 0x89, 0xfd,       /* mov %rdi, %rbp */
                                     0xff, 0xd5,             /* call *%rbp */
                                     0x41, 0x5c, 0x5b, 0x5d, /* pop %r12, %rbx, %rbp */
                                     0xc3));
    counting = generate("counting", CODE(0xb8, 4, 0, 0, 0, /* mov $4, %eax */
                                         0xff, 0xc8,       /* 1: dec %eax */
                                         0x75, 0xfc,       /* jnz 1b */
                                         0xc3));
    stub_fn lawless = generate("lawless", CODE(0x31, 0xed,   /* xor %ebp, %ebp */
                                               0xeb, 0xfe)); /* 1: jmp 1b */
    say("ready");
    if (argc > 1)
        lawless(NULL);
    first((size_t)argc * 16);
}
