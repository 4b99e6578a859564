/* What `stackctl explain --json` says of one target, one incident, or all targets. */
#include "explain/explain.h"
#include "explain/report.h"
#include "formats/time_text.h"
#include "util/clock.h"
#include "util/json_value.h"
#include "web/api_query.h"
#include "web/history.h"
#include "web/routes.h"

enum {
    MOST_WARNINGS = 10
};

struct listener {
    const struct request *request;
    json_t *warnings;
};

static void on_warning(void *data, const char *message) {
    struct listener *listener = data;
    if (json_array_size(listener->warnings) < MOST_WARNINGS)
        json_array_append_new(listener->warnings, json_printable(message));
}

static bool on_progress(void *data, size_t done UNUSED, size_t count UNUSED) {
    const struct listener *listener = data;
    return !request_abandoned(listener->request);
}

static int find_source(struct request *request, char **path, struct error *error) {
    const char *output_dir = request->site->config->output_dir;
    const char *target = *request->target ? request->target : request_parameter(request, "target");
    const char *incident = request_parameter(request, "incident");
    if (!target && incident)
        return error_set(error, -EINVAL, "an incident needs its target");
    if (!target) {
        *path = xstrdup(output_dir);
        return 0;
    }
    if (!target_has_folder(output_dir, target))
        return error_set(error, -ENODATA, "there are no windows of a target '%.60s'", target);
    if (!*request->target)
        snprintf(request->target, sizeof(request->target), "%s", target);
    if (incident)
        return api_query_incident(request, incident, path, error);
    *path = xasprintf("%s/%s", output_dir, target);
    return 0;
}

unsigned handle_explain(struct request *request) {
    json_auto_t *warnings = json_array();
    struct listener listener = {request, warnings};
    struct observer observer = {on_warning, on_progress, &listener};
    struct explain_request question = {.utc = true, .refuse_links = true, .observer = &observer};
    CLEANUP(freep) char *path = NULL;
    CLEANUP(explanation_clear) struct explanation explanation = {0};
    struct error error;
    int r = find_source(request, &path, &error)
                ?: api_query_range(request, "", clock_now(CLOCK_REALTIME), &question.range, &error);
    if (request_flag(request, "exact"))
        question.range = time_range_in_seconds(question.range);
    question.path = path;
    question.name = *request->target ? request->target : path;
    if (r >= 0)
        r = explain_run(&question, &explanation, &error);
    if (r < 0)
        return request_fail_with(request, r, &error);
    json_t *json = report_to_json(&explanation, (struct report_options){0});
    json_object_set(json, "warnings", warnings);
    return request_reply_json(request, json);
}
