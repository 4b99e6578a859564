#include "config/push.h"

#include <strings.h>

#include "config/key_types.h"
#include "util/text.h"

/* Never quotes the text, which may hold a password. */
static int parse_url(const struct key *key UNUSED, const char *text, void *field,
                     struct error *error) {
    bool is_http = strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
    const char *host = is_http ? strstr(text, "//") + 2 : "";
    if (strchr(text, '@'))
        return error_set(error, -EINVAL,
                         "anyone can read this file; move the user and password to "
                         "credentials_file");
    if (strchr("/:", *host) || strpbrk(text, " ?"))
        return error_set(
            error, -EINVAL,
            "expected a server's address with no query, such as http://pyroscope:4040");
    char *url = key_copy_path(text);
    if (text_ends_with(url + (host - text), "/ingest"))
        *strrchr(url, '/') = '\0';
    *(char **)field = url;
    return 0;
}

const struct key_type key_type_url = {SYNTAX_WORD, parse_url, freep};
