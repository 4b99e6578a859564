#include "runtime/hotspot/perf_data.h"

#include <xxhash.h>

#include "util/alloc.h"
#include "util/text.h"

/* Version 2 of the format, which jstat shares. */
#define PERF_DATA_MAGIC 0xc0c0feca

struct prologue {
    uint32_t magic;
    uint8_t byte_order, major, minor, accessible;
    uint32_t used, overflow;
    uint64_t modified;
    uint32_t first_entry, entry_count;
};

struct entry {
    uint32_t length, name_at, vector_length;
    uint8_t type, flags, units, variability;
    uint32_t data_at;
};

struct source {
    const char *key;
    const char *prefix;
};

static const struct source spaces[] = {
    {"eden", "sun.gc.generation.0.space.0"},
    {"survivor0", "sun.gc.generation.0.space.1"},
    {"survivor1", "sun.gc.generation.0.space.2"},
    {"old", "sun.gc.generation.1.space.0"},
    {"metaspace", "sun.gc.metaspace"},
    {"compressed_class", "sun.gc.compressedclassspace"},
};

static const struct source collectors[] = {
    {"young", "sun.gc.collector.0"},
    {"full", "sun.gc.collector.1"},
    {"concurrent", "sun.gc.collector.2"},
};

/* Maps the hash of each 64-bit counter's name to its place in `data`. */
static struct table index_counters(char *data, size_t size) {
    struct table counters = {0};
    struct prologue prologue;
    memcpy(&prologue, data, sizeof(prologue));
    if (prologue.magic != PERF_DATA_MAGIC || prologue.major != 2)
        return counters;

    struct entry entry;
    for (size_t at = prologue.first_entry; at + sizeof(entry) <= size; at += entry.length) {
        memcpy(&entry, data + at, sizeof(entry));
        if (entry.length < sizeof(entry) || entry.length > size - at ||
            entry.name_at >= entry.length)
            break;
        const char *name = data + at + entry.name_at;
        if (entry.type == 'J' && entry.vector_length == 0 &&
            entry.data_at <= entry.length - sizeof(int64_t))
            table_put(&counters, XXH3_64bits(name, strnlen(name, entry.length - entry.name_at)),
                      data + at + entry.data_at);
    }
    return counters;
}

/* Returns -1 if there is no such counter. */
static json_int_t counter(const struct table *counters, const char *prefix, const char *last) {
    CLEANUP(freep) char *name = xasprintf("%s.%s", prefix, last);
    const char *place = table_get(counters, XXH3_64bits(name, strlen(name)));
    int64_t value = -1;
    if (place)
        memcpy(&value, place, sizeof(value));
    return value;
}

static json_t *describe_spaces(const struct table *counters) {
    json_t *all = json_object();
    for (const struct source *space = spaces; space < spaces + COUNT_OF(spaces); space++) {
        json_int_t capacity = counter(counters, space->prefix, "capacity");
        json_int_t used = counter(counters, space->prefix, "used");
        if (capacity >= 0 && used >= 0)
            json_object_set_new(
                all, space->key,
                json_pack("{s:I, s:I}", "capacity_bytes", capacity, "used_bytes", used));
    }
    return all;
}

static json_t *describe_collections(const struct table *counters) {
    json_t *all = json_object();
    json_int_t ticks_per_ms = counter(counters, "sun.os.hrt", "frequency") / 1000;
    for (size_t i = 0; ticks_per_ms > 0 && i < COUNT_OF(collectors); i++) {
        json_int_t count = counter(counters, collectors[i].prefix, "invocations");
        json_int_t ticks = counter(counters, collectors[i].prefix, "time");
        if (count >= 0 && ticks >= 0)
            json_object_set_new(
                all, collectors[i].key,
                json_pack("{s:I, s:I}", "count", count, "time_ms", ticks / ticks_per_ms));
    }
    return all;
}

void perf_data_describe(const struct jvm *jvm, json_t *details) {
    uint64_t start = jvm_static(jvm, "PerfMemory::_start");
    uint64_t size = jvm_static(jvm, "PerfMemory::_top") - start;
    if (size < sizeof(struct prologue) || size > PERF_DATA_MAX_BYTES)
        return;
    CLEANUP(freep) char *data = xreallocarray(NULL, size, 1);
    jvm_read(jvm, start, data, size);
    struct table counters = index_counters(data, size);
    if (counters.count > 0) {
        json_object_set_new(details, "spaces", describe_spaces(&counters));
        json_object_set_new(details, "collections", describe_collections(&counters));
    }
    table_clear(&counters, NULL);
}
