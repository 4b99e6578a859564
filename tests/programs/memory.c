/* Usage: memory. Reads the names of steps, one a line, and prints "done NAME" after each. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define MB ((size_t)1 << 20)
#define PAGE 4096
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static char *map(void *place, size_t size, int protection, int flags) {
    char *start = mmap(place, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    MUST(start != MAP_FAILED);
    return start;
}

/* 200 MB in all, in blocks of 1 to 7 KB. */
enum {
    LEAK_ROUNDS = 200 * MB / PAGE
};

FRAME static void leak_block(unsigned round) {
    size_t size = (size_t)(round % 7 + 1) * 1024;
    KEEP(memset(malloc(size), 1, size));
}

/* Ten times as much. */
FRAME static void churn_blocks(void) {
    for (size_t size = 640; size <= 40960 / 2; size *= 2) {
        void *block = malloc(size + (size == 640 ? 640 : 0));
        KEEP(block);
        free(block);
    }
}

FRAME static void leak(void) {
    for (unsigned round = 0; round < LEAK_ROUNDS; round++)
        leak_block(round);
}

FRAME static void leak_and_churn(void) {
    for (unsigned round = 0; round < LEAK_ROUNDS; round++) {
        leak_block(round);
        churn_blocks();
    }
}

/* 400 GB, so fast that the library thins its samples. */
FRAME static void buffers(void) {
    for (size_t i = 0; i < 400000; i++) {
        void *block = malloc(MB);
        KEEP(block);
        free(block);
    }
}

/* Blocks of 32 MB, which are sure to be sampled, from each function of the family. */
static void *blocks[10];
static size_t block_count;

#define TAKE_BLOCK(name, call)                                                                     \
    FRAME static void by_##name(void) {                                                            \
        void *block = NULL;                                                                        \
        MUST(call);                                                                                \
        blocks[block_count++] = block;                                                             \
    }

TAKE_BLOCK(malloc, (block = malloc(32 * MB)))
TAKE_BLOCK(calloc, (block = calloc(32, MB)))
TAKE_BLOCK(realloc, (block = realloc(blocks[--block_count], 32 * MB)))
TAKE_BLOCK(reallocarray, (block = reallocarray(NULL, 32, MB)))
TAKE_BLOCK(memalign, (block = memalign(64, 32 * MB)))
TAKE_BLOCK(aligned_alloc, (block = aligned_alloc(64, 32 * MB)))
TAKE_BLOCK(posix_memalign, posix_memalign(&block, 64, 32 * MB) == 0)
TAKE_BLOCK(valloc, (block = valloc(32 * MB)))
TAKE_BLOCK(replaced, (block = malloc(24 * MB)))

FRAME static void family(void) {
    by_malloc();
    by_calloc();
    by_replaced();
    by_realloc();
    by_reallocarray();
    by_memalign();
    by_aligned_alloc();
    by_posix_memalign();
    by_valloc();
}

FRAME static void release(void) {
    while (block_count > 0)
        free(blocks[--block_count]);
}

/* Threads free each other's blocks, while children are forked that each leave 32 MB behind. */
static void *shared_blocks[256];

FRAME static void *swap_blocks(void *unused) {
    for (size_t i = 0; i < 20000; i++)
        free(__atomic_exchange_n(&shared_blocks[i % 256], malloc(16384), __ATOMIC_SEQ_CST));
    return unused;
}

FRAME static void threads_and_forks(void) {
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++)
        threads[i] = start_thread(swap_blocks, NULL);
    for (int i = 0, status; i < 4; i++) {
        if (fork() == 0) {
            by_malloc();
            _exit(0);
        }
        MUST(wait(&status) > 0 && status == 0);
    }
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < 256; i++)
        free(shared_blocks[i]);
}

/* Growth */

FRAME static void touch_often(char *page) {
    *page = 1;
}

FRAME static void touch_seldom(char *page) {
    *page = 2;
}

/* 64 MB, in a rhythm that would fool sampling at a fixed stride. */
FRAME static void rhythm(void) {
    char *start = map(NULL, 64 * MB, PROT_READ | PROT_WRITE, 0);
    madvise(start, 64 * MB, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < 64 * MB / PAGE; page++)
        (page % 4 == 0 ? touch_seldom : touch_often)(start + page * PAGE);
    munmap(start, 64 * MB);
}

FRAME static void populate(void) {
    munmap(map(NULL, 64 * MB, PROT_READ | PROT_WRITE, MAP_POPULATE), 64 * MB);
}

FRAME static void huge_pages(void) {
    char *start = map(NULL, 64 * MB, PROT_READ | PROT_WRITE, 0);
    madvise(start, 64 * MB, MADV_HUGEPAGE);
    memset(start, 1, 64 * MB);
    munmap(start, 64 * MB);
}

/* Large mappings */

FRAME static void *map_100(void) {
    return map(NULL, 100 * MB, PROT_READ | PROT_WRITE, 0);
}

FRAME static void remap_by_110(void *start) {
    MUST(mremap(start, 100 * MB, 210 * MB, MREMAP_MAYMOVE) != MAP_FAILED);
}

FRAME static void break_by_120(void) {
    MUST(sbrk((intptr_t)(120 * MB)) != (void *)-1);
    sbrk(-(intptr_t)(120 * MB));
}

FRAME static void commit_130(void *reserved) {
    map(reserved, 130 * MB, PROT_READ | PROT_WRITE, MAP_FIXED);
}

/* All of these are too small, only reserved, or refused. */
FRAME static void *nothing_large(void) {
    map(NULL, 63 * MB, PROT_READ | PROT_WRITE, 0);
    MUST(mmap(NULL, (size_t)1 << 60, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    void *reserved = mremap(map(NULL, 500 * MB, PROT_NONE, 0), 500 * MB, 900 * MB, MREMAP_MAYMOVE);
    MUST(reserved != MAP_FAILED);
    return reserved;
}

FRAME static void large(void) {
    commit_130(nothing_large());
    remap_by_110(map_100());
    break_by_120();
}

FRAME static void flood(void) {
    for (int i = 0; i < 500; i++)
        munmap(map_100(), 100 * MB);
}

/* One thread, and not the first, gets a seccomp filter. It allows everything. */
static pthread_barrier_t confined;

FRAME static void *stay_confined(void *unused) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
    pthread_barrier_wait(&confined);
    pause();
    return unused;
}

FRAME static void confine(void) {
    pthread_barrier_init(&confined, NULL, 2);
    start_thread(stay_confined, NULL);
    pthread_barrier_wait(&confined);
}

int main(void) {
#define STEP(name)                                                                                 \
    { #name "\n", name }
    static const struct {
        const char *line;
        void (*run)(void);
    } steps[] = {STEP(leak),   STEP(leak_and_churn), STEP(buffers),
                 STEP(family), STEP(release),        STEP(threads_and_forks),
                 STEP(rhythm), STEP(populate),       STEP(huge_pages),
                 STEP(large),  STEP(flood),          STEP(confine)};
    pin_stack(0);
    say("ready");
    for (char line[32]; fgets(line, sizeof(line), stdin) && strcmp(line, "exit\n") != 0;) {
        for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
            if (strcmp(line, steps[i].line) == 0)
                steps[i].run();
        printf("done %s", line);
        fflush(stdout);
    }
    return 0;
}
