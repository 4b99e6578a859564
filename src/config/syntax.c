#include "config/syntax.h"

#include <ctype.h>

#include "util/text.h"

static bool is_comment_mark(char c) {
    return c == '#' || c == ';';
}

/* The length of the quotation mark at `text`, or 0. A word processor's count too. */
static size_t quote_at(const char *text, bool is_double) {
    static const char *const marks[2][4] = {{"'", "\u2018", "\u2019", "\u201a"},
                                            {"\"", "\u201c", "\u201d", "\u201e"}};
    for (size_t i = 0; i < COUNT_OF(marks[0]); i++)
        if (text_after(text, marks[is_double][i]))
            return strlen(marks[is_double][i]);
    return 0;
}

struct quoted {
    size_t start; /* of the text inside; 0 if no quote opens here */
    size_t end;
    size_t after; /* the closing mark; 0 if there is none */
};

/* A mark closes only where a value can end, so quotes inside need no escape. */
static struct quoted find_quoted(const char *text) {
    bool is_double = quote_at(text, true);
    struct quoted quoted = {.start = quote_at(text, is_double)};
    for (size_t at = quoted.start; quoted.start && text[at]; at++) {
        size_t mark = quote_at(text + at, is_double);
        const char *next = text_skip_spaces(text + at + mark);
        if (mark && (strchr(",#;", *next) || (next[-1] == ' ' && quote_at(next, is_double))))
            return (struct quoted){quoted.start, at, at + mark};
    }
    return quoted;
}

char *syntax_unquote(char *text) {
    struct quoted quoted = find_quoted(text);
    if (!quoted.after || text[quoted.after])
        return text;
    text[quoted.end] = '\0';
    return text + quoted.start;
}

/* Whether a quote at `at` opens a value: the first, a list's next, or a label's. */
static bool starts_value(const char *text, size_t at, enum syntax syntax) {
    while (at > 0 && text[at - 1] == ' ')
        at--;
    if (at == 0 || syntax == SYNTAX_TEXT)
        return at == 0;
    return strchr(text[at] == ' ' ? ",=\"'" : ",=", text[at - 1]);
}

/* For the # or ; at `at`: 1 if it starts a comment, 0 if it is part of the value. */
static int starts_comment(const char *text, size_t at, enum syntax syntax, struct error *error) {
    if (at == 0 || syntax == SYNTAX_WORD || syntax == SYNTAX_WORDS) {
        /* "cpu; offcpu" is more likely a list with the wrong separator than a comment. */
        bool joins = at > 0 && text[at] == ';' && text[at - 1] != ' ' && text[at + 1];
        return joins && syntax == SYNTAX_WORDS
                   ? error_set(error, -EINVAL,
                               "separate values with commas, or put a space before a comment's ';'")
                   : 1;
    }
    bool blank_before = text[at - 1] == ' ';
    bool in_doubt = blank_before ? text[at] == '#' && isdigit((unsigned char)text[at + 1])
                                 : text[at + 1] == ' ' || (!text[at + 1] && text[at] == ';');
    if (in_doubt)
        return error_set(error, -EINVAL,
                         "'%.20s' could be a comment or part of the value; quote the value, or put "
                         "a space on both sides of a comment's '%c'",
                         text + at, text[at]);
    return blank_before;
}

static int cut_comment(char *text, enum syntax syntax, struct error *error) {
    for (size_t at = 0; text[at]; at++) {
        struct quoted quoted = {0};
        if (text[at] != ' ' && starts_value(text, at, syntax))
            quoted = find_quoted(text + at);
        if (quoted.start && !quoted.after)
            return error_set(error, -EINVAL, "no closing quote at the end of %.60s", text + at);
        at += quoted.after;

        int r = 0;
        if (is_comment_mark(text[at]))
            r = quoted.after ? 1 : starts_comment(text, at, syntax, error);
        if (r < 0)
            return r;
        if (r > 0 || !text[at]) {
            text[at] = '\0';
            break;
        }
    }
    return 0;
}

static int add_value(string_list *values, const char *text, struct error *error) {
    if (strlen(text) > SYNTAX_MAX_VALUE)
        return error_set(error, -E2BIG, "the value is longer than the limit of %d bytes",
                         SYNTAX_MAX_VALUE);
    if (*text)
        VECTOR_PUSH(values, xstrdup(text));
    return 0;
}

/* Cuts the first item off `*rest`. A comma stays in quotes, in [a,b] or {a,b}, and as "\,". */
static char *take_item(char **rest, enum syntax syntax) {
    const char *separators = syntax == SYNTAX_WORDS ? ", " : ",";
    char *item = *rest + strspn(*rest, " ");
    size_t at = find_quoted(item).after;
    if (at > 0)
        separators = ", ";
    for (; item[at] && !strchr(separators, item[at]); at++) {
        const char *close = NULL;
        if (item[at] == '[' || item[at] == '{')
            close = strchr(item + at, item[at] == '[' ? ']' : '}');
        size_t quoted =
            item[at] != ' ' && starts_value(item, at, syntax) ? find_quoted(item + at).after : 0;
        if (quoted)
            at += quoted - 1;
        else if (close)
            at = (size_t)(close - item);
        else if (text_after(item + at, "\\,"))
            memmove(item + at, item + at + 1, strlen(item + at));
    }
    *rest = item + at + (item[at] != '\0');
    item[at] = '\0';
    return syntax_unquote(text_trim(item));
}

static bool is_printable(const char *text) {
    CLEANUP(freep) char *copy = xstrdup(text);
    text_make_printable(copy);
    return text_equal(copy, text);
}

int syntax_split(const char *rest, enum syntax syntax, string_list *values, struct error *error) {
    CLEANUP(freep) char *copy = xstrdup(rest);
    int r = cut_comment(copy, syntax, error);
    if (r < 0)
        return r;
    char *text = text_trim(copy);
    if (!is_printable(text))
        return error_set(error, -EILSEQ,
                         "'%.60s' has a control character or is not UTF-8; save the file as UTF-8",
                         text);
    if (text_ends_with(text, "\\") && !text_ends_with(text, "\\\\"))
        return error_set(error, -EINVAL, "a value cannot go on in the next line after a '\\'");

    /* Quotes around a whole list leave it a list. */
    char *inside = syntax_unquote(text);
    if (syntax == SYNTAX_TEXT && inside == text && find_quoted(text).after)
        return error_set(error, -EINVAL, "takes one value on a line, not a list");
    if (syntax == SYNTAX_WORD || syntax == SYNTAX_TEXT)
        return add_value(values, syntax == SYNTAX_WORD ? text_trim(inside) : inside, error);
    while (*inside && r >= 0)
        r = add_value(values, take_item(&inside, syntax), error);
    return r;
}

void string_list_clear(string_list *list) {
    VECTOR_FOREACH (item, list)
        free(*item);
    VECTOR_CLEAR(list);
}

bool string_list_equal(const string_list *a, const string_list *b) {
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!text_equal(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}
