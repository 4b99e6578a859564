/* Passes on the daemon's thread snapshot. formats/threads_write.h describes it. */
#include "control/client.h"
#include "web/routes.h"

unsigned handle_snapshot(struct request *request) {
    json_t *order =
        json_pack("{ss ss sb}", "command", "threads", "target", request->target, "lines", true);
    json_t *snapshot;
    struct error error;
    int r = control_call(request->site->config->control_socket, order, CONTROL_TIMEOUT, &snapshot,
                         &error);
    if (r < 0)
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.text);
    return request_reply_json(request, snapshot);
}
