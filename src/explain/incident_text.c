#include "explain/incident_text.h"

#include "explain/explain.h"
#include "explain/report.h"

char *incident_text(const char *folder, bool has_deadlock) {
    struct explain_request request = {.name = "the incident",
                                      .path = folder,
                                      .utc = true,
                                      .refuse_links = true,
                                      .observer = &(struct observer){0}};
    CLEANUP(explanation_clear) struct explanation explanation = {0};
    char *text = NULL;
    size_t size;
    FILE *stream =
        explain_run(&request, &explanation, NULL) < 0 ? NULL : open_memstream(&text, &size);
    if (!stream)
        return NULL;
    if (has_deadlock)
        fputs("Threads are deadlocked. The threads-*.txt files begin with the cycles.\n\n", stream);
    report_write(&explanation, (struct report_options){.utc = true}, stream);
    fclose(stream);
    return text;
}
