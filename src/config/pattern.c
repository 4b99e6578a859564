#include "config/pattern.h"

#include <ctype.h>
#include <regex.h>
#include <stdbool.h>
#include <string.h>

enum {
    MAX_NESTING = 32,
    MAX_EXPANDED_SIZE = 4096,
};

int pattern_check_glob(const char *glob, struct error *error) {
    const char *open = strchr(glob, '{');
    const char *comma = open ? strpbrk(open, ",}") : NULL;
    if (comma && *comma == ',' && strchr(comma, '}'))
        return error_set(
            error, -EINVAL,
            "'%.200s': a glob has no {a,b}; list each whole value, with commas between", glob);
    return 0;
}

/* Returns the ']' that ends the bracket expression at `at`, or else the last character. */
static const char *end_of_brackets(const char *at) {
    at += at[1] == '^';
    at += at[1] == ']';
    while (at[1] && at[1] != ']') {
        bool opens = at[1] == '[' && at[2] && strchr(":.=", at[2]);
        const char *class_end = opens ? strstr(at + 3, (char[]){at[2], ']', '\0'}) : NULL;
        at = class_end ? class_end + 1 : at + 1;
    }
    return at + (at[1] == ']');
}

/* How many copies regcomp makes of what stands before the "+" or "{2,5}" at `*at`. */
static size_t read_copies(const char **at) {
    if (**at != '{')
        return **at == '+' ? 2 : 1;
    char *end;
    size_t copies = strtoul(*at + 1, &end, 10);
    if (*end == ',')
        copies = end[1] == '}' ? copies + 1 : strtoul(end + 1, &end, 10);
    *at = strchr(*at, '}') ?: *at;
    return copies > MAX_EXPANDED_SIZE ? MAX_EXPANDED_SIZE + 1 : copies ?: 1;
}

static int check_digit_class(char escaped, struct error *error) {
    if (escaped == 'd' || escaped == 'D')
        return error_set(error, -EINVAL, "extended regular expressions have no \\%c; write [%s0-9]",
                         escaped, escaped == 'D' ? "^" : "");
    return 0;
}

int pattern_check_digit_classes(const char *pattern, struct error *error) {
    for (const char *at = pattern; *at; at++)
        if (*at == '\\' && at[1] && check_digit_class(*++at, error) < 0)
            return -EINVAL;
    return 0;
}

static int check_escape(char escaped, struct error *error) {
    if (isdigit((unsigned char)escaped))
        return error_set(error, -EINVAL, "back-references such as \\%c are not supported", escaped);
    return check_digit_class(escaped, error);
}

/* regcomp writes repetitions out, so a few nested ones take gigabytes. This adds them up first. */
static int check_cost(const char *at, struct error *error) {
    size_t size_at_open[MAX_NESTING];
    size_t depth = 0;
    size_t size = 0;
    size_t last = 0; /* the size of what a repetition here would apply to */
    for (; *at && size <= MAX_EXPANDED_SIZE && depth < MAX_NESTING; at++) {
        if (*at == '(') {
            size_at_open[depth++] = size;
        } else if (*at == ')' && depth > 0) {
            last = ++size - size_at_open[--depth];
        } else if (strchr("*?+{", *at)) {
            if (at[1] && *at != '{' && strchr("*?+", at[1]))
                return error_set(error, -EINVAL,
                                 "extended regular expressions have no '%.2s'; write '%c'", at,
                                 *at);
            size_t added = last * (read_copies(&at) - 1) + 1;
            size += added;
            last += added;
        } else {
            if (*at == '[')
                at = end_of_brackets(at);
            else if (*at == '\\' && at[1] && check_escape(*++at, error) < 0)
                return -EINVAL;
            size++;
            last = 1;
        }
    }
    if (size > MAX_EXPANDED_SIZE || depth == MAX_NESTING)
        return error_set(error, -E2BIG, "the expression repeats or nests too much");
    return 0;
}

int pattern_check_regex(const char *pattern, struct error *error) {
    int r = check_cost(pattern, error);
    if (r < 0)
        return r;

    regex_t regex;
    int failure = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (failure == 0) {
        regfree(&regex);
        return 0;
    }
    char cause[128];
    regerror(failure, &regex, cause, sizeof(cause));
    return error_set(error, -EINVAL, "'%.200s' is not a regular expression: %s%s", pattern, cause,
                     pattern[0] == '*' ? "; for any text write '.*'" : "");
}
