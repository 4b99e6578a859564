#include "formats/folded_guess.h"

#include <ctype.h>

#include "formats/import.h"
#include "formats/symbol_name.h"
#include "util/text.h"

enum {
    MAX_THREAD_NAME = 15
};

enum look {
    LOOK_FOREIGN,
    LOOK_WORDS,  /* or a whole number: as a frame may be, or a line of prose or of a table */
    LOOK_THREAD, /* such as GC Thread#0 */
    LOOK_FUNCTION,
    LOOK_STACK,
    LOOK_COUNT,
};

static bool is_number(struct span word) {
    return span_consists_of(word, SPAN_DIGITS ".,:/%+-eE") &&
           strcspn(word.text, SPAN_DIGITS) < word.length;
}

/* Cuts off the last word if it is a number, and is not the only one. */
static bool cut_number(char *line) {
    char *word = line + strlen(line);
    while (word > line && !isblank((unsigned char)word[-1]))
        word--;
    if (word == line || !is_number(span_of(word)))
        return false;
    *word = '\0';
    text_trim(line);
    return true;
}

static bool has_time_of_day(struct span text) {
    for (const char *at = text.text; at + strlen("0:00:00") <= span_end(text); at++)
        if (at[1] == ':' && at[4] == ':' && strspn(at, SPAN_DIGITS ":") >= strlen("0:00:00") &&
            isdigit((unsigned char)at[2]) && isdigit((unsigned char)at[3]))
            return true;
    return false;
}

/* A fraction, a date or a time; but not a whole number or an IP address, which frames may be. */
static bool is_table_value(struct span field) {
    size_t dots = 0;
    for (size_t i = 0; i < field.length; i++)
        dots += field.text[i] == '.';
    return is_number(field) && strcspn(field.text, ".,:/") < field.length && dots != 3;
}

/* A time may be a stack's root too, but is then a frame of its own, and no prose follows. */
static bool is_log_entry(char *text) {
    struct span first = {text, strcspn(text, ";")};
    return has_time_of_day(first) &&
           (!span_consists_of(first, SPAN_DIGITS "-/:.+_TZ") || strpbrk(text, SPAN_BLANKS));
}

/* A log has a time in front or a space after its semicolons, and a table has columns of numbers. */
static bool is_stack(char *text) {
    if (is_log_entry(text))
        return false;
    size_t joints = 0, values = 0;
    bool ends_in_name = false;
    for (char *at = text; (at = strchr(at, ';')); at++) {
        joints += at[1] && !isblank((unsigned char)at[1]);
        struct span next = {at + 1, strcspn(at + 1, ";")};
        values += is_table_value(next);
        ends_in_name = next.length > 0 && !isblank((unsigned char)at[1]) && !is_number(next);
    }
    return joints + ends_in_name > values * 2;
}

/* Short, and with capitals where prose has none. */
static bool is_thread_name(const char *name) {
    for (const char *at = name; (at = strchr(at, ' ')); at++)
        if (!isupper((unsigned char)at[1]))
            return false;
    return isupper((unsigned char)name[0]) && strlen(name) <= MAX_THREAD_NAME &&
           !strpbrk(name, ":\t");
}

static enum look look_of_name(char *name) {
    size_t length = strlen(name);
    bool is_operator = strstr(name, "operator");
    if (is_number(span_of(name)) || has_time_of_day(span_of(name)) || strstr(name, "=\"") ||
        (!is_operator && (strchr(":=,;", name[length - 1]) || strstr(name, " = "))))
        return LOOK_FOREIGN;

    if (strchr(name, ';') && !strchr(name, '['))
        return LOOK_WORDS;

    /* Spaces between brackets are a name's own, and so is one before a place: run (app.py:3). */
    size_t spaces = 0;
    for (struct name_scanner scanner = {.name = name}; name[scanner.at];
         name_scanner_step(&scanner))
        spaces += isblank((unsigned char)name[scanner.at]) && name_scanner_is_outside(&scanner) &&
                  !strchr("([", name[scanner.at + 1]);
    bool is_code = strstr(name, "::") || strstr(name, "_[") ||
                   (name[length - 1] == ')' && !strstr(name, " ("));
    if (spaces == 0 || (is_code && spaces <= 3))
        return LOOK_FUNCTION;
    return is_thread_name(name) ? LOOK_THREAD : LOOK_WORDS;
}

static enum look look_of(char *line) {
    if (!folded_format.claims(span_of(line)) || strstr(line, "\033["))
        return LOOK_FOREIGN;
    /* A comparison of two profiles has two counts, and a table may have more. */
    int numbers = 0;
    while (numbers < 3 && cut_number(line))
        numbers++;
    if (numbers == 1 && span_consists_of(span_of(line), SPAN_DIGITS))
        return LOOK_WORDS;
    return is_stack(line) ? LOOK_STACK : numbers == 3 ? LOOK_FOREIGN : look_of_name(line);
}

bool folded_guess(struct span head) {
    size_t counts[LOOK_COUNT] = {0};
    size_t lines = 0;
    for (char *line; (line = span_take_line(&head)); free(line)) {
        char *text = text_trim(line);
        /* The count of a very deep stack may lie beyond the head. */
        if (*text && *text != '#' && (head.length > 0 || strlen(text) < BUFSIZ)) {
            counts[look_of(text)]++;
            lines++;
        }
    }
    /* Stacks of one frame are weak evidence, so nearly all else must fit. */
    size_t telling = counts[LOOK_STACK] + counts[LOOK_FUNCTION];
    return counts[LOOK_STACK] * 5 >= lines ||
           (counts[LOOK_FOREIGN] * 10 <= lines + (counts[LOOK_FUNCTION] >= 3 ? 10 : 0) &&
            telling >= counts[LOOK_WORDS] && telling * 4 >= counts[LOOK_THREAD]);
}
