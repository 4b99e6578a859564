#include "render/caption.h"

#include <math.h>

#include "util/text.h"

char *caption_printable(const char *text, const char *fallback) {
    char *copy = xstrdup(text ? text : fallback);
    text_make_printable(copy);
    return copy;
}

char *caption_selection(const struct selection *selection) {
    const char *description = selection->description ? selection->description : "";
    if (!selection->base_description)
        return xstrdup(description);
    return xasprintf("%s%sbaseline: %s", description, description[0] ? " \u2014 " : "",
                     selection->base_description);
}

static struct caption amount_and(const char *sign, struct unit unit, const char *count_name,
                                 double weight, const char *remark) {
    bool is_count = count_name && unit.usec_per_weight == 0 && unit.kind != UNIT_BYTES;
    struct caption out;
    snprintf(out.text, sizeof(out.text), "%s%s%s%s, %s", sign, unit_format(unit, weight).text,
             is_count ? " " : "", is_count ? count_name : "", remark);
    return out;
}

struct caption caption_weight(struct unit unit, const char *count_name, double weight,
                              double total) {
    char share[16];
    snprintf(share, sizeof(share), "%.2f%%", total > 0 ? 100 * weight / total : 0);
    return amount_and("", unit, count_name, weight, share);
}

struct caption caption_change(struct unit unit, const char *count_name, struct weights weights) {
    double difference = weights.value - weights.base;
    if (fabs(difference) <= weights.base * 1e-9)
        return (struct caption){"unchanged"};
    char relative[24] = "new";
    if (weights.value == 0)
        snprintf(relative, sizeof(relative), "gone");
    else if (weights.base > 0)
        snprintf(relative, sizeof(relative), "%+.2f%%", 100 * difference / weights.base);
    return amount_and(difference > 0 ? "+" : "", unit, count_name, difference, relative);
}
