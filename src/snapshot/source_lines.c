#include "snapshot/source_lines.h"

#include "naming/mapped_files.h"
#include "profile/frame.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/timer.h"

#define PATIENCE (3 * USEC_PER_SEC)

struct source_lines {
    struct source_lines_tools tools;
    const source_place_list *places; /* NULL once the owner has let go */
    struct timer timer;
    size_t references; /* the owner's, and one for each job */
};

struct opening {
    struct source_lines *lines;
    struct file_search search;
};

struct lookup {
    struct source_lines *lines;
    uint32_t binary;
};

static void release(struct source_lines *lines) {
    if (--lines->references == 0)
        free(lines);
    else if (lines->references == 1 && lines->places)
        timer_set_in(&lines->timer, 0);
}

static void set_line(struct snapshot_frame *frame, const char *line) {
    free(frame->line);
    frame->line = xstrdup(line);
    text_make_printable(frame->line);
}

/* Where inlined frames are not shown, a function still gets its own line, that of the call. */
static void set_lines(const struct source_place *place, const char *found) {
    struct snapshot_frame *frames = place->stack->frames.items;
    size_t level = place->innermost;
    while (level > 0 && text_ends_with(frames[level].name, FRAME_SUFFIX_INLINED))
        level--;
    CLEANUP(freep) char *copy = xstrdup(found);
    for (char *rest = copy; rest && level <= place->innermost; level++) {
        const char *line = strsep(&rest, "\n");
        if (*line)
            set_line(&frames[level], line);
    }
}

static void on_found(void *data, const char *const *found, size_t count) {
    CLEANUP(freep) struct lookup *lookup = data;
    size_t next = 0;
    if (lookup->lines->places)
        VECTOR_FOREACH (place, lookup->lines->places)
            if (FRAME_BINARY_ID(place->word) == lookup->binary && next < count && found[next++])
                set_lines(place, found[next - 1]);
    release(lookup->lines);
}

static void look_up(struct source_lines *lines, struct mapped_file *file) {
    VECTOR(uint64_t) offsets = {0};
    VECTOR_FOREACH (place, lines->places)
        if (FRAME_BINARY_ID(place->word) == file->id)
            VECTOR_PUSH(&offsets, FRAME_OFFSET(place->word));
    struct index_request request = {take_fd(&file->fd), take_fd(&file->root_fd), file->path,
                                    file->owner};
    lines->references++;
    indexer_find_lines(lines->tools.indexer, &request, offsets.items, offsets.count, on_found,
                       xmemdup(&(struct lookup){lines, file->id}, sizeof(struct lookup)));
    VECTOR_CLEAR(&offsets);
}

static void run_opening(void *data) {
    file_search_run(&((struct opening *)data)->search);
}

static void on_opened(void *data, bool abandoned) {
    CLEANUP(freep) struct opening *opening = data;
    if (!abandoned && opening->lines->places)
        VECTOR_FOREACH (file, &opening->search.files)
            look_up(opening->lines, file);
    file_search_dispose(&opening->search, abandoned ? NULL : opening->lines->tools.pool);
    release(opening->lines);
}

/* Each binary is opened through the first process that has a frame in it. */
static struct table plan_openings(struct source_lines *lines) {
    struct table openings = {0};
    struct table planned = {0};
    VECTOR_FOREACH (place, lines->places) {
        uint32_t binary = FRAME_BINARY_ID(place->word);
        if (binary == BINARY_ID_VDSO || table_put(&planned, binary, lines))
            continue;
        struct opening *opening = table_get(&openings, (uint64_t)place->pid);
        if (!opening) {
            opening = NEW(struct opening);
            *opening = (struct opening){lines, {lines->tools.identify_fd, place->pid, .all = true}};
            table_put(&openings, (uint64_t)place->pid, opening);
        }
        table_put(&opening->search.only, binary, lines);
    }
    table_clear(&planned, NULL);
    return openings;
}

struct source_lines *source_lines_new(const struct source_lines_tools *tools,
                                      const source_place_list *places, void (*done)(void *data),
                                      void *data) {
    struct source_lines *lines = NEW(struct source_lines);
    *lines = (struct source_lines){*tools, places, .references = 1};
    timer_init(&lines->timer, tools->loop, done, data);

    struct table openings = plan_openings(lines);
    lines->references += openings.count;
    timer_set_in(&lines->timer, openings.count > 0 ? PATIENCE : 0);
    struct opening *opening;
    TABLE_FOREACH (opening, &openings)
        pool_submit(tools->pool, run_opening, on_opened, opening);
    table_clear(&openings, NULL);
    return lines;
}

void source_lines_free(struct source_lines *lines) {
    if (!lines)
        return;
    timer_clear(&lines->timer);
    lines->places = NULL;
    release(lines);
}
