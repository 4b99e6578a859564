/* The lines of perf script. A sample has a header, and its frames follow, innermost first:
 *
 *     COMM PID/TID [CPU] MISC DATE TIME_OF_DAY TIME: PERIOD EVENT: DETAILS
 *             ADDRESS SYMBOL+OFFSET (MODULE)
 *
 * Any field may be left out, but their order is fixed. Without call chains, the only frame follows
 * the details. Where only a number's width tells what it is, that is the width that perf gives. */
#pragma once

#include <stdint.h>

#include "formats/named_stack.h"

/* Spans are empty for fields that are not shown. */
struct perf_frame {
    uint64_t address;
    bool has_letter; /* in its address, which is then no decimal number */
    struct span symbol;
    struct span module;
};

struct perf_header {
    struct span comm;
    struct span event;
    double period;       /* 0 if not shown */
    bool is_certain;     /* it has too many fields to be anything else */
    bool has_exact_time; /* to the microsecond or finer */
    bool has_frame;
    struct perf_frame frame;
};

bool perf_header_parse(char *line, struct perf_header *header);
bool perf_frame_parse(char *line, struct perf_frame *frame);
/* Whether its module is a path or a name in brackets, and not just any text in parentheses. */
bool perf_frame_has_path(const struct perf_frame *frame);

bool perf_address_is_kernel(uint64_t address);
/* Changes the line that `frame` was parsed from. */
void perf_frame_push(const struct perf_frame *frame, struct named_stack *stack);
