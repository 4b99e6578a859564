/* An explanation as text, and as JSON. */
#pragma once

#include "explain/finding.h"

struct report_options {
    const char *config_path; /* for the commands' -c, or NULL */
    bool utc;
    size_t limit; /* of findings; 0 for all */
};

void report_write(const struct explanation *explanation, struct report_options options,
                  FILE *stream);
json_t *report_to_json(const struct explanation *explanation, struct report_options options);
