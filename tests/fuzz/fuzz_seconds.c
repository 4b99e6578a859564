#include <sys/mman.h>

#include "formats/seconds_read.h"
#include "util/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Rows that are accepted stay inside the window, and add up to the total. */
static void read_rows(struct seconds_reader *reader, enum profile_kind kind) {
    const struct seconds_head *head = seconds_reader_head(reader);
    const struct seconds_row *row;
    uint64_t total = 0;
    int r = seconds_reader_seek(reader, kind, NULL);
    while (r >= 0 && (r = seconds_reader_next(reader, &row, NULL)) > 0)
        VECTOR_FOREACH (run, &row->runs) {
            if (run->each == 0 || run->count == 0 || run->first + run->count > head->span.count)
                abort();
            total += run->each * run->count;
        }
    if (r == 0 && total != head->kinds[kind].total)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd = memfd_create("input", 0);
    if (file_write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        abort();
    CLEANUP(seconds_reader_freep) struct seconds_reader *reader = NULL;
    if (seconds_reader_new(fd, &reader, NULL) < 0)
        return 0;
    for (int kind = PROFILE_KIND_COUNT; kind-- > 0;)
        if (seconds_reader_head(reader)->kinds[kind].totals)
            read_rows(reader, kind);
    return 0;
}
