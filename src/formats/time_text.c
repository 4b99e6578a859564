#include "formats/time_text.h"

#include <ctype.h>
#include <sys/param.h>

#include "config/value.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/text.h"

#define FULL_FORMAT "%F %T %Z"
#define LATEST_SECOND INT64_C(7258118400) /* the year 2200; nanoseconds still fit 63 bits */

struct civil_time {
    struct tm fields;
    uint64_t usec;
    bool has_offset;
    long offset; /* seconds east of UTC */
};

/* Consumes the text only if all of `format` matches. */
static bool scan(const char **text, const char *format, struct tm *fields) {
    struct tm scanned = *fields;
    const char *end = strptime(*text, format, &scanned);
    if (!end)
        return false;
    *text = end;
    *fields = scanned;
    return true;
}

static bool scan_word(const char **text, const char *word) {
    const char *start = *text + strspn(*text, " ");
    if (strncasecmp(start, word, strlen(word)) != 0)
        return false;
    *text = start + strlen(word);
    return true;
}

/* mktime would turn February 30 into a day in March. */
static bool day_exists(struct tm fields) {
    int day = fields.tm_mday;
    timegm(&fields);
    return fields.tm_mday == day;
}

static bool scan_day(const char **text, struct tm *fields) {
    static const char *const days[] = {"yesterday", "today", "tomorrow"};
    for (int i = 0; i < (int)COUNT_OF(days); i++)
        if (scan_word(text, days[i])) {
            fields->tm_mday += i - 1;
            return true;
        }
    const char *rest = *text;
    struct tm date = *fields;
    scan(&rest, "%a", &date);
    if (!scan(&rest, " %Y-%m-%d", &date) || !day_exists(date))
        return false;
    *text = rest + (toupper((unsigned char)rest[0]) == 'T');
    *fields = date;
    return true;
}

static bool scan_clock(const char **text, struct civil_time *time) {
    if (!scan(text, " %H:%M", &time->fields))
        return false;
    if (scan(text, ":%S", &time->fields) && **text == '.') {
        uint64_t place = USEC_PER_SEC;
        while (isdigit((unsigned char)*++*text))
            time->usec += (uint64_t)(**text - '0') * (place /= 10);
    }
    return true;
}

static void scan_zone(const char **text, struct civil_time *time) {
    struct tm zone = {0};
    if (scan_word(text, "UTC") || scan_word(text, "GMT") || scan_word(text, "Z") ||
        scan(text, "%z", &zone)) {
        time->has_offset = true;
        time->offset = zone.tm_gmtoff;
        return;
    }
    /* The local zone's names, as stackctl prints them. They tell the two 02:30 of autumn apart. */
    tzset();
    for (int summer = 0; summer < 2; summer++)
        if (strcasecmp(*text + strspn(*text, " "), tzname[summer]) == 0) {
            time->fields.tm_isdst = summer;
            *text += strlen(*text);
            return;
        }
}

static bool parse_civil(const char *text, struct time_context context, int64_t *second,
                        uint64_t *usec) {
    struct civil_time time = {time_break_down(context.now, context.utc)};
    time.fields.tm_hour = time.fields.tm_min = time.fields.tm_sec = 0;
    time.fields.tm_isdst = -1;
    if (!scan(&text, "%Y%m%dT%H%M%S", &time.fields)) {
        bool has_day = scan_day(&text, &time.fields);
        if (!scan_clock(&text, &time) && !has_day)
            return false;
    }
    scan_zone(&text, &time);
    bool local = !time.has_offset && !context.utc && time.fields.tm_isdst < 0;
    *second = local || time.fields.tm_isdst >= 0 ? mktime(&time.fields)
                                                 : timegm(&time.fields) - time.offset;
    *usec = time.usec;
    return *text == '\0';
}

static bool parse_relative(const char *text, uint64_t now, uint64_t *time) {
    if (strcasecmp(text, "now") == 0) {
        *time = now;
        return true;
    }
    bool ago = text_ends_with(text, " ago");
    if (!ago && (!*text || !strchr("-+@", *text)))
        return false;
    CLEANUP(freep)
    char *amount = ago ? xstrndup(text, strlen(text) - strlen(" ago")) : xstrdup(text + 1);
    uint64_t duration;
    if (value_parse_duration(amount, &duration, NULL) < 0 ||
        duration > LATEST_SECOND * USEC_PER_SEC)
        return false;
    if (ago || *text == '-')
        *time = duration < now ? now - duration : 0;
    else
        *time = (*text == '+' ? now : 0) + duration;
    return true;
}

int time_parse(const char *text, struct time_context context, uint64_t *time, struct error *error) {
    uint64_t usec;
    int64_t second = 0;
    if (!parse_relative(text, context.now, &usec) && !parse_civil(text, context, &second, &usec))
        return error_set(error, -EINVAL,
                         "\"%s\" is not a time; write 14:05, \"2026-12-25 14:05\", "
                         "\"yesterday 14:05\" or -1h",
                         text);
    if (second + (int64_t)(usec / USEC_PER_SEC) > LATEST_SECOND)
        return error_set(error, -EINVAL, "\"%s\" is too far in the future", text);
    /* 0 would mean no bound at all. */
    *time = second < 0 || (second == 0 && usec == 0) ? 1 : (uint64_t)second * USEC_PER_SEC + usec;
    return 0;
}

static int parse_option(const char *text, struct time_context context, const char *prefix,
                        const char *name, uint64_t *time, struct error *error) {
    struct error cause;
    if (text && time_parse(text, context, time, &cause) < 0)
        return error_set(error, -EINVAL, "%s%s: %s", prefix, name, cause.text);
    return 0;
}

int time_range_parse(struct time_range_words words, struct time_context context, const char *prefix,
                     struct time_range *range, struct error *error) {
    if (words.at && (words.last || words.since || words.until))
        return error_set(error, -EINVAL, "%sat is one moment, so it does not go with a range",
                         prefix);
    if (words.last && words.since)
        return error_set(error, -EINVAL, "give %slast or %ssince, not both", prefix, prefix);

    struct time_range parsed = {0};
    if (parse_option(words.since, context, prefix, "since", &parsed.since, error) < 0 ||
        parse_option(words.until, context, prefix, "until", &parsed.until, error) < 0 ||
        parse_option(words.at, context, prefix, "at", &parsed.since, error) < 0)
        return -EINVAL;
    if (words.at)
        parsed.until = parsed.since + 1;
    if (words.last) {
        uint64_t length;
        struct error cause = {"the length must be more than 0"};
        if (value_parse_duration(words.last, &length, &cause) < 0 || length == 0)
            return error_set(error, -EINVAL, "%slast: %s", prefix, cause.text);
        uint64_t end = parsed.until ? parsed.until : context.now;
        parsed.since = length < end ? end - length : 1;
    }
    if (words.since && words.until && parsed.since >= parsed.until)
        return error_set(error, -EINVAL, "%ssince (%s) must be before %suntil (%s)", prefix,
                         time_format(parsed.since, context.utc, FULL_FORMAT).text, prefix,
                         time_format(parsed.until, context.utc, FULL_FORMAT).text);
    *range = parsed;
    return 0;
}

bool time_range_is_set(struct time_range range) {
    return range.since || range.until;
}

bool time_range_overlaps(struct time_range range, struct time_range other) {
    return (!range.until || other.since < range.until) &&
           (!other.until || range.since < other.until);
}

void time_range_extend(struct time_range *range, struct time_range other) {
    if (other.since && (!range->since || other.since < range->since))
        range->since = other.since;
    if (other.until > range->until)
        range->until = other.until;
}

struct time_range time_range_clip(struct time_range range, struct time_range bounds) {
    return (struct time_range){MAX(range.since, bounds.since),
                               bounds.until ? MIN(range.until, bounds.until) : range.until};
}

/* 0 would leave the end open. */
static uint64_t drop_fraction(uint64_t time) {
    return time < USEC_PER_SEC ? time : time - time % USEC_PER_SEC;
}

struct time_range time_range_in_seconds(struct time_range range) {
    struct time_range whole = {drop_fraction(range.since), drop_fraction(range.until)};
    if (whole.until && whole.until == whole.since)
        whole.until += USEC_PER_SEC;
    return whole;
}

struct time_text time_range_format(struct time_range range, bool utc) {
    if (!range.until)
        return time_format(range.since, utc, "since " FULL_FORMAT);
    if (!range.since)
        return time_format(range.until, utc, "before " FULL_FORMAT);
    if (range.until == range.since + 1)
        return time_format(range.since, utc, FULL_FORMAT);

    bool same_zone = text_equal(time_format(range.since, utc, "%Z").text,
                                time_format(range.until, utc, "%Z").text);
    bool same_day = text_equal(time_format(range.since, utc, "%F").text,
                               time_format(range.until, utc, "%F").text);
    struct time_text out;
    snprintf(out.text, sizeof(out.text), "%.40s to %.40s",
             time_format(range.since, utc, same_zone ? "%F %T" : FULL_FORMAT).text,
             time_format(range.until, utc, same_day ? "%T %Z" : FULL_FORMAT).text);
    return out;
}
