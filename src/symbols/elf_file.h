/* One ELF file, open in libelf. */
#pragma once

#include <gelf.h>

#include "symbols/debug_link.h"
#include "util/base.h"

#define ELF_MAX_FILE_SIZE (UINT64_C(16) << 30)
#define ELF_MAX_SECTIONS 65536

struct elf_file {
    Elf *elf;
    int fd;
    void *image; /* what `elf` reads, if it is not a file */
    char build_id[BUILD_ID_SIZE];
};

/* Takes `fd`. Fails with -ENOEXEC if it is not ELF, and with -EFBIG past the limits above. */
int elf_file_open(int fd, struct elf_file **file);
/* Takes `image`, which came from malloc. */
int elf_file_open_image(void *image, size_t size, struct elf_file **file);
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file, elf_file_free)

/* Both return NULL, and leave `header` undefined, if there is no such section. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);
/* Never NULL. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);

/* The section's bytes; NULL if there are none. */
Elf_Data *elf_file_bytes(const struct elf_file *file, const char *name);

/* The size of .debug_info once it is decompressed; 0 without it. */
uint64_t elf_file_dwarf_size(const struct elf_file *file);

/* What a debug link to this file should hold. */
uint32_t elf_file_crc(const struct elf_file *file);

/* The small ELF file of symbols that .gnu_debugdata holds, or NULL. */
struct elf_file *elf_file_open_minidebug(const struct elf_file *file);

/* Leaves `text` empty if the ID is too long. */
void build_id_format(const void *id, size_t size, char text[BUILD_ID_SIZE]);
