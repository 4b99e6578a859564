/* A map that is read in two pieces, cut anywhere, names frames as it does when read whole. */
#include <assert.h>
#include <sys/mman.h>

#include "runtime/perf_map.h"
#include "util/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint64_t addresses[] = {0, 1, 0x1000, 0x1010, 0x101f, 0x2000, 0x3000, 1ULL << 47};

enum {
    FRAMES = COUNT_OF(addresses)
};

static void name_in_pieces(const uint8_t *data, size_t cut, size_t size,
                           struct runtime_frame frames[FRAMES], struct runtime_names *names) {
    int fd = memfd_create("map", 0);
    struct runtime_process process = {.fd = fd, .memory_share = SIZE_MAX};
    struct perf_map *map = perf_map_new(&process);
    if (file_write_all(fd, data, cut) < 0)
        abort();
    perf_map_name(map, frames, 0, names);
    if (file_write_all(fd, data + cut, size - cut) < 0)
        abort();
    for (size_t i = 0; i < FRAMES; i++)
        frames[i] = (struct runtime_frame){.address = addresses[i]};
    perf_map_name(map, frames, FRAMES, names);
    perf_map_free(map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct runtime_frame whole[FRAMES];
    struct runtime_frame pieces[FRAMES];
    CLEANUP(runtime_names_clear) struct runtime_names names = {0}; /* equal names share a place */
    name_in_pieces(data, 0, size, whole, &names);
    name_in_pieces(data, size ? data[0] % size : 0, size, pieces, &names);
    for (size_t i = 0; i < FRAMES; i++)
        assert(whole[i].names_at == pieces[i].names_at);
    assert(runtime_names_check(names.text.items, names.text.count) == names.text.count);
    return 0;
}
