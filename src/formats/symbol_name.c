#include "formats/symbol_name.h"

#include <ctype.h>

#include "util/base.h"
#include "util/text.h"

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* The length of "operator<<", or of "operator " before a word such as new; or 0. */
static size_t operator_length(const char *text) {
    static const char *const signs[] = {
        "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "--", "<", ">", ","};
    const char *sign = text_after(text, "operator");
    if (!sign)
        return 0;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *end = text_after(sign, signs[i]);
        if (end)
            return (size_t)(end - text) + (text_after(end, " <") != NULL);
    }
    return sign[0] == ' ' && is_word_character(sign[1]) ? (size_t)(sign + 1 - text) : 0;
}

void name_scanner_step(struct name_scanner *scanner) {
    const char *here = scanner->name + scanner->at;
    bool begins_word = *here == 'o' && (scanner->at == 0 || !is_word_character(here[-1]));
    size_t whole = begins_word ? operator_length(here) : here[0] == '-' && here[1] == '>' ? 2 : 0;
    scanner->at += whole ? whole : 1;
    if (whole)
        return;
    if (*here == '(' || *here == '[' || *here == '{')
        scanner->others++;
    else if (*here == ')' || *here == ']' || *here == '}')
        scanner->others -= scanner->others > 0;
    /* Between parentheses, these may compare. */
    else if (*here == '<' && scanner->others == 0)
        scanner->angles++;
    else if (*here == '>' && scanner->others == 0)
        scanner->angles -= scanner->angles > 0;
}

/* The character that an escape such as $LT$ or $u20$ stands for, or 0. */
static char rust_escape(const char *text, size_t *length) {
    static const struct {
        const char *escape;
        char sign;
    } escapes[] = {
        {.escape = "$LT$", .sign = '<'}, {.escape = "$GT$", .sign = '>'},
        {.escape = "$LP$", .sign = '('}, {.escape = "$RP$", .sign = ')'},
        {.escape = "$RF$", .sign = '&'}, {.escape = "$BP$", .sign = '*'},
        {.escape = "$SP$", .sign = '@'}, {.escape = "$C$", .sign = ','},
    };
    if (*text != '$')
        return 0;
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        if (text_after(text, escapes[i].escape)) {
            *length = strlen(escapes[i].escape);
            return escapes[i].sign;
        }
    if (text[1] != 'u' || text[2] < '2' || text[2] > '7' || !isxdigit((unsigned char)text[3]) ||
        text[4] != '$')
        return 0;
    *length = strlen("$u20$");
    return (char)strtol(text + 2, NULL, 16);
}

/* A C++ demangler takes Rust's older symbols apart, but leaves the escapes in each part. */
static void unescape_rust(char *name) {
    size_t length;
    const char *first = strchr(name, '$');
    if (!first || !rust_escape(first, &length) || !strstr(name, "::"))
        return;
    char *out = name;
    for (const char *in = name; *in; in += length) {
        char sign = rust_escape(in, &length);
        if (sign) {
            *out++ = sign;
        } else if (text_after(in, "..")) {
            out = mempcpy(out, "::", length = 2);
        } else {
            length = 1;
            bool is_padding = text_after(in, "_$") && (out == name || out[-1] == ':');
            if (!is_padding)
                *out++ = *in;
        }
    }
    *out = '\0';
}

static void cut_rust_hash(char *name) {
    enum {
        HASH_DIGITS = 16
    };
    char *colon = strrchr(name, ':');
    if (colon && colon > name && text_after(colon - 1, "::h") && strlen(colon + 2) == HASH_DIGITS &&
        strspn(colon + 2, "0123456789abcdef") == HASH_DIGITS)
        colon[-1] = '\0';
}

/* Only qualifiers may follow the list. Parentheses before anything else belong to the name, as in
 * (anonymous namespace)::run and main.(*Server).Run. */
static void cut_parameters(char *name) {
    char *close = strrchr(name, ')');
    if (!close || (close[1] && !text_after(close + 1, " const") && !text_after(close + 1, " &") &&
                   !text_after(close + 1, " volatile") && !text_after(close + 1, " [clone")))
        return;
    size_t depth = 0;
    for (char *at = close; at > name; at--) {
        depth += *at == ')';
        if (*at != '(' || --depth > 0)
            continue;
        *at = '\0';
        if (text_ends_with(name, "operator"))
            *at = '(';
        return;
    }
}

/* Only a template's name has one, as in "void sort<int>". */
static void cut_return_type(char *name) {
    size_t start = 0;
    struct name_scanner scanner = {.name = name};
    while (name[scanner.at] &&
           !(name_scanner_is_outside(&scanner) && text_after(name + scanner.at, "operator "))) {
        if (name[scanner.at] == ' ' && name_scanner_is_outside(&scanner) &&
            !text_after(name + scanner.at, " const::"))
            start = scanner.at + 1;
        name_scanner_step(&scanner);
    }
    memmove(name, name + start, strlen(name + start) + 1);
}

void symbol_name_shorten(char *name) {
    char *version = strchr(name, '@');
    if (version && version > name && !text_equal(version, "@plt"))
        *version = '\0';
    size_t length = strlen(name);
    cut_parameters(name);
    if (strlen(name) < length && text_ends_with(name, ">") && !strstr(name, " thunk to "))
        cut_return_type(name);
    cut_rust_hash(name);
    unescape_rust(name);
}
