/* A map that is read in two pieces, cut anywhere, names frames as it does when read whole. */
#include <assert.h>
#include <sys/mman.h>

#include "runtime/perf_map.h"
#include "util/file.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint64_t addresses[] = {0, 1, 0x1000, 0x1010, 0x101f, 0x2000, 0x3000, 1ULL << 47};

enum {
    FRAMES = COUNT_OF(addresses)
};

static void name_in_pieces(const uint8_t *data, size_t cut, size_t size,
                           struct runtime_frame frames[FRAMES]) {
    int fd = memfd_create("map", 0);
    struct perf_map *map = perf_map_new(fd);
    if (file_write_all(fd, data, cut) < 0)
        abort();
    perf_map_name(map, NULL, 0);
    if (file_write_all(fd, data + cut, size - cut) < 0)
        abort();
    for (size_t i = 0; i < FRAMES; i++)
        frames[i] = (struct runtime_frame){.address = addresses[i]};
    perf_map_name(map, frames, FRAMES);
    perf_map_free(map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct runtime_frame whole[FRAMES];
    struct runtime_frame pieces[FRAMES];
    name_in_pieces(data, 0, size, whole);
    name_in_pieces(data, size ? data[0] % size : 0, size, pieces);
    for (size_t i = 0; i < FRAMES; i++) {
        assert(whole[i].function
                   ? pieces[i].function && text_equal(whole[i].function, pieces[i].function)
                   : !pieces[i].function);
        free(whole[i].function);
        free(pieces[i].function);
    }
    return 0;
}
