#include "kernel/ram.h"

#include <stdint.h>

#include "util/compare.h"
#include "util/text.h"
#include "util/vector.h"

/* Below this, a PC has its video memory and firmware. */
#define LOWEST_RAM (1ULL << 20)
/* Device memory joins the direct map in pieces of at least this size. */
#define LEAST_DEVICE_SIZE (2ULL << 20)

typedef VECTOR(struct ram_range) range_list;

static void add_range(range_list *ranges, uint64_t start, uint64_t end) {
    start = start > LOWEST_RAM ? start : LOWEST_RAM;
    if (start < end)
        VECTOR_PUSH(ranges, (struct ram_range){.start = start, .size = end - start});
}

/* The holes in a zone are not in the direct map, so a read there just fails. A device zone is in
 * it, and gives its size but not its place. */
static bool read_zones(FILE *zoneinfo, range_list *ranges) {
    bool has_devices = false;
    bool is_device = false;
    uint64_t page_size = (uint64_t)getpagesize();
    uint64_t size = 0;
    for (char line[256]; zoneinfo && fgets(line, sizeof(line), zoneinfo);) {
        const char *text = text_skip_spaces(line);
        const char *number;
        if (text_after(text, "Node ")) {
            is_device = strstr(text, "Device") != NULL;
        } else if ((number = text_after(text, "spanned"))) {
            size = strtoull(number, NULL, 10) * page_size;
            has_devices |= is_device && size > 0;
        } else if ((number = text_after(text, "start_pfn:"))) {
            uint64_t start = strtoull(number, NULL, 10) * page_size;
            add_range(ranges, start, start + size);
        }
    }
    return has_devices;
}

/* Without CAP_SYS_ADMIN every address here reads as 0. */
static void read_resources(FILE *iomem, range_list *ranges) {
    for (char line[256]; iomem && fgets(line, sizeof(line), iomem);) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (*rest == '-' && strstr(rest, " : System RAM"))
            add_range(ranges, start, strtoull(rest + 1, NULL, 16) + 1);
    }
}

static int compare_starts(const void *a, const void *b) {
    return COMPARE(((const struct ram_range *)a)->start, ((const struct ram_range *)b)->start);
}

static int compare_sizes(const void *a, const void *b) {
    return COMPARE(((const struct ram_range *)b)->size, ((const struct ram_range *)a)->size);
}

static void join_neighbours(range_list *ranges) {
    qsort(ranges->items, ranges->count, sizeof(*ranges->items), compare_starts);
    struct ram_range *last = ranges->items;
    VECTOR_FOREACH (range, ranges) {
        uint64_t end = range->start + range->size;
        if (range->start >= last->start + last->size + LEAST_DEVICE_SIZE)
            *++last = *range;
        else if (end > last->start + last->size)
            last->size = end - last->start;
    }
    ranges->count = (size_t)(last - ranges->items) + 1;
}

bool ram_find(FILE *zoneinfo, FILE *iomem, struct ram_range ram[RAM_RANGES]) {
    range_list ranges = {0};
    bool has_devices = read_zones(zoneinfo, &ranges);
    if (has_devices) {
        ranges.count = 0;
        read_resources(iomem, &ranges);
    }
    if (ranges.count > 0) {
        join_neighbours(&ranges);
        qsort(ranges.items, ranges.count, sizeof(*ranges.items), compare_sizes);
    }
    for (size_t i = 0; i < RAM_RANGES; i++)
        ram[i] = i < ranges.count ? ranges.items[i] : (struct ram_range){0};
    VECTOR_CLEAR(&ranges);
    return has_devices;
}
