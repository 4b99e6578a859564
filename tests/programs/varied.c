/* Naps again and again, each time under another deep stack. With the argument "jit", its frames are
 * generated code, and it writes a perf map that gives them very long names. */
#include "workload.h"

#include <string.h>
#include <sys/mman.h>

enum {
    DEPTH = 200,
    STUBS = 4096,
    STUB_BYTES = 16,
    NAME_BYTES = 3000,
};

typedef void (*step_fn)(int left);

static const unsigned char call_second_argument[STUB_BYTES] = {
    0x55,             /* push %rbp */
    0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
    0xff, 0xd6,       /* call *%rsi */
    0x5d,             /* pop %rbp */
    0xc3,             /* ret */
};

static unsigned char *stubs;
static volatile int returns[2];

static void descend(int left);

FRAME static void heads(int left) {
    descend(left);
    returns[0]++;
}

FRAME static void tails(int left) {
    descend(left);
    returns[1]++;
}

FRAME static void descend(int left) {
    if (left == 0)
        usleep(200);
    else if (stubs)
        ((void (*)(int, step_fn))(stubs + random() % STUBS * STUB_BYTES))(left - 1, descend);
    else
        (random() % 2 ? heads : tails)(left - 1);
    returns[0]++;
}

static void generate_code(void) {
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "we");
    stubs = mmap(NULL, (size_t)STUBS * STUB_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(map && stubs != MAP_FAILED);
    for (size_t i = 0; i < STUBS; i++) {
        void *stub = memcpy(stubs + i * STUB_BYTES, call_second_argument, STUB_BYTES);
        fprintf(map, "%lx %x stub%zu_%0*d\n", (unsigned long)stub, STUB_BYTES, i, NAME_BYTES, 0);
    }
    MUST(fclose(map) == 0);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "jit") == 0)
        generate_code();
    say("ready");
    for (;;)
        descend(DEPTH);
}
