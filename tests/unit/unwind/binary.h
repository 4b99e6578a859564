/* An ELF file and its compiled table. A failure fails the running test. */
#pragma once

#include "unwind/compile.h"
#include "unwind/image.h"

struct binary {
    char *bytes;
    Elf *elf;
    struct image image;
    struct unwind_table table;
};

/* Takes over `bytes`. */
void binary_load(struct binary *binary, char *bytes, size_t size);
/* Returns the file's bytes, for the caller to free. */
char *binary_read(const char *path, size_t *size);
void binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);

struct unwind_rule binary_rule_at_offset(const struct binary *binary, uint64_t file_offset);
struct unwind_rule binary_rule_at(const struct binary *binary, uint64_t address);
