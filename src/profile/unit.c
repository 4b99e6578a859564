#include "profile/unit.h"

#include <math.h>

#include "util/base.h"
#include "util/text.h"

static const char *const names[UNIT_KIND_COUNT] = {
    [UNIT_SAMPLES] = "samples",         [UNIT_MICROSECONDS] = "microseconds",
    [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes",
    [UNIT_THREADS] = "threads",         [UNIT_EVENTS] = "events",
};

struct multiple {
    const char *suffix;
    double size;
};

static const struct multiple times[] = {
    {"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"min", 60e6}, {"h", 3600e6}, {0},
};
static const struct multiple sizes[] = {
    {"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {0},
};

const char *unit_name(enum unit_kind kind) {
    return names[kind];
}

int unit_from_name(const char *name) {
    for (int kind = 0; kind < UNIT_KIND_COUNT; kind++)
        if (text_equal(name, names[kind]))
            return kind;
    return -EINVAL;
}

struct unit unit_of(enum unit_kind kind) {
    return (struct unit){kind, kind == UNIT_MICROSECONDS ? 1 : kind == UNIT_NANOSECONDS ? 1e-3 : 0};
}

static struct unit_text format_multiple(double value, const struct multiple *multiple) {
    struct unit_text out = {"0"};
    if (value == 0)
        return out;
    while (multiple[1].suffix && fabs(value) >= multiple[1].size)
        multiple++;
    value /= multiple->size;
    int decimals = multiple->size == 1 ? 0 : 2;
    snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, multiple->suffix);
    return out;
}

static struct unit_text format_count(double value) {
    char digits[24];
    bool whole = fabs(value - round(value)) < 0.005;
    snprintf(digits, sizeof(digits), "%.*f", whole ? 0 : 2, fabs(value));

    struct unit_text out = {0};
    char *end = out.text;
    if (value <= -0.005)
        *end++ = '-';
    size_t integer_length = strcspn(digits, ".");
    for (size_t i = 0; digits[i]; i++) {
        if (i > 0 && i < integer_length && (integer_length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return out;
}

struct unit_text unit_format(struct unit unit, double weight) {
    if (unit.usec_per_weight > 0)
        return format_multiple(weight * unit.usec_per_weight, times);
    if (unit.kind == UNIT_BYTES)
        return format_multiple(weight, sizes);
    return format_count(weight);
}
