#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/stat.h>
#include <zlib.h>

#include "util/text.h"
#include "util/vector.h"

enum {
    MINIDEBUG_MAX_SIZE = 256 << 20,
    MINIDEBUG_DECODER_MEMORY = 128 << 20,
    CHUNK_SIZE = 64 << 10,
    TYPICAL_COMPRESSION = 4,
};

void build_id_format(const void *id, size_t size, char text[BUILD_ID_SIZE]) {
    text[0] = '\0';
    for (size_t i = 0; i < size && size < BUILD_ID_SIZE / 2; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)id)[i]);
}

static int inspect(struct elf_file *file) {
    GElf_Ehdr header;
    size_t sections = 0;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &header))
        return -ENOEXEC;
    if (elf_getshdrnum(file->elf, &sections) == 0 && sections > ELF_MAX_SECTIONS)
        return -EFBIG;

    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        build_id_format(id, (size_t)size, file->build_id);
    return 0;
}

int elf_file_open(int fd, struct elf_file **result) {
    CLEANUP(elf_file_freep) struct elf_file *file = NEW(struct elf_file);
    file->fd = fd;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return negative_errno();
    if (!S_ISREG(status.st_mode))
        return -ENOEXEC;

    elf_version(EV_CURRENT);
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    int r = inspect(file);
    if (r < 0)
        return r;
    if ((uint64_t)status.st_size > ELF_MAX_FILE_SIZE)
        return -EFBIG;
    *result = TAKE(file);
    return 0;
}

int elf_file_open_image(void *image, size_t size, struct elf_file **result) {
    CLEANUP(elf_file_freep) struct elf_file *file = NEW(struct elf_file);
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = elf_memory(image, size), .fd = -1, .image = image};
    int r = inspect(file);
    if (r < 0)
        return r;
    *result = TAKE(file);
    return 0;
}

void elf_file_free(struct elf_file *file) {
    if (!file)
        return;
    elf_end(file->elf);
    closep(&file->fd);
    free(file->image);
    free(file);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header) {
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) < 0)
        return "";
    const char *name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && text_equal(elf_file_section_name(file, header), name))
            return section;
    return NULL;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

Elf_Data *elf_file_bytes(const struct elf_file *file, const char *name) {
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(elf_file_section(file, name, &header), NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

uint64_t elf_file_dwarf_size(const struct elf_file *file) {
    GElf_Shdr header;
    if (elf_file_section(file, ".zdebug_info", &header))
        return header.sh_size * TYPICAL_COMPRESSION;
    Elf_Scn *section = elf_file_section(file, ".debug_info", &header);
    if (!section || header.sh_type == SHT_NOBITS)
        return 0;
    GElf_Chdr compressed;
    return gelf_getchdr(section, &compressed) ? compressed.ch_size : header.sh_size;
}

/* Read, not mapped, so that a large file does not become resident. */
uint32_t elf_file_crc(const struct elf_file *file) {
    unsigned char chunk[CHUNK_SIZE];
    uLong crc = 0;
    ssize_t got;
    for (off_t at = 0; (got = pread(file->fd, chunk, sizeof(chunk), at)) > 0; at += got)
        crc = crc32(crc, chunk, (uInt)got);
    return (uint32_t)crc;
}

struct elf_file *elf_file_open_minidebug(const struct elf_file *file) {
    Elf_Data *packed = elf_file_bytes(file, ".gnu_debugdata");
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, MINIDEBUG_DECODER_MEMORY, 0) != LZMA_OK)
        return NULL;

    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    VECTOR(uint8_t) image = {0};
    lzma_ret status = LZMA_OK;
    while (status == LZMA_OK && image.count < MINIDEBUG_MAX_SIZE) {
        VECTOR_RESERVE(&image, CHUNK_SIZE);
        stream.next_out = image.items + image.count;
        stream.avail_out = CHUNK_SIZE;
        status = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }

    struct elf_file *inner = NULL;
    if (status == LZMA_STREAM_END)
        elf_file_open_image(TAKE(image.items), image.count, &inner);
    VECTOR_CLEAR(&image);
    return inner;
}
