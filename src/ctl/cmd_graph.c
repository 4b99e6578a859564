#include <sys/mman.h>

#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reading.h"
#include "render/call_graph.h"
#include "render/graphviz.h"
#include "util/text.h"

enum {
    MOST_NODES = 1000
};

static int draw(const struct call_graph *graph, const struct selection *selection,
                const char *title, const char *format, FILE *output, struct error *error) {
    CLEANUP(closep) int fd = memfd_create("graph", MFD_CLOEXEC);
    CLEANUP(fclosep) FILE *text = fd < 0 ? NULL : fdopen(fd, "w+");
    if (!text)
        return error_set(error, negative_errno(), "cannot hold the graph for dot: %m");
    int graph_fd = take_fd(&fd);
    call_graph_write_dot(text, graph, selection, title);
    if (fflush(text) != 0 || lseek(graph_fd, 0, SEEK_SET) < 0)
        return error_set(error, negative_errno(), "cannot hold the graph for dot: %m");
    return graphviz_render(graph_fd, format, fileno(output), error);
}

int cmd_graph(struct cli *cli) {
    const char *nodes = "60";
    const char *title = NULL;
    const struct cli_option options[] = {
        {"nodes", 'n', "COUNT", "show at most this many functions (60)", .value = &nodes},
        {"title", 0, "TEXT", "the heading", .value = &title},
        {0},
    };
    CLEANUP(reading_clear) struct reading reading = {0};
    reading_parse(&reading, cli, options);
    size_t node_limit = cli_number(cli, "--nodes", nodes, 1, MOST_NODES);
    const char *format =
        reading_format(&reading, (const char *[]){".dot", ".gv", ".svg", ".pdf", ".png", NULL});

    int status = reading_run(&reading);
    if (status != EXIT_SUCCESS)
        return status;
    CLEANUP(call_graph_clear) struct call_graph graph;
    call_graph_init(&graph, reading.selection, node_limit);

    struct error error;
    CLEANUP(output_discard) struct output output = {0};
    if (output_open(&output, reading.output_path, &error) < 0)
        return cli_fail("%s", error.text);
    if (text_equal(format, ".dot") || text_equal(format, ".gv"))
        call_graph_write_dot(output.stream, &graph, reading.selection, title);
    else if (draw(&graph, reading.selection, title, format + 1, output.stream, &error) < 0)
        return cli_fail("%s", error.text);
    return output_commit(&output, &error) < 0 ? cli_fail("%s", error.text) : EXIT_SUCCESS;
}
