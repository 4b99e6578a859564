#include "runtime/perf_map.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "process/procfs.h"
#include "util/compare.h"

enum {
    READ_SIZE = 65536,
    ASSURED_ENTRIES = 4096,
};

/* Names stay in the file: few of them are ever needed. */
struct entry {
    uint64_t start;
    uint64_t line_at;
    uint64_t size;
};

struct perf_map {
    int fd;
    uint64_t read_to;
    bool mid_line; /* read_to is inside a line that is being skipped */
    VECTOR(struct entry) entries;
};

/* Of all maps together, which are read on several threads. */
static _Atomic size_t entries_held;

struct perf_map *perf_map_new(int fd) {
    struct perf_map *map = NEW(struct perf_map);
    map->fd = fd;
    return map;
}

void perf_map_free(struct perf_map *map) {
    if (!map)
        return;
    closep(&map->fd);
    entries_held -= map->entries.capacity;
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

static void add_entry(struct perf_map *map, const struct entry *entry) {
    size_t capacity = map->entries.capacity;
    bool may_grow =
        capacity < PERF_MAP_MAX_ENTRIES &&
        (capacity < ASSURED_ENTRIES || entries_held + capacity <= PERF_MAPS_MAX_ENTRIES);
    if (map->entries.count == capacity && !may_grow) {
        map->entries.count /= 2;
        memcpy(map->entries.items, map->entries.items + map->entries.count,
               map->entries.count * sizeof(*entry));
    }
    VECTOR_PUSH(&map->entries, *entry);
    entries_held += map->entries.capacity - capacity;
}

static void add_line(struct perf_map *map, const char *line) {
    struct entry entry = {.line_at = map->read_to};
    if (!map->mid_line && parse_line(line, &entry))
        add_entry(map, &entry);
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

void perf_map_name(struct perf_map *map, struct runtime_frame *frames, size_t count) {
    /* Entries that overlap wildly could otherwise cost entries times frames. */
    size_t visits_left = 64 * count + PERF_MAP_MAX_ENTRIES;
    read_new_lines(map);
    for (size_t e = map->entries.count; e-- > 0;) {
        const struct entry *entry = &map->entries.items[e];
        for (size_t i = COUNT_LEADING(count, at, frames[at].address < entry->start);
             i < count && frames[i].address - entry->start < entry->size; i++) {
            if (visits_left-- == 0)
                return;
            if (!frames[i].function && frames[i].runtime == RUNTIME_PERF_MAP)
                frames[i].function = read_name(map, entry);
        }
    }
}

static int open_map(const struct runtime_process *process) {
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", process->facts.inner_pid);
    CLEANUP(closep) int root_fd = openat(process->thread_fd, "root", O_PATH | O_CLOEXEC);
    struct stat status;
    CLEANUP(closep)
    int fd = root_fd < 0 ? -1 : procfs_open_in_root(root_fd, path, process->facts.user, &status);
    /* An older file is left over from another process that had this PID. */
    if (fd < 0 || !process_may_have_written(&process->facts, status.st_mtime))
        return -ENOENT;
    return take_fd(&fd);
}

static void *detect(const struct runtime_process *process) {
    int fd = open_map(process);
    return fd < 0 ? NULL : perf_map_new(fd);
}

static void follow_replacement(struct perf_map *map, const struct runtime_process *process) {
    struct stat status;
    int fd = fstat(map->fd, &status) == 0 && status.st_nlink == 0 ? open_map(process) : -1;
    if (fd < 0)
        return;
    closep(&map->fd);
    map->fd = fd;
    start_at(map, 0);
}

static void name(void *state, const struct runtime_process *process, struct runtime_frame *frames,
                 size_t count) {
    follow_replacement(state, process);
    perf_map_name(state, frames, count);
}

static void free_state(void *state) {
    perf_map_free(state);
}

const struct runtime perf_map_runtime = {detect, name, free_state};
