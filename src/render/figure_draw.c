/* The flame graph as plain SVG, which needs neither scripts nor style sheets. */
#include "profile/frame.h"
#include "render/caption.h"
#include "render/escape.h"
#include "render/figure.h"
#include "render/palette.h"
#include "util/text.h"

enum {
    MARGIN = 12,
    PLOT_WIDTH = FIGURE_WIDTH - 2 * MARGIN,
    HEADER_HEIGHT = 58,
    FOOTER_HEIGHT = 32,
    ROW_HEIGHT = 17,
    LABEL_PADDING = 3,
    SHORTEST_LABEL = 3,
};

static const double narrowest_box = 0.2;
/* The font is monospaced so that what fits can be known here. */
static const double character_width = 6.63;

struct drawing {
    FILE *stream;
    const struct figure *figure;
    bool used[2][STYLE_COUNT]; /* by whether waiting */
};

static double node_pixels(const struct figure *figure, const struct flame_node *node) {
    return flame_width(node->total) / flame_width(figure->tree.nodes.items[0].total) * PLOT_WIDTH;
}

static unsigned row_count(const struct figure *figure) {
    unsigned rows = 1;
    VECTOR_FOREACH (node, &figure->tree.nodes)
        if (node->depth >= rows && node_pixels(figure, node) >= narrowest_box)
            rows = node->depth + 1;
    return rows;
}

unsigned figure_height(const struct figure *figure) {
    return HEADER_HEIGHT + row_count(figure) * ROW_HEIGHT + FOOTER_HEIGHT;
}

static void draw_box(FILE *stream, double x, unsigned y, double width, struct color color) {
    fprintf(stream, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"%s\"/>", x, y,
            width, ROW_HEIGHT - 1, color.text);
}

static void draw_label(FILE *stream, double x, unsigned y, double width, const char *name) {
    if (width < 2 * LABEL_PADDING + SHORTEST_LABEL * character_width)
        return;
    size_t room = (size_t)((width - 2 * LABEL_PADDING) / character_width);
    size_t length = strlen(name);
    enum frame_style style = frame_style(name);
    bool has_suffix = style == STYLE_KERNEL || style == STYLE_JIT || style == STYLE_INLINED;
    if (has_suffix && length > strlen(FRAME_SUFFIX_KERNEL))
        length -= strlen(FRAME_SUFFIX_KERNEL);
    bool fits = utf8_prefix_length(name, room) >= length;

    fprintf(stream, "<text x=\"%.2f\" y=\"%u\">", x + LABEL_PADDING, y + 12);
    escape_markup(stream, name, fits ? length : utf8_prefix_length(name, room - 1));
    fputs(fits ? "</text>" : "\u2026</text>", stream);
}

static void draw_tooltip(FILE *stream, const struct figure *figure, const struct flame_node *node) {
    const char *name = flame_node_name(&figure->tree, node);
    struct weights weights = node->total.sides;
    struct caption weight = caption_weight(figure->unit, figure->count_name, weights.value,
                                           figure->tree.joint.total.value);
    CLEANUP(freep) char *text = NULL;
    if (figure->differential)
        text = xasprintf("%s (%s; %s)", name, weight.text,
                         caption_change(figure->unit, figure->count_name, weights).text);
    else
        text = xasprintf("%s (%s)", name, weight.text);
    text_make_printable(text); /* a long count name may have been cut inside a character */
    fputs("<title>", stream);
    escape_markup(stream, text, strlen(text));
    fputs("</title>", stream);
}

/* The box of a frame that both ran and waited is divided in that proportion. */
static void draw_fill(struct drawing *drawing, const struct flame_node *node, double x, unsigned y,
                      double width) {
    if (drawing->figure->differential) {
        struct color color = palette_change(weights_change(node->total.sides), THEME_LIGHT);
        draw_box(drawing->stream, x, y, width, color);
        return;
    }
    const char *name = flame_node_name(&drawing->figure->tree, node);
    enum frame_style style =
        node->depth > 0 ? drawing->figure->tree.joint.styles.items[node->name] : STYLE_MARKER;
    double waiting = width * (node->total.waiting / node->total.sides.value);
    const double parts[] = {width - waiting, waiting};
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        if (parts[part] <= 0)
            continue;
        drawing->used[part][style] = true;
        draw_box(drawing->stream, x + (part ? parts[0] : 0), y, parts[part],
                 palette_color(style, part, frame_shade(name), THEME_LIGHT));
    }
}

static void draw_nodes(struct drawing *drawing, unsigned rows) {
    const struct figure *figure = drawing->figure;
    CLEANUP(freep) double *next_x = xcalloc(rows + 1, sizeof(double));
    next_x[0] = MARGIN;
    VECTOR_FOREACH (node, &figure->tree.nodes) {
        if (node->depth >= rows)
            continue;
        double width = node_pixels(figure, node);
        double x = next_x[node->depth + 1] = next_x[node->depth];
        next_x[node->depth] += width;
        if (width < narrowest_box)
            continue;

        unsigned y = HEADER_HEIGHT + (rows - 1 - node->depth) * ROW_HEIGHT;
        fputs("<g>", drawing->stream);
        draw_tooltip(drawing->stream, figure, node);
        draw_fill(drawing, node, x, y, width > 3 ? width - 0.7 : width);
        draw_label(drawing->stream, x, y, width, flame_node_name(&figure->tree, node));
        fputs("</g>\n", drawing->stream);
    }
}

/* Returns where the next entry goes. */
static double draw_legend_entry(FILE *stream, double x, unsigned y, struct color color,
                                const char *label) {
    draw_box(stream, x, y, ROW_HEIGHT - 1, color);
    fprintf(stream, "<text x=\"%.2f\" y=\"%u\">%s</text>\n", x + ROW_HEIGHT + 4, y + 12, label);
    return x + 2.5 * ROW_HEIGHT + (double)strlen(label) * character_width;
}

static void draw_legend(const struct drawing *drawing, unsigned y) {
    double x = MARGIN;
    if (drawing->figure->differential) {
        char labels[] = CHANGE_LABELS;
        char *rest = labels;
        for (int half = -2; rest; half++)
            x = draw_legend_entry(drawing->stream, x, y, palette_change(half / 2.0, THEME_LIGHT),
                                  strsep(&rest, ","));
    }
    for (int waiting = 0; waiting < 2; waiting++)
        for (int style = 0; style < STYLE_COUNT; style++)
            if (drawing->used[waiting][style] && palette_label(style, waiting)[0])
                x = draw_legend_entry(drawing->stream, x, y,
                                      palette_color(style, waiting, SHADE_COUNT / 2, THEME_LIGHT),
                                      palette_label(style, waiting));
}

static void draw_heading(FILE *stream, unsigned y, const char *attributes, const char *text) {
    fprintf(stream, "<text x=\"%d\" y=\"%u\" font-family=\"Helvetica,Arial,sans-serif\" %s>",
            MARGIN, y, attributes);
    escape_markup(stream, text, strlen(text));
    fputs("</text>\n", stream);
}

void figure_draw(FILE *stream, const struct figure *figure) {
    fputs("<g id=\"drawing\" font-family=\"Menlo,Liberation Mono,DejaVu Sans Mono,monospace\" "
          "font-size=\"11\" fill=\"#16181c\">\n"
          "<rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n",
          stream);
    draw_heading(stream, 26, "font-size=\"18\" font-weight=\"bold\"", figure->title);
    draw_heading(stream, 45, "font-size=\"13\" fill=\"#5d6673\"", figure->subtitle);

    struct drawing drawing = {.stream = stream, .figure = figure};
    unsigned rows = row_count(figure);
    draw_nodes(&drawing, rows);
    draw_legend(&drawing, HEADER_HEIGHT + rows * ROW_HEIGHT + 8);
    fputs("</g>\n", stream);
}
