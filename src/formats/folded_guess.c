#include "formats/folded_guess.h"

#include <ctype.h>

#include "formats/import.h"
#include "formats/symbol_name.h"
#include "util/text.h"

enum look {
    LOOK_FOREIGN,
    LOOK_WORDS, /* as a thread's name may be, or a line of prose */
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

/* A log has a time in front or a space after its semicolons, and a table has columns of numbers. */
static bool is_stack(char *text) {
    if (has_time_of_day((struct span){text, strcspn(text, ";")}))
        return false;
    size_t joints = 0, numbers = 0;
    for (char *at = text; (at = strchr(at, ';')); at++) {
        joints += at[1] && !isblank((unsigned char)at[1]);
        struct span next = {at + 1, strcspn(at + 1, ";")};
        numbers += is_number(next) && strcspn(next.text, ".,:/") < next.length;
    }
    return joints > numbers * 2;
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
    return spaces == 0 || (is_code && spaces <= 3) ? LOOK_FUNCTION : LOOK_WORDS;
}

static enum look look_of(char *line) {
    if (!folded_format.claims(span_of(line)) || strstr(line, "\033["))
        return LOOK_FOREIGN;
    /* A comparison of two profiles has two counts, and a table may have more. */
    int numbers = 0;
    while (numbers < 3 && cut_number(line))
        numbers++;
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
    return counts[LOOK_STACK] * 5 >= lines ||
           (counts[LOOK_FOREIGN] * 10 <= lines + (counts[LOOK_FUNCTION] >= 3 ? 10 : 0) &&
            counts[LOOK_STACK] + counts[LOOK_FUNCTION] >= counts[LOOK_WORDS]);
}
