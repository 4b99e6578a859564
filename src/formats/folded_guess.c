#include "formats/folded_guess.h"

#include <ctype.h>

#include "formats/import.h"
#include "formats/symbol_name.h"
#include "util/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define TIMESTAMP "1767603600"

enum {
    MAX_THREAD_NAME = 15,
    SENTENCE_WORDS = 5,
    MAX_PLAIN_WORDS = 5, /* in a file that has nothing else */
};

enum look {
    LOOK_FOREIGN,
    LOOK_LOG,
    LOOK_WORDS,  /* or a whole number: as a frame may be, or a line of prose or of a table */
    LOOK_THREAD, /* such as GC Thread#0 */
    LOOK_COUNTER,
    LOOK_LABEL, /* no function's name, though a thread's or a file's: /index.html, acr-nema */
    LOOK_WORD,
    LOOK_IDENTIFIER,
    LOOK_CODE, /* what only a frame is called */
    LOOK_STACK,
    LOOK_COUNT,
};

/* Each of these lists has a space on both sides of each word. */
static const char log_levels[] = " TRACE DEBUG INFO NOTICE WARN WARNING ERROR CRITICAL FATAL ";
static const char before_numbers[] = " after at attempt by code exit for from id in is line of on "
                                     "pid port status than to took was with ";
static const char common_roots[] = " idle main swapper ";
static const char counter_starts[] = " nr num total ";
static const char counter_ends[] = " bytes count kb ms ns seconds total usec ";

static bool is_among(struct span word, const char *list) {
    for (const char *at = list + 1; *at; at = strchr(at, ' ') + 1)
        if (strcspn(at, " ") == word.length && memcmp(at, word.text, word.length) == 0)
            return true;
    return false;
}

static struct span last_part(char *text, const char *separators) {
    char *start = text + strlen(text);
    while (start > text && !strchr(separators, start[-1]))
        start--;
    return span_of(start);
}

static bool is_number(struct span word) {
    return span_consists_of(word, SPAN_DIGITS ".,:/%+-eE") &&
           strcspn(word.text, SPAN_DIGITS) < word.length;
}

/* Cuts off the last word if it is a number, and is not the only one. */
static bool cut_number(char *line) {
    char *word = last_part(line, SPAN_BLANKS).text;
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

static bool has_marks_of_code(char *text) {
    return strstr(text, "::") || strstr(text, "_[") || strstr(text, "[unknown]") ||
           strstr(text, ";_") || strstr(text, ";main;") || text_after(text, "main;");
}

/* A time may be a stack's root too, but is then a frame of its own, and no prose follows. */
static bool starts_with_time(char *text) {
    struct span first = {text, strcspn(text, ";")};
    bool is_bare = span_consists_of(first, SPAN_DIGITS "-/:.+_TZ");
    bool is_date = is_bare && first.length >= strlen("2026-01-05") &&
                   strspn(text, SPAN_DIGITS) >= strlen("2026");
    if (has_time_of_day(first) && !is_bare)
        return true;
    return (is_date || has_time_of_day(first)) && strpbrk(text, SPAN_BLANKS) &&
           !has_marks_of_code(text);
}

static bool has_log_level(char *text) {
    static const char separators[] = ";[]:" SPAN_BLANKS;
    for (char *at = text; *(at += strspn(at, separators)); at += strcspn(at, separators))
        if (is_among((struct span){at, strcspn(at, separators)}, log_levels))
            return true;
    return false;
}

/* The most plain words that follow each other with spaces between. */
static size_t longest_phrase(char *text) {
    size_t words = 0, most = 0;
    for (char *at = text; *at; at += strcspn(at, "; "), at += *at != '\0') {
        bool is_plain =
            isalpha((unsigned char)*at) && strspn(at + 1, LETTERS ",") + 1 == strcspn(at, "; ");
        words = !is_plain ? 0 : at > text && at[-1] == ' ' ? words + 1 : 1;
        most = words > most ? words : most;
    }
    return most;
}

/* A sentence, or words that the number completes, as in "retrying after 30" or "entries: 7". */
static bool is_prose(char *text) {
    struct span last = last_part(text, "; ");
    return !strpbrk(text, "_(") &&
           (longest_phrase(text) >= SENTENCE_WORDS || span_end(last)[-1] == ':' ||
            (strchr(text, ' ') && is_among(last, before_numbers)));
}

/* As in user=joe;action=login. A stack may have a few labels, but has more frames. */
static bool is_mostly_pairs(char *text) {
    size_t fields = 0, pairs = 0;
    for (char *at = text; *at; at += strcspn(at, ";"), at += *at != '\0') {
        size_t key = strspn(at += strspn(at, " "), LETTERS "_");
        pairs += key > 0 && at[key] == '=' && !text_after(at, "operator");
        fields++;
    }
    return pairs >= 2 && pairs + 1 >= fields;
}

/* Seconds since 1970, as in the log of Nagios and the history of zsh. */
static bool starts_with_marked_timestamp(const char *text) {
    const char *digits = text_after(text, "[") ?: text_after(text, ": ");
    return digits && strspn(digits, SPAN_DIGITS) == strlen(TIMESTAMP);
}

static bool is_log_entry(char *text) {
    return starts_with_time(text) || starts_with_marked_timestamp(text) ||
           (!has_marks_of_code(text) &&
            (has_log_level(text) || is_prose(text) || is_mostly_pairs(text)));
}

/* Prose has a space after its semicolons, and a table has columns of numbers. */
static bool is_stack(char *text) {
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

static enum look look_of_identifier(char *name) {
    if (strchr("_[<", name[0]) || text_after(name, "0x") || name[strlen(name) - 1] == ')' ||
        is_among(span_of(name), common_roots))
        return LOOK_CODE;
    if (strchr(name, '_') && (is_among((struct span){name, strcspn(name, "_")}, counter_starts) ||
                              is_among(last_part(name, "_"), counter_ends)))
        return LOOK_COUNTER;
    bool has_line = span_consists_of(last_part(name, ":"), SPAN_DIGITS);
    if (name[0] == '/' || has_line || (strpbrk(name, "-,") && !strpbrk(name, "<(")))
        return LOOK_LABEL;
    return name[1] && !name[1 + strspn(name + 1, LETTERS)] ? LOOK_WORD : LOOK_IDENTIFIER;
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
    if (is_code && spaces <= 3)
        return LOOK_CODE;
    if (spaces == 0)
        return look_of_identifier(name);
    return is_thread_name(name) ? LOOK_THREAD : LOOK_WORDS;
}

/* A profiler writes no stack that it never saw, and does not line up its counts. */
static bool ends_like_counter(char *line) {
    struct span count = last_part(line, SPAN_BLANKS);
    return span_equal(count, "0") ||
           (count.text - line >= 2 && isblank((unsigned char)count.text[-2]));
}

/* In seconds or less since 1970, as Graphite and Prometheus write after a value. */
static bool ends_in_timestamp(char *line) {
    struct span count = last_part(line, SPAN_BLANKS);
    return count.length >= strlen(TIMESTAMP) && count.length % 3 == 1 && count.text[0] == '1';
}

static enum look look_of(char *line) {
    if (!folded_format.claims(span_of(line)) || strstr(line, "\033[") || text_after(line, "; "))
        return LOOK_FOREIGN;
    bool is_counter = ends_like_counter(line);
    bool is_dated = ends_in_timestamp(line);
    /* A comparison of two profiles has two counts, and a table may have more. */
    int numbers = 0;
    while (numbers < 3 && cut_number(line))
        numbers++;
    if (numbers == 1 && span_consists_of(span_of(line), SPAN_DIGITS))
        return LOOK_WORDS;
    /* The result of a call, as strace shows it, or a setting. */
    if (text_ends_with(line, " ="))
        return LOOK_FOREIGN;
    if (strchr(line, ';') && is_log_entry(line))
        return LOOK_LOG;
    /* Graphite's tags, as in disk.used;host=web1. */
    if (numbers == 2 && is_dated && strchr(line, ';') && strchr(last_part(line, ";").text, '=') &&
        !has_marks_of_code(line))
        return LOOK_COUNTER;
    if (is_stack(line))
        return LOOK_STACK;
    enum look look = numbers == 3 ? LOOK_FOREIGN : look_of_name(line);
    bool is_plain = look == LOOK_LABEL || look == LOOK_WORD || look == LOOK_IDENTIFIER;
    return is_plain && (is_counter || (numbers == 2 && is_dated)) ? LOOK_COUNTER : look;
}

/* Stacks of one frame are weak evidence, so nearly all else must fit. */
static enum folded_guess guess_by_names(const size_t counts[LOOK_COUNT], size_t lines) {
    size_t code = counts[LOOK_STACK] + counts[LOOK_CODE];
    size_t names = code + counts[LOOK_IDENTIFIER] + counts[LOOK_WORD] + counts[LOOK_LABEL] +
                   counts[LOOK_COUNTER];
    if ((counts[LOOK_FOREIGN] + counts[LOOK_LOG]) * 10 > lines + (names >= 3 ? 10 : 0) ||
        names < counts[LOOK_WORDS] || names * 4 < counts[LOOK_THREAD])
        return GUESS_OTHER_TEXT;
    if (counts[LOOK_COUNTER] > code && counts[LOOK_COUNTER] * 5 >= lines)
        return GUESS_COUNTERS;
    if ((code + counts[LOOK_THREAD]) * 20 >= lines)
        return GUESS_STACKS;
    if (counts[LOOK_WORDS] > 0 || counts[LOOK_LABEL] * 10 > lines)
        return GUESS_OTHER_TEXT;
    bool is_word_list = counts[LOOK_WORD] > MAX_PLAIN_WORDS && counts[LOOK_WORD] * 4 >= lines * 3;
    return is_word_list ? GUESS_COUNTERS : GUESS_BARE_NAMES;
}

static size_t count_semicolons(const char *text) {
    size_t count = 0;
    for (; (text = strchr(text, ';')); text++)
        count++;
    return count;
}

/* A row of titles, with no count, and then rows of just as many columns. */
static bool is_table(struct span head) {
    CLEANUP(freep) char *titles = span_take_line(&head);
    size_t joints = titles ? count_semicolons(titles) : 0;
    if (joints == 0 || titles[0] == '#' || folded_format.claims(span_of(titles)))
        return false;
    bool fits = true;
    /* The head may end within its last line. */
    for (char *row; fits && (row = span_take_line(&head)); free(row))
        fits = !has_marks_of_code(row) && (count_semicolons(row) == joints || head.length == 0);
    return fits;
}

enum folded_guess folded_guess(struct span head) {
    if (is_table(head))
        return GUESS_OTHER_TEXT;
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
    if (counts[LOOK_LOG] > counts[LOOK_STACK] + counts[LOOK_CODE])
        return GUESS_LOG;
    return counts[LOOK_STACK] * 5 >= lines ? GUESS_STACKS : guess_by_names(counts, lines);
}
