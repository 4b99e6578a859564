#include "config/active.h"

#include <ctype.h>
#include <strings.h>

#include "config/suggest.h"
#include "util/text.h"

#define EXAMPLE "as in Mon-Fri 09:00-18:00, Sat 22:00-02:00"

enum {
    DAYS = 7,
    EVERY_DAY = (1 << DAYS) - 1,
};

static const char *const short_names[DAYS] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
static const char *const long_names[DAYS] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                             "Thursday", "Friday", "Saturday"};

/* Word processors turn the hyphen into a dash, and systemd writes two dots. */
static bool read_dash(const char **text) {
    static const char *const dashes[] = {"-", "..", "\u2013", "\u2014", "\u2212"};
    for (size_t i = 0; i < COUNT_OF(dashes); i++) {
        const char *rest = text_after(text_skip_spaces(*text), dashes[i]);
        if (rest) {
            *text = text_skip_spaces(rest);
            return true;
        }
    }
    return false;
}

static int read_day(const char **text, struct error *error) {
    char word[16] = "";
    size_t length = 0;
    while (length + 1 < sizeof(word) && isalpha((unsigned char)**text))
        word[length++] = *(*text)++;

    struct suggestion suggestion = {.word = word};
    for (int day = 0; day < DAYS; day++) {
        if (length >= 3 && strncasecmp(word, long_names[day], length) == 0)
            return day;
        suggestion_offer(&suggestion, short_names[day]);
        suggestion_offer(&suggestion, long_names[day]);
    }
    return error_set(error, -EINVAL, "expected a day at '%s%.20s'%s", word, *text,
                     suggestion_text(&suggestion, ", " EXAMPLE));
}

/* Returns a bit for each day of "Mon" or "Fri-Mon". */
static int read_days(const char **text, struct error *error) {
    int day = read_day(text, error);
    int last = day >= 0 && read_dash(text) ? read_day(text, error) : day;
    if (last < 0)
        return last;
    int days = 1 << last;
    for (; day != last; day = (day + 1) % DAYS)
        days |= 1 << day;
    return days;
}

/* Returns the minute of the day, up to that of 24:00. */
static int read_time(const char **text) {
    const char *at = *text;
    size_t hour_digits = strspn(at, "0123456789");
    if (hour_digits < 1 || hour_digits > 2 || at[hour_digits] != ':' ||
        strspn(at + hour_digits + 1, "0123456789") != 2)
        return -EINVAL;
    long minute = strtol(at + hour_digits + 1, NULL, 10);
    long time = strtol(at, NULL, 10) * 60 + minute;
    at += hour_digits + strlen(":00");
    *text = text_after(at, ":00") ?: at;
    return minute < 60 && time <= (long)MINUTES_PER_DAY ? (int)time : -EINVAL;
}

static void mark(struct active_hours *hours, int days, int start, int end) {
    for (int day = 0; day < DAYS; day++) {
        for (int minute = start; minute < end && days & 1 << day; minute++) {
            int bit = (day * MINUTES_PER_DAY + minute) % MINUTES_PER_WEEK;
            hours->minutes[bit / 8] |= (uint8_t)(1 << bit % 8);
        }
    }
}

static int read_times(const char **text, int days, struct active_hours *hours,
                      struct error *error) {
    const char *range = *text;
    int start = read_time(text);
    int end = start >= 0 && start < MINUTES_PER_DAY && read_dash(text) ? read_time(text) : -EINVAL;
    if (end < 0)
        return error_set(error, end, "expected a range of 24-hour times at '%.20s', " EXAMPLE,
                         range);
    if (start == end)
        return error_set(error, -EINVAL,
                         "'%.*s' could be no time or the whole day; a whole day is 00:00-24:00",
                         (int)(*text - range), range);
    mark(hours, days, start, end > start ? end : end + MINUTES_PER_DAY);
    return 0;
}

/* Some days, then the times that apply to them. Either part may be missing. */
static int read_group(const char **text, struct active_hours *hours, struct error *error) {
    int days = 0;
    while (**text && !isdigit((unsigned char)**text)) {
        int more = read_days(text, error);
        if (more < 0)
            return more;
        days |= more;
        *text += strspn(*text, " ,");
    }
    if (!**text)
        mark(hours, days, 0, MINUTES_PER_DAY);

    while (isdigit((unsigned char)**text)) {
        int r = read_times(text, days ?: EVERY_DAY, hours, error);
        if (r < 0)
            return r;
        *text = text_skip_spaces(*text);
        if (**text && **text != ',' && !isdigit((unsigned char)**text))
            return error_set(error, -EINVAL,
                             "unexpected '%.20s': days come before their 24-hour times, " EXAMPLE,
                             *text);
        *text += strspn(*text, " ,");
    }
    return 0;
}

int active_hours_parse(const char *text, struct active_hours *hours, struct error *error) {
    struct active_hours parsed = {0};
    for (text = text_skip_spaces(text); *text;) {
        int r = read_group(&text, &parsed, error);
        if (r < 0)
            return r;
    }
    *hours = parsed;
    return 0;
}

bool active_hours_include(const struct active_hours *hours, time_t time) {
    struct tm local = {0};
    localtime_r(&time, &local);
    int bit = local.tm_wday * MINUTES_PER_DAY + local.tm_hour * 60 + local.tm_min;
    return hours->minutes[bit / 8] >> bit % 8 & 1;
}

double active_hours_share(const struct active_hours *hours) {
    int minutes = 0;
    for (size_t i = 0; i < sizeof(hours->minutes); i++)
        minutes += __builtin_popcount(hours->minutes[i]);
    return (double)minutes / MINUTES_PER_WEEK;
}
