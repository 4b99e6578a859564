#include "store/name.h"

#include <time.h>

#include "util/alloc.h"
#include "util/compare.h"
#include "util/text.h"

#define STEM_TIME "%Y%m%dT%H%M%SZ"

struct window_name window_stem_format(struct window_stem stem) {
    struct window_name name = {""};
    time_t second = stem.second;
    struct tm utc = {0};
    gmtime_r(&second, &utc);
    size_t length = strftime(name.text, sizeof(name.text), STEM_TIME, &utc);
    if (stem.sequence)
        snprintf(name.text + length, sizeof(name.text) - length, "_%u", stem.sequence);
    return name;
}

int window_stem_compare(struct window_stem a, struct window_stem b) {
    return COMPARE(a.second, b.second) ?: COMPARE(a.sequence, b.sequence);
}

struct window_name window_file_format(const struct window_file *file) {
    struct window_name name = window_stem_format(file->stem);
    size_t length = strlen(name.text);
    if (file->metadata)
        snprintf(name.text + length, sizeof(name.text) - length, ".json");
    else if (file->seconds)
        snprintf(name.text + length, sizeof(name.text) - length, ".seconds%s",
                 file->compressed ? ".gz" : "");
    else
        snprintf(name.text + length, sizeof(name.text) - length, ".%s.folded%s",
                 profile_kind_name(file->kind), file->compressed ? ".gz" : "");
    return name;
}

int window_file_parse(const char *name, struct window_file *file) {
    struct tm utc = {0};
    char *rest = strptime(name, STEM_TIME, &utc);
    if (!rest)
        return -EINVAL;

    struct window_file parsed = {.stem.second = timegm(&utc)};
    if (*rest == '_')
        parsed.stem.sequence = (uint32_t)strtoul(rest + 1, &rest, 10);
    parsed.metadata = text_equal(rest, ".json");
    parsed.compressed = text_ends_with(rest, ".gz");
    parsed.seconds = text_after(rest, ".seconds") != NULL;

    /* The parsing above is lenient; only a name that comes back unchanged is one of ours. */
    for (; parsed.kind < PROFILE_KIND_COUNT; parsed.kind++) {
        if (text_equal(window_file_format(&parsed).text, name)) {
            *file = parsed;
            return 0;
        }
    }
    return -EINVAL;
}

struct temporary_name window_temporary_name(const struct window_file *file) {
    struct temporary_name name;
    snprintf(name.text, sizeof(name.text), ".%s" WINDOW_TEMPORARY_SUFFIX,
             window_file_format(file).text);
    return name;
}

bool window_is_temporary(const char *name) {
    if (name[0] != '.' || !text_ends_with(name + 1, WINDOW_TEMPORARY_SUFFIX))
        return false;
    CLEANUP(freep)
    char *final = xstrndup(name + 1, strlen(name + 1) - strlen(WINDOW_TEMPORARY_SUFFIX));
    struct window_file file;
    return window_file_parse(final, &file) >= 0;
}

const char *incident_name_parse(const char *name, struct window_stem *stem) {
    const char *dash = strchrnul(name, '-');
    CLEANUP(freep) char *metadata = xasprintf("%.*s.json", (int)(dash - name), name);
    struct window_file file;
    if (!*dash || window_file_parse(metadata, &file) < 0)
        return NULL;
    *stem = file.stem;
    return dash + 1;
}
