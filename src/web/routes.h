/* Which handler answers which path. */
#pragma once

#include "web/request.h"

/* Each class has its own bound on requests at once, so that one cannot starve another. */
enum route_cost {
    ROUTE_QUICK,
    ROUTE_COMPUTES, /* merges windows */
    ROUTE_WAITS,    /* mostly sleeps, as for a profile of the next ten seconds */
    ROUTE_COST_COUNT,
};

struct route {
    const char *method; /* GET answers HEAD too */
    const char *path;   /* a "*" stands for a target's name */
    unsigned (*handle)(struct request *request);
    enum route_cost cost;
    size_t max_body;
};

/* Sets `*route` and the request's target, and returns 0. Or fails the request with a status. */
unsigned route_find(struct request *request, const struct route **route);

/* page.c */
unsigned handle_page(struct request *request);
unsigned handle_script(struct request *request);
unsigned handle_style(struct request *request);
unsigned handle_icon(struct request *request);
/* api_timeline.c */
unsigned handle_targets(struct request *request);
unsigned handle_timeline(struct request *request);
/* api_explain.c */
unsigned handle_explain(struct request *request);
/* api_incident.c */
unsigned handle_incident(struct request *request);
/* live.c */
unsigned handle_health(struct request *request);
unsigned handle_snapshot(struct request *request);
/* api_profile.c */
unsigned handle_profile(struct request *request);
unsigned handle_download(struct request *request);
/* metrics.c */
unsigned handle_metrics(struct request *request);
/* remote_pprof.c */
unsigned handle_pprof_cpu(struct request *request);
unsigned handle_pprof_offcpu(struct request *request);
unsigned handle_pprof_wall(struct request *request);
unsigned handle_pprof_heap(struct request *request);
/* remote_gperftools.c */
unsigned handle_gperftools_cpu(struct request *request);
unsigned handle_gperftools_heap(struct request *request);
unsigned handle_cmdline(struct request *request);
unsigned handle_symbol_count(struct request *request);
unsigned handle_symbols(struct request *request);
