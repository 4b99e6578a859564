#include "naming/moved_text.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "process/procfs.h"
#include "util/base.h"

enum {
    MAX_PROGRAM_HEADERS = 64,
    MAX_AUXILIARY_ENTRIES = 64,
    SAMPLE_SIZE = 4096,
    MAX_SAMPLES = 32,
    /* Breakpoints and probes change a few. */
    BYTES_PER_DIFFERENCE = 100,
};

struct area {
    int memory_fd;
    uint64_t start;
    uint64_t end;
};

struct original {
    int fd;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_PROGRAM_HEADERS];
};

static bool read_exactly(int fd, void *to, size_t size, uint64_t offset) {
    return pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

static bool read_headers(struct original *file) {
    Elf64_Ehdr *header = &file->header;
    return read_exactly(file->fd, header, sizeof(*header), 0) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_phnum <= MAX_PROGRAM_HEADERS &&
           read_exactly(file->fd, file->segments, header->e_phnum * sizeof(Elf64_Phdr),
                        header->e_phoff);
}

/* Compares pieces that are spread over the text. Zeros that both have prove nothing. */
static bool has_same_bytes(const struct area *area, int fd, const struct moved_text *text) {
    uint64_t stride =
        text->size / MAX_SAMPLES > SAMPLE_SIZE ? text->size / MAX_SAMPLES : SAMPLE_SIZE;
    size_t same = 0;
    size_t different = 0;
    for (uint64_t at = 0; at < text->size; at += stride) {
        uint8_t copy[SAMPLE_SIZE];
        uint8_t original[SAMPLE_SIZE];
        size_t size = text->size - at < SAMPLE_SIZE ? text->size - at : SAMPLE_SIZE;
        if (!read_exactly(area->memory_fd, copy, size, text->start + at) ||
            !read_exactly(fd, original, size, text->file_offset + at))
            return false;
        for (size_t i = 0; i < size; i++) {
            same += copy[i] == original[i] && copy[i] != 0;
            different += copy[i] != original[i];
        }
    }
    return same > different * BYTES_PER_DIFFERENCE;
}

/* `bias` is what loading has added to the file's addresses. */
static bool is_copy_at(const struct area *area, const struct original *file, uint64_t bias,
                       struct moved_text *text) {
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        uint64_t loaded = bias + segment->p_vaddr;
        uint64_t start = loaded > area->start ? loaded : area->start;
        uint64_t end =
            loaded + segment->p_filesz < area->end ? loaded + segment->p_filesz : area->end;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end)
            continue;
        struct moved_text found = {
            .start = start, .size = end - start, .file_offset = segment->p_offset + start - loaded};
        if (has_same_bytes(area, file->fd, &found)) {
            *text = found;
            return true;
        }
    }
    return false;
}

static uint64_t entry_point_of(int process_fd) {
    Elf64_auxv_t entries[MAX_AUXILIARY_ENTRIES] = {0};
    CLEANUP(closep) int fd = openat(process_fd, "auxv", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, entries, sizeof(entries)) < 0)
        return 0;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (entries[i].a_type == AT_ENTRY)
            return entries[i].a_un.a_val;
    return 0;
}

static bool is_of_program(int process_fd, const struct area *area, struct moved_text *text,
                          char link[PROCESS_LINK_SIZE]) {
    snprintf(link, PROCESS_LINK_SIZE, "exe");
    CLEANUP(closep) int fd = procfs_open_regular(process_fd, link);
    struct original file = {.fd = fd};
    return fd >= 0 && read_headers(&file) &&
           is_copy_at(area, &file, entry_point_of(process_fd) - file.header.e_entry, text);
}

/* Its path is left out. */
static bool find_mapping_at(int process_fd, uint64_t start, struct procfs_mapping *mapping) {
    CLEANUP(fclosep) FILE *maps = procfs_open_stream(process_fd, "maps");
    CLEANUP(freep) char *line = NULL;
    size_t capacity = 0;
    while (maps && getline(&line, &capacity, maps) > 0)
        if (procfs_parse_mapping(line, mapping) && mapping->start >= start) {
            mapping->path = NULL;
            return mapping->start == start;
        }
    return false;
}

/* What follows a library's text is part of one of its segments, or lies in line with one. */
static bool is_of_library(int process_fd, const struct area *area, struct moved_text *text,
                          char link[PROCESS_LINK_SIZE]) {
    struct procfs_mapping next;
    if (!find_mapping_at(process_fd, area->end, &next))
        return false;
    snprintf(link, PROCESS_LINK_SIZE, "map_files/%" PRIx64 "-%" PRIx64, next.start, next.end);
    CLEANUP(closep) int fd = procfs_open_regular(process_fd, link);
    struct original file = {.fd = fd};
    if (fd < 0 || !read_headers(&file))
        return false;
    for (size_t i = 0; i < file.header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file.segments[i];
        uint64_t bias = next.start - next.offset + segment->p_offset - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && is_copy_at(area, &file, bias, text))
            return true;
    }
    return false;
}

bool moved_text_find(int process_fd, uint64_t start, uint64_t end, struct moved_text *text,
                     char link[PROCESS_LINK_SIZE]) {
    CLEANUP(closep) int memory_fd = openat(process_fd, "mem", O_RDONLY | O_CLOEXEC);
    struct area area = {.memory_fd = memory_fd, .start = start, .end = end};
    return memory_fd >= 0 && (is_of_program(process_fd, &area, text, link) ||
                              is_of_library(process_fd, &area, text, link));
}
