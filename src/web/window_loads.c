#include "web/window_loads.h"

#include <sys/stat.h>

#include "formats/seconds_read.h"
#include "source/directory.h"

static const enum profile_kind kinds[SERIES_FIRST_STATE] = {PROFILE_CPU, PROFILE_OFFCPU,
                                                            PROFILE_WAKERS};

const char *series_name(enum series series) {
    return series < SERIES_FIRST_STATE ? profile_kind_name(kinds[series])
                                       : wait_state_names[series - SERIES_FIRST_STATE];
}

struct loads_key loads_key_of(const struct window_info *window) {
    struct loads_key key = {window->seconds_path != NULL,
                            window->parts[TYPE_CPU].unit.usec_per_weight};
    for (int series = 0; series < SERIES_FIRST_STATE; series++)
        key.totals[series] = window->parts[TYPE_OF_KIND(kinds[series])].total;
    return key;
}

static bool is_of_window(const struct seconds_head *head, struct time_range time,
                         const struct loads_key *key) {
    for (int series = 0; series < SERIES_FIRST_STATE; series++)
        if ((double)head->kinds[kinds[series]].total != key->totals[series])
            return false;
    struct second_span span = second_span_of(time);
    return head->span.first == span.first && head->span.count == span.count;
}

struct second_load *window_loads_read(const char *path, struct time_range time,
                                      const struct loads_key *key) {
    CLEANUP(seconds_reader_freep) struct seconds_reader *reader = NULL;
    int fd = path_is_plain(path, S_IFREG) ? window_file_open(path) : -ENOENT;
    if (fd < 0 || seconds_reader_new(fd, &reader, NULL) < 0)
        return NULL;
    const struct seconds_head *head = seconds_reader_head(reader);
    if (!is_of_window(head, time, key))
        return NULL;

    struct second_load *loads = xcalloc(head->span.count, sizeof(*loads));
    for (int series = 0; series < SERIES_COUNT; series++) {
        const uint64_t *weights = series < SERIES_FIRST_STATE
                                      ? head->kinds[kinds[series]].totals
                                      : head->states[series - SERIES_FIRST_STATE];
        double scale = series == SERIES_CPU ? key->usec_per_sample : 1;
        for (uint32_t second = 0; weights && second < head->span.count; second++)
            loads[second].of[series] = (float)((double)weights[second] * scale);
    }
    return loads;
}
