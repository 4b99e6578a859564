#include "ctl/time_options.h"

#include "util/clock.h"

const struct cli_option *time_options_init(struct time_options *options) {
    struct time_range_words *words = &options->words;
    *options = (struct time_options){
        .table = {
            {"last", 0, "LENGTH", "windows of the last 15m, 2h, 1d...", .value = &words->last},
            {"since", 0, "TIME", "from 14:05, \"2026-12-25 14:05\", yesterday, -1h...",
             .value = &words->since},
            {"until", 0, "TIME", "up to that time", .value = &words->until},
            {"at", 0, "TIME", "the window that holds that moment", .value = &words->at},
            {"exact", 0, NULL, "cut the range to the second, not to whole windows",
             .flag = &options->exact},
            {"utc", 0, NULL, "read and show times in UTC", .flag = &options->utc},
        }};
    return options->table;
}

struct time_range time_options_range(const struct cli *cli, struct time_range_words words, bool utc,
                                     const char *prefix) {
    struct time_range range;
    struct error error;
    if (time_range_parse(words, (struct time_context){clock_now(CLOCK_REALTIME), utc}, prefix,
                         &range, &error) < 0)
        cli_usage_error(cli, "%s", error.text);
    return range;
}
