#include "walker.h"

#include <inttypes.h>
#include <sys/uio.h>

#include "bpf/arch/x86_64/unwind_step.h"

struct walker_file {
    char *path;
    struct binary binary;
};

static VECTOR(struct walker_file *) files;

static bool copy_from_child(pid_t tid, uint64_t address, void *buffer, size_t size) {
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool read_memory(void *context, __u64 address, __u64 *word) {
    struct walker *walker = context;
    if (address % sizeof(*word) != 0)
        return copy_from_child(walker->tid, address, word, sizeof(*word));
    uint64_t page = address - address % WALKER_PAGE_SIZE;
    if (page != walker->page_address) {
        if (!copy_from_child(walker->tid, page, walker->page, WALKER_PAGE_SIZE))
            return false;
        walker->page_address = page;
    }
    *word = walker->page[(address - page) / sizeof(*word)];
    return true;
}

static struct walker_file *open_file(pid_t tid, const char *path,
                                     const struct walker_mapping *mapping) {
    VECTOR_FOREACH (file, &files) {
        if (strcmp((*file)->path, path) == 0)
            return *file;
    }
    struct walker_file *file = NEW(struct walker_file);
    file->path = xstrdup(path);
    VECTOR_PUSH(&files, file);
    if (strcmp(path, "[vdso]") == 0) {
        size_t size = mapping->end - mapping->start;
        char *bytes = xcalloc(1, size);
        copy_from_child(tid, mapping->start, bytes, size);
        binary_load(&file->binary, bytes, size);
    } else {
        binary_open(&file->binary, path);
    }
    return file;
}

static void read_mappings(struct walker *walker) {
    CLEANUP(freep) char *maps_path = xasprintf("/proc/%d/maps", walker->tid);
    CLEANUP(fclosep) FILE *maps = fopen(maps_path, "re");
    walker->mappings.count = 0;
    for (char line[8192]; maps && fgets(line, sizeof(line), maps);) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strstr(line, "[vdso]") ?: strchr(line, '/');
        char *rest = line;
        struct walker_mapping mapping = {.start = strtoull(rest, &rest, 16)};
        mapping.end = strtoull(rest + 1, &rest, 16);
        if (!path || rest[3] != 'x')
            continue;
        mapping.file_offset = strtoull(rest + 5, NULL, 16);
        mapping.file = open_file(walker->tid, path, &mapping);
        VECTOR_PUSH(&walker->mappings, mapping);
    }
}

static const struct walker_mapping *find_mapping(struct walker *walker, uint64_t address) {
    for (int attempt = 0; attempt < 2; attempt++) {
        if (attempt > 0)
            read_mappings(walker);
        VECTOR_FOREACH (mapping, &walker->mappings) {
            if (address >= mapping->start && address < mapping->end)
                return mapping;
        }
    }
    return NULL;
}

void walker_clear(struct walker *walker) {
    VECTOR_CLEAR(&walker->mappings);
}

void walker_forget_files(void) {
    VECTOR_FOREACH (file, &files) {
        binary_close(&(*file)->binary);
        free((*file)->path);
        free(*file);
    }
    VECTOR_CLEAR(&files);
}

struct walk walker_walk(struct walker *walker, const struct user_regs_struct *registers) {
    const struct user_regs_struct *r = registers;
    struct unwind_state state = {
        .ip = r->rip,
        .regs = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9,
                 r->r10, r->r11, r->r12, r->r13, r->r14, r->r15},
        .known = UINT16_MAX,
        .exact = true,
    };
    walker->page_address = 1;

    struct walk walk = {0};
    while (walk.depth < WALK_MAX_DEPTH) {
        uint64_t address = unwind_frame_address(&state);
        const struct walker_mapping *mapping = find_mapping(walker, address);
        if (!mapping)
            break;
        struct unwind_rule rule = binary_rule_at_offset(
            &mapping->file->binary, address - mapping->start + mapping->file_offset);
        enum unwind_result result = unwind_step(&state, &rule, read_memory, walker);
        if (result != UNWIND_STEPPED) {
            walk.whole = result == UNWIND_FINISHED;
            break;
        }
        walk.callers[walk.depth++] = state.ip;
    }
    return walk;
}

const struct binary *walker_locate(struct walker *walker, uint64_t address, uint64_t *elf_address) {
    const struct walker_mapping *mapping = find_mapping(walker, address);
    if (!mapping)
        return NULL;
    const struct image *image = &mapping->file->binary.image;
    uint64_t offset = address - mapping->start + mapping->file_offset;
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct image_segment *segment = &image->segments[i];
        if (offset - segment->file_offset < segment->end - segment->start) {
            *elf_address = segment->start + offset - segment->file_offset;
            return &mapping->file->binary;
        }
    }
    return NULL;
}

void walker_print(struct walker *walker, uint64_t address) {
    const struct walker_mapping *mapping = find_mapping(walker, address);
    const char *name = mapping ? basename(mapping->file->path) : "";
    walker_locate(walker, address, &address);
    fprintf(stderr, " %s+%#" PRIx64, name, address);
}
