/* Walks the stacks of a stopped child with the kernel programs' own lookup and step. */
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "binary.h"
#include "util/table.h"
#include "util/vector.h"

#define WALK_MAX_DEPTH 64
#define WALKER_PAGE_SIZE 4096

struct walk {
    uint64_t callers[WALK_MAX_DEPTH]; /* return addresses, innermost first */
    size_t depth;
    bool whole;
};

struct walker_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    struct walker_file *file;
};

/* Zero it, and set `tid` before each use. */
struct walker {
    pid_t tid;
    VECTOR(struct walker_mapping) mappings;
    uint64_t page_address;
    uint64_t page[WALKER_PAGE_SIZE / sizeof(uint64_t)];
};

void walker_clear(struct walker *walker);
/* Frees the tables, which all walkers share. */
void walker_forget_files(void);

struct walk walker_walk(struct walker *walker, const struct user_regs_struct *registers);
/* Gives the binary that holds `address` and the ELF address there, or NULL. */
const struct binary *walker_locate(struct walker *walker, uint64_t address, uint64_t *elf_address);
/* Prints "file+0xaddress". */
void walker_print(struct walker *walker, uint64_t address);
