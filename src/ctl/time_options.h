/* The options that choose a time range. */
#pragma once

#include "ctl/cli.h"
#include "formats/time_text.h"

struct time_options {
    struct time_range_words words;
    bool exact;
    bool utc;
    struct cli_option table[7];
};

/* Returns the table to parse with. */
const struct cli_option *time_options_init(struct time_options *options);
/* `prefix` is "--", or "--base-" for a baseline's words. Exits on wrong usage. */
struct time_range time_options_range(const struct cli *cli, struct time_range_words words, bool utc,
                                     const char *prefix);
