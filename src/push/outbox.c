#include "push/outbox.h"

#include <string.h>

static int compare_stems(const void *a, const void *b) {
    return window_stem_compare(*(const struct window_stem *)a, *(const struct window_stem *)b);
}

void outbox_refill(struct outbox *outbox, const struct directory *folder,
                   const struct sent_files *sent) {
    if (folder->stems.count == 0)
        return;
    const struct window_stem *stems = folder->stems.items;
    CLEANUP(freep) bool *is_set_aside = xcalloc(folder->stems.count, sizeof(bool));
    VECTOR_FOREACH (window, &outbox->set_aside) {
        const struct window_stem *found =
            bsearch(&window->stem, stems, folder->stems.count, sizeof(*stems), compare_stems);
        if (found)
            is_set_aside[found - stems] = true;
    }
    for (size_t i = folder->stems.count; i-- > 0;) {
        struct window_file metadata = {.stem = stems[i], .metadata = true};
        if (!is_set_aside[i] && !sent_files_has(sent, metadata))
            VECTOR_PUSH(&outbox->fresh, (struct pending_window){.stem = stems[i]});
    }
}

struct pending_window *outbox_next(const struct outbox *outbox) {
    if (outbox->fresh.count > 0)
        return &outbox->fresh.items[outbox->fresh.count - 1];
    if (outbox->set_aside.count > 0)
        return &outbox->set_aside.items[outbox->set_aside.count - 1];
    return NULL;
}

void outbox_end_turn(struct outbox *outbox) {
    struct pending_window window = *outbox_next(outbox);
    if (outbox->fresh.count > 0)
        outbox->fresh.count--;
    else
        outbox->set_aside.count--;
    if (!window.refused_kinds)
        return;
    VECTOR_RESERVE(&outbox->set_aside, 1);
    struct pending_window *line = outbox->set_aside.items;
    memmove(line + 1, line, outbox->set_aside.count++ * sizeof(*line));
    line[0] = (struct pending_window){.stem = window.stem};
}

void outbox_clear(struct outbox *outbox) {
    VECTOR_CLEAR(&outbox->fresh);
    VECTOR_CLEAR(&outbox->set_aside);
}
