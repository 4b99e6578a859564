/* Turns a request's parameters into a query of the target's windows, and runs it. */
#pragma once

#include "analysis/grouping.h"
#include "source/query.h"
#include "web/request.h"

struct api_query {
    struct query query;
    struct selection *selection;
    const struct grouping *grouping;
    json_t *warnings; /* an array of text */
    struct request *request;
    char *incident_path;
};

/* Takes the parameters that stackd-web(8) lists for the API. Gives up if the client leaves.
 * Returns 0 with a selection, or fails the request with a status. */
unsigned api_query_ask(struct api_query *api_query, struct request *request);
/* For CLEANUP: takes a zeroed one too. */
void api_query_clear(struct api_query *api_query);

/* Reads `last`, `since`, `until` and `at`, each with `prefix` before it. */
int api_query_range(const struct request *request, const char *prefix, uint64_t now,
                    struct time_range *range, struct error *error);

/* The folder of one of the target's incidents, which the caller frees. */
int api_query_incident(const struct request *request, const char *name, char **found,
                       struct error *error);

/* In milliseconds, as the page counts; null for a range that is not set. */
json_t *json_range(struct time_range range);
