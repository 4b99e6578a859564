#include "web/routes.h"

#include <sys/stat.h>

#include "source/directory.h"
#include "util/text.h"
#include "web/history.h"

static const struct route routes[] = {
    {"GET", "/", handle_page},
    {"GET", "/page.js", handle_script},
    {"GET", "/page.css", handle_style},
    {"GET", "/icon.svg", handle_icon},
    {"GET", "/api/targets", handle_targets},
    {"GET", "/api/targets/*/timeline", handle_timeline},
    {"GET", "/api/targets/*/profile", handle_profile, ROUTE_COMPUTES},
    {"GET", "/api/targets/*/download", handle_download, ROUTE_COMPUTES},
    {"GET", "/api/targets/*/incident", handle_incident, ROUTE_COMPUTES},
    {"GET", "/api/targets/*/explain", handle_explain, ROUTE_COMPUTES},
    {"GET", "/api/explain", handle_explain, ROUTE_COMPUTES},
    {"GET", "/api/targets/*/health", handle_health, ROUTE_WAITS},
    {"POST", "/api/targets/*/snapshot", handle_snapshot, ROUTE_WAITS},
    {"GET", "/metrics", handle_metrics},
    {"GET", "/targets/*/debug/pprof/profile", handle_pprof_cpu, ROUTE_WAITS},
    {"GET", "/targets/*/debug/pprof/offcpu", handle_pprof_offcpu, ROUTE_WAITS},
    {"GET", "/targets/*/debug/pprof/wall", handle_pprof_wall, ROUTE_WAITS},
    {"GET", "/targets/*/debug/pprof/heap", handle_pprof_heap, ROUTE_WAITS},
    {"GET", "/targets/*/pprof/profile", handle_gperftools_cpu, ROUTE_WAITS},
    {"GET", "/targets/*/pprof/heap", handle_gperftools_heap, ROUTE_WAITS},
    {"GET", "/targets/*/pprof/cmdline", handle_cmdline},
    {"GET", "/targets/*/pprof/symbol", handle_symbol_count},
    {"POST", "/targets/*/pprof/symbol", handle_symbols, ROUTE_COMPUTES, .max_body = 2 << 20},
};

/* Points `*name` at what stands for the "*", if there is one. */
static bool path_matches(const char *pattern, const char *path, const char **name) {
    size_t fixed = strcspn(pattern, "*");
    if (!pattern[fixed])
        return text_equal(pattern, path);
    if (strncmp(pattern, path, fixed) != 0)
        return false;
    *name = path + fixed;
    return text_equal(pattern + fixed + 1, strchrnul(*name, '/'));
}

/* One that is configured need not have a folder yet, but must not have a link in its place. */
static bool target_exists(const struct config *config, const char *name) {
    CLEANUP(freep) char *path = xasprintf("%s/%s", config->output_dir, name);
    return target_has_folder(config->output_dir, name) ||
           (config_find_target(config, name) && !path_is_plain(path, S_IFLNK));
}

static unsigned set_target(struct request *request, const char *start) {
    CLEANUP(freep) char *name = xstrndup(start, strcspn(start, "/"));
    if (!target_exists(request->site->config, name))
        return request_fail(request, MHD_HTTP_NOT_FOUND,
                            "there is no target '%.60s'; `stackctl list` shows the targets", name);
    snprintf(request->target, sizeof(request->target), "%s", name);
    return 0;
}

unsigned route_find(struct request *request, const struct route **route) {
    const char *method = text_equal(request->method, "HEAD") ? "GET" : request->method;
    const struct route *other_method = NULL;
    for (const struct route *row = routes; row < routes + COUNT_OF(routes); row++) {
        const char *name = NULL;
        if (!path_matches(row->path, request->path, &name))
            continue;
        if (text_equal(row->method, method)) {
            *route = row;
            return name ? set_target(request, name) : 0;
        }
        other_method = row;
    }
    if (!other_method)
        return request_fail(request, MHD_HTTP_NOT_FOUND,
                            "nothing is at this path; stackd-web(8) lists the routes");
    request_add_header(request, MHD_HTTP_HEADER_ALLOW, "%s", other_method->method);
    return request_fail(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes %s",
                        other_method->method);
}
