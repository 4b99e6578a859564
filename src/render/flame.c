#include "render/flame.h"

#include "render/caption.h"
#include "render/escape.h"
#include "render/figure.h"
#include "util/text.h"

enum {
    /* Beyond these, the narrowest frames merge. An SVG file also draws its frames one by one. */
    VIEWER_NODE_LIMIT = 400000,
    SVG_NODE_LIMIT = 100000,
};

static const unsigned char script[] = {
#include "src/render/standalone.js.inc"
};

static const unsigned char style[] = {
#include "src/render/standalone.css.inc"
};

void figure_init(struct figure *figure, const struct selection *selection,
                 const struct flame_options *options, size_t node_limit) {
    *figure = (struct figure){
        .view = options->view,
        .reversed = options->reverse,
        .differential = selection->base != NULL,
        .title = caption_printable(options->title, selection->title),
        .subtitle = caption_selection(selection),
        /* A name of the user's makes the weights plain counts again. */
        .unit = options->count_name ? (struct unit){.kind = UNIT_EVENTS} : selection->unit,
        .count_name = caption_printable(options->count_name, unit_name(selection->unit.kind)),
    };
    if (text_equal(figure->count_name, unit_name(UNIT_BYTES)))
        figure->unit.kind = UNIT_BYTES;
    flame_tree_init(&figure->tree, selection, options->reverse, node_limit);
}

void figure_clear(struct figure *figure) {
    flame_tree_clear(&figure->tree);
    free(TAKE(figure->title));
    free(TAKE(figure->subtitle));
    free(TAKE(figure->count_name));
}

static void write_title(FILE *stream, const struct figure *figure) {
    fputs("<title>", stream);
    escape_markup(stream, figure->title, strlen(figure->title));
    fputs("</title>\n", stream);
}

/* The marks of a CDATA section are comments to HTML, so one form serves both kinds of file. */
static void write_viewer(FILE *stream, const struct figure *figure) {
    fprintf(stream, "<style>/*<![CDATA[*/\n%s/*]]>*/</style>\n", style);
    fputs("<script id=\"flame-data\" type=\"application/json\">", stream);
    figure_write_json(stream, figure);
    fprintf(stream, "</script>\n<script>/*<![CDATA[*/\n%s/*]]>*/</script>\n", script);
}

void flame_write_svg(FILE *stream, const struct selection *selection,
                     const struct flame_options *options) {
    CLEANUP(figure_clear) struct figure figure;
    figure_init(&figure, selection, options, SVG_NODE_LIMIT);
    unsigned height = figure_height(&figure);
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\">\n",
            FIGURE_WIDTH, height, FIGURE_WIDTH, height);
    write_title(stream, &figure);
    figure_draw(stream, &figure);
    write_viewer(stream, &figure);
    fputs("</svg>\n", stream);
}

void flame_write_html(FILE *stream, const struct selection *selection,
                      const struct flame_options *options) {
    CLEANUP(figure_clear) struct figure figure;
    figure_init(&figure, selection, options, VIEWER_NODE_LIMIT);
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n",
          stream);
    write_title(stream, &figure);
    fputs("</head>\n<body>\n<noscript>This page needs JavaScript. For a drawing that does not, "
          "write an .svg file.</noscript>\n",
          stream);
    write_viewer(stream, &figure);
    fputs("</body>\n</html>\n", stream);
}

void flame_write_json(FILE *stream, const struct selection *selection,
                      const struct flame_options *options) {
    CLEANUP(figure_clear) struct figure figure;
    figure_init(&figure, selection, options, VIEWER_NODE_LIMIT);
    figure_write_json(stream, &figure);
}
