#include "kernel/unwind_tables.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "util/memory_budget.h"
#include "util/vector.h"

#define LINE_SIZE sizeof(struct table_line)

struct extent {
    uint32_t chunk;
    uint32_t first_line;
    uint32_t lines;
};

struct tables {
    int chunks_fd;
    _Atomic size_t lines_used;

    pthread_mutex_t adding; /* guards the next two */
    VECTOR(int) chunk_fds;
    size_t lines_allocated;

    pthread_mutex_t lock; /* guards the next, and is never held for long */
    VECTOR(struct extent) free_extents;
};

static void add_room(struct tables *tables, int chunk_fd, size_t lines) {
    uint32_t chunk = (uint32_t)tables->chunk_fds.count;
    VECTOR_PUSH(&tables->chunk_fds, chunk_fd);
    tables->lines_allocated += lines;
    pthread_mutex_lock(&tables->lock);
    VECTOR_PUSH(&tables->free_extents, (struct extent){chunk, 0, (uint32_t)lines});
    pthread_mutex_unlock(&tables->lock);
}

struct tables *tables_new(int first_chunk_fd, int chunks_fd) {
    struct tables *tables = NEW(struct tables);
    tables->chunks_fd = chunks_fd;
    pthread_mutex_init(&tables->adding, NULL);
    pthread_mutex_init(&tables->lock, NULL);
    add_room(tables, first_chunk_fd, TABLE_FIRST_CHUNK_LINES);
    return tables;
}

void tables_free(struct tables *tables) {
    if (!tables)
        return;
    for (size_t i = 1; i < tables->chunk_fds.count; i++)
        close(tables->chunk_fds.items[i]);
    VECTOR_CLEAR(&tables->chunk_fds);
    VECTOR_CLEAR(&tables->free_extents);
    free(tables);
}

static uint32_t lines_for(const struct unwind_layout *layout) {
    return layout->word_count / TABLE_LINE_WORDS + 1;
}

/* Chunks are never removed. */
static int add_chunk(struct tables *tables, size_t needed) {
    size_t lines = TABLE_FIRST_CHUNK_LINES + tables->lines_allocated / 4;
    size_t limit = memory_share_count(MEMORY_TABLES, LINE_SIZE, UINT32_MAX / LINE_SIZE);
    size_t room = limit > tables->lines_allocated ? limit - tables->lines_allocated : 0;
    lines = lines < needed ? needed : lines;
    lines = lines > room ? room : lines;
    if (lines < needed || tables->chunk_fds.count == TABLE_CHUNKS)
        return -ENOSPC;

    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    CLEANUP(closep)
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "table_chunk", sizeof(__u32), LINE_SIZE,
                            (__u32)lines, &options);
    uint32_t chunk = (uint32_t)tables->chunk_fds.count;
    int r = fd < 0 ? fd : bpf_map_update_elem(tables->chunks_fd, &chunk, &fd, BPF_ANY);
    if (r >= 0)
        add_room(tables, take_fd(&fd), lines);
    return r;
}

static bool take_best_fit(struct tables *tables, uint32_t lines, struct table_place *place) {
    struct extent *best = NULL;
    pthread_mutex_lock(&tables->lock);
    VECTOR_FOREACH (extent, &tables->free_extents)
        if (extent->lines >= lines && (!best || extent->lines < best->lines))
            best = extent;
    if (best) {
        place->chunk = best->chunk;
        place->first_line = best->first_line;
        best->first_line += lines;
        best->lines -= lines;
        tables->lines_used += lines;
    }
    pthread_mutex_unlock(&tables->lock);
    return best != NULL;
}

/* Mapped only for the copy, so that the pages do not count twice as the daemon's. */
static int copy_in(int chunk_fd, uint32_t first_line, const uint32_t *words, size_t size) {
    size_t start = first_line * LINE_SIZE;
    size_t lead = start % (size_t)getpagesize();
    char *memory = mmap(NULL, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED, chunk_fd,
                        (off_t)(start - lead));
    if (memory == MAP_FAILED)
        return negative_errno();
    memcpy(memory + lead, words, size);
    munmap(memory, lead + size);
    return 0;
}

int tables_add(struct tables *tables, const uint32_t *words, const struct unwind_layout *layout,
               struct table_place *place) {
    uint32_t lines = lines_for(layout);
    int r = 0;
    place->layout = *layout;
    pthread_mutex_lock(&tables->adding);
    while (r >= 0 && !take_best_fit(tables, lines, place))
        r = add_chunk(tables, lines);
    int chunk_fd = r < 0 ? r : tables->chunk_fds.items[place->chunk];
    pthread_mutex_unlock(&tables->adding);
    if (r < 0)
        return r;

    r = copy_in(chunk_fd, place->first_line, words, layout->word_count * sizeof(*words));
    if (r < 0)
        tables_remove(tables, place);
    return r;
}

void tables_remove(struct tables *tables, const struct table_place *place) {
    struct extent freed = {place->chunk, place->first_line, lines_for(&place->layout)};
    tables->lines_used -= freed.lines;
    pthread_mutex_lock(&tables->lock);
    for (size_t i = tables->free_extents.count; i-- > 0;) {
        struct extent other = tables->free_extents.items[i];
        bool precedes = other.first_line + other.lines == freed.first_line;
        bool follows = freed.first_line + freed.lines == other.first_line;
        if (other.chunk != freed.chunk || !(precedes || follows))
            continue;
        freed.first_line = precedes ? other.first_line : freed.first_line;
        freed.lines += other.lines;
        VECTOR_SWAP_REMOVE(&tables->free_extents, i);
    }
    VECTOR_PUSH(&tables->free_extents, freed);
    pthread_mutex_unlock(&tables->lock);
}

size_t tables_bytes_used(const struct tables *tables) {
    return tables->lines_used * LINE_SIZE;
}
