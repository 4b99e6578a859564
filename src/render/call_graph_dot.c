#include <math.h>

#include "render/call_graph.h"
#include "render/caption.h"
#include "render/escape.h"
#include "render/palette.h"
#include "util/text.h"

enum {
    /* In characters. Graphviz refuses strings of 16 KB. */
    LINE_LENGTH = 36,
    LINES_PER_NAME = 4,
    HEADING_LENGTH = 400,
};

struct dot {
    FILE *stream;
    const struct call_graph *graph;
    struct unit unit;
    bool differential;
};

/* The figure that sizes are drawn from. */
static double magnitude(struct weights weights) {
    return fabs(weights.value - weights.base);
}

static struct caption caption(const struct dot *dot, struct weights weights) {
    if (dot->differential)
        return caption_change(dot->unit, NULL, weights);
    return caption_weight(dot->unit, NULL, weights.value, dot->graph->total.value);
}

/* Breaks a long name into lines, after a scope or a package where there is one. */
static void write_name(FILE *stream, const char *name) {
    for (int line = 1; name[0]; line++) {
        size_t length = utf8_prefix_length(name, LINE_LENGTH);
        size_t scope = length;
        while (name[length] && scope > 0 &&
               (!strchr(":./, ", name[scope - 1]) || name[scope] == ':'))
            scope--;
        length = scope > LINE_LENGTH / 4 ? scope : length;
        escape_dot(stream, name, length);
        name += length;
        if (line == LINES_PER_NAME && name[0]) {
            fputs("\u2026\\n", stream);
            return;
        }
        fputs("\\n", stream);
    }
}

static struct color node_color(const struct dot *dot, const struct call_node *node, bool waiting) {
    if (dot->differential)
        return palette_change(weights_change(node->cumulative), THEME_LIGHT);
    return palette_color(node->style, waiting, SHADE_COUNT - 1, THEME_LIGHT);
}

/* A box grows with the function's own weight. One with little of that is paler too. */
static void write_nodes(const struct dot *dot, bool waiting) {
    double heaviest = 0;
    VECTOR_FOREACH (node, &dot->graph->nodes)
        heaviest = fmax(heaviest, magnitude(node->flat));

    VECTOR_FOREACH (node, &dot->graph->nodes) {
        double size = heaviest > 0 ? sqrt(magnitude(node->flat) / heaviest) : 0;
        struct color color = node_color(dot, node, waiting);
        fprintf(dot->stream, "  n%td [label=\"", node - dot->graph->nodes.items);
        write_name(dot->stream, node->name);
        if (node->flat.value > 0 || node->flat.base > 0)
            fprintf(dot->stream, "self %s\\n", caption(dot, node->flat).text);
        fprintf(dot->stream, "total %s\" fontsize=%.0f color=\"%s\" fillcolor=\"%s%02x\"];\n",
                caption(dot, node->cumulative).text, 10 + 16 * size, color.text, color.text,
                (unsigned)(dot->differential ? 255 : 70 + 185 * size));
    }
}

static void write_edges(const struct dot *dot) {
    double heaviest = 0;
    VECTOR_FOREACH (edge, &dot->graph->edges)
        heaviest = fmax(heaviest, magnitude(edge->weights));

    VECTOR_FOREACH (edge, &dot->graph->edges) {
        double size = heaviest > 0 ? magnitude(edge->weights) / heaviest : 0;
        double difference = edge->weights.value - edge->weights.base;
        struct color color = {"#7b8594"};
        if (dot->differential && size > 0.01)
            color = palette_change(copysign(1, difference), THEME_LIGHT);
        fprintf(dot->stream,
                "  n%u -> n%u [label=\"  %s%s\" penwidth=%.1f weight=%.0f color=\"%s\"%s];\n",
                edge->caller, edge->callee, dot->differential && difference > 0 ? "+" : "",
                unit_format(dot->unit, difference).text, 0.7 + 6 * size, 1 + 99 * size, color.text,
                edge->indirect ? " style=dashed" : "");
    }
}

static void write_heading_line(FILE *stream, const char *text) {
    escape_dot(stream, text, utf8_prefix_length(text, HEADING_LENGTH));
    fputs(text[0] ? "\\l" : "", stream);
}

static void write_heading(const struct dot *dot, const struct selection *selection,
                          const char *title) {
    CLEANUP(freep) char *heading = caption_printable(title, selection->title);
    CLEANUP(freep) char *subtitle = caption_selection(selection);
    write_heading_line(dot->stream, heading);
    write_heading_line(dot->stream, subtitle);
    fprintf(dot->stream, "Total %s", unit_format(dot->unit, dot->graph->total.value).text);
    if (dot->differential)
        fprintf(dot->stream, " (%s)", caption(dot, dot->graph->total).text);
    fprintf(dot->stream, ". Showing %zu of %zu functions; dashed calls pass through others.\\l ",
            dot->graph->nodes.count, dot->graph->function_count);
}

void call_graph_write_dot(FILE *stream, const struct call_graph *graph,
                          const struct selection *selection, const char *title) {
    struct dot dot = {stream, graph, selection->unit, selection->base != NULL};
    fputs("digraph calls {\n  graph [label=\"", stream);
    write_heading(&dot, selection, title);
    fputs("\" labelloc=t labeljust=l fontname=Helvetica fontsize=16 ranksep=0.25 pad=0.2];\n"
          "  node [shape=box style=\"filled,rounded\" fontname=Helvetica];\n"
          "  edge [fontname=Helvetica fontsize=10 fontcolor=\"#454c57\" arrowsize=0.7];\n",
          stream);
    write_nodes(&dot, selection_is_of_waits(selection));
    write_edges(&dot);
    fputs("}\n", stream);
}
