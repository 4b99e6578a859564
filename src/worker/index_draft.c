#include "worker/index_draft.h"

#include <sys/uio.h>

#include "binary/index_format.h"
#include "util/file.h"

#define BYTES_OF(vector)                                                                           \
    { (vector).items, (vector).count * sizeof(*(vector).items) }

int index_draft_add_unwind_table(struct index_draft *draft) {
    const struct object *object = draft->object;
    int r = unwind_table_compile(object->binary->elf, object->debug ? object->debug->elf : NULL,
                                 &draft->unwind);
    functions_read(object, &draft->unwind, NULL, &draft->functions);
    return r;
}

void index_draft_add_names(struct index_draft *draft) {
    VECTOR_CLEAR(&draft->functions);
    functions_read(draft->object, &draft->unwind, &draft->names, &draft->functions);
    probe_sites_read(draft->object, &draft->probe_sites);
}

int index_draft_add_inlines(struct index_draft *draft) {
    if (!object_open_dwarf(draft->object, false))
        return object_dwarf_size(draft->object) ? -EBADMSG : 0;
    return inlines_read(draft->object, INDEX_MAX_SIZE, &draft->names, &draft->inlines);
}

static size_t padding_after(size_t size) {
    return -size % INDEX_ALIGNMENT;
}

int index_draft_write(const struct index_draft *draft, int fd, size_t *size) {
    const struct iovec parts[INDEX_PART_COUNT] = {
        [INDEX_SEGMENTS] = BYTES_OF(draft->object->segments),
        [INDEX_UNWIND_WORDS] = {draft->unwind.words,
                                draft->unwind.layout.word_count * sizeof(uint32_t)},
        [INDEX_FUNCTIONS] = BYTES_OF(draft->functions),
        [INDEX_INLINE_STEPS] = BYTES_OF(draft->inlines.steps),
        [INDEX_INLINE_CHAINS] = BYTES_OF(draft->inlines.chains),
        [INDEX_NAMES] = BYTES_OF(draft->names.strings.bytes),
        [INDEX_PROBE_SITES] = BYTES_OF(draft->probe_sites),
    };
    struct index_header header = {.magic = INDEX_MAGIC,
                                  .code_base = draft->object->code_base,
                                  .layout = draft->unwind.layout};
    memcpy(header.build_id, draft->object->binary->build_id, BUILD_ID_SIZE);
    size_t end = sizeof(header);
    for (size_t i = 0; i < INDEX_PART_COUNT; i++) {
        header.parts[i] = (struct index_extent){(uint32_t)end, (uint32_t)parts[i].iov_len};
        end += parts[i].iov_len + padding_after(parts[i].iov_len);
    }
    if (end > INDEX_MAX_SIZE)
        return -EFBIG;

    static const char zeros[INDEX_ALIGNMENT];
    int r = file_write_all(fd, &header, sizeof(header));
    for (size_t i = 0; r == 0 && i < INDEX_PART_COUNT; i++) {
        r = file_write_all(fd, parts[i].iov_base, parts[i].iov_len);
        if (r == 0)
            r = file_write_all(fd, zeros, padding_after(parts[i].iov_len));
    }
    if (r == 0)
        *size = end;
    return r;
}

void index_draft_clear(struct index_draft *draft) {
    unwind_table_clear(&draft->unwind);
    names_clear(&draft->names);
    VECTOR_CLEAR(&draft->functions);
    inlines_clear(&draft->inlines);
    VECTOR_CLEAR(&draft->probe_sites);
}
