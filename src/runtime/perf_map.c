#include "runtime/perf_map.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "util/compare.h"

enum {
    READ_SIZE = 65536,
};

/* Names stay in the file: few of them are ever needed. */
struct entry {
    uint64_t start;
    uint64_t line_at;
    uint64_t size;
};

struct perf_map {
    const struct runtime_process *process;
    int fd;
    uint64_t read_to;
    bool mid_line; /* read_to is inside a line that is being skipped */
    VECTOR(struct entry) entries;
};

struct perf_map *perf_map_new(const struct runtime_process *process) {
    struct perf_map *map = NEW(struct perf_map);
    *map = (struct perf_map){.process = process, .fd = process->fd};
    return map;
}

void perf_map_free(struct perf_map *map) {
    if (!map)
        return;
    closep(&map->fd);
    VECTOR_CLEAR(&map->entries);
    free(map);
}

static bool take_hex(const char **text, uint64_t *number) {
    if (!isxdigit((unsigned char)**text))
        return false;
    char *end;
    *number = strtoull(*text, &end, 16);
    *text = end + strspn(end, " \t");
    return *text != end;
}

/* Returns the name, or NULL if the line is no entry. */
static const char *parse_line(const char *line, struct entry *entry) {
    return take_hex(&line, &entry->start) && take_hex(&line, &entry->size) && *line ? line : NULL;
}

/* Forgets the oldest entries unless there is room for one more. */
static void make_room(struct perf_map *map) {
    size_t limit = map->process->memory_share / sizeof(struct entry);
    limit = limit < PERF_MAP_MAX_ENTRIES ? limit : PERF_MAP_MAX_ENTRIES;
    if (map->entries.count < limit || map->entries.count == 0)
        return;
    size_t kept = limit / 2;
    memmove(map->entries.items, map->entries.items + map->entries.count - kept,
            kept * sizeof(struct entry));
    map->entries.count = kept;
    map->entries.capacity = kept + 1;
    map->entries.items = xreallocarray(map->entries.items, kept + 1, sizeof(struct entry));
}

static void add_line(struct perf_map *map, const char *line) {
    struct entry entry = {.line_at = map->read_to};
    if (map->mid_line || !parse_line(line, &entry))
        return;
    make_room(map);
    VECTOR_PUSH(&map->entries, entry);
}

/* Takes the whole lines in `text`. Half a line is left for later, unless it is absurdly long. */
static void add_lines(struct perf_map *map, char *text, size_t size) {
    char *line = text;
    for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
        *end = '\0';
        add_line(map, line);
        map->mid_line = false;
        map->read_to += (uint64_t)(end + 1 - line);
    }
    if (line == text && size == READ_SIZE) {
        text[size - 1] = '\0';
        add_line(map, text);
        map->mid_line = true;
        map->read_to += size;
    }
}

static void start_at(struct perf_map *map, uint64_t offset) {
    map->entries.count = 0;
    map->read_to = offset;
    map->mid_line = offset > 0;
}

/* Returns NULL if the file no longer says there what it said. */
static char *read_name(const struct perf_map *map, const struct entry *entry) {
    char line[PERF_MAP_MAX_LINE + 1];
    ssize_t got = pread(map->fd, line, PERF_MAP_MAX_LINE, (off_t)entry->line_at);
    line[got > 0 ? got : 0] = '\0';
    line[strcspn(line, "\r\n")] = '\0';
    struct entry now;
    const char *name = parse_line(line, &now);
    return name && now.start == entry->start && now.size == entry->size ? xstrdup(name) : NULL;
}

/* Some tools write the whole file anew. Its first and last entries then are no longer in place. */
static bool was_rewritten(const struct perf_map *map) {
    if (map->entries.count == 0)
        return false;
    CLEANUP(freep) char *first = read_name(map, &map->entries.items[0]);
    CLEANUP(freep) char *last = read_name(map, &map->entries.items[map->entries.count - 1]);
    return !first || !last;
}

static void read_new_lines(struct perf_map *map) {
    struct stat status;
    if (fstat(map->fd, &status) < 0)
        return;
    uint64_t size = (uint64_t)status.st_size;
    if (size < map->read_to || was_rewritten(map))
        start_at(map, 0);
    /* What is skipped may have replaced any entry from before it. */
    if (size - map->read_to > PERF_MAP_MAX_READ)
        start_at(map, size - PERF_MAP_MAX_READ);

    CLEANUP(freep) char *text = xreallocarray(NULL, READ_SIZE, 1);
    for (uint64_t before = UINT64_MAX; map->read_to != before && map->read_to < size;) {
        before = map->read_to;
        ssize_t got = pread(map->fd, text, READ_SIZE, (off_t)map->read_to);
        if (got > 0)
            add_lines(map, text, (size_t)got);
    }
}

/* Names those of the frames that have no name yet, which all lie in the entry. */
static void name_within(const struct perf_map *map, const struct entry *entry,
                        struct runtime_frame *frames, size_t count, struct runtime_names *names) {
    struct runtime_frame named = {0};
    for (size_t i = 0; i < count; i++) {
        if (frames[i].names_at)
            continue;
        if (!named.names_at) {
            CLEANUP(freep) char *name = read_name(map, entry);
            if (name)
                runtime_names_give(names, &named, (const char *[]){name}, 1);
            if (!named.names_at)
                return;
        }
        frames[i].names_at = named.names_at;
    }
}

void perf_map_name(struct perf_map *map, struct runtime_frame *frames, size_t count,
                   struct runtime_names *names) {
    /* Entries that overlap wildly could otherwise cost entries times frames. */
    size_t visits_left = 64 * count + PERF_MAP_MAX_ENTRIES;
    make_room(map);
    read_new_lines(map);
    for (size_t e = map->entries.count; e-- > 0 && !names->is_full;) {
        const struct entry *entry = &map->entries.items[e];
        size_t first = COUNT_LEADING(count, at, frames[at].address < entry->start);
        size_t end = first;
        while (end < count && frames[end].address - entry->start < entry->size)
            end++;
        if (end - first > visits_left)
            return;
        visits_left -= end - first;
        name_within(map, entry, frames + first, end - first, names);
    }
}

static char *file_path(pid_t inner_pid) {
    return xasprintf("/tmp/perf-%d.map", inner_pid);
}

static void *start(const struct runtime_process *process) {
    return perf_map_new(process);
}

static void free_state(void *state) {
    perf_map_free(state);
}

static void name(void *state, struct runtime_frame *frames, size_t count,
                 struct runtime_names *names) {
    perf_map_name(state, frames, count, names);
}

const struct runtime perf_map_runtime = {
    .title = "generated code",
    .file_path = file_path,
    .start = start,
    .free = free_state,
    .name = name,
};
