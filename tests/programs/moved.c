/* Replaces text with a copy, as loaders for huge pages do, and spins in it. Built with -DLIBRARY it
 * is the library.
 *
 * Usage: moved program|LIBRARY anonymous|memfd|huge|impostor|neighbour all|middle [later] */
#include "workload.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096UL
#ifndef ALIGNMENT
#define ALIGNMENT PAGE
#endif
#define ON_ITS_OWN_PAGE __attribute__((aligned(ALIGNMENT)))

FRAME ON_ITS_OWN_PAGE static void inner(void) {
    BURN(1000000);
}

FRAME ON_ITS_OWN_PAGE void outer(void) {
    inner();
}

#ifndef LIBRARY
struct text {
    char *inside;
    char *start;
    char *end;
};

static char *page_of(unsigned long address) {
    return (char *)(address & ~(PAGE - 1));
}

static int find_text(struct dl_phdr_info *object, size_t size, void *data) {
    struct text *text = data;
    (void)size;
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        unsigned long start = object->dlpi_addr + at->p_vaddr;
        if (at->p_type == PT_LOAD && (unsigned long)text->inside - start < at->p_memsz)
            *text = (struct text){text->inside, page_of(start),
                                  page_of(start + at->p_memsz + PAGE - 1)};
    }
    return 0;
}

static void replace(char *start, size_t size, const char *how) {
    bool is_huge = strcmp(how, "huge") == 0;
    int fd = strcmp(how, "anonymous") ? memfd_create("text", is_huge ? MFD_HUGETLB : 0) : -1;
    MUST(fd < 0 || ftruncate(fd, (off_t)size) == 0);
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    MUST(copy != MAP_FAILED);
    memcpy(copy, start, size);
    MUST(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    MUST((fd < 0
              ? mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start)
              : mmap(start, size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd, 0)) == start);
}

/* Makes `size` bytes of a JIT's own, which spin at `entry`. */
static void generate(char *start, size_t size, char *entry) {
    /* push %rbp; mov %rsp, %rbp; 1: jmp 1b */
    static const unsigned char spin[] = {0x55, 0x48, 0x89, 0xe5, 0xeb, 0xfe};
    MUST(mmap(start, size, PROT_READ | PROT_WRITE | PROT_EXEC,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start);
    memcpy(entry, spin, sizeof(spin));
}

/* Maps the library as data, just above a page of generated code. */
static char *generate_below(const char *library) {
    FILE *file = fopen(library, "re");
    char *area = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(file && area != MAP_FAILED);
    MUST(mmap(area + PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fileno(file), 0) !=
         MAP_FAILED);
    fclose(file);
    generate(area, PAGE, area);
    return area;
}

FRAME static void run(const char *entry) {
    for (;;)
        ((void (*)(void))entry)();
}

int main(int argc, char **argv) {
    MUST(argc >= 4);
    struct text text = {.inside = (char *)outer};
    if (strcmp(argv[1], "program") != 0)
        MUST((text.inside = dlsym(dlopen(argv[1], RTLD_NOW), "outer")));
    dl_iterate_phdr(find_text, &text);
    if (strcmp(argv[3], "middle") == 0) {
        text.start = text.inside - ALIGNMENT; /* inner(), but not its caller */
        text.end = text.inside;
    }
    if (argc > 4) {
        say("ready");
        await_line();
    }

    if (strcmp(argv[2], "impostor") == 0)
        generate(text.start, (size_t)(text.end - text.start), text.inside);
    else if (strcmp(argv[2], "neighbour") == 0)
        text.inside = generate_below(argv[1]);
    else
        replace(text.start, (size_t)(text.end - text.start), argv[2]);
    say("ready");
    run(text.inside);
}
#endif
