#include "locks/shared_place.h"

#include "process/procfs.h"
#include "util/base.h"
#include "util/failpoint.h"

typedef bool (*mapping_test)(const struct procfs_mapping *mapping, const void *data);

/* The mapping's path is not kept. */
static bool find_mapping(pid_t tid, mapping_test test, const void *data,
                         struct procfs_mapping *mapping) {
    CLEANUP(closep) int thread_fd = failpoint("lock-maps") ?: procfs_open(tid);
    CLEANUP(fclosep) FILE *maps = thread_fd < 0 ? NULL : procfs_open_stream(thread_fd, "maps");
    CLEANUP(freep) char *line = NULL;
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;)
        if (procfs_parse_mapping(line, mapping) && test(mapping, data))
            return true;
    return false;
}

static bool has_address(const struct procfs_mapping *mapping, const void *data) {
    const uint64_t *address = data;
    return mapping->start <= *address && *address < mapping->end;
}

static bool has_place(const struct procfs_mapping *mapping, const void *data) {
    const struct shared_place *place = data;
    return mapping->shared && mapping->device == place->device && mapping->inode == place->inode &&
           place->offset - mapping->offset < mapping->end - mapping->start;
}

bool shared_place_find(pid_t tid, uint64_t address, struct shared_place *place) {
    struct procfs_mapping mapping;
    if (!find_mapping(tid, has_address, &address, &mapping))
        return false;
    *place = (struct shared_place){.is_shared = mapping.shared,
                                   .device = mapping.device,
                                   .inode = mapping.inode,
                                   .offset = mapping.offset + (address - mapping.start)};
    return true;
}

bool shared_place_is_mapped(const struct shared_place *place, pid_t tid) {
    return find_mapping(tid, has_place, place, &(struct procfs_mapping){0});
}
