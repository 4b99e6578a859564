#include "util/json_value.h"

#include <math.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/time_format.h"

json_t *json_weight(double weight) {
    double rounded = fabs(weight) < 1e9 ? round(weight * 1e6) / 1e6 : round(weight);
    if (rounded == round(rounded) && fabs(rounded) < 0x1p63)
        return json_integer((json_int_t)rounded);
    return isfinite(rounded) ? json_real(rounded) : json_null();
}

json_t *json_time(uint64_t time) {
    return time ? json_string(time_format_rfc3339(time).text) : json_null();
}

json_t *json_seconds(uint64_t duration) {
    return duration == UINT64_MAX ? json_null() : json_weight((double)duration / USEC_PER_SEC);
}

json_t *json_printable(const char *text) {
    CLEANUP(freep) char *copy = xstrdup(text);
    text_make_printable(copy);
    return json_string(copy);
}

const char *json_text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double json_number_of(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}
