/* Written by hand: as jansson values, half a million nodes would take 100 MB. */
#include <stddef.h>

#include "render/caption.h"
#include "render/escape.h"
#include "render/figure.h"
#include "render/palette.h"

static const char *const theme_names[THEME_COUNT] = {"light", "dark"};

static const char *comma(size_t index) {
    return index > 0 ? "," : "";
}

static void write_text(FILE *stream, const char *key, const char *text) {
    fprintf(stream, "\"%s\":", key);
    escape_json(stream, text);
}

static void write_choice(FILE *stream, const char *key, const char *text) {
    if (!text)
        return;
    CLEANUP(freep) char *printable = caption_printable(text, NULL);
    fputc(',', stream);
    write_text(stream, key, printable);
}

static void write_view(FILE *stream, const struct flame_view *view) {
    fprintf(stream, ",\"view\":{\"icicle\":%s", view->icicle ? "true" : "false");
    write_choice(stream, "zoom", view->zoom);
    write_choice(stream, "search", view->search);
    write_choice(stream, "side", view->side);
    fputc('}', stream);
}

static void write_families(FILE *stream, bool waiting) {
    for (int style = 0; style < STYLE_COUNT; style++) {
        fprintf(stream, "%s{\"label\":\"%s\"", comma(style), palette_label(style, waiting));
        for (int theme = 0; theme < THEME_COUNT; theme++) {
            fprintf(stream, ",\"%s\":[", theme_names[theme]);
            for (unsigned shade = 0; shade < SHADE_COUNT; shade++)
                fprintf(stream, "%s\"%s\"", comma(shade),
                        palette_color(style, waiting, shade, theme).text);
            fputc(']', stream);
        }
        fputc('}', stream);
    }
}

static void write_palette(FILE *stream) {
    fputs(",\n\"palette\":{\"running\":[", stream);
    write_families(stream, false);
    fputs("],\"waiting\":[", stream);
    write_families(stream, true);
    fputs("],\"change\":{\"label\":\"" CHANGE_LABELS "\"", stream);
    for (int theme = 0; theme < THEME_COUNT; theme++) {
        fprintf(stream, ",\"%s\":[", theme_names[theme]);
        for (int step = 0; step < CHANGE_STEP_COUNT; step++)
            fprintf(stream, "%s\"%s\"", comma(step),
                    palette_change(2.0 * step / (CHANGE_STEP_COUNT - 1) - 1, theme).text);
        fputc(']', stream);
    }
    fputs("}}", stream);
}

/* Lists the names that nodes have, after the root's. Returns each name's place in that list. */
static uint32_t *write_names(FILE *stream, const struct flame_tree *tree) {
    uint32_t *places = xcalloc(tree->joint.names.count, sizeof(*places));
    for (size_t i = 1; i < tree->nodes.count; i++)
        places[tree->nodes.items[i].name] = 1;
    places[tree->joint.small_name] = 1; /* the viewer may need it even if no node does */
    VECTOR(const char *) used = {0};
    for (size_t i = 0; i < tree->joint.names.count; i++) {
        if (!places[i])
            continue;
        VECTOR_PUSH(&used, tree->joint.names.items[i]);
        places[i] = (uint32_t)used.count;
    }

    fprintf(stream, ",\n\"names\":[\"%s\"", flame_node_name(tree, tree->nodes.items));
    VECTOR_FOREACH (name, &used) {
        fputc(',', stream);
        escape_json(stream, *name);
    }
    fprintf(stream, "],\n\"styles\":[%d", STYLE_MARKER);
    for (size_t i = 0; i < tree->joint.names.count; i++)
        if (places[i])
            fprintf(stream, ",%d", tree->joint.styles.items[i]);
    fputs("],\n\"shades\":[0", stream);
    VECTOR_FOREACH (name, &used)
        fprintf(stream, ",%u", frame_shade(*name));
    fprintf(stream, "],\"small\":%u", places[tree->joint.small_name]);
    VECTOR_CLEAR(&used);
    return places;
}

static void write_own_weights(FILE *stream, const struct flame_tree *tree, const char *key,
                              size_t offset) {
    fprintf(stream, ",\n\"%s\":[", key);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const double *weight = (const void *)((const char *)&tree->nodes.items[i].own + offset);
        if (*weight == 0)
            fputs(i > 0 ? ",0" : "0", stream);
        else
            fprintf(stream, "%s%.15g", comma(i), *weight);
    }
    fputc(']', stream);
}

static void write_nodes(FILE *stream, const struct figure *figure, const uint32_t *name_places) {
    const struct flame_tree *tree = &figure->tree;
    fputs(",\n\"nodes\":{\"depth\":[0", stream);
    for (size_t i = 1; i < tree->nodes.count; i++)
        fprintf(stream, ",%u", tree->nodes.items[i].depth);
    fputs("],\n\"name\":[0", stream);
    for (size_t i = 1; i < tree->nodes.count; i++)
        fprintf(stream, ",%u", name_places[tree->nodes.items[i].name]);
    fputc(']', stream);

    write_own_weights(stream, tree, "value", offsetof(struct flame_weights, sides.value));
    if (figure->differential)
        write_own_weights(stream, tree, "base", offsetof(struct flame_weights, sides.base));
    else if (tree->nodes.items[0].total.waiting > 0)
        write_own_weights(stream, tree, "waiting", offsetof(struct flame_weights, waiting));
    fputc('}', stream);
}

void figure_write_json(FILE *stream, const struct figure *figure) {
    fputc('{', stream);
    write_text(stream, "title", figure->title);
    fputc(',', stream);
    write_text(stream, "subtitle", figure->subtitle);
    fprintf(stream, ",\"reversed\":%s,\"unit\":{", figure->reversed ? "true" : "false");
    write_text(stream, "name", figure->count_name);
    fprintf(stream, ",\"microseconds\":%.15g}", figure->unit.usec_per_weight);
    write_view(stream, &figure->view);
    write_palette(stream);
    CLEANUP(freep) uint32_t *name_places = write_names(stream, &figure->tree);
    write_nodes(stream, figure, name_places);
    fputc('}', stream);
}
