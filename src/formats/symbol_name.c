#include "formats/symbol_name.h"

#include "util/text.h"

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

void symbol_name_shorten(char *name) {
    char *version = strchr(name, '@');
    if (version && version > name && !text_equal(version, "@plt"))
        *version = '\0';
    cut_parameters(name);
    cut_rust_hash(name);
}
